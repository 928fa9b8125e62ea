"""Moves that add, drop, split and merge causes. Each gives back what it was given, unless it finds something better."""

import numpy as np

from mien.causes import proposals, recoding
from mien.causes.explanation import Draft, Explanation, Fitter
from mien.causes.impostors import impostors
from mien.causes.proposals import Step
from mien.causes.sampler import Sampler, Weights, likeness
from mien.causes.switching import Switching

MOST_CAUSES, FEWEST_BIRTHS = 40, 6
TIED = 0.15


def with_guess(fitter: Fitter, found: Explanation, guess: Step | np.ndarray) -> Explanation:
    """With one more cause, whether it pays or not."""
    emission, new = found.emission, found.n_causes
    states = np.c_[found.states, np.zeros(len(found.states), np.int8)]
    signature = guess.signature if isinstance(guess, Step) else 0 * emission.intercept
    draft = Draft(emission.recoded(np.r_[emission.signatures, [signature]], -signature / 2), states)
    if isinstance(guess, Step):
        switching = Switching.alone(fitter.data, states)
        switching.bias[0, new] = 0
        switching.staying[0, new] = 2 * np.log(1 / guess.chance - 1)
        Sampler(Weights(draft.emission, switching), fitter.data, states, fitter.rng).draw(np.array([new]))
    else:
        states[:, new] = guess
        draft = fitter.refitted(draft)
    return fitter.settled(draft, 3, [new])


def is_worth_more(fitter: Fitter, more: Explanation, fewer: Explanation) -> bool:
    """Whether one more cause pays for its weights, and does no harm on the held-out frames.

    A rare cause may never be on in those, so it need not gain there.
    """
    return more.score > fewer.score and more.held_out > fewer.held_out - 3 * fitter.price


def added(fitter: Fitter, found: Explanation, tried: list[np.ndarray], n_misses: int) -> Explanation:
    """With new units, until so many guesses have missed or their number has doubled.

    A step that is among the `tried` signatures is passed over, and the others join those.
    """
    n_before = found.n_causes
    most = min(MOST_CAUSES, n_before + max(FEWEST_BIRTHS, n_before))
    for guess in proposals.guesses(found.emission.on(fitter.data, found.states), fitter.rng):
        if not n_misses or found.n_causes >= most:
            break
        if isinstance(guess, Step):
            sizes = found.emission.recoded(np.array([guess.signature, *tried]), 0 * guess.signature).sizes_in_noise
            if proposals.is_among(sizes[0], sizes[1:]):
                continue
            tried.append(guess.signature)
        if is_worth_more(fitter, more := with_guess(fitter, found, guess), found):
            found = more
        else:
            n_misses -= 1
    if found.n_causes == n_before < most and not found.emission.order:
        guess = proposals.largest_errors(found.emission.on(fitter.data, found.states), fitter.rng)
        return more if is_worth_more(fitter, more := with_guess(fitter, found, guess), found) else found
    return found


def by_worth(fitter: Fitter, found: Explanation) -> list[int]:
    """The causes that were not marked, from the one that would be missed least."""
    causes = range(fitter.n_marked, found.n_causes)
    return sorted(causes, key=lambda cause: -fitter.quick_score(found.without(cause)))


def without(fitter: Fitter, found: Explanation, cause: int) -> Explanation:
    """Without a cause, once those like it have had the chance to take its work."""
    others = np.argsort(-np.delete(likeness(found.emission)[cause], cause))
    return fitter.settled(found.without(cause), 2, others[:2].tolist())


def dropped(fitter: Fitter, found: Explanation, n_misses: int) -> Explanation:
    """Without the causes that do not pay, until so many have turned out to."""
    waiting = by_worth(fitter, found)
    while waiting and n_misses:
        cause = waiting.pop(0)
        if is_worth_more(fitter, found, fewer := without(fitter, found, cause)):
            n_misses -= 1
        else:
            found = fewer
            waiting = [other - (other > cause) for other in waiting]
    return found


def untangled(fitter: Fitter, found: Explanation, n_tries: int, may_merge: bool = True) -> Explanation:
    """With the most tangled pairs coded anew, where that is better."""
    changed: set[int] = set()
    price = fitter.price * (len(found.emission.intercept) + 2) if may_merge else -1e12
    for pair in recoding.tangled_pairs(found, fitter.n_marked, fitter.rng)[:n_tries]:
        if changed.intersection(pair):
            continue
        draft = max(recoding.other_codings(found, pair, price), key=fitter.quick_score)
        is_merged = draft.states.shape[1] < found.n_causes
        new = fitter.settled(fitter.refitted(draft), 2, list(pair[: 1 if is_merged else 2]))
        if new.score > found.score:
            found = new
            changed.update(range(pair[1], found.n_causes + 1) if is_merged else (), pair)
    return found


def cleaned(fitter: Fitter, found: Explanation) -> Explanation:
    """Without interactions and impostors, however well they fit."""
    while not fitter.n_marked and (draft := recoding.without_interaction(found)):
        found = fitter.settled(fitter.refitted(draft, 3), 1)
    for cause in list(impostors(fitter, found, list(range(found.n_causes))))[::-1]:
        found = fitter.settled(found.without(cause), 1, [])
    return found


def loosened(fitter: Fitter, found: Explanation) -> Explanation:
    """Without all the units that often switch with another. Such mixtures prop each other up, so none drops alone."""
    is_tied = recoding.switching_together(found.states).max(1, initial=0) > TIED
    is_tied[: fitter.n_marked] = False
    return fitter.settled(fitter.refitted(found.recoded(found.states[:, ~is_tied])), 1) if is_tied.any() else found

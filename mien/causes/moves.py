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


def with_guess(fitter: Fitter, account: Explanation, guess: Step | np.ndarray) -> Explanation:
    """With one more cause, whether it pays or not."""
    emission, new = account.emission, account.n_causes
    states = np.c_[account.states, np.zeros(len(account.states), np.int8)]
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


def added(fitter: Fitter, account: Explanation, tried: list[np.ndarray], n_misses: int) -> Explanation:
    """With new units, until so many guesses have missed or their number has doubled.

    A step that is among the `tried` signatures is passed over, and the others join those.
    """
    n_before = account.n_causes
    most = min(MOST_CAUSES, n_before + max(FEWEST_BIRTHS, n_before))
    for guess in proposals.guesses(account.emission.on(fitter.data, account.states), fitter.rng):
        if not n_misses or account.n_causes >= most:
            break
        if isinstance(guess, Step):
            sizes = account.emission.recoded(np.array([guess.signature, *tried]), 0 * guess.signature).sizes_in_noise
            if proposals.is_among(sizes[0], sizes[1:]):
                continue
            tried.append(guess.signature)
        if is_worth_more(fitter, more := with_guess(fitter, account, guess), account):
            account = more
        else:
            n_misses -= 1
    if account.n_causes == n_before < most and not account.emission.order:
        guess = proposals.largest_errors(account.emission.on(fitter.data, account.states), fitter.rng)
        return more if is_worth_more(fitter, more := with_guess(fitter, account, guess), account) else account
    return account


def by_worth(fitter: Fitter, account: Explanation) -> list[int]:
    """The causes that were not marked, from the one that would be missed least."""
    causes = range(fitter.n_marked, account.n_causes)
    return sorted(causes, key=lambda cause: -fitter.quick_score(account.without(cause)))


def without(fitter: Fitter, account: Explanation, cause: int) -> Explanation:
    """Without a cause, once those like it have had the chance to take its work."""
    others = np.argsort(-np.delete(likeness(account.emission)[cause], cause))
    return fitter.settled(account.without(cause), 2, others[:2].tolist())


def dropped(fitter: Fitter, account: Explanation, n_misses: int) -> Explanation:
    """Without the causes that do not pay, until so many have turned out to."""
    waiting = by_worth(fitter, account)
    while waiting and n_misses:
        cause = waiting.pop(0)
        if is_worth_more(fitter, account, fewer := without(fitter, account, cause)):
            n_misses -= 1
        else:
            account = fewer
            waiting = [other - (other > cause) for other in waiting]
    return account


def untangled(fitter: Fitter, account: Explanation, n_tries: int, may_merge: bool = True) -> Explanation:
    """With the most tangled pairs coded anew, where that is better."""
    changed: set[int] = set()
    price = fitter.price * (len(account.emission.intercept) + 2) if may_merge else -1e12
    for pair in recoding.tangled_pairs(account, fitter.n_marked, fitter.rng)[:n_tries]:
        if changed.intersection(pair):
            continue
        draft = max(recoding.other_codings(account, pair, price), key=fitter.quick_score)
        is_merged = draft.states.shape[1] < account.n_causes
        new = fitter.settled(fitter.refitted(draft), 2, list(pair[: 1 if is_merged else 2]))
        if new.score > account.score:
            account = new
            changed.update(range(pair[1], account.n_causes + 1) if is_merged else (), pair)
    return account


def cleaned(fitter: Fitter, account: Explanation) -> Explanation:
    """Without interactions and impostors, however well they fit."""
    while not fitter.n_marked and (draft := recoding.without_interaction(account)):
        account = fitter.settled(fitter.refitted(draft, 3), 1)
    for cause in reversed(impostors(fitter, account)):
        account = fitter.settled(account.without(cause), 1, [])
    return account


def loosened(fitter: Fitter, account: Explanation) -> Explanation:
    """Without all the units that often switch with another. Such mixtures prop each other up, so none drops alone."""
    is_tied = recoding.switching_together(account.states).max(1, initial=0) > TIED
    is_tied[: fitter.n_marked] = False
    if not is_tied.any():
        return account
    return fitter.settled(fitter.refitted(account.recoded(account.states[:, ~is_tied])), 1)

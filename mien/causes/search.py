"""The search for causes, from several starts."""

from typing import NamedTuple

import numpy as np

from mien.causes import moves, proposals, strengths
from mien.causes.explanation import Draft, Explanation, Fitter
from mien.causes.real import Additive
from mien.causes.recordings import correlations
from mien.causes.sampler import Emission

# In the units of `Fitter.work`. No start begins after the first, and no round after the second.
STARTS_UNTIL, ROUNDS_UNTIL = 14_000, 24_000
N_STARTS, N_ROUNDS = 8, 9
# Two searches found the same cause if its states correlate this much.
SAME = 0.8
# Errors that keep less than this share of the last ones have no memory worth a start of its own.
FAINT_MEMORY = 0.2


class Searched(NamedTuple):
    best: Explanation
    starts: list[np.ndarray]
    """The (time, cause) states that each start reached by itself."""


def search(fitter: Fitter, blank: Emission) -> Searched:
    """For real values, a memory is tried as well as none, unless the fitter keeps the order of `blank`."""
    best = from_nothing(fitter, blank)
    starts = [best]
    while len(starts) < N_STARTS and fitter.work < STARTS_UNTIL:
        if isinstance(best.emission, Additive) and not fitter.keeps_order:
            # Causes that are plain with a memory can be hidden without one.
            order = best.emission.order or int(len(starts) == 1 and _has_memory(fitter, best, best.emission))
            blank = Additive.blank(len(blank.intercept), order)
        other = from_nothing(fitter, blank)
        starts.append(other)
        do_agree = best.n_causes == other.n_causes and not len(_unshared(best, other))
        best = _pooled(fitter, *sorted((best, other), key=_score, reverse=True))
        if do_agree:
            break
    if other_form := _other_form(fitter, best):
        best = moves.cleaned(fitter, other_form)
    # Once some impostors have gone, those that leaned on them may fail too.
    while (fewer := moves.cleaned(fitter, best)).n_causes < best.n_causes:
        best = fewer
    return Searched(strengths.joined(fitter, best), [strengths.joined(fitter, start).states for start in starts])


def from_nothing(fitter: Fitter, blank: Emission) -> Explanation:
    draft = Draft(blank, np.zeros((len(fitter.data), 0), np.int8))
    return improved(fitter, fitter.settled(fitter.refitted(draft, 3), 0))


def improved(fitter: Fitter, account: Explanation, n_rounds: int = N_ROUNDS) -> Explanation:
    """The best that rounds of all the moves reach, until two in a row gain nothing.

    Impostors are only cleaned out at the end of a round. Until then they may be the first step towards a cause.
    """
    tried = list[np.ndarray]()
    n_idle = 0
    best = None
    for number in range(n_rounds):
        if number >= 3 and number % 2:
            account = moves.loosened(fitter, account)
        account = fitter.settled(moves.added(fitter, account, tried, 3), 3)
        account = moves.untangled(fitter, account, 2 + account.n_causes // 4)
        account = moves.cleaned(fitter, moves.dropped(fitter, account, 1))
        n_idle = n_idle + 1 if best and account.score < best.score + 10 * fitter.price else 0
        best = max(best or account, account, key=_score)
        if number == 2 and (other_form := _other_form(fitter, best)):
            account = best = other_form
            n_idle = 0
        if n_idle == 2 or fitter.work > ROUNDS_UNTIL:
            break
    return best or account


def with_count(fitter: Fitter, account: Explanation, n_causes: int) -> Explanation:
    """With just so many causes: without those that would be missed least, or with the best further units."""
    while account.n_causes > max(n_causes, fitter.n_marked):
        account = moves.without(fitter, account, moves.by_worth(fitter, account)[0])
    while account.n_causes < n_causes:
        guesses = proposals.guesses(account.emission.on(fitter.data, account.states), fitter.rng)[:3]
        guesses = guesses or [(fitter.rng.random(len(fitter.data)) < 0.5).astype(np.int8)]
        account = max((moves.with_guess(fitter, account, guess) for guess in guesses), key=_score)
    return moves.untangled(fitter, account, account.n_causes, may_merge=False)


def _score(account: Explanation) -> float:
    return account.score


def _has_memory(fitter: Fitter, account: Explanation, emission: Additive) -> bool:
    errors = emission.on(fitter.data, account.states).errors
    return bool(np.abs(correlations(errors[1:], errors[:-1]).diagonal()).max() > FAINT_MEMORY)


def _other_form(fitter: Fitter, account: Explanation) -> Explanation | None:
    """With a memory in place of none, or the other way round, if the held-out frames prefer that."""
    if fitter.keeps_order or not isinstance(account.emission, Additive):
        return None
    draft = Draft(account.emission.with_order(1 - account.emission.order), account.states)
    other = fitter.settled(fitter.refitted(draft, 3), 2)
    return other if other.score > account.score and other.held_out >= account.held_out - fitter.price else None


def _unshared(first: Explanation, second: Explanation) -> np.ndarray:
    """The causes of the second that the first lacks."""
    return np.flatnonzero(np.abs(correlations(first.states, second.states)).max(0, initial=0) < SAME)


def _pooled(fitter: Fitter, best: Explanation, other: Explanation) -> Explanation:
    """The best, with those of the other's causes that improve it."""
    account = best
    for cause in _unshared(best, other)[: moves.MOST_CAUSES - best.n_causes]:
        if fitter.work < ROUNDS_UNTIL:
            more = moves.with_guess(fitter, account, other.states[:, cause])
            account = more if moves.is_worth_more(fitter, more, account) else account
    return best if account is best else max(best, improved(fitter, account, 2), key=_score)

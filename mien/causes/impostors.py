"""Units that raise the likelihood and are no causes: spikes, drifts, seasons, and the shape of the noise."""

from dataclasses import replace

import numpy as np

from mien.causes.explanation import Draft, Explanation, Fitter
from mien.causes.real import LEAST_NOISE, Additive
from mien.causes.recordings import Recordings
from mien.causes.sampler import Emission
from mien.causes.switching import Switching

# A rare unit that is seldom on for two frames marks spikes.
RARE, BRIEF = 0.05, 1.6
# A cause is nearly at full size soon after it switches. A wave that is cut in two has not half of it there.
LEAST_SUDDEN, SHORTEST_JUDGED, SURE = 0.75, 4, 3.0
# The share of a unit's variance that the data may leave open.
MOST_OPEN = 0.3
# The autoregression that a cause must beat reads this many frames, or this many values.
LONG_MEMORY, MOST_REMEMBERED = 8, 64
# In usual steps between frames; and the share of frames that may hold a spike.
SPIKE, MOST_SPIKES = 3.5, 0.03


def impostors(fitter: Fitter, account: Explanation) -> list[int]:
    """The units that are no causes. One that the user marked always is one."""
    data = fitter.data
    emission = account.emission
    sampler = fitter.sampler(Draft(emission, account.states.copy()))
    failed = []
    entropies = {}
    for cause in range(fitter.n_marked, account.n_causes):
        is_on = account.states[:, cause]
        edges = np.flatnonzero(np.diff(is_on) * (data.age[1:] > 0)) + 1
        is_a_glitch = _is_a_glitch(is_on, len(edges), data)
        if is_a_glitch or _is_gradual(_size_of(emission, data, account.states, cause), is_on, edges):
            failed.append(cause)
            continue
        entropy = -sampler.draw(np.array([cause])).sum()
        fitter.work += 3
        if np.mean(sampler.states[:, cause] != is_on) > MOST_OPEN * 2 * is_on.var():
            failed.append(cause)
        else:
            entropies[cause] = entropy
    if entropies and isinstance(emission, Additive):
        failed += _LongMemory(fitter, emission, account.states, entropies).outdone()
    return sorted(failed)


def _is_a_glitch(is_on: np.ndarray, n_switches: int, data: Recordings) -> bool:
    """Whether a unit is idle, shifts once for good, or only marks spikes."""
    n_rare = min(is_on.sum(), len(is_on) - is_on.sum())
    if not n_rare or (n_switches < 2 and (data.age[1:] > 0).all()):
        return True
    return bool(n_rare < RARE * len(is_on) and n_rare < BRIEF * n_switches / 2)


class _LongMemory:
    """A long autoregression follows drifts and seasons without paying for any switch.

    `entropies` has that of each unit on trial, given the others.
    """

    def __init__(self, fitter: Fitter, emission: Additive, states: np.ndarray, entropies: dict[int, float]) -> None:
        data = fitter.data
        width = len(emission.intercept)
        order = int(np.clip(min(MOST_REMEMBERED // width, np.median(data.age) // 2), 1, LONG_MEMORY))
        self.n_frames = len(data)
        self.moments = emission.with_order(order).moments(data, states, emission.on(data, states).trust())
        self.fit = emission.with_order(order).fitted(self.moments)
        self.costs = {}
        """The nats for each unit's weights and states."""
        for cause, entropy in entropies.items():
            prior = Switching.alone(data, states[:, [cause]]).log_prob(data, states[:, [cause]]).sum()
            self.costs[cause] = fitter.price * (width + 2) - prior - entropy
        fitter.work += 2 * order

    def outdone(self) -> list[int]:
        """The units that do not pay beside it. The slices of one wave prop each other up, so they go together."""
        units = list(self.costs)
        if alone := [unit for unit in units if self._gain_without([unit]) > 0]:
            return alone
        with_none = self._gain_without(units)
        propped = [unit for unit in units if self._gain_without([u for u in units if u != unit]) < with_none]
        return propped if propped and self._gain_without(propped) > 0 else []

    def _gain_without(self, units: list[int]) -> float:
        fewer = replace(self.fit, signatures=np.delete(self.fit.signatures, units, 0))
        fewer = fewer.fitted(self.moments.without(len(fewer.intercept) + np.array(units, int)))
        lost = self.n_frames * np.log(self.fit.whitening.diagonal() / fewer.whitening.diagonal()).sum()
        return float(sum(self.costs[unit] for unit in units) - lost)


def _size_of(emission: Emission, data: Recordings, states: np.ndarray, cause: int) -> np.ndarray:
    """(time,) how much of the cause each frame seems to hold: about 0 where it is off, and 1 where it is on."""
    signature = emission.signatures[cause]
    if isinstance(emission, Additive):
        rest = data.with_zeros - emission.means(states.astype(float))
        rest = (rest - (rest * ~data.gaps).sum(0) / (~data.gaps).sum(0).clip(1)) * ~data.gaps
        metric = np.linalg.solve(np.atleast_2d(np.cov(rest.T)) + 1e-4 * np.eye(len(signature)), signature)
        return states[:, cause] + rest @ metric / (signature @ metric + 1e-12)
    is_own = np.arange(states.shape[1]) == cause
    off = emission.means(states * ~is_own)
    on = emission.means(states | is_own)
    return np.nan_to_num((data.values - off) * signature).sum(1) / ((on - off) @ signature + 1e-12)


def _is_gradual(sizes: np.ndarray, is_on: np.ndarray, edges: np.ndarray) -> bool:
    """Whether the quarters of two spells next to their switch differ clearly less than their middle halves do."""
    sums = np.r_[0, sizes.cumsum()]
    spells = np.diff(np.r_[0, edges, len(is_on)])
    before = spells[:-1] // 4
    after = spells[1:] // 4
    is_long = np.minimum(spells[:-1], spells[1:]) >= SHORTEST_JUDGED
    if is_long.sum() < 3:
        return False
    at = edges[is_long]
    before = before[is_long]
    after = after[is_long]

    def contrast(start: int, stop: int) -> np.ndarray:
        later = (sums[at + stop * after] - sums[at + start * after]) / after
        earlier = (sums[at - start * before] - sums[at - stop * before]) / before
        return (later - earlier) / (stop - start) * (2 * is_on[at] - 1)

    shortfall = LEAST_SUDDEN * contrast(1, 3) - contrast(0, 1)
    return bool(shortfall.mean() > SURE * shortfall.std() / np.sqrt(len(at)))


def without_spikes(values: np.ndarray) -> np.ndarray:
    """(time, channel) real values with gaps for the largest lone spikes, which stand far off both their neighbours."""
    steps = np.diff(values, axis=0)
    if len(steps) < 2:
        return values
    usual = np.maximum(1.48 * np.ma.median(np.ma.masked_invalid(np.abs(steps)), 0).filled(0), LEAST_NOISE)
    heights = np.nan_to_num(np.maximum(np.minimum(steps[:-1], -steps[1:]), np.minimum(-steps[:-1], steps[1:])) / usual)
    least = max(SPIKE, np.quantile(heights.max(1), 1 - MOST_SPIKES))
    return np.where(np.pad(heights > least, ((1, 1), (0, 0))), np.nan, values)

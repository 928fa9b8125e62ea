"""Real values: each cause adds its signature, and what is left follows an autoregression with Student's t noise.

rest_t = v_t - h_t W        rest_t = c + sum over lags of rest_{t - lag} A_lag + noise
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from coding.jit import inner, kernel
from mien.causes.recordings import Recordings, Scorer, lags

# Heavier tails than the first would pass a cause's switches off as noise. They are whole, which the kernel needs.
FREEDOMS = (4, 6, 10, 20, 50, 200)
# No effect is known to better than this share of a channel's spread, nor the noise's correlations to better than this.
LEAST_NOISE, LEAST_SHRINKAGE = 0.01, 0.05
# What the causes leave returns to its mean, so that a cause which is left on by mistake shows in the level.
LONGEST_MEMORY = 0.995
# A gap hides the whole next frame if every channel reads every other, so that needs nearly complete frames.
MOST_PARTIAL = 0.1


class Moments(NamedTuple):
    """Of the values and the states side by side, n in all."""

    means: np.ndarray
    """(1 + lag, n)"""
    products: np.ndarray
    """(1 + lag, 1 + lag, n, n), around the means."""
    n_frames: int
    reads_across: bool
    """Whether the data allows each channel's memory to read the other channels."""

    def without(self, places: np.ndarray) -> "Moments":
        products = np.delete(np.delete(self.products, places, 2), places, 3)
        return self._replace(means=np.delete(self.means, places, 1), products=products)


@dataclass(frozen=True)
class Additive:
    signatures: np.ndarray
    """(cause, channel)"""
    intercept: np.ndarray
    memory: np.ndarray
    """(lag, channel, channel), nearest first."""
    whitening: np.ndarray
    """Lower triangular (channel, channel), which takes noise to unit spread."""
    freedom: int = FREEDOMS[0]

    @classmethod
    def blank(cls, width: int, order: int) -> "Additive":
        return cls(np.zeros((0, width)), np.zeros(width), np.zeros((order, width, width)), np.eye(width))

    @property
    def order(self) -> int:
        return len(self.memory)

    @property
    def filters(self) -> np.ndarray:
        """(1 + lag, channel, channel): what each frame of the rest adds to the noise."""
        return np.concatenate([np.eye(len(self.intercept))[None], -self.memory])

    def with_order(self, order: int) -> "Additive":
        return replace(self, memory=np.pad(self.memory[:order], ((0, max(0, order - self.order)), (0, 0), (0, 0))))

    def recoded(self, signatures: np.ndarray, shift: np.ndarray) -> "Additive":
        """With other signatures, and a (channel,) shift of the level at which all causes are off."""
        return replace(self, signatures=signatures, intercept=self.intercept + shift @ self.filters.sum(0))

    @property
    def sizes_in_noise(self) -> np.ndarray:
        """The (cause, channel) signatures in units of the noise."""
        return self.signatures @ self.whitening.T

    def noise(self, rest: np.ndarray) -> np.ndarray:
        noise = rest - self.intercept
        for lag, matrix in enumerate(self.memory, 1):
            noise[lag:] -= rest[:-lag] @ matrix
        return noise

    def unscored(self, data: Recordings) -> np.ndarray:
        """(time, channel) the gaps, and the cells whose prediction would read one or the time before a sequence."""
        is_unscored = data.gaps | (data.age < self.order)[:, None]
        rows = np.flatnonzero(data.n_gaps)
        for lag, matrix in enumerate(self.memory, 1):
            rows = rows[rows + lag < len(data)]
            is_unscored[rows + lag] |= data.gaps[rows] @ np.abs(matrix) > 0
        return is_unscored

    def means(self, states: np.ndarray) -> np.ndarray:
        """What (..., cause) states add to the (..., channel) values."""
        return states @ self.signatures

    def frame_scorer(self, value: np.ndarray, last: np.ndarray) -> Scorer:
        """For one (channel,) frame after the `last`, which is all gaps at a sequence's start."""
        memory = self.memory[0] if self.order else np.zeros_like(self.whitening)
        is_scored = ~np.isnan(value) & ~(np.isnan(last) @ np.abs(memory) > 0)
        count = int(is_scored.sum())
        whitening = self.whitening
        if count < len(value):
            colouring = np.linalg.inv(whitening)[is_scored]
            whitening = np.linalg.inv(np.linalg.cholesky(colouring @ colouring.T))
        errors = (value - self.intercept - np.nan_to_num(last) @ memory)[is_scored] @ whitening.T
        now, before = (rows[:, is_scored] @ whitening.T for rows in (self.signatures, self.signatures @ memory))
        constant = _t_constant(self.freedom, count) + np.log(whitening.diagonal()).sum()

        def score(states: np.ndarray, last_states: np.ndarray) -> np.ndarray:
            misses = errors - states @ now + last_states @ before
            return constant - (self.freedom + count) / 2 * np.log1p((misses**2).sum(-1) / self.freedom)

        return score

    def on(self, data: Recordings, states: np.ndarray) -> "AdditiveEvidence":
        return AdditiveEvidence(self, data, states)

    def moments(self, data: Recordings, states: np.ndarray, trust: np.ndarray) -> Moments:
        """Under (time,) weights, such as `AdditiveEvidence.trust`."""
        order = self.order
        size = self.order + 1, sum(self.signatures.shape)
        is_blank = data.n_gaps == len(self.intercept)
        counts = (data.age >= order) & ~data.is_held & ~lags(is_blank[:, None], order).any((1, 2))
        weights = trust * counts
        rows = lags(np.c_[self._filled(data, states), states], order).reshape(len(data), -1)
        total = max(weights.sum(), 1e-9)
        means = weights @ rows / total
        rows *= np.sqrt(weights)[:, None]
        products = (rows.T @ rows - total * np.outer(means, means)).reshape(*size, *size).swapaxes(1, 2)
        is_partial = (data.n_gaps > 0) & ~is_blank
        reads_across = is_partial.mean() < MOST_PARTIAL and counts.sum() > 10 * order * len(self.intercept)
        return Moments(means.reshape(size), products, max(1, counts.sum()), reads_across)

    def fitted(self, moments: Moments, n_steps: int = 2) -> "Additive":
        """By least squares, for the signatures and the memory in turn."""
        fit = self
        width = len(self.intercept)
        for _ in range(n_steps if self.order else 1):
            fit = replace(fit, signatures=fit._best_signatures(moments.products))
            to_rest = np.r_[np.eye(width), -fit.signatures]
            rest = to_rest.T @ moments.products @ to_rest
            fit = replace(fit, memory=_fading(_best_memory(rest, moments.reads_across)))
        filters = fit.filters
        covariance = (filters.swapaxes(1, 2) @ (rest @ filters).sum(1)).sum(0) / moments.n_frames
        # With few frames for the channels, correlations are mostly chance.
        share = max(LEAST_SHRINKAGE, width / (width + moments.n_frames))
        covariance = (1 - share) * covariance + np.diag(share * covariance.diagonal() + LEAST_NOISE**2)
        intercept = np.einsum("lm,lmn->n", moments.means @ to_rest, filters)
        return replace(fit, intercept=intercept, whitening=np.tril(np.linalg.inv(np.linalg.cholesky(covariance))))

    def _filled(self, data: Recordings, states: np.ndarray) -> np.ndarray:
        """The values, with each gap drawn from its frame's other cells and from its past."""
        if not data.n_gaps.any():
            return data.values
        effects = states.astype(float) @ self.signatures
        noise = np.random.default_rng(0).normal(size=data.n_gaps.sum())
        rest = data.values - effects
        _fill(rest, self.intercept, self.memory, self.whitening.T @ self.whitening, noise)
        return rest + effects

    def _best_signatures(self, moments: np.ndarray) -> np.ndarray:
        """Generalised least squares by conjugate gradients, from the (lag, lag, n, n) moments of values and states."""
        width = len(self.intercept)
        filters = self.filters @ self.whitening.T
        penalty = 1e-3 * np.eye(self.order + 1)[..., None, None] * np.eye(len(self.signatures))
        among = moments[:, :, width:, width:] + penalty
        if not self.order:
            return np.linalg.solve(among[0, 0], moments[0, 0, width:, :width])
        metric = filters[None] @ filters[:, None].swapaxes(2, 3)
        usual = np.trace(self.filters, axis1=1, axis2=2) / width
        left = np.linalg.inv(np.einsum("a,b,abij->ij", usual, usual, among))
        right = np.linalg.inv(metric[0, 0])

        def product(signatures: np.ndarray) -> np.ndarray:
            return (among @ signatures @ metric).sum((0, 1))

        solution = self.signatures
        miss = (moments[:, :, width:, :width] @ metric).sum((0, 1)) - product(solution)
        direction = left @ miss @ right
        size = (miss * direction).sum()
        for _ in range(20):
            if size < 1e-2:
                break
            moved = product(direction)
            step = size / (direction * moved).sum()
            solution = solution + step * direction
            miss = miss - step * moved
            guess = left @ miss @ right
            last = size
            size = (miss * guess).sum()
            direction = guess + size / last * direction
        return solution


def _t_constant(freedom: int, count: int | np.ndarray) -> np.ndarray:
    """The log-density at zero of Student's t in so many dimensions."""
    return gammaln((freedom + count) / 2) - gammaln(freedom / 2) - count / 2 * np.log(np.pi * freedom)


def _best_memory(rest: np.ndarray, across: bool) -> np.ndarray:
    """From the (lag, lag, channel, channel) moments of the rest."""
    order = len(rest) - 1
    width = rest.shape[-1]
    if across and order:
        past = rest[1:, 1:].swapaxes(1, 2).reshape(order * width, -1)
        solved = np.linalg.solve(past + 1e-3 * np.eye(len(past)), rest[1:, 0].reshape(-1, width))
        return solved.reshape(order, width, width)
    by_channel = np.moveaxis(rest.diagonal(axis1=2, axis2=3), -1, 0)
    taps = np.linalg.solve(by_channel[:, 1:, 1:] + 1e-6 * np.eye(order), by_channel[:, 1:, :1])[..., 0]
    return taps.T[:, None] * np.eye(width)


def _fading(memory: np.ndarray) -> np.ndarray:
    """A memory of one frame with no root above `LONGEST_MEMORY`."""
    if len(memory) != 1 or np.linalg.norm(memory) <= LONGEST_MEMORY:
        return memory
    roots, axes = np.linalg.eig(memory[0])
    excess = roots * (1 - LONGEST_MEMORY / np.abs(roots).clip(LONGEST_MEMORY))
    return memory - (axes * excess @ np.linalg.pinv(axes)).real if excess.any() else memory


class AdditiveEvidence:
    """What the values say about the `states`, which `move` changes in place."""

    def __init__(self, emission: Additive, data: Recordings, states: np.ndarray) -> None:
        self.emission = emission
        self.states = states
        unscored = emission.unscored(data)
        noise = emission.noise(data.with_zeros - states.astype(float) @ emission.signatures)
        rows, channels = np.divmod(np.flatnonzero(unscored), unscored.shape[1])
        noise[rows, channels] = 0
        self.n_scored = unscored.shape[1] - np.bincount(rows, minlength=len(data))
        self.errors = noise @ emission.whitening.T
        """(time, channel) noise of unit spread, without the directions in which unscored cells would move it."""
        self.effects = emission.signatures @ emission.filters @ emission.whitening.T
        """(1 + lag, cause, channel): what a cause that is on takes from those errors."""
        in_part = self.n_scored[rows] > 0
        self.unknown = np.ascontiguousarray(emission.whitening.T[channels[in_part]])
        self.ends = np.r_[0, np.bincount(rows[in_part], minlength=len(data)).cumsum()]
        """Frame t has the rows `ends[t]` to `ends[t + 1]` of `unknown`, which are those directions."""
        self.log_volume = _project(self.errors, self.unknown, self.ends) - np.log(emission.whitening.diagonal()).sum()

    def table(self, block: np.ndarray) -> np.ndarray:
        """`Potentials.evidence` of these causes."""
        effects = self.effects[:, block].reshape(-1, self.errors.shape[1])
        table = np.empty((len(self.errors), 2 ** len(effects)))
        windows = _windows(self.states, block, self.emission.order)
        _tabulate(self.errors, effects, windows, self.unknown, self.ends, self.n_scored, self.emission.freedom, table)
        return table

    def move(self, block: np.ndarray, new: np.ndarray) -> None:
        """Give these causes new (time, cause) states."""
        effects = np.ascontiguousarray(self.effects[:, block])
        _move(self.errors, effects, new - self.states[:, block], self.unknown, self.ends, self.n_scored)
        self.states[:, block] = new

    def log_prob(self) -> np.ndarray:
        """(time,) log p(v_t | h_t, past)."""
        return self._log_prob(self._distances(), self.emission.freedom)

    def trust(self) -> np.ndarray:
        """(time,) weights for least squares, which are small where the noise is in its tails."""
        weights = (self.emission.freedom + self.n_scored) / (self.emission.freedom + self._distances())
        return weights / weights.mean()

    def refitted(self, data: Recordings) -> Additive:
        """The emission after one step of EM, in which the tails may move by one place among `FREEDOMS`."""
        emission = self.emission
        distances = self._distances()
        place = np.abs(np.array(FREEDOMS) - emission.freedom).argmin()
        neighbours = FREEDOMS[max(0, place - 1) : place + 2]
        freedom = max(neighbours, key=lambda tried: self._log_prob(distances, tried) @ ~data.is_held)
        return replace(emission.fitted(emission.moments(data, self.states, self.trust())), freedom=freedom)

    def pulls(self) -> tuple[np.ndarray, np.ndarray]:
        """(time, channel) errors of unit spread, and the matrix that takes a shift in them to a signature."""
        return self.errors, np.linalg.inv(self.emission.whitening.T)

    def _distances(self) -> np.ndarray:
        return np.einsum("tm,tm->t", self.errors, self.errors)

    def _log_prob(self, distances: np.ndarray, freedom: int) -> np.ndarray:
        constants = _t_constant(freedom, np.arange(self.errors.shape[1] + 1))
        tails = (freedom + self.n_scored) / 2 * np.log1p(distances / freedom)
        return np.where(self.n_scored, constants[self.n_scored] - tails - self.log_volume, 0)


@kernel
def _windows(states: np.ndarray, block: np.ndarray, order: int) -> np.ndarray:
    windows = np.empty(len(states), np.int64)
    window = np.int64(0)
    for t in range(len(states)):
        window = (window << len(block)) & ((1 << (len(block) * (order + 1))) - 1)
        for j in range(len(block)):
            window |= np.int64(states[t, block[j]]) << j
        windows[t] = window
    return windows


@inner
def _dot(first: np.ndarray, row: int, second: np.ndarray, other: int) -> float:
    total = 0.0
    for m in range(first.shape[1]):
        total += first[row, m] * second[other, m]
    return total


@inner
def _remove(rows: np.ndarray, row: int, directions: np.ndarray, start: int, stop: int) -> None:
    """Take some orthonormal directions out of a row."""
    for i in range(start, stop):
        along = _dot(rows, row, directions, i)
        for m in range(rows.shape[1]):
            rows[row, m] -= along * directions[i, m]


@kernel
def _project(errors: np.ndarray, unknown: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Make each frame's unknown directions orthonormal, and integrate them out. Returns their log volume."""
    log_volume = np.zeros(len(errors))
    for t in range(len(errors)):
        for i in range(ends[t], ends[t + 1]):
            _remove(unknown, i, unknown, ends[t], i)
            length = np.sqrt(_dot(unknown, i, unknown, i))
            log_volume[t] += np.log(length)
            for m in range(errors.shape[1]):
                unknown[i, m] /= length
        _remove(errors, t, unknown, ends[t], ends[t + 1])
    return log_volume


@inner
def _squares(effects: np.ndarray, window: int, out: np.ndarray) -> None:
    """For every other window, the squared length of what it changes."""
    for other in range(len(out)):
        out[other] = 0
        for m in range(effects.shape[1]):
            change = 0.0
            for i in range(len(effects)):
                change += ((other >> i & 1) - (window >> i & 1)) * effects[i, m]
            out[other] += change**2


@kernel
def _tabulate(
    errors: np.ndarray,
    effects: np.ndarray,
    windows: np.ndarray,
    unknown: np.ndarray,
    ends: np.ndarray,
    n_scored: np.ndarray,
    freedom: int,
    table: np.ndarray,
) -> None:
    n_windows = table.shape[1]
    squares = np.full((n_windows, n_windows), -1.0)
    sums = np.zeros(n_windows)
    lost = np.zeros(n_windows)
    spans = np.empty(n_windows)
    for t in range(len(errors)):
        window = windows[t]
        if squares[window, 0] < 0:
            _squares(effects, window, squares[window])
        _subset_sums(effects, errors, t, sums)
        spread = freedom + _dot(errors, t, errors, t) + 2 * sums[window]
        for other in range(n_windows):
            spans[other] = spread - 2 * sums[other] + squares[window, other]
        for i in range(ends[t], ends[t + 1]):
            _subset_sums(effects, unknown, i, lost)
            for other in range(n_windows):
                spans[other] -= (lost[other] - lost[window]) ** 2
        least = np.inf
        power = freedom + n_scored[t] if n_scored[t] else 0
        for other in range(n_windows):
            least = min(least, spans[other])
        # (least / span) to the power of half the degrees of freedom, by repeated squaring.
        for other in range(n_windows):
            spans[other] = least / spans[other]
            sums[other] = np.sqrt(spans[other]) if power & 1 else 1.0
        power >>= 1
        while power:
            for other in range(n_windows):
                sums[other] = max(sums[other] * (spans[other] if power & 1 else 1.0), 1e-100)
                spans[other] = max(spans[other] ** 2, 1e-100)
            power >>= 1
        for other in range(n_windows):
            table[t, other] = sums[other]
        sums[0] = 0


@inner
def _subset_sums(effects: np.ndarray, rows: np.ndarray, row: int, out: np.ndarray) -> None:
    """For each window, the product of a row with the sum of the effects that are on in it."""
    for i in range(len(effects)):
        along = _dot(effects, i, rows, row)
        for other in range(1 << i):
            out[(1 << i) + other] = out[other] + along


@kernel
def _move(
    errors: np.ndarray,
    effects: np.ndarray,
    changes: np.ndarray,
    unknown: np.ndarray,
    ends: np.ndarray,
    n_scored: np.ndarray,
) -> None:
    for t in range(len(errors)):
        for j in range(changes.shape[1]):
            for lag in range(min(len(effects), len(errors) - t) if changes[t, j] else 0):
                for m in range(errors.shape[1] if n_scored[t + lag] else 0):
                    errors[t + lag, m] -= changes[t, j] * effects[lag, j, m]
                _remove(errors, t + lag, unknown, ends[t + lag], ends[t + lag + 1])


@kernel
def _fill(
    rest: np.ndarray, intercept: np.ndarray, memory: np.ndarray, precision: np.ndarray, noise: np.ndarray
) -> None:
    """Give each gap its mean given the past and the frame's other cells, and the next of the unit `noise`."""
    width = rest.shape[1]
    n_filled = 0
    expected = np.zeros(width)
    errors = np.zeros((1, width))
    for t in range(len(rest)):
        if not np.isnan(_dot(rest, t, rest, t)):
            continue
        for m in range(width):
            expected[m] = intercept[m]
            for lag in range(min(t, len(memory))):
                for k in range(width):
                    expected[m] += rest[t - 1 - lag, k] * memory[lag, k, m]
            errors[0, m] = 0 if np.isnan(rest[t, m]) else rest[t, m] - expected[m]
        for _ in range(4):
            for m in range(width):
                if np.isnan(rest[t, m]):
                    errors[0, m] -= _dot(precision, m, errors, 0) / precision[m, m]
        for m in range(width):
            if np.isnan(rest[t, m]):
                rest[t, m] = expected[m] + errors[0, m] + noise[n_filled] / np.sqrt(precision[m, m])
                n_filled += 1

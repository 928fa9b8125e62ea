"""Zeros and ones, and counts: each cause adds its signature to the logits, or to the logarithms of the rates.

Both likelihoods are value * logit - trials * softplus(logit). A 0/1 value has one trial. A negative binomial count
has its value plus its channel's size as trials, and the logarithm of its mean over that size as its logit.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.special import expit, gammaln

from coding.jit import kernel
from mien.causes.recordings import Recordings, Scorer

RIDGE = 0.1
# The inverse dispersions that the pair's emission can hold.
LEAST_SIZE, MOST_SIZE = 0.05, 1000.0


@dataclass(frozen=True)
class Logistic:
    signatures: np.ndarray
    """(cause, channel)"""
    intercept: np.ndarray
    sizes: np.ndarray | None
    """(channel,) for counts: variance = mean + mean^2 / size."""
    order = 0

    @classmethod
    def blank(cls, data: Recordings, are_counts: bool) -> "Logistic":
        means = (np.nansum(data.values, 0) + 0.5) / ((~data.gaps).sum(0) + 1)
        width = data.values.shape[1]
        if are_counts:
            return cls(np.zeros((0, width)), np.log(means / MOST_SIZE), np.full(width, MOST_SIZE))
        return cls(np.zeros((0, width)), np.log(means / (1 - means)), None)

    @property
    def sizes_in_noise(self) -> np.ndarray:
        """The (cause, channel) signatures in units of the noise, roughly."""
        return self.signatures / 2

    def means(self, states: np.ndarray) -> np.ndarray:
        """The (..., channel) rates under (..., cause) states."""
        logits = self.intercept + states @ self.signatures
        return expit(logits) if self.sizes is None else self.sizes * np.exp(logits.clip(max=30))

    def recoded(self, signatures: np.ndarray, shift: np.ndarray) -> "Logistic":
        """With other signatures, and a (channel,) shift of the logits at which all causes are off."""
        return replace(self, signatures=signatures, intercept=self.intercept + shift)

    def frame_scorer(self, value: np.ndarray, last: np.ndarray) -> Scorer:
        """For one (channel,) frame. The `last` one has no say."""
        counts = np.nan_to_num(value)
        trials = np.where(np.isnan(value), 0, 1.0 if self.sizes is None else counts + self.sizes)
        constant = 0.0 if self.sizes is None else _log_ways(counts, self.sizes).sum()

        def score(states: np.ndarray, last_states: np.ndarray) -> np.ndarray:
            logits = self.intercept + states @ self.signatures
            return constant + logits @ counts - _softplus(logits) @ trials

        return score

    def on(self, data: Recordings, states: np.ndarray) -> "LogisticEvidence":
        return LogisticEvidence(self, data, states)


class LogisticEvidence:
    """What the values say about the `states`, which `move` changes in place."""

    def __init__(self, emission: Logistic, data: Recordings, states: np.ndarray) -> None:
        self.emission, self.states, self.gaps = emission, states, data.gaps
        self.values = data.with_zeros
        self.trials = np.where(data.gaps, 0, 1.0 if emission.sizes is None else self.values + emission.sizes)

    def table(self, block: np.ndarray) -> np.ndarray:
        """`Potentials.evidence` of these causes."""
        others = self.states.copy()
        others[:, block] = 0
        patterns, which = _patterns(others)
        bits = np.arange(2 ** len(block))[:, None] >> np.arange(len(block)) & 1
        effects = bits @ self.emission.signatures[block]
        logits = self._logits(patterns)
        table = self.values @ effects.T
        _subtract(table, self.trials, _softplus(logits[:, None] + effects), which)
        return np.exp((table - table.max(1, keepdims=True)).clip(-200))

    def move(self, block: np.ndarray, new: np.ndarray) -> None:
        self.states[:, block] = new

    def log_prob(self) -> np.ndarray:
        """(time,) log p(v_t | h_t)."""
        patterns, which = _patterns(self.states)
        logits = self._logits(patterns)
        log_p = np.einsum("tm,tm->t", self.values, logits[which])[:, None]
        _subtract(log_p, self.trials, _softplus(logits)[:, None], which)
        if (sizes := self.emission.sizes) is not None:
            times, channels = np.nonzero(self.values)
            log_p[:, 0] += np.bincount(times, _log_ways(self.values[times, channels], sizes[channels]), len(log_p))
        return log_p[:, 0]

    def refitted(self, data: Recordings) -> Logistic:
        """The emission after a few of Newton's steps, which see each pattern of states once."""
        emission = self.emission
        patterns, which = _patterns(self.states)
        adding = sparse.csr_array((1.0 * ~data.is_held, (which, np.arange(len(which)))), (len(patterns), len(which)))
        values = adding @ self.values
        trials = adding @ self.trials
        inputs = np.c_[np.ones(len(patterns)), patterns]
        weights = np.r_[[emission.intercept], emission.signatures]
        ridge = np.r_[1e-3, [RIDGE] * patterns.shape[1]]
        products = (inputs[:, None] * inputs[..., None]).reshape(len(inputs), -1)
        for _ in range(4):
            chances = expit(inputs @ weights)
            curvature = ((trials * chances * (1 - chances)).T @ products).reshape(-1, len(ridge), len(ridge))
            slope = inputs.T @ (values - trials * chances) - ridge[:, None] * weights
            step = np.linalg.solve(curvature + np.diag(ridge), slope.T[..., None])[..., 0].T
            weights = weights + step / np.maximum(1, np.abs(step).max(0) / 1.5)
        emission = replace(emission, intercept=weights[0], signatures=weights[1:])
        if emission.sizes is None:
            return emission
        means = emission.means(patterns)
        seen = adding @ (1.0 * ~self.gaps)
        excess = (adding @ self.values**2 - 2 * means * values + seen * (means**2 - means)).sum(0)
        sizes = ((seen * means**2).sum(0) / excess.clip(1e-9)).clip(LEAST_SIZE, MOST_SIZE)
        return replace(emission, intercept=emission.intercept + np.log(emission.sizes / sizes), sizes=sizes)

    def pulls(self) -> tuple[np.ndarray, np.ndarray]:
        """(time, channel) errors of unit spread, and the matrix that takes a shift in them to a signature."""
        patterns, which = _patterns(self.states)
        errors = self.values - self.trials * expit(self._logits(patterns))[which]
        spread = errors.std(0) + 1e-3
        return errors / spread, np.diag(1 / spread)

    def _logits(self, patterns: np.ndarray) -> np.ndarray:
        return self.emission.intercept + patterns @ self.emission.signatures


def _log_ways(counts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    return gammaln(counts + sizes) - gammaln(sizes) - gammaln(counts + 1)


def _softplus(logits: np.ndarray) -> np.ndarray:
    return np.maximum(logits, 0) + np.log1p(np.exp(-np.abs(logits)))


def _patterns(states: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The different rows of (time, cause) states, and each frame's place among them."""
    keys = states @ (1 << np.arange(states.shape[1]))
    starts = np.flatnonzero(np.diff(keys, prepend=-1))
    _, firsts, which = np.unique(keys[starts], return_index=True, return_inverse=True)
    return states[starts[firsts]], which.repeat(np.diff(starts, append=len(keys)))


@kernel
def _subtract(table: np.ndarray, trials: np.ndarray, costs: np.ndarray, which: np.ndarray) -> None:
    for t in range(len(table)):
        for window in range(table.shape[1]):
            total = 0.0
            for m in range(trials.shape[1]):
                total += trials[t, m] * costs[which[t], window, m]
            table[t, window] -= total

"""Persistent regimes without labels: k-means on level and movement, then Viterbi training of autoregressions."""

import warnings
from typing import NamedTuple

import numpy as np
from scipy import linalg
from scipy.ndimage import uniform_filter1d
from sklearn.cluster import KMeans

from mien.linear.chains import likeliest_path
from mien.linear.smoothing import history_of

MOST_DIMENSIONS, MOST_LAGS = 16, 6
WINDOWS = (15, 15, 31, 31, 63, 127)
N_ROUNDS = 8
# Nats. Neighbouring frames are not independent given the regime, so a switch must earn far more than log(1 / rate).
SWITCH_COST = 40.0
# Where regimes differ only a little, as in a market's calm and wild spells, no switch earns that much. So the cost of
# a plain Markov chain is tried too. It is taken if the high cost keeps under this share of its gain in likelihood, and
# its regimes still last this many frames.
PLAIN_COST, LEAST_SHARE, SHORTEST_STAY = 6.0, 0.5, 15
# Where its regimes are too long to be phases, this share is enough.
CLEARLY_LESS = 0.95
# The half of a sine wave has 10 `swings_a_stay`. Regimes have this many or more.
LEAST_SWINGS = 18
# Movement is measured over these many frames, so that rhythms differ even under noise.
STRIDES = (1, 4)


class Found(NamedTuple):
    labels: np.ndarray
    log_likelihood: float
    n_switches: int

    def score(self, cost: float) -> float:
        return self.log_likelihood - cost * self.n_switches


def find_regimes(
    pieces: list[np.ndarray], given: list[np.ndarray], n_given: int, n_regimes: int, rng: np.random.Generator
) -> list[np.ndarray]:
    """A class for each frame of standardised (time, channel) pieces without gaps.

    `given` has each frame's class below `n_given`, which is kept, or -1. New classes follow the given ones.
    """
    pieces = _reduced(pieces)
    known = np.concatenate(given)
    ends = np.cumsum(list(map(len, pieces)))
    n_classes = n_given + n_regimes
    inputs, targets = _rows(pieces)
    starts = [_clustered(pieces, window, known, n_given, n_regimes, rng) for window in WINDOWS]
    forbidden = (known[:, None] >= 0) & (known[:, None] != np.arange(n_classes))

    def trained(labels: np.ndarray, cost: float) -> Found:
        for _ in range(N_ROUNDS):
            scores = np.where(forbidden, -1e9, _log_likelihoods(inputs, targets, labels, n_classes))
            before = labels
            labels = np.concatenate([likeliest_path(s, cost) for s in np.split(scores, ends[:-1])])
            if (before == labels).all():
                break
        n_switches = count_switches(np.split(labels, ends[:-1]))
        return Found(labels, scores[np.arange(len(labels)), labels].sum(), n_switches)

    lasting, brief = (
        max((trained(labels, switch_cost) for labels in starts), key=lambda result: result.score(switch_cost))
        for switch_cost in (SWITCH_COST, PLAIN_COST)
    )
    pooled = _log_likelihoods(inputs, targets, known.clip(0), n_classes)[np.arange(len(known)), known.clip(0)].sum()
    gains = [result.score(PLAIN_COST) - pooled for result in (lasting, brief)]
    is_better = gains[0] < LEAST_SHARE * gains[1] and brief.n_switches * SHORTEST_STAY < len(known)
    if swings_a_stay(pieces, np.split(brief.labels, ends[:-1])) >= LEAST_SWINGS:
        is_better |= gains[0] < CLEARLY_LESS * gains[1]
    best = (brief if is_better else lasting).labels
    by_size = np.argsort(np.argsort(-np.bincount(best, minlength=n_classes)[n_given:], kind="stable"))
    return np.split(np.r_[np.arange(n_given), n_given + by_size][best], ends[:-1])


def evidence_gain(pieces: list[np.ndarray], regimes: list[np.ndarray]) -> float:
    """The nats by which any (time,) classes' autoregressions beat a single one, less BIC's cost and the path's."""
    inputs, targets = _rows(_reduced(pieces))
    labels = np.unique(np.concatenate(regimes), return_inverse=True)[1]
    n_weights = targets.shape[1] * (inputs.shape[1] + (targets.shape[1] + 1) / 2)
    n_switches = count_switches(regimes)

    def evidence(labels: np.ndarray) -> float:
        scores = _log_likelihoods(inputs, targets, labels, labels.max() + 1)
        return scores[np.arange(len(labels)), labels].sum() - n_weights / 2 * np.log(np.bincount(labels)).sum()

    return evidence(labels) - evidence(0 * labels) - n_switches * (1 + np.log(len(labels) / (n_switches + 1)))


def count_switches(regimes: list[np.ndarray]) -> int:
    return sum(int(np.count_nonzero(np.diff(labels))) for labels in regimes)


def swings_a_stay(pieces: list[np.ndarray], regimes: list[np.ndarray]) -> float:
    """How many times in a usual stay the frames forget where they were about their class's mean.

    A regime outlasts many swings of its own. The phase of a cycle is a part of one swing.
    """
    rows = np.concatenate(_reduced(pieces))
    labels = np.concatenate(regimes)
    logs = []
    starts = np.flatnonzero(np.concatenate([np.r_[1, np.diff(labels)] for labels in regimes]))
    stays = np.diff(starts, append=len(labels))
    for label in np.unique(labels):
        regime_rows = rows[labels == label]
        regime_rows = (regime_rows - regime_rows.mean(0)) / (regime_rows.std(0) + 1e-9)
        alike = np.fft.irfft((np.abs(np.fft.rfft(regime_rows, 2 * len(regime_rows), 0)) ** 2).sum(1))
        logs.append(np.log(stays[labels[starts] == label] / max(1, np.argmax(alike < alike[0] / np.e))))
    return float(np.exp(np.concatenate(logs).mean()))


def _rows(pieces: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Each frame's history with a 1, and the frame."""
    order = int(np.clip(12 // pieces[0].shape[1], 1, MOST_LAGS))
    inputs = np.concatenate([history_of(np.r_[piece[:1], piece], order)[1:] for piece in pieces])
    return np.c_[inputs, np.ones(len(inputs))], np.concatenate(pieces)


def _reduced(pieces: list[np.ndarray]) -> list[np.ndarray]:
    if pieces[0].shape[1] <= MOST_DIMENSIONS:
        return pieces
    axes = np.linalg.eigh(np.cov(np.concatenate(pieces).T))[1][:, -MOST_DIMENSIONS:]
    return [piece @ axes for piece in pieces]


def _clustered(
    pieces: list[np.ndarray], window: int, known: np.ndarray, n_given: int, n_regimes: int, rng: np.random.Generator
) -> np.ndarray:
    def features(piece: np.ndarray) -> np.ndarray:
        moves = [(piece - piece[(np.arange(len(piece)) - stride).clip(0)]) ** 2 for stride in STRIDES]
        both = uniform_filter1d(np.hstack([piece, *moves]), window, axis=0)
        return np.c_[both[:, : piece.shape[1]], 0.5 * np.log(both[:, piece.shape[1] :].clip(0) + 1e-4)]

    rows = np.concatenate(list(map(features, pieces)))
    with warnings.catch_warnings(action="ignore"):
        means = KMeans(n_given + n_regimes, n_init=2, random_state=int(rng.integers(2**31)))
        clusters = means.fit(rows[:: 1 + len(rows) // 5000]).predict(rows)
    # Each given class takes the cluster that holds most of it, and the other clusters are the new regimes.
    names = np.full(n_given + n_regimes, -1)
    for label in range(n_given):
        names[np.where(names < 0, np.bincount(clusters[known == label], minlength=len(names)), -1).argmax()] = label
    names[names < 0] = n_given + np.arange(n_regimes)
    return np.where(known >= 0, known, names[clusters])


def _log_likelihoods(inputs: np.ndarray, targets: np.ndarray, labels: np.ndarray, n_classes: int) -> np.ndarray:
    """(frame, class), under each class's autoregression, which is shrunk towards the pooled one."""
    width = targets.shape[1]
    ridge = np.eye(inputs.shape[1])
    targets = targets - inputs @ np.linalg.solve(inputs.T @ inputs + 1e-3 * ridge, inputs.T @ targets)
    pooled = targets.T @ targets / len(targets) + 1e-6 * np.eye(width)
    scores = np.empty((len(targets), n_classes))
    for label in range(n_classes):
        is_member = labels == label
        gram = inputs[is_member].T @ inputs[is_member] + ridge
        errors = targets - inputs @ np.linalg.solve(gram, inputs[is_member].T @ targets[is_member])
        scatter = errors[is_member].T @ errors[is_member] + (width + 2) * pooled
        root = np.linalg.cholesky(scatter / (is_member.sum() + width + 2))
        distances = (linalg.solve_triangular(root, errors.T, lower=True) ** 2).sum(0)
        # Student's t, so that one jolt does not start a regime.
        scores[:, label] = -(8 + width) / 2 * np.log1p(distances / 8) - np.log(root.diagonal()).sum()
    return scores

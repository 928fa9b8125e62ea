"""Exact inference on a chain of labels that tend to persist."""

import numpy as np
from scipy.special import softmax

from coding.jit import kernel

LEAST_RATE = 1e-200


def filtered(scores: np.ndarray, log_prior: np.ndarray, rate: float, first: np.ndarray | None = None) -> np.ndarray:
    """(time + 1, class): row t is p(y_t | scores before t).

    `scores` is (time, class) log-likelihoods. Each step redraws the label from the prior with chance `rate`.
    `first` is the (class,) belief at the start, by default the prior.
    """
    prior = softmax(log_prior.astype(np.float64))
    first = prior if first is None else first.astype(np.float64)
    return _filtered(scores.astype(np.float64), prior, max(rate, LEAST_RATE), first)


def smoothed(scores: np.ndarray, log_prior: np.ndarray, rate: float) -> np.ndarray:
    """(time, class): p(y_t | all scores). The chain is reversible, so one filter serves both ways."""
    before = filtered(scores, log_prior, rate)[:-1]
    after = filtered(scores[::-1], log_prior, rate)[-2::-1]
    return softmax(np.log(before) + np.log(after) + scores - log_prior, axis=1)


def path_log_prior(path: np.ndarray, log_prior: np.ndarray, rate: float) -> float:
    steps = rate * np.exp(log_prior[path[1:]]) + (1 - rate) * (path[1:] == path[:-1])
    return float(log_prior[path[0]] + np.log(steps).sum())


@kernel
def _filtered(scores: np.ndarray, prior: np.ndarray, rate: float, first: np.ndarray) -> np.ndarray:
    beliefs = np.empty((len(scores) + 1, len(prior)))
    beliefs[0] = first
    for t in range(len(scores)):
        joint = np.log(beliefs[t]) + scores[t]
        joint = np.exp(joint - joint.max())
        beliefs[t + 1] = (1 - rate) * joint / joint.sum() + rate * prior
    return beliefs


@kernel
def likeliest_path(scores: np.ndarray, cost: float) -> np.ndarray:
    """(time,) classes with the greatest total of (time, class) scores, less `cost` for each change."""
    totals = scores.copy()
    path = np.empty(len(scores), np.int64)
    for t in range(1, len(scores)):
        totals[t] += np.maximum(totals[t - 1], totals[t - 1].max() - cost)
    path[-1] = totals[-1].argmax()
    for t in range(len(scores) - 2, -1, -1):
        path[t] = path[t + 1] if totals[t, path[t + 1]] >= totals[t].max() - cost else totals[t].argmax()
    return path


@kernel
def forward_backward(evidence: np.ndarray, transitions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(time, class) p(y_t | all) from likelihoods and any (class, class) transitions, and how often each is taken."""
    n_frames, n_classes = evidence.shape
    chances = np.empty(evidence.shape)
    counts = np.zeros(transitions.shape)
    belief = np.ones(n_classes)
    later = np.ones(n_classes)
    ahead = np.empty(n_classes)
    for t in range(n_frames):
        chances[t] = belief * evidence[t] / (belief * evidence[t]).sum()
        belief[:] = 0
        for before in range(n_classes):
            for after in range(n_classes):
                belief[after] += chances[t, before] * transitions[before, after]
    for t in range(n_frames - 2, -1, -1):
        later *= evidence[t + 1]
        ahead[:] = 0
        for before in range(n_classes):
            for after in range(n_classes):
                ahead[before] += transitions[before, after] * later[after]
        shares = chances[t] / (chances[t] * ahead).sum()
        for before in range(n_classes):
            for after in range(n_classes):
                counts[before, after] += shares[before] * later[after]
        chances[t] = shares * ahead
        later = ahead / ahead.sum()
    return chances, counts * transitions

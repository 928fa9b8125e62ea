"""The classifier's starting point: a linear discriminant that also learns from unlabelled clips.

A clip has one label even when nobody knows which. So every clip shows how frames vary within a
class, and whole clips, far easier to place than frames, can be labelled by self-training.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg

SHRINKAGE = 0.03
N_ROUNDS = 12
MAX_CORRELATED_FEATURES = 2500


class Discriminant(NamedTuple):
    centre: np.ndarray
    projection: np.ndarray
    """(feature, class)"""
    bias: np.ndarray
    labels: np.ndarray
    """Each clip's given or guessed class."""


def fit_discriminant(clips: list[np.ndarray], labels: np.ndarray, n_classes: int) -> Discriminant:
    """From (time, feature) clips and their class indices, with -1 for unknown."""
    sizes = np.array([len(clip) for clip in clips])
    means = np.stack([clip.mean(0, dtype=np.float64) for clip in clips])
    centre = sizes @ means / sizes.sum()
    within = _scatter(np.concatenate([clip - mean for clip, mean in zip(clips, means)]))
    means, unknown, guesses = means - centre, np.flatnonzero(labels < 0), labels.copy()
    for done in range(N_ROUNDS + 2 if len(unknown) else 0, -1, -1):
        weights = (guesses[:, None] == np.arange(n_classes)) * sizes[:, None]
        centres = weights.T @ means / weights.sum(0).clip(1)[:, None]
        between = (means - centres[guesses]) * np.sqrt(sizes * (guesses >= 0))[:, None]
        pulls = _solve((within + _scatter(between)) / sizes.sum(), np.concatenate([centres, means[unknown]]).T)
        projection = pulls[:, :n_classes]
        bias = -0.5 * (centres * projection.T).sum(1)
        if done and n_classes > 1:
            lengths = (means[unknown] * pulls[:, n_classes:].T).sum(1, keepdims=True)
            distances = lengths - 2 * (means[unknown] @ projection + bias)
            nearest, second = np.sort(distances, 1)[:, :2].T
            # The clearest clips come first, and all of them by the last rounds.
            share = min(1.0, (N_ROUNDS + 3 - done) / N_ROUNDS)
            taken = np.argsort(nearest / second.clip(1e-12), kind="stable")[: int(np.ceil(share * len(unknown)))]
            guesses[unknown] = -1
            guesses[unknown[taken]] = distances[taken].argmin(1)
    return Discriminant(centre, projection, bias, guesses)


def _scatter(rows: np.ndarray) -> np.ndarray:
    return rows.T @ rows if rows.shape[1] <= MAX_CORRELATED_FEATURES else (rows**2).sum(0)


def _solve(covariance: np.ndarray, targets: np.ndarray) -> np.ndarray:
    if covariance.ndim == 1:
        return targets / (covariance + SHRINKAGE)[:, None]
    return linalg.solve(covariance + SHRINKAGE * np.eye(len(covariance)), targets, assume_a="pos")

"""The classifier's starting point: a linear discriminant that also learns from unlabelled clips.

A clip has one label even when nobody knows which. So every clip shows how frames vary within a
class, and whole clips, far easier to place than frames, take their labels from the clips most like them.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse
from sklearn.metrics import pairwise_distances_argmin
from sklearn.neighbors import NearestNeighbors

SHRINKAGE = 0.03
N_NEIGHBOURS = 7
SPREADING = 0.9
# With this share of the frames labelled, a guess counts only if the labelled clips alone agree with it.
TRUSTED_SHARE = 0.2
MAX_CORRELATED_FEATURES = 2500


class Discriminant(NamedTuple):
    centre: np.ndarray
    projection: np.ndarray
    """(feature, class)"""
    bias: np.ndarray
    labels: np.ndarray
    """Each clip's given or guessed class, or -1."""


def fit_discriminant(clips: list[np.ndarray], labels: np.ndarray, n_classes: int) -> Discriminant:
    """From (time, feature) clips and their class indices, with -1 for unknown."""
    sizes = np.array([len(clip) for clip in clips])
    means = np.stack([clip.mean(0, dtype=np.float64) for clip in clips])
    centre = sizes @ means / sizes.sum()
    within = _scatter(np.concatenate([clip - mean for clip, mean in zip(clips, means)]))
    means = means - centre

    def fitted(labels: np.ndarray) -> Discriminant:
        weights = (labels[:, None] == np.arange(n_classes)) * sizes[:, None]
        centres = weights.T @ means / weights.sum(0).clip(1)[:, None]
        between = _scatter((means - centres[labels]) * np.sqrt(sizes * (labels >= 0))[:, None])
        projection = _solve((within + between) / sizes.sum(), centres.T)
        return Discriminant(centre, projection, -0.5 * (centres * projection.T).sum(1), labels)

    plain, known = fitted(labels), labels >= 0
    if known.all() or not known.any():
        return plain
    guesses = _spread(_whitened(means, within / sizes.sum()), labels, n_classes)
    if sizes[known].sum() >= TRUSTED_SHARE * sizes.sum():
        guesses[~known & (guesses != (means @ plain.projection + plain.bias).argmax(1))] = -1
    return fitted(guesses)


def _spread(points: np.ndarray, labels: np.ndarray, n_classes: int) -> np.ndarray:
    """Label spreading (Zhou and others, 2004) on a graph of near neighbours."""
    distances, nearest = NearestNeighbors(n_neighbors=min(N_NEIGHBOURS, len(points) - 1)).fit(points).kneighbors()
    reach = distances[:, :3].max(1) + 1e-9
    strengths = np.exp(-2 * distances**2 / (reach[:, None] * reach[nearest]))
    graph = sparse.csr_array(
        (strengths.ravel(), nearest.ravel(), np.arange(0, nearest.size + 1, nearest.shape[1])), (len(points),) * 2
    )
    graph = graph.maximum(graph.T)
    scale = (graph.sum(1)[:, None] + 1e-30) ** -0.5
    shares = seeds = (labels[:, None] == np.arange(n_classes)).astype(float)
    for _ in range(60):
        shares = seeds + SPREADING * scale * (graph @ (scale * shares))
    # A class whose labelled clips sit at the edge of the graph would otherwise lose to central ones.
    shares *= seeds.sum(0) / (shares[labels < 0].sum(0) + 0.1)
    known = np.flatnonzero(labels >= 0)
    closest = labels[known[pairwise_distances_argmin(points, points[known])]]
    return np.where((labels < 0) & (shares.max(1) > 1e-6), shares.argmax(1), np.where(labels < 0, closest, labels))


def _whitened(rows: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    if covariance.ndim == 1:
        return rows / np.sqrt(covariance + SHRINKAGE)
    factor = np.linalg.cholesky(covariance + SHRINKAGE * np.eye(len(covariance)))
    return linalg.solve_triangular(factor, rows.T, lower=True).T


def _scatter(rows: np.ndarray) -> np.ndarray:
    return rows.T @ rows if rows.shape[1] <= MAX_CORRELATED_FEATURES else (rows**2).sum(0)


def _solve(covariance: np.ndarray, targets: np.ndarray) -> np.ndarray:
    if covariance.ndim == 1:
        return targets / (covariance + SHRINKAGE)[:, None]
    return linalg.solve(covariance + SHRINKAGE * np.eye(len(covariance)), targets, assume_a="pos")

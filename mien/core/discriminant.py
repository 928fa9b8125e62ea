"""The classifier's starting point: a Gaussian for each class, which also learns from unlabelled clips.

A clip has one label even when nobody knows which. So every clip shows how frames vary within a
class, and whole clips, far easier to place than frames, take their labels from the clips most like them.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse
from sklearn.metrics import pairwise_distances_argmin
from sklearn.neighbors import NearestNeighbors
from sklearn.utils.extmath import randomized_svd

from guides.classifier import N_DIRECTIONS

SHRINKAGE = 0.03
# New recordings stray from the training ones, so the final covariance also gets this share of its mean variance.
STRAY = 0.3
N_NEIGHBOURS = 7
SPREADING = 0.9
# With this share of the frames labelled, a guess counts only if the labelled clips alone agree with it.
TRUSTED_SHARE = 0.2
MAX_CORRELATED_FEATURES = 2500


class Discriminant(NamedTuple):
    """The arrays of `guides.classifier.Classifier`, and each clip's given or guessed class, or -1."""

    centre: np.ndarray
    projection: np.ndarray
    directions: np.ndarray
    bias: np.ndarray
    labels: np.ndarray

    def logits(self, rows: np.ndarray) -> np.ndarray:
        centred = rows - self.centre
        along = np.tensordot(centred, self.directions, (1, 2))
        return centred @ self.projection + 0.5 * (along**2).sum(-1) + self.bias


class Covariance:
    """A matrix, or only its diagonal, with `ridge` added."""

    def __init__(self, values: np.ndarray, ridge: float) -> None:
        full = values.ndim == 2
        self.root = np.linalg.cholesky(values + ridge * np.eye(len(values))) if full else np.sqrt(values + ridge)

    def whiten(self, rows: np.ndarray, transposed: bool = False) -> np.ndarray:
        """Doing it once each way multiplies by the inverse."""
        if self.root.ndim == 1:
            return rows / self.root
        return linalg.solve_triangular(self.root, rows.T, lower=True, trans=int(transposed)).T


def fit_discriminant(clips: list[np.ndarray], labels: np.ndarray, n_classes: int) -> Discriminant:
    """From (time, feature) clips and their class indices, with -1 for unknown."""
    sizes = np.array([len(clip) for clip in clips])
    means = np.stack([clip.mean(0, dtype=np.float64) for clip in clips])
    centre = sizes @ means / sizes.sum()
    within = _scatter(np.concatenate([clip - mean for clip, mean in zip(clips, means)])) / sizes.sum()
    means = means - centre

    def fitted(labels: np.ndarray) -> Discriminant:
        """A class's covariance is the pooled one plus the leading directions of its own."""
        weights = (labels[:, None] == np.arange(n_classes)) * sizes[:, None]
        centres = weights.T @ means / weights.sum(0).clip(1)[:, None]
        pooled = within + _scatter((means - centres[labels]) * np.sqrt(sizes * (labels >= 0) / sizes.sum())[:, None])
        shared = Covariance(pooled, SHRINKAGE + STRAY * (pooled.diagonal() if pooled.ndim == 2 else pooled).mean())
        projection = shared.whiten(shared.whiten(centres), transposed=True)
        bias = -0.5 * (centres * projection).sum(1)
        directions = np.zeros((n_classes, N_DIRECTIONS, len(centre)))
        for label in np.unique(labels[labels >= 0]):
            rows = np.concatenate([clips[index] for index in np.flatnonzero(labels == label)]) - centre - centres[label]
            _, deviations, axes = randomized_svd(shared.whiten(rows) / len(rows) ** 0.5, N_DIRECTIONS, random_state=0)
            # Woodbury's identity, expanded around the common centre.
            axes_of_class = shared.whiten(axes * (deviations / np.hypot(1, deviations))[:, None], transposed=True)
            directions[label, : len(axes_of_class)] = axes_of_class
            offsets = axes_of_class @ centres[label]
            projection[label] -= offsets @ axes_of_class
            bias[label] += 0.5 * (offsets @ offsets - np.log1p(deviations**2).sum())
        return Discriminant(centre, projection.T, directions, bias, labels)

    known = labels >= 0
    if known.all() or not known.any():
        return fitted(labels)
    guesses = _spread(Covariance(within, SHRINKAGE).whiten(means), labels, n_classes)
    if sizes[known].sum() >= TRUSTED_SHARE * sizes.sum():
        plain = fitted(labels)
        guesses[~known & (guesses != [plain.logits(clip).mean(0).argmax() for clip in clips])] = -1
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


def _scatter(rows: np.ndarray) -> np.ndarray:
    return rows.T @ rows if rows.shape[1] <= MAX_CORRELATED_FEATURES else (rows**2).sum(0)

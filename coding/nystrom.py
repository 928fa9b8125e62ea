"""Threshold coding as Nystrom sampling.

C codes every point against every point. E holds the columns of the landmarks, and W codes the
landmarks against each other. Then C is near E W^-1 E^T, and K = C C^T is near E Lambda E^T.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike


def code_matrix(points: np.ndarray, landmarks: np.ndarray, threshold: float = 0.25) -> np.ndarray:
    return np.maximum(points @ landmarks.T - threshold, 0)


def on_sphere(rows: np.ndarray, radius: float) -> np.ndarray:
    """Rows at length sqrt(radius).

    The product of two is then the response of a row of length `radius` to a unit atom.
    """
    return rows.astype(np.float64) * np.sqrt(radius) / np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-30)


def _eigenpairs(block: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """By falling magnitude, without those that rounding cannot tell from zero."""
    values, vectors = np.linalg.eigh(block.astype(np.float64))
    order = np.argsort(-np.abs(values))
    order = order[np.abs(values[order]) > 10 * len(block) * np.finfo(block.dtype).eps * np.abs(values).max()]
    return values[order], vectors[:, order]


def signed_inverse(block: np.ndarray, rank: int | None = None) -> np.ndarray:
    """A pseudo-inverse that keeps negative eigenvalues, from the `rank` largest in magnitude."""
    values, vectors = _eigenpairs(block)
    return (vectors[:, :rank] / values[:rank]) @ vectors[:, :rank].T


def best_rank(points: np.ndarray, landmarks: np.ndarray, threshold: float = 0.25) -> int:
    """The rank of W that approximates C best on these points.

    W is indefinite, so some of its eigenvalues fall near zero by chance, and inverting those ruins C'.
    """
    values, vectors = _eigenpairs(code_matrix(landmarks, landmarks, threshold))
    parts = code_matrix(points, landmarks, threshold) @ vectors
    gains = (parts * (code_matrix(points, points, threshold) @ parts)).sum(0) / values
    overlaps = (parts.T @ parts) ** 2 / np.outer(values, values)
    return int(np.r_[0, overlaps.cumsum(0).cumsum(1).diagonal() - 2 * gains.cumsum()].argmin())


def approximate(columns: np.ndarray, block: np.ndarray, rank: int | None = None) -> np.ndarray:
    """E W^-1 E^T."""
    return columns @ signed_inverse(block, rank) @ columns.T


def metric(columns: np.ndarray, block: np.ndarray, rank: int | None = None) -> np.ndarray:
    """Lambda = W^-1 E^T E W^-1."""
    weights = columns @ signed_inverse(block, rank)
    return weights.T @ weights


def square_root(matrix: np.ndarray) -> np.ndarray:
    spectrum, basis = np.linalg.eigh(matrix)
    return (basis * np.sqrt(spectrum.clip(0))) @ basis.T


def diagonal_share(matrix: np.ndarray) -> float:
    """The diagonal's part of the Frobenius norm: 1 for a diagonal matrix."""
    return float(np.linalg.norm(matrix.diagonal()) / np.linalg.norm(matrix))


class Errors(NamedTuple):
    """Frobenius norms, relative to that of C or of K."""

    codes: float
    kernel: float
    bound: float
    """|C - C'| (|C - C'| + 2 |C|), which the kernel's error cannot exceed."""


def errors(points: np.ndarray, landmarks: np.ndarray, threshold: float = 0.25) -> Errors:
    """At the best rank."""
    exact = code_matrix(points, points, threshold)
    rank = best_rank(points, landmarks, threshold)
    rough = approximate(code_matrix(points, landmarks, threshold), code_matrix(landmarks, landmarks, threshold), rank)
    kernel = exact @ exact.T
    gap, size, kernel_gap, kernel_size = (
        float(np.linalg.norm(m)) for m in (exact - rough, exact, kernel - rough @ rough.T, kernel)
    )
    return Errors(gap / size, kernel_gap / kernel_size, gap * (gap + 2 * size) / kernel_size)


class Sample(NamedTuple):
    """Points and landmarks on one sphere, and the threshold of their codes."""

    points: np.ndarray
    landmarks: np.ndarray
    threshold: float

    def metric(self) -> np.ndarray:
        """Lambda for one point, at the best rank."""
        points, landmarks, threshold = self
        columns, block = (code_matrix(rows, landmarks, threshold) for rows in (points, landmarks))
        return metric(columns, block, best_rank(points[:2000], landmarks, threshold)) / len(points)


def extrapolate(sizes: ArrayLike, values: ArrayLike, targets: ArrayLike) -> np.ndarray:
    """a + b size^(-1/4) at `targets`, fitted to `values` by least squares."""
    powers = np.asarray(sizes, float) ** -0.25
    if len(np.unique(powers)) < 2:
        raise ValueError("extrapolation needs at least two different sizes")
    return np.polyval(np.polyfit(powers, np.asarray(values, float), 1), np.asarray(targets, float) ** -0.25)

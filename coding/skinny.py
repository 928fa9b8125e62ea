"""Products of a large matrix with a few columns, which BLAS does several times slower than memory allows."""

import numpy as np
import torch
from torch import Tensor

from coding.threads import in_threads, kernel

MOST_COLUMNS = 32
# This much of the matrix, and of the columns, stays in the processor's cache.
TILE_ROWS, TILE_WIDTH = 64, 2048


def _compiled(matrix: Tensor, columns: Tensor) -> bool:
    return matrix.is_cpu and matrix.is_contiguous() and columns.shape[1] <= MOST_COLUMNS


def times(matrix: Tensor, columns: Tensor) -> Tensor:
    """matrix @ columns."""
    if not _compiled(matrix, columns):
        return matrix @ columns
    rows, n_columns = matrix.numpy(), columns.shape[1]
    padded = np.ascontiguousarray(np.pad(columns.numpy().T, ((0, -n_columns % 5), (0, 0))))
    out = np.zeros((len(rows), len(padded)), rows.dtype)
    in_threads(lambda part: _times(rows[part], padded, out[part]), len(rows), len(rows))
    return torch.from_numpy(out[:, :n_columns])


def transposed_times(matrix: Tensor, columns: Tensor) -> Tensor:
    """matrix.T @ columns. Zeros in `columns` cost nothing."""
    if not _compiled(matrix, columns):
        return (columns.T @ matrix).T
    rows, weights = matrix.numpy(), columns.contiguous().numpy()
    parts = in_threads(lambda part: _weighted_sums(rows[part], weights[part]), len(rows), 16384)
    return torch.from_numpy(sum(parts, np.zeros((columns.shape[1], rows.shape[1]), rows.dtype))).T


@kernel
def _times(rows: np.ndarray, columns: np.ndarray, out: np.ndarray) -> None:
    """Two rows meet five columns at a time, which about fills the registers."""
    for top in range(0, len(rows), TILE_ROWS):
        for left in range(0, rows.shape[1], TILE_WIDTH):
            right = left + TILE_WIDTH
            for i in range(top, min(top + TILE_ROWS, len(rows)), 2):
                other = min(i + 1, len(rows) - 1)
                x, y = rows[i, left:right], rows[other, left:right]
                for k in range(0, len(columns), 5):
                    a, b, c = columns[k, left:right], columns[k + 1, left:right], columns[k + 2, left:right]
                    d, e = columns[k + 3, left:right], columns[k + 4, left:right]
                    xa = xb = xc = xd = xe = ya = yb = yc = yd = ye = rows.dtype.type(0)
                    for j in range(len(x)):
                        xa += x[j] * a[j]
                        xb += x[j] * b[j]
                        xc += x[j] * c[j]
                        xd += x[j] * d[j]
                        xe += x[j] * e[j]
                        ya += y[j] * a[j]
                        yb += y[j] * b[j]
                        yc += y[j] * c[j]
                        yd += y[j] * d[j]
                        ye += y[j] * e[j]
                    for offset, total in enumerate((xa, xb, xc, xd, xe)):
                        out[i, k + offset] += total
                    if other > i:
                        for offset, total in enumerate((ya, yb, yc, yd, ye)):
                            out[other, k + offset] += total


@kernel
def _weighted_sums(rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
    sums = np.zeros((weights.shape[1], rows.shape[1]), rows.dtype)
    for top in range(0, len(rows), TILE_ROWS):
        for left in range(0, rows.shape[1], TILE_WIDTH):
            for i in range(top, min(top + TILE_ROWS, len(rows))):
                row = rows[i, left : left + TILE_WIDTH]
                for k in range(len(sums)):
                    weight, total = weights[i, k], sums[k, left : left + TILE_WIDTH]
                    if weight != 0:
                        for j in range(len(row)):
                            total[j] += weight * row[j]
    return sums

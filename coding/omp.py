"""Orthogonal matching pursuit for many signals at once."""

import numpy as np
from scipy import sparse

from coding.jit import finite_kernel
from coding.threads import in_threads

CHUNK = 512


def omp(rows: np.ndarray, atoms: np.ndarray, n_nonzero: int) -> sparse.csr_array:
    """Sparse (row, atom) weights with which `n_nonzero` of the (atom, dim) atoms rebuild each row.

    Atoms are compared at unit length, and the weights are for the atoms as given.
    """
    if not 1 <= n_nonzero <= min(atoms.shape):
        raise ValueError(f"n_nonzero is {n_nonzero}, but there are {len(atoms)} atoms of {atoms.shape[1]} values")
    rows = np.ascontiguousarray(rows, np.result_type(rows, np.float32))
    lengths = np.linalg.norm(atoms, axis=1).clip(1e-30)
    unit = np.ascontiguousarray((atoms / lengths[:, None]).T, rows.dtype)
    gram = unit.T @ unit if n_nonzero > 1 else unit[:0]
    chosen = np.zeros((len(rows), n_nonzero), np.int32)
    weights = np.zeros((len(rows), n_nonzero), rows.dtype)
    in_threads(lambda part: _pursue(rows[part], unit, gram, chosen[part], weights[part]), len(rows), 16 * CHUNK)
    weights /= lengths[chosen]
    return sparse.csr_array(
        (weights.ravel(), chosen.ravel(), np.arange(0, chosen.size + 1, n_nonzero)), (len(rows), len(atoms))
    )


@finite_kernel
def largest(values: np.ndarray, scratch: np.ndarray, signed: bool) -> int:
    """The index of the largest magnitude, or of the largest positive value if `signed`.

    Positive float32 numbers order as their bits do, and integer maxima vectorise.
    """
    top = np.int32(0)
    first = np.int32(len(values))
    for j in range(len(values)):
        bits = np.float32(values[j] if signed else abs(values[j])).view(np.int32)
        scratch[j] = bits
        top = max(top, bits)
    for j in range(len(values)):
        first = min(first, np.int32(j) if scratch[j] == top else np.int32(len(values)))
    return int(first) if first < len(values) else 0


@finite_kernel
def _pursue(rows: np.ndarray, atoms: np.ndarray, gram: np.ndarray, chosen: np.ndarray, weights: np.ndarray) -> None:
    """Gram-Schmidt on the chosen atoms, seen only through their products with all atoms."""
    n_nonzero = chosen.shape[1]
    n_atoms = atoms.shape[1]
    basis = np.empty((n_nonzero, n_atoms), rows.dtype)
    scratch = np.empty(n_atoms, np.int32)
    pivots = np.empty(n_nonzero, rows.dtype)
    buffer = np.empty((CHUNK, n_atoms), rows.dtype)
    for start in range(0, len(rows), CHUNK):
        block = rows[start : start + CHUNK]
        products = np.dot(block, atoms, buffer[: len(block)])
        for index in range(len(block)):
            left = products[index]
            picks = chosen[start + index]
            out = weights[start + index]
            count = 0
            for k in range(n_nonzero):
                best = largest(left, scratch, False)
                square = 1.0
                for i in range(k):
                    square -= basis[i, best] ** 2
                if square < 1e-6:
                    break
                pivots[k] = np.sqrt(square)
                picks[k] = best
                out[k] = left[best] / pivots[k]
                count = k + 1
                if count < n_nonzero:
                    new = basis[k]
                    source = gram[best]
                    for j in range(n_atoms):
                        new[j] = source[j]
                    for i in range(k):
                        old = basis[i]
                        overlap = basis[i, best]
                        for j in range(n_atoms):
                            new[j] -= overlap * old[j]
                    pivot = pivots[k]
                    amount = out[k]
                    for j in range(n_atoms):
                        new[j] /= pivot
                        left[j] -= amount * new[j]
            for k in range(count - 1, -1, -1):
                for i in range(k + 1, count):
                    out[k] -= basis[k, picks[i]] * out[i]
                out[k] /= pivots[k]

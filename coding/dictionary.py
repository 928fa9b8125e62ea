"""Learning unit-length atoms from whitened rows."""

import numpy as np
from scipy import linalg

from coding.omp import CHUNK, largest, omp
from coding.team import Team
from coding.threads import in_threads, kernel

METHODS = ("omp", "kmeans", "random")
# Starting threads takes longer than matching this many rows.
FEW_ROWS = 3000


def learn_atoms(
    rows: np.ndarray,
    n_atoms: int,
    method: str = "omp",
    n_nonzero: int = 1,
    n_iterations: int = 20,
    *,
    rng: np.random.Generator,
    team: Team | None = None,
) -> np.ndarray:
    """(atom, dim) by OMP with `n_nonzero` atoms a row, by spherical K-means, or as random rows.

    Every process of a `team` passes the same rows and seed, and works on its share.
    """
    team, rows = team or Team(), np.ascontiguousarray(rows, np.float32)
    shape = n_atoms, rows.shape[1]
    start = (
        rng.standard_normal(shape)
        if method == "omp"
        else rows[rng.choice(len(rows), n_atoms, replace=n_atoms > len(rows))]
    )
    atoms, mine = _unit(start, rng), rows[team.share(len(rows))]
    for _ in range(0 if method == "random" else n_iterations):
        if method == "omp" and n_nonzero > 1:
            codes = omp(mine, atoms, n_nonzero)
            gram = team.total((codes.T @ codes).toarray().astype(np.float64)) + 1e-3 * np.eye(n_atoms)
            atoms = _unit(linalg.solve(gram, team.total(codes.T @ mine), assume_a="pos"), rng)
        else:
            atoms = _unit(team.total(assigned_sums(mine, atoms, method == "kmeans")), rng)
    return atoms


def assigned_sums(rows: np.ndarray, atoms: np.ndarray, signed: bool = False) -> np.ndarray:
    """For each atom, the sum of the rows that it matches best: weighted by the product for OMP-1, plain for K-means."""
    columns = np.ascontiguousarray(atoms.T)
    if len(rows) <= FEW_ROWS:
        return _sums(rows, columns, signed).astype(np.float64)
    parts = in_threads(lambda part: _sums(rows[part], columns, signed), len(rows), 32 * CHUNK)
    return sum(parts, np.zeros(atoms.shape))


def _unit(atoms: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Rows at unit length, with empty ones drawn anew."""
    empty = np.linalg.norm(atoms, axis=1) < 1e-10
    atoms[empty] = rng.standard_normal((empty.sum(), atoms.shape[1]))
    return (atoms / np.linalg.norm(atoms, axis=1, keepdims=True)).astype(np.float32)


@kernel
def _sums(rows: np.ndarray, columns: np.ndarray, signed: bool) -> np.ndarray:
    width, n_atoms = columns.shape
    sums, scratch = np.zeros((n_atoms, width), np.float32), np.empty(n_atoms, np.int32)
    buffer = np.empty((CHUNK, n_atoms), np.float32)
    for start in range(0, len(rows), CHUNK):
        block = rows[start : start + CHUNK]
        products = np.dot(block, columns, buffer[: len(block)])
        for index in range(len(block)):
            best = largest(products[index], scratch, signed)
            row, out, weight = block[index], sums[best], np.float32(1) if signed else products[index, best]
            for i in range(width):
                out[i] += weight * row[i]
    return sums

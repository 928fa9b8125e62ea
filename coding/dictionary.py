"""Learning unit-length atoms from whitened rows."""

import numpy as np
import torch
from scipy import linalg

from coding.eight_bit import kernels
from coding.eight_bit.rounding import Rounded
from coding.jit import finite_kernel
from coding.omp import CHUNK, largest, omp
from coding.team import Team
from coding.threads import in_threads

METHODS = ("omp", "kmeans", "random")
# Starting threads takes longer than matching this many rows.
FEW_ROWS = 3000
# With fewer atoms, rounding a row takes longer than multiplying it.
FEW_ATOMS = 300


def learn_atoms(
    rows: np.ndarray,
    n_atoms: int,
    method: str = "omp",
    n_nonzero: int = 1,
    n_iterations: int = 20,
    *,
    rng: np.random.Generator,
    team: Team | None = None,
    eight_bit: bool = False,
    device: str = "cpu",
) -> np.ndarray:
    """(atom, dim) by OMP with `n_nonzero` atoms a row, by spherical K-means, or as random rows.

    Every process of a `team` passes the same rows and seed, and works on its share. With one atom a row, rows
    are matched on the `device`, or on the CPU in `eight_bit` where it has the instructions.
    """
    team = team or Team()
    rows = np.ascontiguousarray(rows, np.float32)
    shape = n_atoms, rows.shape[1]
    if method == "omp":
        start = rng.standard_normal(shape)
    else:
        start = rows[rng.choice(len(rows), n_atoms, replace=n_atoms > len(rows))]
    atoms = _unit(start, rng)
    mine = rows[team.share(len(rows))]
    held = None if device == "cpu" else torch.tensor(mine, device=device)
    for _ in range(0 if method == "random" else n_iterations):
        if method == "omp" and n_nonzero > 1:
            codes = omp(mine, atoms, n_nonzero)
            gram = team.total((codes.T @ codes).toarray().astype(np.float64)) + 1e-3 * np.eye(n_atoms)
            atoms = _unit(linalg.solve(gram, team.total(codes.T @ mine), assume_a="pos"), rng)
        elif held is not None:
            atoms = _unit(team.total(assigned_plain(held, atoms, method == "kmeans")), rng)
        else:
            atoms = _unit(team.total(assigned_sums(mine, atoms, method == "kmeans", eight_bit)), rng)
    return atoms


def assigned_sums(rows: np.ndarray, atoms: np.ndarray, signed: bool = False, eight_bit: bool = False) -> np.ndarray:
    """For each atom, the sum of the rows that it matches best: weighted by the product for OMP-1, plain for K-means."""
    columns = np.ascontiguousarray(atoms.T)
    if len(rows) <= FEW_ROWS:
        return _sums(rows, columns, signed).astype(np.float64)
    if eight_bit and len(atoms) >= FEW_ATOMS and (name := kernels.best_kernel()):
        rounded = Rounded.of(columns)
        parts = in_threads(
            lambda part: kernels.assigned_sums(rows[part], rounded, signed, name), len(rows), 128 * CHUNK
        )
    else:
        parts = in_threads(lambda part: _sums(rows[part], columns, signed), len(rows), 32 * CHUNK)
    return sum(parts, np.zeros(atoms.shape))


def assigned_plain(rows: torch.Tensor, atoms: np.ndarray, signed: bool) -> np.ndarray:
    """The same in torch, on the rows' device."""
    columns = rows.new_tensor(atoms.T)
    sums = rows.new_zeros(atoms.shape)
    for block in rows.split(max(1, 2**26 // len(atoms))):
        products = block @ columns
        best = (products if signed else products.abs()).argmax(1)
        sums.index_put_((best,), block if signed else block * products.gather(1, best[:, None]), accumulate=True)
    return sums.double().numpy(force=True)


def _unit(atoms: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Rows at unit length, with empty ones drawn anew."""
    empty = np.linalg.norm(atoms, axis=1) < 1e-10
    atoms[empty] = rng.standard_normal((empty.sum(), atoms.shape[1]))
    return (atoms / np.linalg.norm(atoms, axis=1, keepdims=True)).astype(np.float32)


@finite_kernel
def _sums(rows: np.ndarray, columns: np.ndarray, signed: bool) -> np.ndarray:
    width, n_atoms = columns.shape
    sums = np.zeros((n_atoms, width), np.float32)
    scratch = np.empty(n_atoms, np.int32)
    buffer = np.empty((CHUNK, n_atoms), np.float32)
    for start in range(0, len(rows), CHUNK):
        block = rows[start : start + CHUNK]
        products = np.dot(block, columns, buffer[: len(block)])
        for index in range(len(block)):
            best = largest(products[index], scratch, signed)
            row = block[index]
            out = sums[best]
            weight = np.float32(1) if signed else products[index, best]
            for i in range(width):
                out[i] += weight * row[i]
    return sums

"""Products of a large matrix with a few columns, which BLAS does several times slower than memory allows."""

from typing import Any

import numpy as np
import torch
from llvmlite import ir
from numba import types
from numba.core import cgutils
from torch import Tensor

from coding.jit import finite_kernel
from coding.threads import in_threads
from coding.vectors import BYTE, FLOAT, Vectors, features, intrinsic

MOST_COLUMNS = 32
# This much of the matrix, and of the columns, stays in the processor's cache.
TILE_ROWS, TILE_WIDTH, SUMMED_ROWS = 64, 2048, 32
# Rows and columns that meet at once, and vectors that are summed at once. They about fill the registers.
LANES, ROWS = (16, 4) if "avx512f" in features() else (8, 2)
COLUMNS, VECTORS = 5, 8
# A matrix of bytes stands for standardised features in steps of this size, out to eight deviations.
STEP = 1 / 16


def to_bytes(features: Tensor) -> Tensor:
    return features.div(STEP).round_().clamp_(-127, 127).to(torch.int8)


def to_floats(matrix: Tensor) -> Tensor:
    return matrix * STEP if matrix.dtype == torch.int8 else matrix


def _compiled(matrix: Tensor, columns: Tensor) -> bool:
    is_plain = matrix.dtype != torch.float64 and matrix.is_cpu and matrix.is_contiguous()
    return is_plain and columns.shape[1] <= MOST_COLUMNS


def _step(matrix: Tensor) -> float:
    return STEP if matrix.dtype == torch.int8 else 1


def _parts(matrix: Tensor) -> tuple[Tensor, ...]:
    return matrix.split(max(1, 2**22 // matrix.shape[1])) if matrix.dtype == torch.int8 else (matrix,)


def times(matrix: Tensor, columns: Tensor) -> Tensor:
    """matrix @ columns."""
    if not _compiled(matrix, columns):
        return torch.cat([to_floats(part) @ columns for part in _parts(matrix)])
    rows = matrix.numpy()
    n_columns = columns.shape[1]
    columns = columns * _step(matrix)
    padded = np.ascontiguousarray(np.pad(columns.numpy().T, ((0, -n_columns % COLUMNS), (0, 0))))
    out = np.zeros((len(rows), len(padded)), padded.dtype)
    in_threads(lambda part: _times(rows[part], padded, out[part]), len(rows), len(rows))
    return torch.from_numpy(out[:, :n_columns])


def transposed_times(matrix: Tensor, columns: Tensor) -> Tensor:
    """matrix.T @ columns. Zeros in `columns` cost nothing."""
    if not _compiled(matrix, columns):
        parts = _parts(matrix)
        total = columns.new_zeros(columns.shape[1], matrix.shape[1])
        for part, chunk in zip(parts, columns.split(len(parts[0]))):
            total.addmm_(chunk.T, to_floats(part))
        return total.T
    rows = matrix.numpy()
    weights = (columns * _step(matrix)).contiguous().numpy()
    room = weights.shape[1], SUMMED_ROWS
    sums = in_threads(
        lambda part: _weighted_sums(rows[part], weights[part], np.empty(room, np.int64), np.empty(room, np.float32)),
        len(rows),
        12800,
    )
    return torch.from_numpy(sum(sums, np.zeros((columns.shape[1], rows.shape[1]), weights.dtype))).T


def _loaded(code: Vectors, kind: Any, address: ir.Value, index: ir.Value) -> ir.Value:
    """Vector number `index` of a row of floats or bytes, as floats."""
    offset = code.builder.mul(index, index.type(LANES * kind.bitwidth // 8))
    if kind == types.float32:
        return code.load(address, offset, code.floats)
    return code.builder.sitofp(code.load(address, offset, ir.VectorType(BYTE, LANES)), code.floats)


def _add_product(code: Vectors, total: ir.Value, first: ir.Value, second: ir.Value) -> None:
    added = code.call(f"llvm.fmuladd.v{LANES}f32", code.floats, first, second, code.builder.load(total))
    code.builder.store(added, total)


@intrinsic
def _dots(typing: Any, matrix: Any, rows: Any, row_stride: Any, columns: Any, stride: Any, count: Any) -> Any:
    """The products of `ROWS` rows and `COLUMNS` columns over `count` vectors. `matrix` only gives the type."""
    result = types.UniTuple(types.float32, ROWS * COLUMNS)

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: list) -> Any:
        _, rows, row_stride, columns, stride, count = arguments
        code = Vectors(builder, LANES)
        totals = [[cgutils.alloca_once_value(builder, code.floats(None)) for _ in range(COLUMNS)] for _ in range(ROWS)]
        with cgutils.for_range(builder, count) as loop:
            left, right = (
                [_loaded(code, kind, builder.add(start, builder.mul(step, step.type(i))), loop.index) for i in range(n)]
                for kind, start, step, n in (
                    (matrix.dtype, rows, row_stride, ROWS),
                    (types.float32, columns, stride, COLUMNS),
                )
            )
            for i, k in np.ndindex(ROWS, COLUMNS):
                _add_product(code, totals[i][k], left[i], right[k])
        add_lanes = f"llvm.vector.reduce.fadd.v{LANES}f32"
        sums = [code.call(add_lanes, FLOAT, FLOAT(0), builder.load(total)) for row in totals for total in row]
        for call in sums:
            call.fastmath.add("reassoc")
        return context.make_tuple(builder, result, sums)

    return result(matrix, *[types.intp] * 5), generate


@intrinsic
def _add_rows(typing: Any, matrix: Any, start: Any, offsets: Any, weights: Any, count: Any, out: Any) -> Any:
    """Add `VECTORS` vectors of `count` rows to `out`. The rows lie at `offsets` from `start`."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: list) -> None:
        _, start, offsets, weights, count, out = arguments
        code = Vectors(builder, LANES)
        totals = [
            cgutils.alloca_once_value(builder, code.load(out, 4 * LANES * k, code.floats)) for k in range(VECTORS)
        ]
        with cgutils.for_range(builder, count) as loop:
            row = builder.add(start, code.load(offsets, builder.mul(loop.index, count.type(8)), count.type))
            weight = code.spread(code.load(weights, builder.mul(loop.index, count.type(4)), FLOAT))
            for k, total in enumerate(totals):
                _add_product(code, total, _loaded(code, matrix.dtype, row, count.type(k)), weight)
        for k, total in enumerate(totals):
            code.store(builder.load(total), out, 4 * LANES * k)

    return types.void(matrix, *[types.intp] * 5), generate


@finite_kernel
def _times(rows: np.ndarray, columns: np.ndarray, out: np.ndarray) -> None:
    n_whole = len(rows) // ROWS * ROWS
    width = rows.shape[1] // LANES * LANES
    for top in range(0, n_whole, TILE_ROWS):
        for left in range(0, width, TILE_WIDTH):
            count = min(TILE_WIDTH, width - left) // LANES
            for i in range(top, min(top + TILE_ROWS, n_whole), ROWS):
                row_start = np.intp(rows.ctypes.data) + i * rows.strides[0] + left * rows.itemsize
                for k in range(0, len(columns), COLUMNS):
                    theirs = np.intp(columns.ctypes.data) + k * columns.strides[0] + 4 * left
                    dots = _dots(rows, row_start, rows.strides[0], theirs, columns.strides[0], count)
                    for place, total in enumerate(dots):
                        out[i + place // COLUMNS, k + place % COLUMNS] += total
    for i in range(len(rows)):
        for j in range(width if i < n_whole else 0, rows.shape[1]):
            for k in range(len(columns)):
                out[i, k] += np.float32(rows[i, j]) * columns[k, j]


@finite_kernel
def _weighted_sums(rows: np.ndarray, weights: np.ndarray, offsets: np.ndarray, used: np.ndarray) -> np.ndarray:
    """`offsets` and `used` are (column, `SUMMED_ROWS`) room for the rows whose weights are not zero."""
    sums = np.zeros((weights.shape[1], rows.shape[1]), np.float32)
    counts = np.zeros(weights.shape[1], np.intp)
    width = rows.shape[1] // (LANES * VECTORS) * (LANES * VECTORS)
    for top in range(0, len(rows), SUMMED_ROWS):
        counts[:] = 0
        for i in range(top, min(top + SUMMED_ROWS, len(rows))):
            for k in range(len(sums)):
                if weights[i, k] != 0:
                    offsets[k, counts[k]] = i * rows.strides[0]
                    used[k, counts[k]] = weights[i, k]
                    counts[k] += 1
                    for j in range(width, rows.shape[1]):
                        sums[k, j] += weights[i, k] * np.float32(rows[i, j])
        for left in range(0, width, LANES * VECTORS):
            for k in range(len(sums)):
                start = np.intp(rows.ctypes.data) + left * rows.itemsize
                out = np.intp(sums.ctypes.data) + k * sums.strides[0]
                places = np.intp(offsets.ctypes.data) + k * offsets.strides[0]
                address = np.intp(used.ctypes.data) + k * used.strides[0]
                _add_rows(rows, start, places, address, counts[k], out + 4 * left)
    return sums

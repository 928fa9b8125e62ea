"""Weights laid out in one flat array, and the compiled product that reads them."""

import numpy as np
import torch
from torch import Tensor

from coding.jit import inner
from ppl_models.weights import DenseLinear, Linear


def pack(link: Linear) -> tuple[np.ndarray, tuple[int, int, int]]:
    """A link's weights in one row, and its (n_in, n_out, n_factors). A dense link has no factors."""
    if isinstance(link, DenseLinear):
        return flat(link.weight), (link.weight.shape[2], link.weight.shape[1], 0)
    n_factors, n_in = link.to_factors.shape
    return flat(link.to_factors, link.gates, link.from_factors.T), (n_in, len(link.from_factors), n_factors)


def flat(*tensors: Tensor) -> np.ndarray:
    return torch.cat([tensor.detach().flatten() for tensor in tensors]).numpy()


@inner
def add_product(matrix: np.ndarray, x: np.ndarray, gain: float, out: np.ndarray) -> None:
    """out += gain * (matrix @ x), for a matrix stored row by row."""
    n_in = len(x)
    n_out = len(out)
    zero = x.dtype.type(0)
    # Four rows at a time share each load of x.
    for row in range(0, n_out - 3, 4):
        w0 = matrix[row * n_in : (row + 1) * n_in]
        w1 = matrix[(row + 1) * n_in : (row + 2) * n_in]
        w2 = matrix[(row + 2) * n_in : (row + 3) * n_in]
        w3 = matrix[(row + 3) * n_in : (row + 4) * n_in]
        s0 = s1 = s2 = s3 = zero
        for i in range(n_in):
            s0 += w0[i] * x[i]
            s1 += w1[i] * x[i]
            s2 += w2[i] * x[i]
            s3 += w3[i] * x[i]
        out[row] += gain * s0
        out[row + 1] += gain * s1
        out[row + 2] += gain * s2
        out[row + 3] += gain * s3
    for row in range(n_out - n_out % 4, n_out):
        w0 = matrix[row * n_in : (row + 1) * n_in]
        s0 = zero
        for i in range(n_in):
            s0 += w0[i] * x[i]
        out[row] += gain * s0


@inner
def add_rows(rows: np.ndarray, gains: np.ndarray, out: np.ndarray) -> None:
    """out += gains @ rows, skipping zero gains."""
    width = len(out)
    for index in range(len(gains)):
        gain = gains[index]
        if gain != 0:
            row = rows[index * width : (index + 1) * width]
            for i in range(width):
                out[i] += gain * row[i]


@inner
def add_link(weights: np.ndarray, x: np.ndarray, side: np.ndarray, scratch: np.ndarray, out: np.ndarray) -> None:
    """out += W(side) @ x for weights from `pack`. `scratch` holds two values per factor."""
    n_factors = len(scratch) // 2
    if n_factors == 0:
        size = len(x) * len(out)
        for s in range(len(weights) // size):
            if side[s] != 0:
                add_product(weights[s * size : (s + 1) * size], x, side[s], out)
        return
    for f in range(len(scratch)):
        scratch[f] = 0
    factors = scratch[:n_factors]
    gates = scratch[n_factors:]
    add_product(weights, x, side[0], factors)  # side[0] is 1, in the right precision
    add_rows(weights[n_factors * len(x) :], side, gates)
    for f in range(n_factors):
        factors[f] *= gates[f]
    add_rows(weights[n_factors * (len(x) + len(side)) :], factors, out)

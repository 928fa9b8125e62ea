"""Draw a layer whose only unknown input is its own past."""

import numpy as np
import torch
from torch import Tensor

from coding.jit import kernel
from ppl_models.layers import CENTRE, pushed
from ppl_models.packed import add_link, pack
from ppl_models.weights import Linear


def scan(link: Linear, margin: Tensor, side: Tensor, before: Tensor) -> Tensor:
    """Centred (..., time, unit) states: a unit is on where `margin` plus `link` of its past is positive.

    `margin` is the logits from all other inputs less logistic noise. `before` is (..., order, unit).
    """
    if margin.device.type != "cpu":
        return scan_plain(link, margin, side, before)
    *leading, n_frames, n_units = margin.shape
    order = before.shape[-2]
    states = torch.cat([before.expand(*leading, order, n_units), margin], -2).reshape(-1, (order + n_frames) * n_units)
    sides = side.expand(*leading, -1, -1).reshape(-1, *side.shape[-2:]).contiguous()
    weights, (_, _, n_factors) = pack(link)
    _scan(weights, n_factors, states.numpy(), sides.numpy(), order, n_units)
    return states[:, order * n_units :].reshape(margin.shape)


def scan_plain(link: Linear, margin: Tensor, side: Tensor, before: Tensor) -> Tensor:
    """The same in torch, on any device."""
    past = before.expand(*margin.shape[:-2], -1, -1).flatten(-2).unsqueeze(-2)
    side = side.expand(*margin.shape[:-1], -1)
    steps = []
    for t in range(margin.shape[-2]):
        logits = margin[..., t : t + 1, :] + link(past, side[..., t : t + 1, :])
        steps.append((logits > 0).to(margin.dtype) - CENTRE)
        past = pushed(past, steps[-1])
    return torch.cat(steps, -2)


@kernel
def _scan(weights: np.ndarray, n_factors: int, states: np.ndarray, sides: np.ndarray, order: int, n_units: int) -> None:
    scratch = np.empty(2 * n_factors, states.dtype)
    for chain in range(len(states)):
        row = states[chain]
        for t in range(len(row) // n_units - order):
            now = row[(t + order) * n_units : (t + order + 1) * n_units]
            side = sides[chain, min(t, sides.shape[1] - 1)]
            add_link(weights, row[t * n_units : (t + order) * n_units], side, scratch, now)
            for j in range(n_units):
                now[j] = 1 - CENTRE if now[j] > 0 else -CENTRE

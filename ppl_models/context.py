"""The context: what the model makes of a long past."""

from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import Generator, Tensor, nn
from torch.nn import functional

from ppl_models.architecture import Architecture
from ppl_models.weights import normal_parameter

WIDTH, N_LAYERS = 96, 2
# This many of the last layer's outputs, averaged over the channels, reach the prior and the guide.
N_SUMMARY = 16
LARGEST_LOG_STRETCH = 4.0


class Follower(Protocol):
    """Keeps the cues up to date while chains run free."""

    cues: np.ndarray
    """(chain, 1, channel, cue) for the next frame."""

    def take(self, frames: np.ndarray) -> None:
        """Move on by (chain, 1, channel) frames."""


class Reading(NamedTuple):
    shift: Tensor
    log_stretch: Tensor
    """(..., channel) each: how the emission's centre and spread change."""
    summary: Tensor
    """(..., N_SUMMARY)"""


class GatedLayer(nn.Module):
    """GELU(diag(1 + Wb y) Wc x + B y). The next layer's weights are the Wa of the factored map."""

    decayed_parameters = "weight", "gates"
    by_side = "gates", "bias"

    def __init__(self, n_in: int, shape: Architecture, generator: Generator | None) -> None:
        super().__init__()
        self.weight = normal_parameter(WIDTH, n_in, std=n_in**-0.5, generator=generator)
        self.gates = nn.Parameter(torch.zeros(shape.n_side, WIDTH))
        self.bias = nn.Parameter(torch.zeros(shape.n_side, WIDTH))
        self.channels = nn.Parameter(torch.zeros(shape.n_channels, WIDTH))

    def forward(self, x: Tensor, side: Tensor) -> Tensor:
        """Map (..., channel, n_in) to (..., channel, WIDTH) under (..., 1, n_side)."""
        bias = side @ self.bias + self.channels
        return functional.gelu(torch.addcmul(bias, functional.linear(x, self.weight), 1 + side @ self.gates))


class Context(nn.Module):
    """Gated layers and a linear skip, which all channels share. A new one changes nothing."""

    decayed_parameters = ("readout", "skip")

    def __init__(self, shape: Architecture, generator: Generator | None = None) -> None:
        super().__init__()
        sizes = [shape.n_cues] + [WIDTH] * (N_LAYERS - 1)
        self.layers = nn.ModuleList(GatedLayer(n_in, shape, generator) for n_in in sizes)
        self.readout = nn.Parameter(torch.zeros(2, WIDTH))
        self.skip = nn.Parameter(torch.zeros(2, shape.n_cues))

    def forward(self, cues: Tensor, side: Tensor) -> Reading:
        """Read (..., time, channel, cue) `cues` under (..., time or 1, n_side)."""
        hidden = cues
        for layer in self.layers:
            hidden = layer(hidden, side.unsqueeze(-2))
        shift, raw = (functional.linear(hidden, self.readout) + functional.linear(cues, self.skip)).unbind(-1)
        log_stretch = LARGEST_LOG_STRETCH * torch.tanh(raw / LARGEST_LOG_STRETCH)
        return Reading(shift, log_stretch, hidden[..., :N_SUMMARY].mean(-2))

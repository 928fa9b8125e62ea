"""NVIL's baseline: a guess at each frame's learning signal that does not read the hidden units."""

import torch
from pyro.poutine.runtime import get_plates
from torch import Generator, Tensor, nn

from ppl_models import Architecture, Batch
from ppl_models.weights import normal_parameter

N_UNITS = 100


class Baseline(nn.Module):
    """A network of tanh units over the frame, the frame before it and the side information.

    A direct link from each channel's square carries the part of a log-density that is quadratic
    in the frame, which bounded units follow badly. `mean` and `variance` are the running statistics
    of what the network leaves; the NVIL objective updates them.
    """

    mean: Tensor
    variance: Tensor

    def __init__(self, shape: Architecture, generator: Generator | None = None) -> None:
        super().__init__()
        n_in = 2 * shape.n_channels
        self.from_frames = normal_parameter(n_in, N_UNITS, std=0.5 * n_in**-0.5, generator=generator)
        self.from_side = nn.Parameter(torch.zeros(shape.n_side, N_UNITS))
        self.readout = nn.Parameter(torch.zeros(N_UNITS))
        self.squares = nn.Parameter(torch.zeros(shape.n_channels))
        self.register_buffer("mean", torch.zeros(()))
        self.register_buffer("variance", torch.zeros(()))

    def forward(self, batch: Batch, side: Tensor | None = None) -> Tensor:
        """(..., sequence, time) expected log p(v_t, h_t | past) - log q(h_t | past)."""
        current = batch.frames.current
        inputs = torch.cat([current, batch.frames.history[..., -current.shape[-1] :].expand_as(current)], -1)
        units = torch.tanh(inputs @ self.from_frames + (batch.side if side is None else side) @ self.from_side)
        return units @ self.readout + current**2 @ self.squares + self.mean

    def as_cost(self, batch: Batch) -> Tensor:
        """The baseline masked, weighted and squeezed as TraceGraph_ELBO does with the cost it is taken from."""
        value = self(batch) * batch.mask
        if batch.class_weights is not None:
            value = value * batch.class_weights.detach()
        for plate in get_plates():
            value = value * value.new_ones(plate.size, *[1] * (-1 - plate.dim)) if plate.dim else value
        while value.dim() and value.shape[0] == 1:
            value = value.squeeze(0)
        return value

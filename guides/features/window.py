"""The papers' q(y | v) reads a window of frames as they are."""

import torch
from torch import Tensor

from guides.features.base import REACH, Feature


class Window(Feature):
    reads_values = True

    def __init__(self, n_channels: int, n_atoms: int) -> None:
        super().__init__(n_channels, n_atoms)
        self.width = (2 * REACH + 1) * n_channels

    def forward(self, values: Tensor, mask: Tensor) -> Tensor:
        return windows(values, mask)


def windows(values: Tensor, mask: Tensor) -> Tensor:
    """(sequence, time, window * channel) around each frame. Past an end, its last frame stands in."""
    times = torch.arange(values.shape[1])[:, None] + torch.arange(-REACH, REACH + 1)
    times = torch.minimum(times.clamp(min=0).to(values.device), mask.sum(1)[:, None, None] - 1)
    return values[torch.arange(len(values))[:, None, None], times].flatten(-2)

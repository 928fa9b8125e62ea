"""The feature of stored classifiers that code seven frames with a dictionary of their own."""

import torch
from torch import Tensor

from guides.features.base import REACH, Feature, local_mean
from guides.features.window import windows

THRESHOLD = 0.25


class WindowCodes(Feature):
    atoms: Tensor
    offsets: Tensor

    def __init__(self, n_channels: int, n_atoms: int) -> None:
        super().__init__(n_channels, n_atoms)
        self.width = 2 * n_atoms
        self.register_buffer("atoms", torch.zeros((2 * REACH + 1) * n_channels, n_atoms))
        self.register_buffer("offsets", torch.zeros(n_atoms))

    def forward(self, values: Tensor, mask: Tensor) -> Tensor:
        responses = windows(values, mask) @ self.atoms + self.offsets
        return local_mean((torch.cat([responses, -responses], -1) - THRESHOLD).relu(), mask[..., None].to(values))

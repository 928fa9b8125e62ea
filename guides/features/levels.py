"""Each channel's level, and how much it moves."""

import torch
from torch import Tensor
from torch.nn import functional

from guides.features.base import Feature, local_mean

# In standardised units: steps under a hundredth count as standing still.
STILL = 1e-4


class Levels(Feature):
    def __init__(self, n_channels: int, n_atoms: int) -> None:
        super().__init__(n_channels, n_atoms)
        self.width = 2 * n_channels

    def forward(self, values: Tensor, mask: Tensor) -> Tensor:
        real = mask[..., None].to(values)
        steps, moved = (functional.pad(x, (0, 0, 1, 0)) for x in (values.diff(dim=1) ** 2, real[:, 1:]))
        return torch.cat([local_mean(values, real), 0.5 * torch.log(local_mean(steps, moved) + STILL)], -1)

"""The guide over labels, q(y | v)."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from ppl_models import Architecture, Batch

REACH = 3
CODE_THRESHOLD = 0.25
N_DIRECTIONS = 8


class Classifier(nn.Module):
    """A quadratic discriminant on what each channel does around a frame: its level and how much it moves.

    With `n_atoms`, it also reads two-sided threshold codes of the window, from `atoms` and `offsets`.
    """

    centre: Tensor
    projection: Tensor
    """(feature, class): the fixed linear part, which `weight` corrects."""
    directions: Tensor
    """(class, direction, feature): along these a class varies more than the others, so distance counts less."""
    atoms: Tensor
    offsets: Tensor

    def __init__(self, shape: Architecture, n_atoms: int = 0) -> None:
        super().__init__()
        self.reads_values = shape.emission == "gaussian"
        n_features = 2 * shape.n_channels + 2 * n_atoms
        self.register_buffer("centre", torch.zeros(n_features))
        self.register_buffer("projection", torch.zeros(n_features, shape.n_classes))
        self.register_buffer("directions", torch.zeros(shape.n_classes, N_DIRECTIONS, n_features))
        self.register_buffer("atoms", torch.zeros((2 * REACH + 1) * shape.n_channels, n_atoms))
        self.register_buffer("offsets", torch.zeros(n_atoms))
        self.weight = nn.Parameter(torch.zeros(shape.n_classes, n_features))
        self.bias = nn.Parameter(torch.zeros(shape.n_classes))

    def forward(self, batch: Batch) -> Tensor:
        """(sequence, time, class) logits."""
        features = self.features(batch) - self.centre
        along = torch.tensordot(features, self.directions, ([-1], [-1]))
        return features @ (self.projection + self.weight.T) + 0.5 * along.square().sum(-1) + self.bias

    def features(self, batch: Batch) -> Tensor:
        """(sequence, time, feature). Padding is never read."""
        values, real = self._values(batch), batch.mask[..., None].to(self.centre)
        steps = functional.pad(values.diff(dim=1) ** 2, (0, 0, 1, 0))
        moved = functional.pad(real[:, 1:], (0, 0, 1, 0))
        parts = [_local_mean(values, real), 0.5 * torch.log(_local_mean(steps, moved) + 1e-4)]
        if len(self.offsets):
            responses = self.windows(batch) @ self.atoms + self.offsets
            parts.append(_local_mean((torch.cat([responses, -responses], -1) - CODE_THRESHOLD).relu(), real))
        return torch.cat(parts, -1)

    def windows(self, batch: Batch) -> Tensor:
        """(sequence, time, window * channel), with a sequence's end frames repeated."""
        values = self._values(batch)
        times = torch.arange(values.shape[1])[:, None] + torch.arange(-REACH, REACH + 1)
        times = torch.minimum(times.clamp(min=0).to(values.device), batch.mask.sum(1)[:, None, None] - 1)
        return values[torch.arange(len(values))[:, None, None], times].flatten(-2)

    def _values(self, batch: Batch) -> Tensor:
        return batch.frames.values if self.reads_values else batch.frames.current


def _local_mean(values: Tensor, weights: Tensor) -> Tensor:
    def total(x: Tensor) -> Tensor:
        return functional.pad(x, (0, 0, REACH, REACH)).unfold(1, 2 * REACH + 1, 1).sum(-1)

    return total(values * weights) / total(weights).clamp(min=1)

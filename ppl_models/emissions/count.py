"""Frames of counts."""

import torch
from torch import Generator, Tensor

from ppl_models.architecture import Architecture
from ppl_models.batch import Frames
from ppl_models.emissions.base import DiscreteEmission


class Count(DiscreteEmission, name="count"):
    """A multinomial over channels, given the total of the frame's observed cells.

    Totals are not modelled: predictions and draws have the training data's mean total.

    Args:
        shape: The model's sizes.
        generator: Draws the first weights.
    """

    can_couple, has_fixed_total = False, True
    total: Tensor

    def __init__(self, shape: Architecture, generator: Generator | None = None) -> None:
        super().__init__(shape, generator)
        self.register_buffer("total", torch.tensor(100.0))

    def start_from(self, values: Tensor) -> None:
        rate = values.nanmean(0).nan_to_num() + 0.5 / len(values)
        self.total.copy_(rate.sum().round().clamp(min=1))
        self.location.bias.data[0] = (rate / rate.mean()).log()
        self.centre += self.features(values.nan_to_num()).mean(0)

    def features(self, values: Tensor) -> Tensor:
        # Shares, so that a long document does not shout.
        return torch.log1p(values / values.mean(-1, keepdim=True).clamp(min=1e-9)) - self.centre

    def log_prob(self, units: Tensor, frames: Frames, side: Tensor) -> Tensor:
        logits = self.location(side, units=units, history=frames.history)
        if frames.observed is not None:
            logits = logits.masked_fill(~frames.observed, -1e4)
        counts = frames.values
        orderings = torch.lgamma(counts.sum(-1) + 1) - torch.lgamma(counts + 1).sum(-1)
        return orderings + (counts * logits.log_softmax(-1)).sum(-1)

    def mean(self, units: Tensor, frames: Frames, side: Tensor, noise: Tensor) -> Tensor:
        return self.total * self.location(side, units=units, history=frames.history).softmax(-1)

    def draw(self, units: Tensor, frames: Frames, side: Tensor, noise: Tensor, temperature: float = 1.0) -> Tensor:
        logits = self.location(side, units=units, history=frames.history).expand_as(noise)
        shares = (logits / max(temperature, 1e-3)).softmax(-1).flatten(0, -2)
        # A multinomial has no simple inverse distribution function, so the noise seeds a generator.
        generator = torch.Generator(noise.device).manual_seed(int(noise.double().sum() * 2**30) % 2**62)
        picks = torch.multinomial(shares, int(self.total), replacement=True, generator=generator)
        return torch.zeros_like(shares).scatter_add_(1, picks, torch.ones_like(picks).to(shares)).view_as(logits)

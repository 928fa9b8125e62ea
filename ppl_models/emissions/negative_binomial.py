"""Counts of one thing in each channel, such as sales or visits."""

from dataclasses import replace

import numpy as np
import torch
from scipy.stats import nbinom
from torch import Generator, Tensor

from coding.jit import kernel
from ppl_models.architecture import Architecture
from ppl_models.batch import Frames
from ppl_models.context import Reading
from ppl_models.emissions.base import DiscreteEmission
from ppl_models.weights import Affine, styled_linear

LOG_MEANS = -12.0, 25.0
LOG_DISPERSIONS = -7.0, 5.0
# Up to this mean, adding up the chances of 0, 1, 2 ... is the quickest way to a quantile.
LARGEST_SUMMED = 300.0


class NegativeBinomial(DiscreteEmission, name="negative_binomial"):
    """Independent counts, with variance = mean + dispersion * mean^2. The network gives the logarithm of each.

    Where there are cues, the first is the logarithm of a starting mean.

    Args:
        shape: The model's sizes.
        generator: Draws the first weights.
    """

    support, can_couple = "tally", False

    def __init__(self, shape: Architecture, generator: Generator | None = None) -> None:
        super().__init__(shape, generator)
        links = {"units": styled_linear(shape.n_hidden[0], shape.n_channels, shape, generator)}
        self.log_dispersion = Affine(shape.n_channels, shape.n_side, links)

    def start_from(self, values: Tensor) -> None:
        mean = values.nanmean(0).nan_to_num() + 0.5 / len(values)
        self.centre.copy_(values.log1p().nanmean(0).nan_to_num())
        self.location.bias.data[0] = 0 if self.shape.n_cues else mean.log()
        excess = ((values - mean) ** 2).nanmean(0).nan_to_num() - mean
        self.log_dispersion.bias.data[0] = (excess / mean**2).clamp(min=1e-3).log()

    def features(self, values: Tensor) -> Tensor:
        return values.log1p() - self.centre

    def remembered(self, frames: Frames) -> Tensor:
        return self.features(frames.values) * (1 if frames.observed is None else frames.observed)

    def adjusted(self, frames: Frames, reading: Reading) -> Frames:
        assert frames.cues is not None
        log_mean = frames.cues[..., 0] + reading.shift
        errors = frames.values.clamp(min=0).log1p() - torch.nn.functional.softplus(log_mean)
        current = errors if frames.observed is None else errors * frames.observed
        return replace(frames, current=current, expected=log_mean, spread=reading.log_stretch)

    def log_moments(self, units: Tensor, frames: Frames, side: Tensor) -> tuple[Tensor, Tensor]:
        """Find each count's distribution.

        Args:
            units: (..., time, unit) centred states.
            frames: The prepared frames.
            side: (..., time or 1, n_side).

        Returns:
            The (..., time, channel) logarithms of the mean and of the dispersion.
        """
        log_mean = self.location(side, units=units, history=frames.history)
        log_dispersion = self.log_dispersion(side, units=units)
        if frames.expected is not None and frames.spread is not None:
            log_mean = log_mean + frames.expected
            log_dispersion = log_dispersion + frames.spread
        return log_mean.clamp(*LOG_MEANS), log_dispersion.clamp(*LOG_DISPERSIONS)

    def log_prob(self, units: Tensor, frames: Frames, side: Tensor) -> Tensor:
        # Large counts leave nothing of a difference of log gammas in single precision.
        log_mean, log_dispersion = (part.double() for part in self.log_moments(units, frames, side))
        counts = torch.distributions.NegativeBinomial(
            (-log_dispersion).exp(), logits=log_mean + log_dispersion, validate_args=False
        )
        cells = counts.log_prob(frames.values.double()).to(units.dtype)
        return (cells if frames.observed is None else cells * frames.observed).sum(-1)

    def mean(self, units: Tensor, frames: Frames, side: Tensor, noise: Tensor) -> Tensor:
        return self.log_moments(units, frames, side)[0].exp()

    def draw(self, units: Tensor, frames: Frames, side: Tensor, noise: Tensor, temperature: float = 1.0) -> Tensor:
        log_mean, log_dispersion = self.log_moments(units, frames, side)
        ranks = torch.special.ndtr(temperature * torch.special.ndtri(noise.double())).clamp(1e-9, 1 - 1e-9)
        parts = torch.broadcast_tensors(ranks, log_mean.exp(), (-log_dispersion).exp())
        rank, mean, size = (part.double().numpy(force=True).ravel() for part in parts)
        counts = np.empty(len(rank))
        is_small = mean <= LARGEST_SUMMED
        counts[is_small] = _quantiles(rank[is_small], mean[is_small], size[is_small])
        if not is_small.all():
            counts[~is_small] = nbinom.ppf(rank[~is_small], size[~is_small], (size / (size + mean))[~is_small])
        return self.tensor(counts).view(parts[0].shape)


@kernel
def _quantiles(ranks: np.ndarray, means: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    counts = np.zeros(len(ranks))
    for i in range(len(ranks)):
        ratio = means[i] / (means[i] + sizes[i])
        total = chance = (1 - ratio) ** sizes[i]
        while total < ranks[i] and chance > 0:
            chance *= ratio * (sizes[i] + counts[i]) / (counts[i] + 1)
            counts[i] += 1
            total += chance
    return counts

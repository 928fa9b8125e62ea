"""The guide over labels, q(y | v), where training gave whole sequences their labels."""

from collections.abc import Sequence
from typing import Any, NamedTuple, cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from coding.series_codes import SeriesCodes
from guides.features import FEATURES, USUAL_FEATURES, Feature, unpadded
from ppl_models import Architecture, Batch

N_DIRECTIONS = 8
# One odd frame should not outvote the rest.
LARGEST_DOUBT = 20.0
# A mean or a maximum over time means something else in a series this many times longer or shorter.
LENGTH_RATIO = 2.0


class SeriesVote(NamedTuple):
    """What the codes of a whole sequence say of its label."""

    codes: SeriesCodes
    weights: np.ndarray
    """(code, class), giving calibrated logits."""
    bias: np.ndarray
    lengths: np.ndarray
    """The shortest and the longest labelled sequence."""
    local_share: np.ndarray
    """What the votes of single frames count for beside this one."""
    frame_weight: float
    """What calibrates the classifier's own part of those votes."""

    def applies(self, lengths: np.ndarray) -> np.ndarray:
        return (lengths >= self.lengths[0] / LENGTH_RATIO) & (lengths <= self.lengths[1] * LENGTH_RATIO)


class Classifier(nn.Module):
    """A quadratic discriminant on the `guides.features` around each frame, and a vote by the whole sequence.

    `signals` may be a module that turns (time, channel) values into `signals.width` others, which both then read in
    place of the channels.
    """

    centre: Tensor
    projection: Tensor
    """(feature, class): the fixed linear part, which `weight` corrects."""
    directions: Tensor
    """(class, direction, feature): along these a class varies more than the others, so distance counts less."""

    def __init__(
        self,
        shape: Architecture,
        n_atoms: int = 0,
        features: Sequence[str] = USUAL_FEATURES,
        signals: Any = None,
    ) -> None:
        super().__init__()
        self.is_real, self.signals = shape.is_real, signals
        self.n_atoms = n_atoms
        self.series: SeriesVote | None = None
        width = signals.width if signals else shape.n_channels
        parts = nn.ModuleDict({name: FEATURES[name](width, n_atoms) for name in features})
        self.parts = cast(dict[str, Feature], parts)
        n_features = sum(part.width for part in self.parts.values())
        self.register_buffer("centre", torch.zeros(n_features))
        self.register_buffer("projection", torch.zeros(n_features, shape.n_classes))
        self.register_buffer("directions", torch.zeros(shape.n_classes, N_DIRECTIONS, n_features))
        self.weight = nn.Parameter(torch.zeros(shape.n_classes, n_features))
        self.bias = nn.Parameter(torch.zeros(shape.n_classes))

    def forward(self, batch: Batch) -> Tensor:
        """(sequence, time, class) logits. A sequence about as long as the labelled ones also votes as a whole."""
        logits = self.of_frames(batch)
        vote = self.series
        if not vote or not (rows := vote.applies(batch.mask.sum(1).numpy(force=True))).any():
            return logits
        whole = logits.new_tensor(self.of_series([values for values, counts in zip(values_of(batch), rows) if counts]))
        chosen = torch.tensor(rows, device=logits.device)
        weight = float(vote.local_share) * vote.frame_weight
        return logits.index_put((chosen,), whole[:, None] + weight * behind(logits[chosen], -1))

    def of_frames(self, batch: Batch) -> Tensor:
        """(sequence, time, class) logits of the discriminant alone."""
        features = self.features(batch) - self.centre
        along = torch.tensordot(features, self.directions, ([-1], [-1]))
        return features @ (self.projection + self.weight.T) + 0.5 * along.square().sum(-1) + self.bias

    def of_series(self, series: list[np.ndarray]) -> np.ndarray:
        """(sequence, class) logits of the vote alone, for (time, channel) values without gaps."""
        assert self.series
        return self.series.codes(self.read(series)) @ self.series.weights + self.series.bias

    def features(self, batch: Batch) -> Tensor:
        """(sequence, time, feature). Padding is never read."""
        values = batch.frames.values if batch.levels is None else batch.levels
        if self.signals:
            values = pad_sequence(list(map(values.new_tensor, self.read(values_of(batch)))), batch_first=True)
            values = nn.functional.pad(values, (0, 0, 0, batch.mask.shape[1] - values.shape[1]))
        seen = values if self.is_real or batch.levels is not None else batch.frames.current
        parts = (part(values if part.reads_values else seen, batch.mask) for part in self.parts.values() if part.width)
        return torch.cat(list(parts), -1)

    def fit_features(self, series: list[np.ndarray], rng: np.random.Generator) -> None:
        """Let each feature learn what it can without labels, from (time, channel) values without gaps."""
        for part in self.parts.values():
            if part.width:
                part.fit(self.read(series), rng)

    def read(self, series: list[np.ndarray]) -> list[np.ndarray]:
        return list(map(self.signals, series)) if self.signals else series


def values_of(batch: Batch) -> list[np.ndarray]:
    """Each sequence's (time, channel) values, without padding."""
    return unpadded(batch.frames.values if batch.levels is None else batch.levels, batch.mask)


def behind(scores: Tensor, dim: int) -> Tensor:
    """How far each class along `dim` is below the best, with large distances shrunk."""
    return -LARGEST_DOUBT * torch.log1p((scores.amax(dim, keepdim=True) - scores) / LARGEST_DOUBT)

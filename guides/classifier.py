"""The guide over labels, q(y | v)."""

from collections.abc import Iterable, Sequence
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor, nn

from guides.features import FEATURES, USUAL_FEATURES, Feature
from ppl_models import Architecture, Batch

N_DIRECTIONS = 8
# A state dict has these at the classifier's top level, where the model file keeps them.
_STORED_AS = {"parts.codes.atoms": "atoms", "parts.codes.offsets": "offsets"}


class Classifier(nn.Module):
    """A quadratic discriminant on the features in `guides.features` of the frames around each frame."""

    centre: Tensor
    projection: Tensor
    """(feature, class): the fixed linear part, which `weight` corrects."""
    directions: Tensor
    """(class, direction, feature): along these a class varies more than the others, so distance counts less."""

    def __init__(self, shape: Architecture, n_atoms: int = 0, features: Sequence[str] = USUAL_FEATURES) -> None:
        super().__init__()
        self.reads_values = shape.is_real
        parts = nn.ModuleDict({name: FEATURES[name](shape.n_channels, n_atoms) for name in features})
        self.parts = cast(dict[str, Feature], parts)
        n_features = sum(part.width for part in self.parts.values())
        self.register_buffer("centre", torch.zeros(n_features))
        self.register_buffer("projection", torch.zeros(n_features, shape.n_classes))
        self.register_buffer("directions", torch.zeros(shape.n_classes, N_DIRECTIONS, n_features))
        self.weight = nn.Parameter(torch.zeros(shape.n_classes, n_features))
        self.bias = nn.Parameter(torch.zeros(shape.n_classes))
        self.register_state_dict_post_hook(_to_stored)
        self.register_load_state_dict_pre_hook(_from_stored)

    def forward(self, batch: Batch) -> Tensor:
        """(sequence, time, class) logits."""
        features = self.features(batch) - self.centre
        along = torch.tensordot(features, self.directions, ([-1], [-1]))
        return features @ (self.projection + self.weight.T) + 0.5 * along.square().sum(-1) + self.bias

    def features(self, batch: Batch) -> Tensor:
        """(sequence, time, feature). Padding is never read."""
        return torch.cat([part(*self._inputs(batch)) for part in self.parts.values() if part.width], -1)

    def fit_features(self, batches: Iterable[Batch], rng: np.random.Generator) -> None:
        """Let each feature learn what it can without labels."""
        pieces = list(map(self._inputs, batches))
        for part in self.parts.values():
            if part.width:
                part.fit(pieces, rng)

    def _inputs(self, batch: Batch) -> tuple[Tensor, Tensor]:
        if batch.levels is not None:
            return batch.levels, batch.mask
        return batch.frames.values if self.reads_values else batch.frames.current, batch.mask


def _to_stored(module: nn.Module, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
    for own, stored in _STORED_AS.items():
        if prefix + own in state:
            state[prefix + stored] = state.pop(prefix + own)


def _from_stored(module: nn.Module, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
    for own, stored in _STORED_AS.items():
        if prefix + stored in state:
            state[prefix + own] = state.pop(prefix + stored)

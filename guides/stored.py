"""The classifier of stored models that code seven frames with a dictionary of their own. Nothing fits it any more."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from guides.classifier import Classifier
from guides.features.base import REACH, Feature, local_mean
from ppl_models import Architecture

THRESHOLD = 0.25
# Model files keep these at the classifier's top level.
STORED_AS = {"parts.codes.atoms": "atoms", "parts.codes.offsets": "offsets"}


class WindowCodes(Feature):
    atoms: Tensor
    offsets: Tensor

    def __init__(self, n_channels: int, n_atoms: int) -> None:
        super().__init__(n_channels, n_atoms)
        self.width = 2 * n_atoms
        self.register_buffer("atoms", torch.zeros((2 * REACH + 1) * n_channels, n_atoms))
        self.register_buffer("offsets", torch.zeros(n_atoms))

    def forward(self, values: Tensor, mask: Tensor) -> Tensor:
        times = torch.arange(values.shape[1])[:, None] + torch.arange(-REACH, REACH + 1)
        times = torch.minimum(times.clamp(min=0).to(values.device), mask.sum(1)[:, None, None] - 1)
        responses = values[torch.arange(len(values))[:, None, None], times].flatten(-2) @ self.atoms + self.offsets
        return local_mean((torch.cat([responses, -responses], -1) - THRESHOLD).relu(), mask[..., None].to(values))


def stored_classifier(shape: Architecture, n_atoms: int, features: Sequence[str]) -> Classifier:
    """An outline for the state dict of such a model."""
    classifier = Classifier(shape, n_atoms, features)
    classifier.parts["codes"] = WindowCodes(shape.n_channels, n_atoms)
    classifier.register_state_dict_post_hook(_to_stored)
    classifier.register_load_state_dict_pre_hook(_from_stored)
    return classifier


def _to_stored(module: Classifier, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
    for own, stored in STORED_AS.items():
        if prefix + own in state:
            state[prefix + stored] = state.pop(prefix + own)


def _from_stored(module: Classifier, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
    for own, stored in STORED_AS.items():
        if prefix + stored in state:
            state[prefix + own] = state.pop(prefix + stored)

"""Two-sided threshold codes of the window, on a dictionary learned by OMP."""

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor

from coding.dictionary import learn_atoms
from coding.whitening import Whitening
from guides.features.base import REACH, Feature, local_mean

THRESHOLD = 0.25


class WindowCodes(Feature):
    atoms: Tensor
    offsets: Tensor

    def __init__(self, n_channels: int, n_atoms: int) -> None:
        super().__init__(n_channels, n_atoms)
        self.width = 2 * n_atoms
        self.register_buffer("atoms", torch.zeros((2 * REACH + 1) * n_channels, n_atoms))
        self.register_buffer("offsets", torch.zeros(n_atoms))

    def fit(self, pieces: Iterable[tuple[Tensor, Tensor]], rng: np.random.Generator) -> None:
        windows = np.concatenate([_windows(values, mask)[mask].numpy(force=True) for values, mask in pieces])
        whitening = Whitening.of(windows, 1.0)
        atoms = learn_atoms(whitening(windows), len(self.offsets), rng=rng)
        for buffer, array in zip((self.atoms, self.offsets), whitening.fold(atoms)):
            buffer.copy_(torch.as_tensor(array))

    def forward(self, values: Tensor, mask: Tensor) -> Tensor:
        responses = _windows(values, mask) @ self.atoms + self.offsets
        return local_mean((torch.cat([responses, -responses], -1) - THRESHOLD).relu(), mask[..., None].to(values))


def _windows(values: Tensor, mask: Tensor) -> Tensor:
    """(sequence, time, window * channel), with a sequence's end frames repeated."""
    times = torch.arange(values.shape[1])[:, None] + torch.arange(-REACH, REACH + 1)
    times = torch.minimum(times.clamp(min=0).to(values.device), mask.sum(1)[:, None, None] - 1)
    return values[torch.arange(len(values))[:, None, None], times].flatten(-2)

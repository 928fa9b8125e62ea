"""Two-sided threshold codes of the window around a frame, on atoms that OMP learns across all channels."""

import numpy as np
import torch
from torch import Tensor

from coding.dictionary import learn_atoms
from coding.whitening import Whitening
from guides.features.base import REACH, Feature, local_mean
from guides.features.window import windows

THRESHOLD = 0.25
MOST_WINDOWS = 20_000


class WindowCodes(Feature):
    atoms: Tensor
    offsets: Tensor

    def __init__(self, n_channels: int, n_atoms: int) -> None:
        super().__init__(n_channels, n_atoms)
        self.width = 2 * n_atoms
        self.register_buffer("atoms", torch.zeros((2 * REACH + 1) * n_channels, n_atoms))
        self.register_buffer("offsets", torch.zeros(n_atoms))

    def fit(self, series: list[np.ndarray], rng: np.random.Generator) -> None:
        step = 1 + sum(map(len, series)) // MOST_WINDOWS
        every = (windows(torch.tensor(values[None]), torch.ones(1, len(values), dtype=torch.bool)) for values in series)
        rows = torch.cat([rows[0, ::step] for rows in every]).float().numpy()
        whitening = Whitening.of(rows, 1.0)
        atoms, offsets = whitening.fold(learn_atoms(whitening(rows), len(self.offsets), rng=rng))
        self.atoms.copy_(torch.as_tensor(atoms))
        self.offsets.copy_(torch.as_tensor(offsets))

    def forward(self, values: Tensor, mask: Tensor) -> Tensor:
        responses = windows(values, mask) @ self.atoms + self.offsets
        return local_mean((torch.cat([responses, -responses], -1) - THRESHOLD).relu(), mask[..., None].to(values))

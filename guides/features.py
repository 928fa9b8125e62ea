"""What q(y | v) reads around each frame. A feature is a subclass, and an entry of `FEATURES`."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from coding.dictionary import learn_atoms
from coding.whitening import Whitening

REACH = 3
# In standardised units: steps under a hundredth count as standing still.
STILL = 1e-4
THRESHOLD = 0.25
MOST_WINDOWS = 20_000


class Feature(nn.Module):
    """`width` numbers for each frame, from the few frames around it. `n_atoms` sizes a dictionary, if it has one."""

    width: int
    reads_values = False
    """Whether it takes binary values and counts as they are, and not as the guide sees them."""

    def __init__(self, n_channels: int, n_atoms: int) -> None:
        super().__init__()

    def fit(self, series: list[np.ndarray], rng: np.random.Generator) -> None:
        """Learn without labels, from (time, channel) values."""

    def forward(self, values: Tensor, mask: Tensor) -> Tensor:
        """(sequence, time, width) from (sequence, time, channel). Frames outside `mask` are never read."""
        raise NotImplementedError


def local_mean(values: Tensor, weights: Tensor) -> Tensor:
    def total(x: Tensor) -> Tensor:
        return functional.pad(x, (0, 0, REACH, REACH)).unfold(1, 2 * REACH + 1, 1).sum(-1)

    return total(values * weights) / total(weights).clamp(min=1)


def unpadded(values: Tensor, mask: Tensor) -> list[np.ndarray]:
    """Each sequence's (time, channel) values."""
    return [sequence[:length] for sequence, length in zip(values.numpy(force=True), mask.sum(1).tolist())]


class Levels(Feature):
    """Each channel's level, and how much it moves."""

    def __init__(self, n_channels: int, n_atoms: int) -> None:
        super().__init__(n_channels, n_atoms)
        self.width = 2 * n_channels

    def forward(self, values: Tensor, mask: Tensor) -> Tensor:
        real = mask[..., None].to(values)
        steps, moved = (functional.pad(x, (0, 0, 1, 0)) for x in (values.diff(dim=1) ** 2, real[:, 1:]))
        return torch.cat([local_mean(values, real), 0.5 * torch.log(local_mean(steps, moved) + STILL)], -1)


class Window(Feature):
    """The papers' q(y | v) reads a window of frames as they are."""

    reads_values = True

    def __init__(self, n_channels: int, n_atoms: int) -> None:
        super().__init__(n_channels, n_atoms)
        self.width = (2 * REACH + 1) * n_channels

    def forward(self, values: Tensor, mask: Tensor) -> Tensor:
        return windows(values, mask)


def windows(values: Tensor, mask: Tensor) -> Tensor:
    """(sequence, time, window * channel) around each frame. Past an end, its last frame stands in."""
    times = torch.arange(values.shape[1])[:, None] + torch.arange(-REACH, REACH + 1)
    times = torch.minimum(times.clamp(min=0).to(values.device), mask.sum(1)[:, None, None] - 1)
    return values[torch.arange(len(values))[:, None, None], times].flatten(-2)


class WindowCodes(Feature):
    """Two-sided threshold codes of the window around a frame, on atoms that OMP learns across all channels."""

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


FEATURES: dict[str, type[Feature]] = {"levels": Levels, "window_codes": WindowCodes, "window": Window}
USUAL_FEATURES = ("levels", "window_codes")
"""What a new classifier reads. A stored one names its own."""

"""What every feature provides."""

import numpy as np
from torch import Tensor, nn
from torch.nn import functional

REACH = 3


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

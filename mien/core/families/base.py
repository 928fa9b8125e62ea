"""What fitting needs to know about one kind of value."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from mien.core.network import Network
from mien.data.summary import Summary
from mien.data.windows import Corpus
from ppl_models import TSBN, Architecture, Batch
from ppl_models.emissions import DiscreteEmission

MAX_COUPLED_CHANNELS = 256
ClosedForm = tuple[Architecture, Callable[[TSBN], None]]
"""The shape that the data settles on, and what sets a new model of that shape to its start."""


class Family:
    """Scaling, defaults, the closed-form start and gap filling. These methods suit values that are not scaled."""

    autoregression: str
    """What "auto" stands for."""
    most_channels = np.inf

    def scaling(self, summary: Summary) -> tuple[np.ndarray, np.ndarray]:
        """Each channel's centre and scale."""
        return np.zeros_like(summary.mean), np.ones_like(summary.mean)

    def orders(self, shape: Architecture, corpus: Corpus) -> list[int]:
        """The frames of history to choose among."""
        return [1]

    def couples(self, shape: Architecture, corpus: Corpus) -> bool:
        return shape.n_channels <= MAX_COUPLED_CHANNELS

    def settings(self, shape: Architecture, n_frames: int) -> dict[str, float]:
        """Changes to the trainer's settings."""
        return {}

    def start(self, shape: Architecture, pieces: list[np.ndarray], orders: list[int], seed: int) -> ClosedForm:
        """Fit the closed form to encoded (time, channel) pieces."""

        def set_rates(model: TSBN) -> None:
            assert isinstance(model.emission, DiscreteEmission)
            model.emission.start_from(model.emission.tensor(np.concatenate(pieces)))

        return shape, set_rates

    def refit(self, model: TSBN, pieces: list[np.ndarray], seed: int) -> None:
        """After training, fit again the closed forms that the network did not change."""

    def fill(self, network: Network, values: np.ndarray, side: Tensor, rng: np.random.Generator | None) -> np.ndarray:
        """Encoded (time, channel) values with their gaps filled by a mean, or by a draw from `rng`."""
        raise NotImplementedError


def half_length(corpus: Corpus) -> int:
    """The most history that leaves a typical sequence as many frames to learn from."""
    return int(max(1, np.median(corpus.lengths) // 2))


def batch_of(network: Network, values: np.ndarray, side: Tensor) -> Batch:
    return replace(network.pair.model.batch(values[None]), side=side)


@torch.no_grad()
def unit_means(network: Network, batch: Batch) -> Tensor:
    guide = network.pair.guide
    hidden = guide.draw(batch, guide.noise(batch, (8, *batch.shape), torch.Generator().manual_seed(0)))
    return guide.logits(hidden, batch).sigmoid().mean(0)

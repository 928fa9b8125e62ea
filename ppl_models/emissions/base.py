"""What every emission provides."""

from abc import ABC, abstractmethod

import numpy as np
import torch
from torch import Generator, Tensor, nn

from ppl_models.architecture import Architecture
from ppl_models.batch import Frames, lagged
from ppl_models.weights import Affine, DenseLinear, Linear, styled_linear


class Emission(nn.Module, ABC):
    """p(v_t | h_t, past). `units` is always the lowest layer's centred states, (..., time, unit)."""

    def __init__(self, shape: Architecture, generator: Generator | None = None) -> None:
        super().__init__()
        self.shape = shape
        width, past = shape.n_channels, shape.order * shape.n_channels
        links: dict[str, Linear] = {"units": DenseLinear(shape.n_hidden[0], width, shape.n_side, generator)}
        if shape.autoregression == "styled":
            links["history"] = styled_linear(past, width, shape, generator)
        elif shape.autoregression == "shared":
            links["history"] = DenseLinear(past, width, 1, generator)
        self.location = Affine(width, shape.n_side, links)
        self.coupling = nn.Parameter(torch.zeros(width, width)) if shape.coupled else None

    def tensor(self, array: np.ndarray) -> Tensor:
        """An array in this module's precision and on its device."""
        return torch.as_tensor(array).to(self.location.bias)

    @abstractmethod
    def frames(self, values: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> Frames:
        """Prepare (sequence, order + time, channel), whose first `order` rows are history only.

        Rows `starts` to `stops` of each sequence are real, with NaN in gaps. Other rows are zero.
        """

    @abstractmethod
    def features(self, values: Tensor) -> Tensor:
        """Complete frames as later frames read them."""

    @abstractmethod
    def log_prob(self, units: Tensor, frames: Frames, side: Tensor) -> Tensor:
        """(..., time) log-probability of the observed cells."""

    @abstractmethod
    def mean(self, units: Tensor, frames: Frames, side: Tensor, noise: Tensor) -> Tensor:
        """An unbiased estimate of the frame's mean, from uniform `noise` if it needs any."""

    @abstractmethod
    def draw(self, units: Tensor, frames: Frames, side: Tensor, noise: Tensor, temperature: float = 1.0) -> Tensor:
        """Turn uniform (..., time, channel) `noise` into frames."""

    def following(self, history: Tensor) -> Frames:
        """Frames of which only the history is known, for running free."""
        blank = history[..., : self.shape.n_channels]
        return Frames(blank, None, blank, history)


class DiscreteEmission(Emission):
    """An emission whose frames are read as centred features, with zero for what is unknown."""

    centre: Tensor

    def __init__(self, shape: Architecture, generator: Generator | None = None) -> None:
        super().__init__(shape, generator)
        self.register_buffer("centre", torch.zeros(shape.n_channels))

    @abstractmethod
    def start_from(self, values: Tensor) -> None:
        """Match the channels' marginal rates in (frame, channel) `values`, which may hold NaN."""

    def frames(self, values: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> Frames:
        order = self.shape.order
        gaps = np.isnan(values)
        known = ~gaps & (np.arange(values.shape[1]) >= starts[:, None])[..., None]
        filled = self.tensor(np.where(gaps, 0, values))
        features = self.features(filled) * self.tensor(known)
        observed = self.tensor(known[:, order:]).bool() if gaps[:, order:].any() else None
        current = features[:, order:]
        return Frames(filled[:, order:], observed, current, lagged(current, features[:, :order]))

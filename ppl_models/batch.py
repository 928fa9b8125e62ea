"""What a model and its guide are called with."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pyro
import torch
from torch import Tensor

from ppl_models.context import Follower


@dataclass(frozen=True)
class Frames:
    """Observed frames as the networks read them. Shapes start (sequence, time)."""

    values: Tensor
    """(..., channel), with gaps filled from the past and from the frame's other channels."""
    observed: Tensor | None
    """(..., channel) booleans, or None when there is no gap."""
    current: Tensor
    """(..., channel): the frame as the guide sees it."""
    history: Tensor
    """(..., order * channel): the frames before, oldest first."""
    expected: Tensor | None = None
    """(..., channel): the linear prediction of a Gaussian frame."""
    spread: Tensor | None = None
    """(..., channel): that prediction's standard error."""
    dropout: Tensor | None = None
    """(..., order * channel) factors on the history, during training only."""
    cues: Tensor | None = None
    """(..., channel, cue) on each channel's past, until the context has read them."""
    context: Tensor | None = None
    """(..., n): the context's summary, once it has."""

    def between(self, start: int, stop: int | None = None) -> "Frames":
        """These times of the frames."""
        parts = {name: part for name, part in vars(self).items() if part is not None}
        for name, part in parts.items():
            parts[name] = part[..., start:stop, :, :] if name == "cues" else part[..., start:stop, :]
        return replace(self, **parts)


class Surroundings(NamedTuple):
    """What lies around a batch's frames."""

    before: np.ndarray
    """(sequence, order, channel): the frames before the first."""
    starts: np.ndarray
    stops: np.ndarray
    """The real rows of each sequence, counted from the first of `before`."""


@dataclass(frozen=True)
class Batch:
    """Padded sequences with their side information. Make one with `TSBN.batch`."""

    frames: Frames
    mask: Tensor
    """(sequence, time): False on padding, which must trail."""
    side: Tensor
    """(..., sequence, time or 1, n_side). Unknown labels have all-zero label weights."""
    noise: Tensor | None = None
    """(..., sequence, time, unit) uniform numbers for the guide; None uses torch's global generator."""
    hidden_before: Tensor | None = None
    """(..., sequence, order, unit): hidden states before the first frame."""
    class_weights: Tensor | None = None
    """(class, sequence, 1): present when `side` runs over candidate labels on a class plate."""
    label_log_prior: Tensor | None = None
    """The weighted sum of log p(y) over that plate."""
    label_log_guide: Tensor | None = None
    """The weighted sum of log q(y | v) over that plate, less any reward for known labels."""
    context: Surroundings | None = None
    is_observed: bool = True
    follow: Callable[[int], Follower | None] | None = None
    """Where there are cues: starts that many free copies of the batch's sequences, one copy after another."""
    levels: Tensor | None = None
    """(sequence, time, channel) values for the classifier, where the frames have gaps or are only a remainder."""

    def unobserved(self) -> "Batch":
        """The batch for which the model draws whole new sequences, with these lengths, labels and covariates."""
        return replace(self, is_observed=False)

    @property
    def shape(self) -> torch.Size:
        """(..., sequence, time)."""
        return torch.Size((*self.side.shape[:-3], *self.mask.shape))

    @contextmanager
    def plates(self) -> Iterator[None]:
        """Enter the (class, sequence, time) plates, with the padding mask and the class weights."""
        n_sequences, n_frames = self.mask.shape
        with ExitStack() as stack:
            if self.class_weights is not None:
                stack.enter_context(pyro.plate("class", len(self.class_weights), dim=-3))
                stack.enter_context(pyro.poutine.scale(scale=self.class_weights))
            stack.enter_context(pyro.plate("sequence", n_sequences, dim=-2))
            stack.enter_context(pyro.plate("time", n_frames, dim=-1))
            stack.enter_context(pyro.poutine.mask(mask=self.mask))  # type: ignore[call-overload]
            yield


def lagged(x: Tensor, before: Tensor) -> Tensor:
    """For each frame of (..., time, n), the frames before it as (..., time, order * n), oldest first.

    `before` is (..., order, n) and precedes the first frame.
    """
    order, width = before.shape[-2:]
    padded = torch.cat([before.expand(*x.shape[:-2], order, width), x[..., :-1, :]], dim=-2)
    return padded.flatten(-2).unfold(-1, order * width, width).contiguous()

"""What every emission provides."""

from typing import ClassVar, NamedTuple

import numpy as np
import torch
from torch import Generator, Tensor, nn

from ppl_models.architecture import EMISSIONS, Architecture
from ppl_models.batch import Frames, lagged
from ppl_models.context import Reading
from ppl_models.weights import Affine, DenseLinear, Linear, styled_linear


class Compiled(NamedTuple):
    """An emission as the compiled sampler reads it. A part that it lacks is empty."""

    centre: np.ndarray
    """The intercept of real frames, or the mean rate of binary ones."""
    linear: np.ndarray
    scale: np.ndarray
    """Empty for binary frames."""
    coupling: np.ndarray
    limit: float = np.inf
    """The history keeps no real value larger than this."""


# Not an ABC: its metaclass would conflict with PyroModule's.
class Emission(nn.Module):
    """p(v_t | h_t, past). `units` is always the lowest layer's centred states, (..., time, unit).

    Under a residual autoregression, those of the frame before follow them.

    A subclass defined with `name="..."` can be asked for by that name.

    Args:
        shape: The model's sizes.
        generator: Draws the first weights.
    """

    support: ClassVar[str]
    """It picks the scaling, the defaults, the start and the gap filler.

    One of "real", "binary", "count" (shares of a total) or "tally" (a count of its own in each channel).
    """
    bounds: ClassVar[tuple[float, float]] = (-np.inf, np.inf)
    can_couple: ClassVar[bool] = True
    coupling_ties_tails: ClassVar[bool] = False
    """Whether coupling has a cost: a large error in one channel then makes one likely in all."""
    usual_order: ClassVar[int | None] = None
    """Frames of history for binary data, if the family's default does not suit."""
    has_fixed_total: ClassVar[bool] = False
    """Whether only a frame's shares are modelled, so that predictions and draws all have one total."""
    burn_in: ClassVar[int] = 0
    """Frames that a run from a blank past needs before it looks like the data."""
    dropout: ClassVar[float] = 0.0
    """The share of the history that `Frames.dropout` hides in training."""
    wide_parameters: ClassVar[tuple[str, ...]] = ("coupling",)
    """Matrices whose learning rate falls with their number of inputs."""
    decayed_parameters: ClassVar[tuple[str, ...]] = ("coupling",)

    def __init_subclass__(cls, name: str | None = None) -> None:
        super().__init_subclass__()
        if name:
            EMISSIONS[name] = cls

    def __init__(self, shape: Architecture, generator: Generator | None = None) -> None:
        super().__init__()
        self.shape = shape
        width = shape.n_channels
        past = shape.order * shape.n_channels
        links: dict[str, Linear] = {"units": DenseLinear(shape.n_hidden[0], width, shape.n_side, generator)}
        if shape.past.by_style:
            links["history"] = styled_linear(past, width, shape, generator)
        elif shape.past.learned:
            links["history"] = DenseLinear(past, width, 1, generator)
        self.location = Affine(width, shape.n_side, links)
        self.coupling = nn.Parameter(torch.zeros(width, width)) if shape.coupled else None

    def tensor(self, array: np.ndarray) -> Tensor:
        """`array` in this module's precision and on its device."""
        return torch.as_tensor(array).to(self.location.bias)

    def frames(self, values: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> Frames:
        """Prepare (sequence, order + time, channel) `values`, whose first `order` rows are history only.

        Rows `starts` to `stops` of each sequence are real, with NaN in gaps. Other rows are zero.
        """
        raise NotImplementedError

    def features(self, values: Tensor) -> Tensor:
        """Complete (..., channel) `values` as later frames read them."""
        raise NotImplementedError

    def log_prob(self, units: Tensor, frames: Frames, side: Tensor) -> Tensor:
        """Score the observed cells.

        Args:
            units: (..., time, unit) centred states.
            frames: The prepared frames.
            side: (..., time or 1, n_side).

        Returns:
            (..., time) log-probabilities.
        """
        raise NotImplementedError

    def mean(self, units: Tensor, frames: Frames, side: Tensor, noise: Tensor) -> Tensor:
        """Estimate each frame's mean without bias.

        Args:
            units: (..., time, unit) centred states.
            frames: The prepared frames.
            side: (..., time or 1, n_side).
            noise: Uniform (..., time, channel) numbers.

        Returns:
            (..., time, channel) values.
        """
        raise NotImplementedError

    def draw(self, units: Tensor, frames: Frames, side: Tensor, noise: Tensor, temperature: float = 1.0) -> Tensor:
        """Turn noise into frames.

        Args:
            units: (..., time, unit) centred states.
            frames: The prepared frames.
            side: (..., time or 1, n_side).
            noise: Uniform (..., time, channel) numbers.
            temperature: Scales the noise's effect.

        Returns:
            (..., time, channel) values.
        """
        raise NotImplementedError

    def following(self, history: Tensor) -> Frames:
        """Frames of which only the (..., order * channel) `history` is known, for running free."""
        blank = history[..., : self.shape.n_channels]
        return Frames(blank, None, blank, history)

    def adjusted(self, frames: Frames, reading: Reading) -> Frames:
        """Prepared `frames` after the context's `reading` of their cues."""
        return frames

    def remembered(self, frames: Frames) -> Tensor:
        """(..., time, channel): prepared `frames` as later frames read them."""
        return frames.current

    def slow_parameters(self) -> list[nn.Parameter]:
        """Those that only correct a good start, and so take small steps."""
        return []

    def unit_links(self) -> list[Linear]:
        """The maps that read the hidden units."""
        return [part.links["units"] for part in self.modules() if isinstance(part, Affine) and "units" in part.links]

    def working_cells(self) -> int:
        """Numbers that scoring one frame holds at once, beyond the frame's own."""
        return 0

    def compiled(self) -> Compiled | None:
        """What the compiled sampler needs, or None to sample by `draw`."""
        return None

    def standard_noise(self, noise: Tensor) -> Tensor:
        """Uniform (..., channel) `noise` as noise of unit scale."""
        return noise.logit()

    def keeps(self, owner: type, *methods: str) -> bool:
        """Whether no subclass has replaced these `methods` of `owner`."""
        return all(getattr(type(self), name, None) is getattr(owner, name) for name in methods)


class DiscreteEmission(Emission):
    """An emission whose frames are read as centred features, with zero for what is unknown.

    Args:
        shape: The model's sizes.
        generator: Draws the first weights.
    """

    support = "count"
    bounds = 0, np.inf
    centre: Tensor

    def __init__(self, shape: Architecture, generator: Generator | None = None) -> None:
        super().__init__(shape, generator)
        self.register_buffer("centre", torch.zeros(shape.n_channels))

    def start_from(self, values: Tensor) -> None:
        """Match the channels' marginal rates in (frame, channel) `values`, which may hold NaN."""
        raise NotImplementedError

    def frames(self, values: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> Frames:
        order = self.shape.order
        gaps = np.isnan(values)
        known = ~gaps & (np.arange(values.shape[1]) >= starts[:, None])[..., None]
        filled = self.tensor(np.where(gaps, 0, values))
        features = self.features(filled) * self.tensor(known)
        observed = self.tensor(known[:, order:]).bool() if gaps[:, order:].any() else None
        current = features[:, order:]
        return Frames(filled[:, order:], observed, current, lagged(current, features[:, :order]))

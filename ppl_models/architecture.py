"""The choices that fix the shape of a model."""

from dataclasses import dataclass
from typing import Any

EMISSIONS: dict[str, Any] = {}
"""Subclasses of `Emission` by name. One enters by `class Laplace(RealEmission, name="laplace")`."""


@dataclass(frozen=True)
class Autoregression:
    """What reads the past frames."""

    learned: bool = False
    """Whether the prior and the emission's mean do."""
    by_style: bool = False
    """Whether the mean does so by style, and the variance too."""
    of_rest: bool = False
    """Whether the linear prediction reads only what the units left of the last frame."""


AUTOREGRESSIONS = {
    "none": Autoregression(),
    "residual": Autoregression(of_rest=True),
    "shared": Autoregression(learned=True),
    "styled": Autoregression(learned=True, by_style=True),
}


@dataclass(frozen=True)
class Architecture:
    """Sizes and links of a temporal sigmoid belief network.

    Side information is the vector [1, label weights, covariates]. The leading 1 gives every
    weight a part that all styles share.

    `autoregression` says how past frames reach the present:

    - "none": not at all (the hidden Markov variant).
    - "residual": through a fixed linear prediction from the last frame less its units' effect. The emission
      then reads the last state too, and a cell whose prediction would read a gap is not scored.
    - "shared": through the prior, and through one map to the emission's mean for all styles.
    - "styled": through the prior, the mean and the variance, all by style, as in the papers.

    Args:
        n_channels: Values in a frame.
        n_hidden: Binary units in each layer, lowest first.
        n_classes: Labels, or 0.
        n_covariates: Real numbers of side information.
        n_factors: Factors of each styled weight matrix. None gives one dense matrix for each entry of the side.
        order: Frames of history.
        emission: A name in `ppl_models.emissions.BY_NAME`.
        autoregression: One of those above.
        coupled: Whether the channels of a frame depend on each other, given the hidden units.
        n_cues: Numbers on each channel's long past, which the context reads. With 0 there is no context.
        sees_size: Whether the guide also reads the size of each error, so that the units can carry variances.
        clipped: Whether frames are errors of about unit size, of which the history keeps only a few units.
    """

    n_channels: int
    n_hidden: tuple[int, ...] = (100,)
    n_classes: int = 0
    n_covariates: int = 0
    n_factors: int | None = 50
    order: int = 1
    emission: str = "gaussian"
    autoregression: str = "styled"
    coupled: bool = False
    n_cues: int = 0
    sees_size: bool = False
    clipped: bool = False

    def __post_init__(self) -> None:
        for name, known in (("emission", EMISSIONS), ("autoregression", AUTOREGRESSIONS)):
            if getattr(self, name) not in known:
                raise ValueError(f"{name} is {getattr(self, name)!r}; expected one of {', '.join(known)}")
        if self.coupled and not EMISSIONS[self.emission].can_couple:
            raise ValueError(f"{self.emission} emissions cannot be coupled: they already tie their channels")
        if self.past.of_rest and not (self.is_real and self.coupled and self.order == 1):
            raise ValueError("a residual autoregression needs coupled real values, and an order of 1")
        sizes = {"n_channels": self.n_channels, "order": self.order, "n_hidden": min(self.n_hidden, default=0)}
        for name, size in (sizes | {"n_factors": 1 if self.n_factors is None else self.n_factors}).items():
            if size < 1:
                raise ValueError(f"{name} must be at least 1, not {size}")

    @property
    def n_side(self) -> int:
        """The length of the side information."""
        return 1 + self.n_classes + self.n_covariates

    @property
    def n_units(self) -> int:
        """Hidden units in all layers together."""
        return sum(self.n_hidden)

    @property
    def past(self) -> Autoregression:
        """What reads the past frames."""
        return AUTOREGRESSIONS[self.autoregression]

    @property
    def is_real(self) -> bool:
        """Whether frames are real numbers, with a linear prediction under the network."""
        return EMISSIONS[self.emission].support == "real"

"""The choices that fix the shape of a model."""

from dataclasses import dataclass

EMISSIONS = ("gaussian", "bernoulli", "count")
AUTOREGRESSIONS = ("none", "damped", "shared", "styled")


@dataclass(frozen=True)
class Architecture:
    """Sizes and links of a temporal sigmoid belief network.

    Side information is the vector [1, label weights, covariates]. The leading 1 gives every
    weight a part that all styles share.

    `autoregression` says how past frames reach the present:

    - "none": not at all (the hidden Markov variant).
    - "damped": through a fixed low-pass filter only.
    - "shared": through the prior, and through one map to the emission's mean for all styles.
    - "styled": through the prior, the mean and the variance, all by style, as in the papers.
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

    def __post_init__(self) -> None:
        if self.emission not in EMISSIONS:
            raise ValueError(f"emission is {self.emission!r}; expected one of {EMISSIONS}")
        if self.autoregression not in AUTOREGRESSIONS:
            raise ValueError(f"autoregression is {self.autoregression!r}; expected one of {AUTOREGRESSIONS}")
        if self.emission == "count" and self.coupled:
            raise ValueError("count emissions cannot be coupled: a multinomial already ties its channels")
        if self.emission != "gaussian" and self.autoregression == "damped":
            raise ValueError("a damped autoregression needs Gaussian emissions")
        sizes = {"n_channels": self.n_channels, "order": self.order, "n_hidden": min(self.n_hidden, default=0)}
        for name, size in (sizes | {"n_factors": 1 if self.n_factors is None else self.n_factors}).items():
            if size < 1:
                raise ValueError(f"{name} must be at least 1, not {size}")

    @property
    def n_side(self) -> int:
        return 1 + self.n_classes + self.n_covariates

    @property
    def n_units(self) -> int:
        """Hidden units in all layers together."""
        return sum(self.n_hidden)

    @property
    def learns_from_history(self) -> bool:
        """Whether learned weights of the generative model read past frames."""
        return self.autoregression in ("shared", "styled")

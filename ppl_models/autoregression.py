"""The ways in which past frames reach the present."""

from dataclasses import dataclass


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

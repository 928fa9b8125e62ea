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
    poles: tuple[float, ...] = ()
    """Those of a fixed low-pass filter on each channel."""
    runs_free: bool = False
    """Whether the model is made for sampling, as the samplers of model files up to version 4 are."""


AUTOREGRESSIONS = {
    "none": Autoregression(),
    # Only model files up to version 4 have it, and networks that users build with it.
    "damped": Autoregression(poles=(0.7, 0.7), runs_free=True),
    "residual": Autoregression(of_rest=True),
    "shared": Autoregression(learned=True),
    "styled": Autoregression(learned=True, by_style=True),
}

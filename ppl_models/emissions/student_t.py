"""Real-valued frames with heavy tails, for sensors with spikes."""

import math

import torch
from scipy.special import stdtrit
from torch import Generator, Tensor, nn

from ppl_models.architecture import Architecture
from ppl_models.emissions.real import RealEmission

# Above two degrees of freedom the variance is finite, so forecasts have a mean that settles.
LEAST_FREEDOM, FIRST_FREEDOM = 2.0, 5.0
# Adam moves a weight by about its learning rate a step. This lets the freedom cross its range in a few hundred.
FREEDOM_GAIN = 10.0


def student_log_prob(distance: Tensor, n_observed: Tensor | int, freedom: Tensor) -> Tensor:
    """The log-density of a spherical t in `n_observed` dimensions, at a squared `distance` from zero."""
    power = (freedom + n_observed) / 2
    constant = power.lgamma() - (freedom / 2).lgamma() - n_observed / 2 * (math.pi * freedom).log()
    return constant - power * torch.log1p(distance / freedom)


class StudentT(RealEmission, name="student_t"):
    """Student's t around the linear prediction, with learned degrees of freedom.

    Each channel has its own. When coupled, a frame is one multivariate t, whose gaps integrate out exactly.

    Args:
        shape: The model's sizes.
        generator: Draws the first weights.
    """

    can_couple = coupling_ties_tails = True

    def __init__(self, shape: Architecture, generator: Generator | None = None) -> None:
        super().__init__(shape, generator)
        self.tail = nn.Parameter(torch.zeros(1 if shape.coupled else shape.n_channels))

    @property
    def freedom(self) -> Tensor:
        """(channel,) degrees of freedom, or (1,) when coupled."""
        return LEAST_FREEDOM + (FIRST_FREEDOM - LEAST_FREEDOM) * (FREEDOM_GAIN * self.tail).clamp(-6, 5).exp()

    def set_freedom(self, freedom: float) -> None:
        """Give every channel these degrees of `freedom`, which are above 2."""
        self.tail.data.fill_(math.log((freedom - LEAST_FREEDOM) / (FIRST_FREEDOM - LEAST_FREEDOM)) / FREEDOM_GAIN)

    def log_density(self, noise: Tensor) -> Tensor:
        return self.coupled_log_prob(noise**2, 1)

    def coupled_log_prob(self, distance: Tensor, n_observed: Tensor | int) -> Tensor:
        return student_log_prob(distance, n_observed, self.freedom)

    def noise_mean(self) -> float:
        return 0.0 if self.keeps(StudentT, "standard_noise") else super().noise_mean()

    def standard_noise(self, noise: Tensor) -> Tensor:
        # Given the k cells before it, a cell of a multivariate t is a t with k more degrees of freedom.
        freedom = self.freedom.detach() + self.shape.coupled * torch.arange(noise.shape[-1]).to(noise)
        drawn = self.tensor(stdtrit(freedom.double().numpy(force=True), noise.double().numpy(force=True)))
        if not self.shape.coupled:
            return drawn
        growth = 1 + drawn**2 / freedom
        return drawn * (freedom[0] / freedom * growth.cumprod(-1) / growth).sqrt()

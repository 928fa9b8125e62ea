"""Real-valued frames with Gaussian noise."""

import math

import torch
from torch import Tensor

from ppl_models.emissions.real import RealEmission
from ppl_models.emissions.student_t import student_log_prob

LOG_TWO_PI = math.log(2 * math.pi)
GLITCH_CHANCE = 1e-9
GLITCH_FREEDOM = 4.0


class Gaussian(RealEmission, name="gaussian"):
    """A Gaussian around the linear prediction.

    With e the prediction's error over its spread (whitened too, when coupled), the cells of
    (I + L)(e - location) are independent with the given log variances. L is strictly lower
    triangular, and zero unless coupled.

    Args:
        shape: The model's sizes.
        generator: Draws the first weights.
    """

    can_couple = True

    def log_density(self, noise: Tensor) -> Tensor:
        return -0.5 * (noise**2 + LOG_TWO_PI)

    def coupled_log_prob(self, distance: Tensor, n_observed: Tensor | int) -> Tensor:
        return -0.5 * (distance + n_observed * LOG_TWO_PI)

    def noise_mean(self) -> float:
        return 0.0 if self.keeps(Gaussian, "standard_noise") else super().noise_mean()

    def standard_noise(self, noise: Tensor) -> Tensor:
        return torch.special.ndtri(noise)


class GlitchyGaussian(Gaussian, name="glitchy_gaussian"):
    """A Gaussian that gives way to Student's t once in a billion frames, so that one glitch cannot decide a score.

    Within some 20 nats of its mode it is the Gaussian to rounding, and it is drawn as one.

    Args:
        shape: The model's sizes.
        generator: Draws the first weights.
    """

    def log_density(self, noise: Tensor) -> Tensor:
        return self.coupled_log_prob(noise**2, 1)

    def coupled_log_prob(self, distance: Tensor, n_observed: Tensor | int) -> Tensor:
        glitch = student_log_prob(distance, n_observed, distance.new_tensor(GLITCH_FREEDOM))
        return torch.logaddexp(super().coupled_log_prob(distance, n_observed), math.log(GLITCH_CHANCE) + glitch)

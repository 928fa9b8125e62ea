"""Real-valued frames with Gaussian noise."""

import math

import torch
from torch import Tensor

from ppl_models.emissions.real import RealEmission

LOG_TWO_PI = math.log(2 * math.pi)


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

"""Real-valued frames."""

import math

import numpy as np
import torch
from torch import Generator, Tensor

from ppl_models.architecture import Architecture
from ppl_models.batch import Frames, lagged
from ppl_models.dynamics import LinearDynamics
from ppl_models.emissions.base import Emission
from ppl_models.weights import Affine, styled_linear

LOG_TWO_PI = math.log(2 * math.pi)
# A soft bound on the log variance: flat stretches cannot collapse it, nor free runs blow it up.
LOG_VARIANCE_BOUND = 8.0


class Gaussian(Emission):
    """A Gaussian around the linear prediction.

    With e the prediction's error over its spread (whitened too, when coupled), the cells of
    (I + L)(e - location) are independent with the given log variances. L is strictly lower
    triangular, and zero unless coupled.
    """

    def __init__(self, shape: Architecture, generator: Generator | None = None) -> None:
        super().__init__(shape, generator)
        width = shape.n_channels
        inputs = {"units": shape.n_hidden[0]}
        if shape.autoregression == "styled":
            inputs["history"] = shape.order * width
        links = {name: styled_linear(n_in, width, shape, generator) for name, n_in in inputs.items()}
        self.log_variance = Affine(width, shape.n_side, links)
        self.dynamics = LinearDynamics(width, shape.order)

    def frames(self, values: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> Frames:
        order = self.shape.order
        gaps = np.isnan(values)
        values = values.copy()
        added = self.dynamics.fill(values, starts, stops) if gaps.any() else None
        for row, start in zip(values, starts):
            row[:start] = row[start]
        filled = self.tensor(values)
        history = lagged(filled[:, order:], filled[:, :order])
        n_before = torch.as_tensor(np.arange(order, values.shape[1]) - starts[:, None], device=filled.device)
        # The first frame stands in for missing history, but must not predict itself.
        history[:, 0] *= n_before[:, :1] > 0
        spread = self.dynamics.scale[n_before.clamp(max=order)]
        if added is not None:
            spread = (spread**2 + self.tensor(added[:, order:])).sqrt()
        expected = self.dynamics(history)
        errors = (filled[:, order:] - expected) / spread
        if self.shape.coupled:
            errors = errors @ self.dynamics.whitening.T
        observed = self.tensor(~gaps[:, order:]).bool() if gaps[:, order:].any() else None
        return Frames(filled[:, order:], observed, errors, history, expected, spread)

    def features(self, values: Tensor) -> Tensor:
        return values

    def following(self, history: Tensor) -> Frames:
        expected = self.dynamics(history)
        return Frames(expected, None, expected, history, expected, self.dynamics.scale[-1])

    def moments(self, units: Tensor, frames: Frames, side: Tensor) -> tuple[Tensor, Tensor]:
        """Location and log variance, in the units of `frames.current`."""
        raw = self.log_variance(side, units=units, history=frames.history)
        location = self.location(side, units=units, history=frames.history)
        return location, LOG_VARIANCE_BOUND * torch.tanh(raw / LOG_VARIANCE_BOUND)

    def matrices(self) -> tuple[Tensor, Tensor]:
        """The whitening in use and I + L, both lower triangular."""
        identity = torch.eye(self.shape.n_channels).to(self.dynamics.whitening)
        if self.coupling is None:
            return identity, identity
        return self.dynamics.whitening, identity + self.coupling.tril(-1)

    def log_prob(self, units: Tensor, frames: Frames, side: Tensor) -> Tensor:
        assert frames.spread is not None
        location, log_variance = self.moments(units, frames, side)
        errors, log_spread = frames.current - location, frames.spread.log()
        if self.coupling is None:
            cells = -0.5 * (errors**2 * torch.exp(-log_variance) + log_variance) - (log_spread + LOG_TWO_PI / 2)
            return (cells if frames.observed is None else cells * frames.observed).sum(-1)
        whitening, mixing = self.matrices()
        inverse_deviation = torch.exp(-0.5 * log_variance)
        standard = errors @ mixing.T * inverse_deviation
        total = whitening.diagonal().log().sum() - 0.5 * (standard**2 + log_variance).sum(-1)
        if frames.observed is None:
            return total - (log_spread + LOG_TWO_PI / 2).sum(-1)
        total = total - ((log_spread + LOG_TWO_PI / 2) * frames.observed).sum(-1)
        total = total + _gap_integral(standard, inverse_deviation, mixing @ whitening, ~frames.observed)
        return total * frames.observed.any(-1)

    def mean(self, units: Tensor, frames: Frames, side: Tensor, noise: Tensor) -> Tensor:
        return self.to_values(self.location(side, units=units, history=frames.history), frames)

    def draw(self, units: Tensor, frames: Frames, side: Tensor, noise: Tensor, temperature: float = 1.0) -> Tensor:
        location, log_variance = self.moments(units, frames, side)
        errors = temperature * torch.exp(0.5 * log_variance) * torch.special.ndtri(noise)
        if self.coupling is not None:
            errors = _solve_lower(self.matrices()[1], errors)
        return self.to_values(location + errors, frames)

    def to_values(self, errors: Tensor, frames: Frames) -> Tensor:
        """Undo the whitening, the spread and the linear prediction."""
        assert frames.expected is not None and frames.spread is not None
        if self.coupling is not None:
            errors = _solve_lower(self.dynamics.whitening, errors)
        return frames.expected + frames.spread * errors


def _solve_lower(matrix: Tensor, rows: Tensor) -> Tensor:
    flat = rows.reshape(-1, rows.shape[-1])
    return torch.linalg.solve_triangular(matrix.T, flat, upper=True, left=False).reshape(rows.shape)


def _gap_integral(standard: Tensor, inverse_deviation: Tensor, transform: Tensor, missing: Tensor) -> Tensor:
    """What integrating out each frame's missing cells adds to its log-density, less their constants."""
    total = standard.new_zeros(standard.shape[:-1])
    partial = missing.any(-1) & ~missing.all(-1)
    if not partial.any():
        return total
    is_gap, channels = missing[partial].to(standard.dtype).sort(dim=-1, descending=True, stable=True)
    widest = int(is_gap.sum(-1).max())
    is_gap, channels = is_gap[:, :widest], channels[:, :widest]
    design = transform.T[channels] * is_gap[..., None]
    design = design * inverse_deviation.expand_as(standard)[..., partial, :].unsqueeze(-2)
    gram = design.double() @ design.double().mT + torch.diag_embed(1 - is_gap)
    factor = torch.linalg.cholesky_ex(gram).L
    pull = torch.linalg.solve_triangular(
        factor, (design @ standard[..., partial, :].unsqueeze(-1)).double(), upper=False
    )
    gain = 0.5 * (pull**2).sum((-2, -1)) - factor.diagonal(dim1=-2, dim2=-1).log().sum(-1)
    total[..., partial] = gain.to(total.dtype)
    return total

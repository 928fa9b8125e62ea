"""What emissions of real numbers share: a linear prediction, and a location and a scale around it."""

from dataclasses import replace

import numpy as np
import torch
from torch import Generator, Tensor, nn

from ppl_models.architecture import Architecture
from ppl_models.batch import Frames, lagged
from ppl_models.context import Reading
from ppl_models.dynamics import LinearDynamics
from ppl_models.emissions.base import Compiled, Emission
from ppl_models.packed import flat
from ppl_models.weights import Affine, styled_linear, times

# A soft bound on the log variance: flat stretches cannot collapse it, nor free runs blow it up.
LOG_VARIANCE_BOUND = 8.0
# Where frames are errors, the history holds a spike as one of this size.
LARGEST_REMEMBERED = 3.0
N_RANKS = 512


class RealEmission(Emission):
    """v = linear prediction + spread * (location + exp(log variance / 2) * noise).

    A subclass gives the noise's `log_density` and `standard_noise`. One that sets `can_couple`
    also gives `coupled_log_prob`: there the errors are whitened, and mixed by a learned I + L.

    Args:
        shape: The model's sizes.
        generator: Draws the first weights.
    """

    support, can_couple, burn_in = "real", False, 60

    def __init__(self, shape: Architecture, generator: Generator | None = None) -> None:
        super().__init__(shape, generator)
        width = shape.n_channels
        inputs = {"units": shape.n_hidden[0]}
        if shape.past.by_style:
            inputs["history"] = shape.order * width
        links = {name: styled_linear(n_in, width, shape, generator) for name, n_in in inputs.items()}
        self.log_variance = Affine(width, shape.n_side, links)
        self.dynamics = LinearDynamics(width, shape.order)

    def frames(self, values: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> Frames:
        order = self.shape.order
        gaps = np.isnan(values)
        values = values.copy()
        added = None
        if self.shape.past.of_rest:
            values = np.nan_to_num(values)
            gaps = self._unscored(gaps, starts)
        elif gaps.any():
            added = self.dynamics.fill(values, starts, stops)
        for row, start in zip(values, starts):
            row[:start] = 0 if self.shape.clipped else row[start]
        filled = self.tensor(values)
        remembered = self.features(filled) if self.shape.clipped else filled
        history = lagged(remembered[:, order:], remembered[:, :order])
        n_before = torch.as_tensor(np.arange(order, values.shape[1]) - starts[:, None], device=filled.device)
        # The first frame stands in for missing history, but must not predict itself.
        history[:, 0] *= n_before[:, :1] > 0
        spread = self.dynamics.scale[n_before.clamp(max=order)]
        if added is not None:
            spread = (spread**2 + self.tensor(added[:, order:])).sqrt()
        expected = self.dynamics(history)
        errors = (filled[:, order:] - expected) / spread
        observed = self.tensor(~gaps[:, order:]).bool() if gaps[:, order:].any() else None
        if self.shape.past.of_rest and observed is not None:
            errors = errors * observed
        return Frames(filled[:, order:], observed, self._whitened(errors), history, expected, spread)

    def _unscored(self, gaps: np.ndarray, starts: np.ndarray) -> np.ndarray:
        """The gaps, the first frame, and the cells whose prediction reads a gap."""
        reads = self.dynamics.coefficients.abs().numpy(force=True)
        is_first = np.arange(gaps.shape[1]) == starts[:, None]
        return gaps | is_first[..., None] | (np.roll(gaps, 1, 1) @ reads > 0)

    def features(self, values: Tensor) -> Tensor:
        return values.clamp(-LARGEST_REMEMBERED, LARGEST_REMEMBERED) if self.shape.clipped else values

    def adjusted(self, frames: Frames, reading: Reading) -> Frames:
        assert frames.expected is not None and frames.spread is not None
        expected = frames.expected + frames.spread * reading.shift
        spread = frames.spread * reading.log_stretch.exp()
        errors = (frames.values - expected) / spread
        errors = errors if frames.observed is None else errors * frames.observed
        return replace(frames, current=self._whitened(errors), expected=expected, spread=spread)

    def _whitened(self, errors: Tensor) -> Tensor:
        return errors @ self.dynamics.whitening.T if self.shape.coupled else errors

    def following(self, history: Tensor) -> Frames:
        expected = self.dynamics(history)
        return Frames(expected, None, expected, history, expected, self.dynamics.scale[-1])

    def moments(self, units: Tensor, frames: Frames, side: Tensor) -> tuple[Tensor, Tensor]:
        """Find what the network adds to the linear prediction.

        Args:
            units: (..., time, unit) centred states.
            frames: The prepared frames.
            side: (..., time or 1, n_side).

        Returns:
            The (..., time, channel) location and log variance, in the units of `frames.current`.
        """
        units, last = units.tensor_split([self.shape.n_hidden[0]], -1)
        raw = self.log_variance(side, units=units, history=frames.history)
        location = self.location(side, units=units, history=frames.history)
        if self.shape.past.of_rest:
            effect = _solve_lower(self.dynamics.whitening, self.location.links["units"](last, side))
            location = location - self._whitened(effect @ self.dynamics.coefficients)
        return location, LOG_VARIANCE_BOUND * torch.tanh(raw / LOG_VARIANCE_BOUND)

    def matrices(self) -> tuple[Tensor, Tensor]:
        """The whitening in use and I + L, both lower triangular."""
        identity = torch.eye(self.shape.n_channels).to(self.dynamics.whitening)
        if self.coupling is None:
            return identity, identity
        return self.dynamics.whitening, identity + self.coupling.tril(-1)

    def log_density(self, noise: Tensor) -> Tensor:
        """The log-density of each cell of (..., channel) `noise` of unit scale."""
        raise NotImplementedError

    def standard_noise(self, noise: Tensor) -> Tensor:
        """The quantiles of that density at uniform (..., channel) `noise`."""
        raise NotImplementedError

    def coupled_log_prob(self, distance: Tensor, n_observed: Tensor | int) -> Tensor:
        """The log-density of spherical noise in `n_observed` dimensions, at a squared `distance` from zero."""
        raise NotImplementedError

    def log_prob(self, units: Tensor, frames: Frames, side: Tensor) -> Tensor:
        assert frames.spread is not None
        location, log_variance = self.moments(units, frames, side)
        errors = frames.current - location
        log_spread = frames.spread.log()
        inverse_deviation = torch.exp(-0.5 * log_variance)
        if self.coupling is None:
            cells = self.log_density(errors * inverse_deviation) - 0.5 * log_variance - log_spread
            return (cells if frames.observed is None else cells * frames.observed).sum(-1)
        whitening, mixing = self.matrices()
        standard = times(errors, mixing.mT) * inverse_deviation
        distance = standard.square().sum(-1)
        log_volume = 0.5 * log_variance.sum(-1) - whitening.diagonal().log().sum()
        if frames.observed is None:
            return self.coupled_log_prob(distance, self.shape.n_channels) - log_volume - log_spread.sum(-1)
        shorter, narrower = _without_gaps(standard, inverse_deviation, mixing @ whitening, ~frames.observed)
        total = self.coupled_log_prob((distance - shorter).clamp(min=0), frames.observed.sum(-1).to(distance))
        return (total - log_volume - narrower - (log_spread * frames.observed).sum(-1)) * frames.observed.any(-1)

    def mean(self, units: Tensor, frames: Frames, side: Tensor, noise: Tensor) -> Tensor:
        location, log_variance = self.moments(units, frames, side)
        if noise_mean := self.noise_mean():
            errors = noise_mean * torch.exp(0.5 * log_variance)
            location = location + (errors if self.coupling is None else _solve_lower(self.matrices()[1], errors))
        return self.to_values(location, frames)

    def noise_mean(self) -> float:
        """The mean of `standard_noise`, which is not zero for skewed noise."""
        ranks = (torch.arange(N_RANKS).to(self.dynamics.intercept)[:, None] + 0.5) / N_RANKS
        with torch.no_grad():
            return float(self.standard_noise(ranks.expand(-1, self.shape.n_channels)).mean())

    def draw(self, units: Tensor, frames: Frames, side: Tensor, noise: Tensor, temperature: float = 1.0) -> Tensor:
        location, log_variance = self.moments(units, frames, side)
        errors = temperature * torch.exp(0.5 * log_variance) * self.standard_noise(noise)
        if self.coupling is not None:
            errors = _solve_lower(self.matrices()[1], errors)
        return self.to_values(location + errors, frames)

    def to_values(self, errors: Tensor, frames: Frames) -> Tensor:
        """(..., channel) `errors` as values: the whitening, the spread and the linear prediction of `frames` undone."""
        assert frames.expected is not None and frames.spread is not None
        if self.coupling is not None:
            errors = _solve_lower(self.dynamics.whitening, errors)
        return frames.expected + frames.spread * errors

    def remembered(self, frames: Frames) -> Tensor:
        return self.features(frames.values) if self.shape.clipped else frames.values

    def slow_parameters(self) -> list[nn.Parameter]:
        links = [affine.links["history"] for affine in (self.location, self.log_variance) if "history" in affine.links]
        return [p for link in links for p in link.parameters()] + ([] if self.coupling is None else [self.coupling])

    def compiled(self) -> Compiled | None:
        is_standard = self.keeps(RealEmission, "draw", "moments", "to_values", "features", "following")
        if self.shape.past.of_rest or not is_standard:
            return None
        dynamics = self.dynamics
        empty = flat(self.dynamics.intercept[:0])
        whitening, mixing = self.matrices()
        colouring = flat(torch.linalg.inv(mixing), torch.linalg.inv(whitening)) if self.shape.coupled else empty
        linear = flat(dynamics.coefficients.T) if dynamics.coefficients.any() else empty
        limit = LARGEST_REMEMBERED if self.shape.clipped else np.inf
        return Compiled(flat(dynamics.intercept), linear, flat(dynamics.scale[-1]), colouring, limit)


def _solve_lower(matrix: Tensor, rows: Tensor) -> Tensor:
    flat = rows.reshape(-1, rows.shape[-1])
    return torch.linalg.solve_triangular(matrix.T, flat, upper=True, left=False).reshape(rows.shape)


def _without_gaps(
    standard: Tensor, inverse_deviation: Tensor, transform: Tensor, missing: Tensor
) -> tuple[Tensor, Tensor]:
    """What integrating out each frame's missing cells takes from its squared distance, and adds to its log volume."""
    shorter = standard.new_zeros(standard.shape[:-1])
    narrower = standard.new_zeros(standard.shape[:-1])
    partial = missing.any(-1) & ~missing.all(-1)
    if not partial.any():
        return shorter, narrower
    is_gap, channels = missing[partial].to(standard.dtype).sort(dim=-1, descending=True, stable=True)
    widest = int(is_gap.sum(-1).max())
    is_gap = is_gap[:, :widest]
    channels = channels[:, :widest]
    design = transform.T[channels] * is_gap[..., None]
    design = design * inverse_deviation.expand_as(standard)[..., partial, :].unsqueeze(-2)
    gram = design.double() @ design.double().mT + torch.diag_embed(1 - is_gap)
    factor = torch.linalg.cholesky_ex(gram).L
    projected = (design @ standard[..., partial, :].unsqueeze(-1)).double()
    pull = torch.linalg.solve_triangular(factor, projected, upper=False)
    shorter[..., partial] = (pull**2).sum((-2, -1)).to(standard.dtype)
    narrower[..., partial] = factor.diagonal(dim1=-2, dim2=-1).log().sum(-1).to(standard.dtype)
    return shorter, narrower

"""The filter's usual step in NumPy, since for one frame torch takes longer to call than to compute.

It serves one layer and real values without gaps. Its reference is `Filter.run`, which takes every other case.
"""

import numpy as np
import torch
from torch import Tensor

from guides import Pair
from ppl_models.emissions import RealEmission
from ppl_models.emissions.real import LOG_VARIANCE_BOUND
from ppl_models.layers import CENTRE
from ppl_models.weights import Affine, FactoredLinear


def _array(tensor: Tensor) -> np.ndarray:
    return np.ascontiguousarray(tensor.numpy(force=True))


class _Affine:
    """An `Affine` under fixed (class, n_side) side information."""

    def __init__(self, affine: Affine, side: Tensor) -> None:
        self.bias, self.links = _array(side @ affine.bias)[:, None], dict[str, list[np.ndarray]]()
        for name, link in affine.links.items():
            if isinstance(link, FactoredLinear):
                self.links[name] = [
                    _array(link.to_factors.T),
                    _array((side @ link.gates)[..., None] * link.from_factors.T),
                ]
            else:
                self.links[name] = [_array(link.matrix(side[: 1 if len(link.weight) == 1 else None]).mT)]

    def __call__(self, **inputs: np.ndarray) -> np.ndarray:
        """From inputs that broadcast to (class, particle, n)."""
        total = self.bias
        for name in self.links.keys() & inputs.keys():
            values = inputs[name]
            for matrix in self.links[name]:
                values = values @ matrix
            total = total + values
        return total


class FrameScorer:
    """A pair under fixed (class, n_side) side information."""

    @staticmethod
    def serves(pair: Pair) -> bool:
        emission = pair.model.emission
        is_plain = isinstance(emission, RealEmission) and emission.keeps(RealEmission, "frames", "moments", "log_prob")
        return (
            is_plain and len(pair.shape.n_hidden) == 1 and not len(pair.guide.centres) and emission.location.bias.is_cpu
        )

    @torch.no_grad()
    def __init__(self, pair: Pair, side: Tensor) -> None:
        emission = pair.model.emission
        assert isinstance(emission, RealEmission)
        parts = pair.guide.layers[0], pair.model.prior.layers[0], emission.location, emission.log_variance
        self.guide, self.prior, self.location, self.log_variance = (_Affine(part, side) for part in parts)
        dynamics, self.emission, self.is_coupled = emission.dynamics, emission, pair.shape.coupled
        self.coefficients, self.intercept, self.spread = map(
            _array, (dynamics.coefficients, dynamics.intercept, dynamics.scale[-1])
        )
        self.whitening, self.mixing = map(_array, emission.matrices())
        self.log_volume = np.log(self.spread).sum() - np.log(self.whitening.diagonal()).sum()

    def errors(self, rows: np.ndarray) -> np.ndarray:
        """(channel,) standard errors of the last of (order + 1, channel) rows from its linear prediction."""
        return (rows[-1] - rows[:-1].ravel() @ self.coefficients - self.intercept) / self.spread

    @torch.no_grad()
    def draw(
        self, rows: np.ndarray, errors: np.ndarray, before: np.ndarray, noise: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The guide's (particle, class, unit) states for that frame, and their (particle, class) log p - log q.

        `before` is (particle, class, order, unit) states, and `noise` is uniform (particle, unit).
        """
        history, current = (part[None].astype(before.dtype) for part in (rows[:-1].ravel(), self.whitening @ errors))
        past = (before - CENTRE).reshape(*before.shape[:2], -1).swapaxes(0, 1)
        proposed, expected = (
            layer(own_past=past, below=current, below_past=history) for layer in (self.guide, self.prior)
        )
        hidden = (proposed > np.log(noise / (1 - noise))).astype(before.dtype)
        terms = (hidden * (expected - proposed) - _softplus(expected) + _softplus(proposed)).sum(-1)
        location, raw = (part(units=hidden - CENTRE, history=history) for part in (self.location, self.log_variance))
        log_variance = LOG_VARIANCE_BOUND * np.tanh(raw / LOG_VARIANCE_BOUND)
        standard = torch.from_numpy((current - location) @ self.mixing.T * np.exp(-0.5 * log_variance))
        if self.is_coupled:
            density = self.emission.coupled_log_prob(standard.square().sum(-1), rows.shape[1])
        else:
            density = self.emission.log_density(standard).sum(-1)
        return hidden.swapaxes(0, 1), (terms + density.numpy() - 0.5 * log_variance.sum(-1) - self.log_volume).T


def _softplus(values: np.ndarray) -> np.ndarray:
    return np.maximum(values, 0) + np.log1p(np.exp(-np.abs(values)))

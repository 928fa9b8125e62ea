"""Real numbers: standardised, started from a ridge autoregression, and smoothed through gaps."""

from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import Tensor

from mien.core.families.base import ClosedForm, Family, batch_of, half_length, unit_means
from mien.core.network import Network
from mien.data.gaps import interpolated
from mien.data.summary import Summary
from mien.data.windows import Corpus, even_pieces
from mien.linear.ridge import Autoregression, fit_nothing, fit_ridge
from mien.linear.smoothing import smooth
from ppl_models import TSBN, Architecture
from ppl_models.emissions import BY_NAME, RealEmission

ORDERS = (1, 2, 3, 4, 6, 8, 12)
MAX_RIDGE_INPUTS = 1000
# Without a learned autoregression the units alone carry the phase, which takes this many frames to read.
UNLEARNED_ORDER = 6
N_ROUNDS = 2
# Where every channel is constant, the network models them all, with a spread of this share of their size.
STILL_SCALE = 1e-5
# A class's frames are far from independent, so their spread counts as a weak belief about each one.
ANCHOR_WEIGHT = 0.04
# Nats a frame and channel. With less to gain from correlation, heavy tails are better left to each channel.
WORTH_COUPLING = 0.1


class Real(Family):
    autoregression, most_channels = "shared", 4000

    def scaling(self, summary: Summary) -> tuple[np.ndarray, np.ndarray]:
        if not summary.deviation.any():
            return summary.mean, STILL_SCALE * np.where(summary.mean, np.abs(summary.mean), 1)
        return summary.mean, summary.deviation

    def orders(self, shape: Architecture, corpus: Corpus) -> list[int]:
        longest = half_length(corpus)
        if not shape.past.learned:
            return [min(longest, UNLEARNED_ORDER)]
        return [n for n in ORDERS if n == 1 or (n <= longest and n * shape.n_channels <= MAX_RIDGE_INPUTS)]

    def couples(self, shape: Architecture, corpus: Corpus) -> bool:
        if not super().couples(shape, corpus):
            return False
        if not BY_NAME[shape.emission].coupling_ties_tails:
            return True
        pieces = self.remembered(even_pieces(corpus, corpus.whole()))
        whitening = fit_ridge(pieces, [1], np.random.default_rng(0)).whitening
        return bool(np.log(whitening.diagonal()).mean() > WORTH_COUPLING)

    def remembered(self, pieces: list[np.ndarray]) -> list[np.ndarray]:
        """(time, channel) pieces as a regression on their past reads them."""
        return pieces

    def settings(self, shape: Architecture, n_frames: int) -> dict[str, float]:
        if shape.past.learned:
            # The network only corrects a good linear prediction, so it is held back hard, and less with more data.
            return {"weight_decay": min(1.0, 5000 / n_frames), "least_gain": 0.015, "patience": 3}
        # Hidden units carry all the dynamics here, and they go on improving after the held-out score stalls.
        return {"patience": 10}

    def start(self, shape: Architecture, pieces: list[np.ndarray], orders: list[int], seed: int) -> ClosedForm:
        if shape.past.learned:
            fit = fit_ridge(pieces, orders, np.random.default_rng(seed))
        else:
            fit = fit_nothing(pieces, orders[0])
        return replace(shape, order=fit.order), partial(set_dynamics, fit)

    def refit(self, model: TSBN, pieces: list[np.ndarray], seed: int) -> None:
        if model.shape.past.learned:
            self.start(model.shape, pieces, [model.shape.order], seed)[1](model)

    @torch.no_grad()
    def fill(self, network: Network, values: np.ndarray, side: Tensor, rng: np.random.Generator | None) -> np.ndarray:
        """Given the hidden units the model is linear and Gaussian, so smoothing alternates with the guide."""
        model = network.pair.model
        missing = np.isnan(values)
        emission = model.emission
        assert isinstance(emission, RealEmission)
        whitening, mixing = emission.matrices()
        scale = emission.dynamics.scale[-1]
        filled = interpolated(values)
        coefficients = emission.dynamics.coefficients
        if "history" in emission.location.links:
            learned = emission.location.links["history"].matrix(side[0].mean(0))
            coefficients = coefficients + torch.linalg.solve(whitening, learned).T * scale
        transform = mixing @ whitening / scale
        # Units are only read off frames that were seen whole: guessed cells would look too predictable.
        trusted = emission.tensor(~missing.any(1))[:, None]
        for last_round in np.arange(N_ROUNDS) == N_ROUNDS - 1:
            batch = batch_of(network, filled, side)
            units = model.lowest(unit_means(network, batch))
            frames = batch.frames
            usual = (trusted * units).sum(1, keepdim=True) / trusted.sum().clamp(min=1)
            units = torch.where(trusted > 0, units, usual)
            location, log_variance = emission.moments(units, frames, side)
            assert frames.spread is not None
            offsets = emission.to_values(location, frames) - frames.history @ coefficients
            # One weight for a whole frame: the network's variances of single cells fill gaps worse.
            weights = torch.exp(-0.5 * log_variance.mean(-1, keepdim=True)).expand_as(location)
            weights = weights * (scale / frames.spread).median(-1, keepdim=True).values
            arrays = [tensor.double().numpy(force=True) for tensor in (coefficients, offsets[0], transform, weights[0])]
            if last_round:
                # Errors are weighed as Student's t does, so that a jolt in one channel stays out of the gaps.
                tails = network.tuning.gap_priors[0]
                errors = ((frames.values - frames.history @ coefficients - offsets) @ transform.T * weights)[0]
                arrays[3] = arrays[3] * np.sqrt((1 + 1 / tails) / (1 + errors.double().numpy(force=True) ** 2 / tails))
            filled = smooth(values, missing, *arrays, _anchors(network, side, values), rng if last_round else None)  # type: ignore[call-arg, arg-type]
        return filled


def set_dynamics(fit: Autoregression, model: TSBN) -> None:
    assert isinstance(model.emission, RealEmission)
    model.emission.dynamics.load_state_dict({name: torch.as_tensor(array) for name, array in fit._asdict().items()})


def _anchors(network: Network, side: Tensor, values: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    if not network.spread.size:
        return None
    n_classes = network.pair.shape.n_classes
    weights = side[0, :, 1 : 1 + n_classes].numpy(force=True) if n_classes else np.ones((1, 1))
    covariance = np.tensordot(weights.mean(0), network.spread.astype(np.float64), 1)
    means = np.broadcast_to(weights @ network.means, values.shape)
    own_level = np.nansum(values - means, 0) / (np.isfinite(values).sum(0) + network.tuning.gap_priors[1])
    return means + own_level, ANCHOR_WEIGHT * np.linalg.inv(covariance)

"""Filling gaps from the frames on both sides and from the other channels."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from mien.data.windows import Corpus
from mien.inference.fitted import Fitted
from mien.inference.ridge import interpolated
from mien.inference.scoring import with_likely_labels
from mien.inference.smoothing import smooth
from ppl_models import Batch
from ppl_models.batch import lagged
from ppl_models.emissions import Bernoulli, Gaussian

STRETCH = 1024
MARGIN = 128
N_ROUNDS = 2
# A class's frames are far from independent, so their spread counts as a weak belief about each one.
ANCHOR_WEIGHT = 0.04


def fill_gaps(fitted: Fitted, corpus: Corpus, rng: np.random.Generator | None = None) -> list[np.ndarray]:
    """Encoded sequences without gaps: the posterior mean, or one draw if `rng` is given."""
    corpus, filled = with_likely_labels(fitted, corpus), []
    fill = {"gaussian": _gaussian, "bernoulli": _binary, "count": _counts}[fitted.pair.shape.emission]
    for row, length in enumerate(corpus.lengths):
        values = corpus.values(row, 0, length)
        for start in range(0, length, STRETCH):
            if np.isnan(values[start : start + STRETCH]).any():
                first, end = max(0, start - MARGIN), min(length, start + STRETCH + MARGIN)
                side = corpus.batch(fitted.pair.model, np.array([[row, first, end]])).side
                values[start : start + STRETCH] = fill(fitted, values[first:end], side, rng)[start - first :][:STRETCH]
        filled.append(values)
    return filled


def _batch(fitted: Fitted, values: np.ndarray, side: Tensor) -> Batch:
    return replace(fitted.pair.model.batch(values[None]), side=side)


@torch.no_grad()
def _unit_means(fitted: Fitted, batch: Batch) -> Tensor:
    guide = fitted.pair.guide
    hidden = guide.draw(batch, guide.noise(batch, (8, *batch.shape), torch.Generator().manual_seed(0)))
    return guide.logits(hidden, batch).sigmoid().mean(0)


@torch.no_grad()
def _gaussian(fitted: Fitted, values: np.ndarray, side: Tensor, rng: np.random.Generator | None) -> np.ndarray:
    """Given the hidden units the model is linear and Gaussian, so smoothing alternates with the guide."""
    model, missing = fitted.pair.model, np.isnan(values)
    emission = model.emission
    assert isinstance(emission, Gaussian)
    whitening, mixing = emission.matrices()
    scale, filled = emission.dynamics.scale[-1], interpolated(values)
    coefficients = emission.dynamics.coefficients
    if "history" in emission.location.links:
        learned = emission.location.links["history"].matrix(side[0].mean(0))
        coefficients = coefficients + torch.linalg.solve(whitening, learned).T * scale
    transform = mixing @ whitening / scale
    # Units are only read off frames that were seen whole: guessed cells would look too predictable.
    trusted = emission.tensor(~missing.any(1))[:, None]
    for last_round in np.arange(N_ROUNDS) == N_ROUNDS - 1:
        batch = _batch(fitted, filled, side)
        units, frames = model.lowest(_unit_means(fitted, batch)), batch.frames
        units = trusted * units + (1 - trusted) * (trusted * units).sum(1, keepdim=True) / trusted.sum().clamp(min=1)
        location, log_variance = emission.moments(units, frames, side)
        assert frames.spread is not None
        offsets = emission.to_values(location, frames) - frames.history @ coefficients
        # One weight for a whole frame: the network's variances of single cells fill gaps worse.
        weights = torch.exp(-0.5 * log_variance.mean(-1, keepdim=True)).expand_as(location)
        weights = weights * (scale / frames.spread).median(-1, keepdim=True).values
        arrays = [tensor.double().numpy(force=True) for tensor in (coefficients, offsets[0], transform, weights[0])]
        filled = smooth(values, missing, *arrays, _anchors(fitted, side, len(values)), rng if last_round else None)  # type: ignore[call-arg, arg-type]
    return filled


def _anchors(fitted: Fitted, side: Tensor, n_frames: int) -> tuple[np.ndarray, np.ndarray] | None:
    if not fitted.spread.size:
        return None
    n_classes = fitted.pair.shape.n_classes
    weights = side[0, :, 1 : 1 + n_classes].numpy(force=True) if n_classes else np.ones((1, 1))
    covariance = np.tensordot(weights.mean(0), fitted.spread.astype(np.float64), 1)
    means = np.broadcast_to(weights @ fitted.means, (n_frames, len(covariance)))
    return means, ANCHOR_WEIGHT * np.linalg.inv(covariance)


def _binary(fitted: Fitted, values: np.ndarray, side: Tensor, rng: np.random.Generator | None) -> np.ndarray:
    """Mean field: a cell's logit is the slope of the log-joint in that cell, later frames included."""
    model, missing = fitted.pair.model, np.isnan(values)
    emission = model.emission
    assert isinstance(emission, Bernoulli)
    batch, gaps = _batch(fitted, values, side), emission.tensor(missing).bool()[None]
    guess = torch.where(gaps, emission.centre, batch.frames.values)
    before = guess.new_zeros(model.shape.order, model.shape.n_channels)
    for _ in range(12):
        guess = guess.detach().requires_grad_()
        current = emission.features(guess)
        frames = replace(batch.frames, values=guess, observed=None, current=current, history=lagged(current, before))
        batch = replace(batch, frames=frames)
        (slope,) = torch.autograd.grad(model.log_joint(_unit_means(fitted, batch), batch).sum(), guess)
        guess = torch.where(gaps, guess.lerp(slope.sigmoid(), 0.5), guess)
    chances = guess[0].numpy(force=True)
    return np.where(missing, chances if rng is None else rng.random(chances.shape) < chances, values)


@torch.no_grad()
def _counts(fitted: Fitted, values: np.ndarray, side: Tensor, rng: np.random.Generator | None) -> np.ndarray:
    """A missing count is its expected share of the total that the frame's other counts imply."""
    model, missing = fitted.pair.model, np.isnan(values)
    batch = _batch(fitted, values, side)
    units = model.lowest(_unit_means(fitted, batch))
    expected = model.emission.mean(units, batch.frames, side, units)[0].double().numpy(force=True)
    seen = (expected * ~missing).sum(1, keepdims=True)
    expected *= np.divide(np.nansum(values, 1, keepdims=True), seen, out=np.ones_like(seen), where=seen > 0)
    return np.where(missing, expected if rng is None else rng.poisson(expected), values)

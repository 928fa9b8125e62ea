"""A pathwise gradient through the binary units, after Gregor et al. (2014)."""

from dataclasses import replace

import torch
from torch import Tensor
from torch.nn.functional import softplus

from guides.recognition import Recognition
from ppl_models import TSBN, Batch

# A state less likely than this counts as this likely, which bounds the gradient's variance.
LEAST_CHANCE = 0.02


def pathwise_loss(model: TSBN, guide: Recognition, batch: Batch) -> Tensor:
    """Estimate minus the ELBO, in a form whose gradient passes through the drawn units.

    A unit h of probability q is passed on as h + (q - stop(q)) / (2 P(h)). The model's gradient is unbiased.
    The guide's is exact where the loss is quadratic in a unit, and it looks one frame ahead.

    Args:
        model: The generative model.
        guide: Its guide.
        batch: From `TSBN.batch` or `Pair.with_labels`.

    Returns:
        A scalar to call `backward` on.
    """
    batch = model.read(batch)
    # The guide reads the context, and does not train it.
    frames = {name: part.detach() for name, part in vars(batch.frames).items() if part is not None}
    seen = replace(batch, frames=replace(batch.frames, **frames))
    drive = guide.drive(seen)
    hidden = guide.draw(seen, guide.noise(seen, batch.shape), drive)
    chances = guide.logits(hidden, seen, drive).sigmoid()
    drawn = torch.where(hidden > 0, chances, 1 - chances).detach().clamp(min=LEAST_CHANCE)
    units = hidden + (chances - chances.detach()) / (2 * drawn)
    proposed = guide.logits(units, seen, drive)
    expected = model.prior.logits(units, batch)
    means = proposed.sigmoid()
    n_top = model.shape.n_hidden[-1]
    # The top layer's prior does not depend on this frame's draws, so its mean has a closed form.
    targets = torch.cat([units[..., :-n_top], means[..., -n_top:]], -1)
    divergence = means * proposed - softplus(proposed) - targets * expected + softplus(expected)
    terms = model.emission.log_prob(model.emitting(units, batch), batch.frames, batch.side) - divergence.sum(-1)
    return _loss_of(terms, batch)


def loss_without_units(model: TSBN, batch: Batch) -> Tensor:
    """Minus the exact log-likelihood, for a model whose emission reads no unit. It does not start to read any."""
    batch = model.read(batch)
    units = batch.side.new_zeros(*batch.shape, model.shape.n_hidden[0])
    return _loss_of(model.emission.log_prob(units, batch.frames, batch.side), batch)


def _loss_of(terms: Tensor, batch: Batch) -> Tensor:
    """From each frame's (..., sequence, time) term of the objective."""
    total = (torch.where(batch.mask, terms, 0) * (1 if batch.class_weights is None else batch.class_weights)).sum()
    if batch.label_log_prior is not None:
        total = total + batch.label_log_prior
    return -total if batch.label_log_guide is None else batch.label_log_guide - total

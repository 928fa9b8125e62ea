"""The papers' model as a textbook would write it in Pyro: a site for each frame, with its distribution in sight.

It runs on the weights of a `TSBN`, and has the same density. It is far slower, and Pyro's enumeration works on it.
"""

from dataclasses import replace

import pyro
import pyro.distributions as dist
import torch
from torch import Tensor

from ppl_models.batch import Batch, Frames
from ppl_models.emissions import Bernoulli, Gaussian
from ppl_models.layers import CENTRE
from ppl_models.network import TSBN


def model(tsbn: TSBN, batch: Batch, by_unit: bool = False) -> None:
    """p(y) p(v, h | y), with the sites "label", "hidden_t" and "values_t".

    Args:
        tsbn: One layer, with Gaussian or Bernoulli values that are not coupled.
        batch: From `tsbn.batch`, without gaps. Each sequence has one label, and all or none of them are known.
        by_unit: Give each unit a site "hidden_t_j" that is marked for enumeration, as `infer_discrete` needs.
    """
    shape, emission = tsbn.shape, tsbn.emission
    is_plain = type(emission) in (Gaussian, Bernoulli) and not shape.coupled and not shape.n_cues
    if not is_plain or len(shape.n_hidden) > 1 or batch.frames.observed is not None:
        raise ValueError("the textbook model has one layer, uncoupled Gaussian or Bernoulli values, and no gaps")
    pyro.module("model", tsbn)
    with pyro.plate("sequence", len(batch.mask), dim=-1):
        side = batch.side.expand(*batch.mask.shape, -1)
        if shape.n_classes:
            prior = dist.Categorical(logits=tsbn.label_log_prior)
            known = known_labels(batch, shape.n_classes)
            label = pyro.sample("label", prior, obs=known, infer={"enumerate": "parallel"} if known is None else {})
            side = with_label(side, label, shape.n_classes)
        past = [side.new_zeros(shape.n_units)] * shape.order
        for t in pyro.markov(range(batch.mask.shape[1]), history=shape.order):
            frame = frame_at(batch.frames, t)
            y = side[..., t, :]
            with pyro.poutine.mask(mask=batch.mask[:, t]):  # type: ignore[call-overload]
                logits = tsbn.prior.layers[0](y, own_past=joined(past, y), below_past=frame.history)
                hidden = sample_units(f"hidden_{t}", logits, by_unit) - CENTRE
                if isinstance(emission, Gaussian):
                    assert frame.spread is not None
                    location, log_variance = emission.moments(hidden, frame, y)
                    values = dist.Normal(emission.to_values(location, frame), frame.spread * (log_variance / 2).exp())
                else:
                    values = dist.Bernoulli(logits=emission.location(y, units=hidden, history=frame.history))
                pyro.sample(f"values_{t}", values.to_event(1), obs=frame.values)
            past = [*past[1:], hidden]


def sample_units(name: str, logits: Tensor, by_unit: bool) -> Tensor:
    """(..., sequence, unit) states."""
    if not by_unit:
        return pyro.sample(name, dist.Bernoulli(logits=logits).to_event(1))
    units = [
        pyro.sample(f"{name}_{j}", dist.Bernoulli(logits=unit_logits), infer={"enumerate": "parallel"})
        for j, unit_logits in enumerate(logits.unbind(-1))
    ]
    return torch.stack(torch.broadcast_tensors(*units), -1)


def known_labels(batch: Batch, n_classes: int) -> Tensor | None:
    """(sequence,) classes, or None if none is known."""
    weights = batch.side[:, 0, 1 : 1 + n_classes]
    if weights.any(-1).all() != weights.any() or (batch.side[..., 1 : 1 + n_classes] != weights[:, None]).any():
        raise ValueError("give labelled and unlabelled sequences in separate batches, with one label for each sequence")
    return weights.argmax(-1) if weights.any() else None


def with_label(side: Tensor, label: Tensor, n_classes: int) -> Tensor:
    """(..., sequence, time, n_side) side information under (..., sequence or 1) labels."""
    places = torch.arange(side.shape[-1], device=side.device)
    is_label = (places >= 1) & (places <= n_classes)
    return torch.where(is_label, (places == 1 + label[..., None, None]).to(side), side)


def joined(past: list[Tensor], side: Tensor) -> Tensor:
    """The states of the last frames as one (..., sequence, order * unit) history."""
    return torch.cat(torch.broadcast_tensors(*past, side[..., :1])[:-1], -1)


def frame_at(frames: Frames, t: int) -> Frames:
    """With (sequence, ...) shapes."""
    return replace(frames, **{name: part[:, t] for name, part in vars(frames).items() if part is not None})

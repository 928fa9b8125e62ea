"""The papers' guide as a textbook would write it in Pyro, on the weights of a `Pair`. See `ppl_models.textbook`."""

from dataclasses import replace
from typing import Any

import pyro
import pyro.distributions as dist

from guides.pair import Pair
from ppl_models import Batch
from ppl_models.layers import CENTRE
from ppl_models.textbook import joined, known_labels, with_label


def guide(pair: Pair, batch: Batch) -> None:
    """q(y | v) q(h | v, y), with the sites "label", where it is unknown, and "hidden_t".

    Args:
        pair: Its model is as `ppl_models.textbook.model` needs it.
        batch: As for that model.
    """
    shape, recognition = pair.shape, pair.guide
    pyro.module("guide", recognition)
    with pyro.plate("sequence", len(batch.mask), dim=-1):
        side = batch.side.expand(*batch.mask.shape, -1)
        if pair.classifier is not None and known_labels(batch, shape.n_classes) is None:
            pyro.module("classifier", pair.classifier)
            votes = pair.classifier(batch) * batch.mask[..., None]
            chances = dist.Categorical(logits=votes.sum(1) / batch.mask.sum(1, keepdim=True))
            side = with_label(side, pyro.sample("label", chances, infer={"enumerate": "parallel"}), shape.n_classes)
        # U2 v_t + U3 v_{t-1} + d, for all frames at once.
        drive = recognition.drive(replace(batch, side=side))
        # A state's cost is that of all later frames, so its baseline adds up theirs.
        baselines = (recognition.baseline(batch, batch.side) * batch.mask).flip(-1).cumsum(-1).flip(-1)
        past = [side.new_zeros(shape.n_units)] * shape.order
        for t in pyro.markov(range(batch.mask.shape[1]), history=shape.order):
            y = side[..., t, :]
            logits = drive[..., t, :] + recognition.layers[0].links["own_past"](joined(past, y), y)
            options: Any = {"baseline": {"baseline_value": baselines[:, t]}}
            with pyro.poutine.mask(mask=batch.mask[:, t]):  # type: ignore[call-overload]
                hidden = pyro.sample(f"hidden_{t}", dist.Bernoulli(logits=logits).to_event(1), infer=options)
            past = [*past[1:], hidden - CENTRE]

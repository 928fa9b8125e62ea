"""One run of the model as a Pyro program, with the sites "hidden" and "values"."""

from dataclasses import replace

import numpy as np
import pyro
import torch
from pyro.nn import PyroModule
from pyro.poutine.runtime import _PYRO_STACK
from pyro.poutine.trace_messenger import TraceMessenger
from pyro.poutine.uncondition_messenger import UnconditionMessenger
from torch import Tensor

from ppl_models.batch import Batch, Frames
from ppl_models.emissions import Emission
from ppl_models.layers import CENTRE, Prior
from ppl_models.site import SequenceSite, strip_provenance, uniform


class Run:
    """Each site's density depends on the other's value, so both read them from here."""

    def __init__(self, prior: Prior, emission: Emission, batch: Batch) -> None:
        self.prior, self.emission, self.batch, self.shape = prior, emission, batch, prior.shape
        self.is_free = not batch.is_observed or any(isinstance(h, UnconditionMessenger) for h in _PYRO_STACK)
        self.values = batch.frames.values
        self.drawn: tuple[Tensor, Tensor] | None = None

    def sample(self) -> None:
        batch, modules = self.batch, [*self.prior.modules(), *self.emission.modules()]
        # Weights with a prior are drawn once, outside the plates. They are forgotten when the call ends.
        sampled = [getattr(m, name) for m in modules if isinstance(m, PyroModule) for name in m._pyro_samples]
        if batch.label_log_prior is not None:
            pyro.factor("label_prior", batch.label_log_prior)
        with batch.plates():
            chain = SequenceSite(batch.shape, self.shape.n_units, self._draw_hidden, self._score_hidden)
            self.hidden, parents = strip_provenance(pyro.sample("hidden", chain))
            frames = SequenceSite(batch.shape, self.shape.n_channels, self._draw_values, self._score_values, parents)
            observed = batch.frames.values if batch.is_observed else None
            self.values, chain.parents = strip_provenance(pyro.sample("values", frames, obs=observed))
        if sampled:
            chain.keep_score(self.hidden)
            frames.keep_score(self.values)
        elif any(isinstance(h, TraceMessenger) and h.param_only and not h.trace.nodes for h in _PYRO_STACK):
            raise RuntimeError(
                "SVI would train nothing, since it knows no parameter: in your model and guide functions, call "
                'pyro.module("model", pair.model) and pyro.module("guide", pair.guide) first'
            )

    def _score_hidden(self, hidden: Tensor) -> Tensor:
        return self.prior.log_prob(hidden, replace(self.batch, frames=self._frames(self.values)))

    def _score_values(self, values: Tensor) -> Tensor:
        units = self.hidden[..., : self.shape.n_hidden[0]] - CENTRE
        return self.emission.log_prob(units, self._frames(values), self.batch.side)

    def _draw_hidden(self, shape: torch.Size) -> Tensor:
        if not self.is_free:
            return self.prior.draw(self.batch, shape)
        walk = _Walk(self.emission, self.batch, shape)
        hidden = self.prior.draw(self.batch, shape, walk.history)
        walk.history(shape[-1], hidden[..., -1:, : self.shape.n_hidden[0]] - CENTRE)
        self.drawn = hidden, walk.values()
        return hidden

    def _draw_values(self, shape: torch.Size) -> Tensor:
        if self.drawn and self.drawn[0] is self.hidden and self.drawn[1].shape[:-1] == shape:
            return self.drawn[1]
        walk, units = _Walk(self.emission, self.batch, shape), self.hidden[..., : self.shape.n_hidden[0]] - CENTRE
        for t in range(shape[-1] + 1):
            walk.history(t, units[..., t - 1 : t, :])
        return walk.values()

    def _frames(self, values: Tensor) -> Frames:
        if values is self.batch.frames.values:
            return self.batch.frames
        walk = _Walk(self.emission, self.batch, torch.broadcast_shapes(values.shape[:-1], self.batch.mask.shape))
        walk.rows[:, self.shape.order :] = values.expand(*walk.shape, -1).flatten(0, -3).numpy(force=True)
        return walk.frames(0, walk.shape[-1])


class _Walk:
    """Sequences of `shape` (..., sequence, time) that are filled a frame at a time, after the batch's context."""

    def __init__(self, emission: Emission, batch: Batch, shape: torch.Size) -> None:
        assert batch.context, "make the batch with TSBN.batch"
        self.emission, self.shape, self.order = emission, shape, emission.shape.order
        self.side = batch.side.expand(*shape, -1)
        before, self.starts, self.stops = (np.concatenate([part] * shape[:-2].numel()) for part in batch.context)
        self.rows = np.pad(before, ((0, 0), (0, shape[-1]), (0, 0)))

    def frames(self, start: int, stop: int) -> Frames:
        rows = self.rows[:, start : self.order + stop]
        found = self.emission.frames(rows, (self.starts - start).clip(0), (self.stops - start).clip(0))
        if len(self.shape) == 2:
            return found
        return replace(found, **{k: v.unflatten(0, self.shape[:-1]) for k, v in vars(found).items() if v is not None})

    def history(self, t: int, units: Tensor) -> Tensor:
        """Draw frame t - 1 from `units`, and give frame t's history."""
        if t:
            noise = uniform((*self.shape[:-1], 1, self.rows.shape[2]), self.side)
            frame = self.emission.draw(units, self.latest, self.side[..., t - 1 : t, :], noise)
            self.rows[:, self.order + t - 1] = frame.flatten(0, -2).numpy(force=True)
        if t < self.shape[-1]:
            self.latest: Frames = self.frames(t, t + 1)
        return self.latest.history

    def values(self) -> Tensor:
        return self.emission.tensor(self.rows[:, self.order :]).unflatten(0, self.shape[:-1])

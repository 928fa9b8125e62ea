"""One run of the model as a Pyro program, with the sites "hidden" and "values"."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pyro
import torch
from pyro.infer.discrete import SamplePosteriorMessenger
from pyro.nn import PyroModule
from pyro.poutine.block_messenger import BlockMessenger
from pyro.poutine.runtime import _PYRO_STACK
from pyro.poutine.trace_messenger import TraceMessenger
from pyro.poutine.uncondition_messenger import UnconditionMessenger
from torch import Tensor

from ppl_models.batch import Batch, Frames
from ppl_models.layers import CENTRE
from ppl_models.site import SequenceSite, strip_provenance, uniform

if TYPE_CHECKING:
    from ppl_models.network import TSBN


class Run:
    """Each site's density depends on the other's value, so both read them from here."""

    def __init__(self, model: "TSBN", batch: Batch) -> None:
        self.model = model
        self.prior = model.prior
        self.emission = model.emission
        self.shape = model.shape
        self.batch = model.read(batch)
        self.is_free = not batch.is_observed or any(isinstance(h, UnconditionMessenger) for h in _PYRO_STACK)
        self.values = batch.frames.values
        self.drawn: tuple[Tensor, Tensor] | None = None

    def sample(self) -> None:
        batch = self.batch
        modules = self.model.modules()
        if any(isinstance(handler, SamplePosteriorMessenger) for handler in _PYRO_STACK):
            raise RuntimeError(
                "infer_discrete cannot enumerate a site of whole sequences; use ppl_models.textbook.model"
            )
        labels = batch.side[..., 1 : 1 + self.shape.n_classes]
        if self.shape.n_classes and (batch.mask & ~labels.any(-1)).any():
            raise RuntimeError(
                "some frames have no label: give them one, or sum over labels with pair.with_labels(batch)"
            )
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
        elif _svi_knows_no_parameter():
            raise RuntimeError(
                "SVI would train nothing, since it knows no parameter: in your model and guide functions, call "
                'pyro.module("model", pair.model) and pyro.module("guide", pair.guide) first'
            )

    def _score_hidden(self, hidden: Tensor) -> Tensor:
        return self.prior.log_prob(hidden, replace(self.batch, frames=self._frames(self.values)))

    def _score_values(self, values: Tensor) -> Tensor:
        units = self.model.emitting(self.hidden, self.batch)
        return self.emission.log_prob(units, self._frames(values), self.batch.side)

    def _draw_hidden(self, shape: torch.Size) -> Tensor:
        if not self.is_free:
            return self.prior.draw(self.batch, shape)
        walk = _Walk(self.model, self.batch, shape)
        hidden = self.prior.draw(self.batch, shape, walk.step)
        walk.step(shape[-1], hidden[..., -1:, : self.shape.n_hidden[0]] - CENTRE)
        self.drawn = hidden, walk.values()
        return hidden

    def _draw_values(self, shape: torch.Size) -> Tensor:
        if self.drawn and self.drawn[0] is self.hidden and self.drawn[1].shape[:-1] == shape:
            return self.drawn[1]
        walk = _Walk(self.model, self.batch, shape)
        units = self.hidden[..., : self.shape.n_hidden[0]] - CENTRE
        for t in range(shape[-1] + 1):
            walk.step(t, units[..., t - 1 : t, :])
        return walk.values()

    def _frames(self, values: Tensor) -> Frames:
        if values is self.batch.frames.values:
            return self.batch.frames
        walk = _Walk(self.model, self.batch, torch.broadcast_shapes(values.shape[:-1], self.batch.mask.shape))
        for t, frame in enumerate(values.expand(*walk.shape, -1).split(1, -2)):
            walk.take(t, frame)
        return walk.frames(0, walk.shape[-1])


def _svi_knows_no_parameter() -> bool:
    """An ELBO that guesses its plates first runs the model blocked, where SVI sees nothing."""
    is_blocked = any(isinstance(handler, BlockMessenger) for handler in _PYRO_STACK)
    recorders = (handler for handler in _PYRO_STACK if isinstance(handler, TraceMessenger) and handler.param_only)
    return not is_blocked and any(not recorder.trace.nodes for recorder in recorders)


class _Walk:
    """Sequences of `shape` (..., sequence, time) that are filled a frame at a time, after the batch's context."""

    def __init__(self, model: "TSBN", batch: Batch, shape: torch.Size) -> None:
        assert batch.context, "make the batch with TSBN.batch"
        self.model = model
        self.emission = model.emission
        self.shape = shape
        self.order = model.shape.order
        self.follower = batch.follow(shape[:-2].numel()) if batch.follow else None
        self.cues = [self.follower.cues] if self.follower else []
        self.units: Tensor | None = None
        self.side = batch.side.expand(*shape, -1)
        before, self.starts, self.stops = (np.concatenate([part] * shape[:-2].numel()) for part in batch.context)
        self.rows = np.pad(before, ((0, 0), (0, shape[-1]), (0, 0)))

    def frames(self, start: int, stop: int) -> Frames:
        rows = self.rows[:, start : self.order + stop]
        prepared = self.emission.frames(rows, (self.starts - start).clip(0), (self.stops - start).clip(0))
        if self.cues:
            prepared = replace(prepared, cues=self.emission.tensor(np.concatenate(self.cues[start:stop], 1)))
        parts = {name: part.unflatten(0, self.shape[:-1]) for name, part in vars(prepared).items() if part is not None}
        return self.model.in_context(replace(prepared, **parts), self.side[..., start:stop, :])

    def take(self, t: int, frame: Tensor) -> None:
        self.rows[:, self.order + t] = frame.flatten(0, -2).numpy(force=True)
        if self.follower:
            self.follower.take(self.rows[:, self.order + t, None])
            self.cues.append(self.follower.cues)

    def step(self, t: int, units: Tensor) -> Frames:
        """Draw frame t - 1 from `units`, and prepare frame t."""
        if t:
            if self.model.shape.past.of_rest:
                last = 0 * units if self.units is None else self.units
                self.units = units
                units = torch.cat([units, last], -1)
            noise = uniform((*self.shape[:-1], 1, self.rows.shape[2]), self.side)
            self.take(t - 1, self.emission.draw(units, self.latest, self.side[..., t - 1 : t, :], noise))
        if t < self.shape[-1]:
            self.latest: Frames = self.frames(t, t + 1)
        return self.latest

    def values(self) -> Tensor:
        return self.emission.tensor(self.rows[:, self.order :]).unflatten(0, self.shape[:-1])

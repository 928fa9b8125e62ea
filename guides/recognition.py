"""The guide over hidden units, q(h | v, y)."""

from typing import Any

import pyro
import torch
from torch import Generator, Tensor, nn

from guides.baseline import Baseline
from ppl_models import TSBN, Architecture, Batch
from ppl_models.batch import lagged
from ppl_models.context import N_SUMMARY
from ppl_models.layers import CENTRE, bernoulli_log_prob, layer_stack, units_and_pasts, units_before
from ppl_models.scan import scan
from ppl_models.site import SequenceSite, uniform

# The mean of |asinh| of a standard normal number.
USUAL_SIZE = 0.67


class Recognition(nn.Module):
    """Each layer reads its own past and the layer below, now and past. No layer reads the future.

    Calling it on a batch runs the Pyro guide. Its site "hidden" carries NVIL's baseline.
    """

    centres: Tensor
    """(n_side, (1 + order) * channel): each style's mean frame and history, or empty.

    Units that read frames less these code the phase of a movement alike in all styles, so styles blend.
    """

    def __init__(self, shape: Architecture, generator: Generator | None = None, model: TSBN | None = None) -> None:
        super().__init__()
        self.shape = shape
        # In a tuple, so that the model's weights do not count as the guide's too.
        self._model = (model,)
        inputs = [
            {"own_past": shape.order * size, "below": below, "below_past": shape.order * below}
            for size, below in zip(shape.n_hidden, (shape.n_channels, *shape.n_hidden))
        ]
        if shape.sees_size:
            inputs[0]["size"] = shape.n_channels
        if shape.n_cues:
            inputs[0]["context"] = N_SUMMARY
        self.layers = layer_stack(shape, inputs, generator)
        self.baseline = Baseline(shape, generator)
        centred = shape.is_real and shape.n_classes > 0 and not shape.past.learned
        self.register_buffer("centres", torch.zeros(centred * shape.n_side, (1 + shape.order) * shape.n_channels))

    def forward(self, batch: Batch) -> None:
        if batch.label_log_guide is not None:
            pyro.factor("label_guide", batch.label_log_guide, has_rsample=True)
        batch = self._as_read(batch)
        drive = self.drive(batch)
        with batch.plates():
            chain = SequenceSite(
                batch.shape,
                self.shape.n_units,
                draw=lambda shape: self.draw(batch, self.noise(batch, shape), drive),
                score=lambda hidden: self.log_prob(hidden, batch, drive),
            )
            options: Any = {"baseline": {"baseline_value": self.baseline.as_cost(batch)}}
            pyro.sample("hidden", chain, infer=options)

    def _as_read(self, batch: Batch) -> Batch:
        """The guide reads the context, and does not train it."""
        if batch.frames.cues is None or self._model[0] is None:
            return batch
        with torch.no_grad():
            return self._model[0].read(batch)

    def noise(self, batch: Batch, shape: tuple[int, ...], generator: Generator | None = None) -> Tensor:
        """The batch's own uniform numbers if it has any, and fresh ones otherwise."""
        full = (*shape, self.shape.n_units)
        return uniform(full, batch.side, generator) if batch.noise is None else batch.noise.expand(full)

    def drive(self, batch: Batch) -> Tensor:
        """What the frames add to the lowest layer's logits. Drawing and scoring share it."""
        layer = self.layers[0]
        width = self.shape.n_channels
        frames = self._as_read(batch).frames
        current, size = frames.current, None
        if self.shape.sees_size:
            current = current.asinh()
            size = current.abs() - USUAL_SIZE
        drive = layer(batch.side, below=current, below_past=frames.history, size=size, context=frames.context)
        if not len(self.centres):
            return drive
        centre = batch.side @ self.centres
        drive = drive - layer.links["below"](centre[..., :width], batch.side)
        return drive - layer.links["below_past"](centre[..., width:], batch.side)

    @torch.no_grad()
    def draw(self, batch: Batch, noise: Tensor, drive: Tensor | None = None) -> Tensor:
        """Binary (..., sequence, time, unit) states from uniform `noise` of that shape."""
        drive = self.drive(batch) if drive is None else drive
        befores = units_before(batch, self.shape)
        drawn: list[Tensor] = []
        for layer, thresholds, before in zip(self.layers, noise.logit().split(self.shape.n_hidden, -1), befores):
            if drawn:
                drive = layer(batch.side, below=drawn[-1], below_past=lagged(drawn[-1], befores[len(drawn) - 1]))
            drawn.append(scan(layer.links["own_past"], drive - thresholds, batch.side, before))
        return torch.cat(drawn, -1) + CENTRE

    def logits(self, hidden: Tensor, batch: Batch, drive: Tensor | None = None) -> Tensor:
        """Teacher-forced (..., time, unit) logits of all layers."""
        units, pasts = units_and_pasts(hidden, batch, self.shape)
        drive = self.drive(batch) if drive is None else drive
        logits = [drive + self.layers[0].links["own_past"](pasts[1], batch.side)]
        for index, layer in enumerate(self.layers[1:], 1):
            logits.append(layer(batch.side, own_past=pasts[index + 1], below=units[index], below_past=pasts[index]))
        return torch.cat(logits, -1) if len(logits) > 1 else logits[0]

    def log_prob(self, hidden: Tensor, batch: Batch, drive: Tensor | None = None) -> Tensor:
        """(..., time) log q(h_t | past)."""
        return bernoulli_log_prob(self.logits(hidden, batch, drive), hidden).sum(-1)

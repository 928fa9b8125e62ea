"""The generative model, p(v, h | y)."""

from dataclasses import replace

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Generator, Tensor, nn

from ppl_models import emissions
from ppl_models.architecture import Architecture
from ppl_models.batch import Batch, Frames, Surroundings, lagged
from ppl_models.context import Context
from ppl_models.layers import CENTRE, Prior, units_before
from ppl_models.pyro_program import Run


class TSBN(nn.Module):
    """A temporal sigmoid belief network: plain, conditional or factored, of any depth.

        h_t ~ Bernoulli(sigmoid(W1(y) h_past + W3(y) v_past + B y))
        v_t ~ emission(W2(y) h_t + W4(y) v_past + C y),   W(y) = Wa diag(Wb y) Wc

    With cues, a context reads them first. It moves and stretches the emission, and the prior reads its summary.

    Calling it on a batch runs the Pyro model, with the sites "hidden" and "values". On
    `batch.unobserved()` it draws both, each frame from those drawn before it.

    Args:
        shape: The sizes and links.
        generator: Draws the first weights.
    """

    label_log_prior: Tensor

    def __init__(self, shape: Architecture, generator: Generator | None = None) -> None:
        super().__init__()
        self.shape = shape
        self.prior = Prior(shape, generator)
        self.emission = emissions.BY_NAME[shape.emission](shape, generator)
        self.context = Context(shape, generator) if shape.n_cues else None
        self.register_buffer("label_log_prior", torch.full([shape.n_classes], -np.log(max(1, shape.n_classes))))

    def forward(self, batch: Batch) -> None:
        Run(self, batch).sample()

    def read(self, batch: Batch) -> Batch:
        """`batch` after the context has read its cues. The model and the guide do this themselves where it is due."""
        return batch if batch.frames.cues is None else replace(batch, frames=self.in_context(batch.frames, batch.side))

    def in_context(self, frames: Frames, side: Tensor) -> Frames:
        """The same for (..., time, channel) `frames` under (..., time or 1, n_side) `side` information."""
        if self.context is None or frames.cues is None:
            return frames
        reading = self.context(frames.cues, side)
        return replace(self.emission.adjusted(frames, reading), cues=None, context=reading.summary)

    def lowest(self, hidden: Tensor) -> Tensor:
        """From (..., unit) `hidden` states of all layers, the centred ones of the layer that the emission reads."""
        return hidden[..., : self.shape.n_hidden[0]] - CENTRE

    def emitting(self, hidden: Tensor, batch: Batch) -> Tensor:
        """What the emission reads of a `batch`'s (..., time, unit) `hidden` states: `lowest`, and perhaps its past."""
        units = self.lowest(hidden)
        if not self.shape.past.of_rest:
            return units
        return torch.cat([units, lagged(units, units_before(batch, self.shape)[0])], -1)

    def log_joint(self, hidden: Tensor, batch: Batch) -> Tensor:
        """Score states and frames, without Pyro and without the padding mask.

        Args:
            hidden: (..., sequence, time, unit) states, 0 or 1.
            batch: From `batch`.

        Returns:
            (..., sequence, time) log p(v_t, h_t | past).
        """
        batch = self.read(batch)
        visible = self.emission.log_prob(self.emitting(hidden, batch), batch.frames, batch.side)
        return self.prior.log_prob(hidden, batch) + visible

    def side(self, labels: ArrayLike | None = None, covariates: ArrayLike | None = None) -> Tensor:
        """(sequence, time or 1, n_side) from class indices and covariates.

        `labels` is (sequence,) or (sequence, time), with -1 for unknown. `covariates` is
        (sequence, n) or (sequence, time, n).
        """
        indices = np.asarray([-1] if labels is None else labels)
        indices = indices.reshape(len(indices), -1, 1)
        parts = [np.ones((1, 1, 1)), indices == np.arange(self.shape.n_classes)]
        if covariates is not None:
            real = np.asarray(covariates)
            parts.append(real.reshape(len(real), -1, self.shape.n_covariates))
        rows = np.broadcast_shapes(*(part.shape[:2] for part in parts))
        return self.emission.tensor(np.concatenate([np.broadcast_to(p, (*rows, p.shape[2])) for p in parts], -1))

    def batch(
        self,
        values: ArrayLike,
        labels: ArrayLike | None = None,
        covariates: ArrayLike | None = None,
        *,
        lengths: ArrayLike | None = None,
        context: np.ndarray | None = None,
        n_context: np.ndarray | None = None,
    ) -> Batch:
        """Prepare frames.

        Args:
            values: (sequence, time, channel), with NaN in gaps.
            labels, covariates: As for `side`.
            lengths: (sequence,) frames that are real. The rest is padding.
            context: For windows cut from longer sequences, the (sequence, order, channel) frames before them.
            n_context: (sequence,) how many of the last of those are real.

        Returns:
            What the model and the guide are called with.
        """
        values = np.asarray(values)
        order = self.shape.order
        n_sequences, n_frames, width = values.shape
        stops = order + (np.full(n_sequences, n_frames) if lengths is None else np.asarray(lengths))
        starts = np.full(n_sequences, order) - (0 if n_context is None else n_context)
        rows = np.arange(order + n_frames)
        real = (rows >= starts[:, None]) & (rows < stops[:, None])
        precision = np.float64 if self.label_log_prior.dtype == torch.float64 else np.float32
        before = np.zeros((n_sequences, order, width), precision) if context is None else context
        padded = np.concatenate([before, values], axis=1, dtype=precision)
        padded[~real] = 0
        side = self.side(labels, covariates)
        mask = torch.as_tensor(real[:, order:], device=side.device)
        frames = self.emission.frames(padded, starts, stops)
        around = Surroundings(padded[:, :order], starts, stops)
        return Batch(frames, mask, side.expand(n_sequences, -1, -1), context=around)

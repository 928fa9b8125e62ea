"""The generative model, p(v, h | y)."""

import numpy as np
import pyro
import torch
from numpy.typing import ArrayLike
from torch import Generator, Tensor, nn

from ppl_models import emissions
from ppl_models.architecture import Architecture
from ppl_models.batch import Batch
from ppl_models.layers import CENTRE, Prior
from ppl_models.site import SequenceSite, strip_provenance


def uniform(shape: tuple[int, ...], like: Tensor, generator: Generator | None = None) -> Tensor:
    """Numbers strictly between 0 and 1, drawn on the CPU so that a seed means the same on any device."""
    return torch.rand(shape, generator=generator).clamp_(min=2**-25).to(like)


class TSBN(nn.Module):
    """A temporal sigmoid belief network: plain, conditional or factored, of any depth.

    Calling it on a batch runs the Pyro model, with the sites "hidden" and "values".
    """

    label_log_prior: Tensor

    def __init__(self, shape: Architecture, generator: Generator | None = None) -> None:
        super().__init__()
        self.shape = shape
        self.prior = Prior(shape, generator)
        self.emission = emissions.BY_NAME[shape.emission](shape, generator)
        self.register_buffer("label_log_prior", torch.zeros(shape.n_classes).log_softmax(0))

    def forward(self, batch: Batch) -> None:
        if batch.label_log_prior is not None:
            pyro.factor("label_prior", batch.label_log_prior)
        with batch.plates():
            chain = SequenceSite(
                batch.shape,
                self.shape.n_units,
                draw=lambda shape: self.prior.draw(batch, shape),
                score=lambda hidden: self.prior.log_prob(hidden, batch),
            )
            hidden, parents = strip_provenance(pyro.sample("hidden", chain))
            units, frames, width = self.lowest(hidden), batch.frames, self.shape.n_channels
            values = SequenceSite(
                batch.shape,
                width,
                draw=lambda shape: self.emission.draw(units, frames, batch.side, uniform((*shape, width), units)),
                score=lambda _: self.emission.log_prob(units, frames, batch.side),
                parents=parents,
            )
            pyro.sample("values", values, obs=frames.values)

    def lowest(self, hidden: Tensor) -> Tensor:
        """The centred states of the layer that the emission reads."""
        return hidden[..., : self.shape.n_hidden[0]] - CENTRE

    def log_joint(self, hidden: Tensor, batch: Batch) -> Tensor:
        """(..., sequence, time) log p(v_t, h_t | past), without Pyro and without the padding mask."""
        return self.prior.log_prob(hidden, batch) + self.emission.log_prob(
            self.lowest(hidden), batch.frames, batch.side
        )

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
        """Prepare (sequence, time, channel) `values`, with NaN in gaps, for the model and the guide.

        Frames past `lengths` are padding. For windows cut from longer sequences, `context` holds the
        (sequence, order, channel) frames before them, of which the last `n_context` are real.
        """
        values, order = np.asarray(values), self.shape.order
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
        return Batch(self.emission.frames(padded, starts, stops), mask, side.expand(n_sequences, -1, -1))

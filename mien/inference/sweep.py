"""One pass of the guide over whole sequences, in pieces of bounded size."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
from torch import Generator, Tensor

from guides import Pair
from mien.data.windows import Corpus
from ppl_models import Batch
from ppl_models.layers import CENTRE, units_and_pasts
from ppl_models.site import uniform

CHUNK = 128
CELLS = 2**23
# Numbers that the context holds at once for one cell.
CONTEXT_CELLS = 400

Measure = Callable[[Pair, Batch, Tensor, int], tuple[Tensor, ...]]
"""Takes (draw, class, sequence, time, unit) states and a seed; gives tensors that start (*, *, sequence, time)."""


@torch.no_grad()
def sweep(pair: Pair, corpus: Corpus, measure: Measure, n_draws: int, seed: int = 0) -> list[list[np.ndarray]]:
    """For each sequence, what `measure` finds, as (draw, class, time, ...) arrays.

    A sequence with unknown labels is run under each class; any other has a class axis of length 1.
    All sequences get the same noise, so a result does not depend on what else is in the call.
    """
    shape = pair.shape
    spans = corpus.whole()
    per_frame = (shape.order + 2) * (shape.n_units + shape.n_channels) + pair.model.emission.working_cells()
    if shape.n_cues:
        per_frame += shape.n_channels * CONTEXT_CELLS // n_draws
    results: list[list[np.ndarray]] = [[] for _ in spans]
    unknown = corpus.has_unknown(spans)
    for by_class in (False, True):
        rows = np.flatnonzero(unknown == by_class)
        rows = rows[np.argsort(-corpus.lengths[rows], kind="stable")]
        while len(rows):
            cost = n_draws * (shape.n_classes if by_class else 1) * min(CHUNK, corpus.lengths[rows[0]]) * per_frame
            group, rows = np.split(rows, [max(1, CELLS // cost)])
            for row, measured in zip(group, _sweep_group(pair, corpus, group, by_class, measure, n_draws, seed)):
                results[row] = measured
    return results


def _sweep_group(
    pair: Pair, corpus: Corpus, rows: np.ndarray, by_class: bool, measure: Measure, n_draws: int, seed: int
) -> list[list[np.ndarray]]:
    """`rows` come longest first, so those still running are always at the front."""
    lengths = corpus.lengths[rows]
    order = pair.shape.order
    results: list[list[np.ndarray]] = [[] for _ in rows]
    before = None
    for start in range(0, lengths[0], CHUNK):
        running = int((lengths > start).sum())
        stops = np.minimum(lengths[:running], start + CHUNK)
        batch = corpus.batch(pair.model, np.stack([rows[:running], np.full(running, start), stops], 1))
        batch = pair.under_each_class(batch) if by_class else replace(batch, side=batch.side[None])
        size = (n_draws, *batch.shape)
        if before is None:
            before = batch.side.new_full((*size[:-1], order, pair.shape.n_units), CENTRE)
        batch = pair.model.read(replace(batch, hidden_before=before[:, :, :running]))
        chunk_seed = int(np.random.default_rng([seed, start]).integers(2**62))
        hidden = pair.guide.draw(batch, shared_noise(size, pair.shape.n_units, batch.side, chunk_seed))
        before = torch.cat([before[:, :, :running], hidden], -2)[..., -order:, :]
        measured = [tensor.numpy(force=True) for tensor in measure(pair, batch, hidden, chunk_seed + 1)]
        for index, stop in enumerate(stops):
            if not start:
                results[index] = [np.empty((*a.shape[:2], lengths[index], *a.shape[4:]), a.dtype) for a in measured]
            for out, array in zip(results[index], measured):
                out[:, :, start:stop] = array[:, :, index, : stop - start]
    return results


def shared_noise(size: tuple[int, ...], width: int, like: Tensor, seed: int) -> Tensor:
    """Uniform (draw, class, sequence, time, width) noise that varies with draw and time alone."""
    numbers = uniform((size[-1], size[0], width), like, Generator().manual_seed(seed))
    return numbers.transpose(0, 1)[:, None, None].expand(*size, width)


def log_weights(pair: Pair, batch: Batch, hidden: Tensor, seed: int) -> tuple[Tensor]:
    """log p(v_t, h_t | past) - log q(h_t | past)."""
    return (pair.model.log_joint(hidden, batch) - pair.guide.log_prob(hidden, batch),)


def evidence(pair: Pair, batch: Batch, hidden: Tensor, seed: int) -> tuple[Tensor]:
    """Each frame's term of the ELBO, averaged over draws."""
    return (log_weights(pair, batch, hidden, seed)[0].mean(0, keepdim=True),)


def unit_means(pair: Pair, batch: Batch, hidden: Tensor, seed: int) -> tuple[Tensor, ...]:
    """The guide's mean of each unit, and the evidence."""
    return pair.guide.logits(hidden, batch).sigmoid().mean(0, keepdim=True), *evidence(pair, batch, hidden, seed)


def _units_from_prior(pair: Pair, batch: Batch, hidden: Tensor, seed: int, soft: bool) -> Tensor:
    """The lowest layer drawn from the prior given the guide's past, so it has not seen its frame."""
    pasts = units_and_pasts(hidden, batch, pair.shape)[1]
    noise = shared_noise(hidden.shape[:-1], hidden.shape[-1], hidden, seed)
    return pair.model.prior.draw_given(pasts, batch.side, noise, soft, batch.frames.context)[0]


def next_means(pair: Pair, batch: Batch, hidden: Tensor, seed: int) -> tuple[Tensor, ...]:
    """The one-step predictive mean, and the evidence where classes have to be weighed."""
    emission = pair.model.emission
    units = _units_from_prior(pair, batch, hidden, seed, soft=pair.shape.is_real)
    noise = shared_noise(hidden.shape[:-1], pair.shape.n_channels, hidden, seed + 1)
    means = emission.mean(units, batch.frames, batch.side, noise).mean(0, keepdim=True)
    return means, *(evidence(pair, batch, hidden, seed) if hidden.shape[1] > 1 else [means[..., 0] * 0])


def next_spreads(pair: Pair, batch: Batch, hidden: Tensor, seed: int) -> tuple[Tensor]:
    """Half the distance between two quantiles of the one-step noise, which is its deviation if it is Gaussian."""
    units = _units_from_prior(pair, batch, hidden, seed, soft=True)
    middle = torch.full_like(batch.frames.values, 0.5)
    low, high = (pair.model.emission.draw(units, batch.frames, batch.side, middle + share) for share in (-0.34, 0.34))
    return ((high - low).abs().mean(0, keepdim=True) / 2,)


def next_draws(pair: Pair, batch: Batch, hidden: Tensor, seed: int) -> tuple[Tensor, ...]:
    """Draws from the one-step predictive distribution, the hidden states and their log weights."""
    units = _units_from_prior(pair, batch, hidden, seed, soft=False)
    noise = shared_noise(hidden.shape[:-1], pair.shape.n_channels, hidden, seed + 1)
    draws = pair.model.emission.draw(units, batch.frames, batch.side, noise)
    return draws, hidden.to(torch.int8), *log_weights(pair, batch, hidden, seed)

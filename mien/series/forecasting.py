"""Forecasts: draws of what follows a frame, under the labels that its past suggests."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np
import torch
from torch import Generator, Tensor

from mien.core import generation
from mien.core.fitted import Fitted
from mien.core.generation import TAIL, Origin
from mien.core.past import SHORTEST_BLOCK, Past
from mien.core.scoring import beliefs
from mien.data.windows import Corpus
from mien.inference import sweep
from mien.transforms.chain import shapes_of

PIECE_CELLS = 2**23


def label_chances(fitted: Fitted, corpus: Corpus) -> list[np.ndarray]:
    """For each sequence, (time, class): the chance of each label in the next frame, from the frames so far."""
    classes = np.arange(fitted.pair.shape.n_classes)
    known = [corpus.frame_labels(*span)[:, None] == classes for span in corpus.whole()]
    if not corpus.has_unknown(corpus.whole()).any():
        return [own.astype(float) for own in known]
    found = sweep.sweep(fitted.pair, corpus, sweep.evidence, 2)
    return [np.where(own.any(1, keepdims=True), own, beliefs(fitted, terms)[1:]) for own, (terms,) in zip(known, found)]


def pasts_at(fitted: Fitted, corpus: Corpus, origins: Sequence[tuple[int, int]]) -> Iterator[tuple[Past, int]]:
    """The past after some frames of a row, and the last one's class or -1. Each row's origins come in order."""
    shape, is_open = fitted.pair.shape, corpus.has_unknown(corpus.whole())
    chances = label_chances(fitted, corpus) if is_open.any() else []
    n_filtered = SHORTEST_BLOCK if shape.clipped or shape.n_cues else 4 * SHORTEST_BLOCK if shape.past.learned else TAIL
    for row, own in groupby(origins, lambda origin: origin[0]):
        values, span = corpus.arrays[row], (row, 0, corpus.lengths[row])
        labels, covariates = corpus.frame_labels(*span), corpus.frame_covariates(*span)
        trusted, done = Past.start(fitted, by_class=is_open[row]), 0
        for _, stop in own:
            first = max(0, stop - n_filtered)
            doubted = max(0, first - TAIL) if trusted.reader.skips_spikes else first
            trusted, done = trusted.trusting(values[done:doubted], covariates[done:doubted]), doubted
            past = trusted.skimmed(values[doubted:first], covariates[doubted:first])
            if is_open[row] and first:
                past = replace(past, belief=chances[row][first - 1])
            yield past.run(values[first:stop], labels[first:stop], covariates[first:stop])[0], labels[stop - 1]


def forecasts(
    fitted: Fitted,
    pasts: Iterable[tuple[Past, int]],
    covariates: Iterable[np.ndarray],
    n_draws: int,
    rng: np.random.Generator,
    generator: Generator,
    noises: Iterator[tuple[np.ndarray, np.random.Generator]] | None = None,
) -> Iterator[np.ndarray]:
    """For each of `pasts_at`, under its encoded (step, n) covariates: (draw, step, channel) in the user's units.

    Chains run in pieces of bounded size, which may serve many pasts. `noises` has what `JointNoise` gives for each.
    """
    shape, model = fitted.pair.shape, fitted.pair.model
    waiting: list[tuple[Origin, Tensor]] = []
    given: list[np.ndarray] = []
    draws, n_drawn = np.empty(0), 0

    def run_waiting() -> Iterator[np.ndarray]:
        nonlocal draws, n_drawn
        origin, sides = Origin.joined([origin for origin, _ in waiting]), [side for _, side in waiting]
        noise = model.emission.tensor(np.concatenate(given)) if given else None
        values = generation.run_on(fitted, origin, torch.cat(sides), 1.0, generator, True, noise)
        waiting.clear()
        given.clear()
        for part in np.split(values, np.cumsum([len(side) for side in sides])[:-1]):
            draws = draws if n_drawn else np.empty((n_draws, *part.shape[1:]))
            draws[n_drawn : n_drawn + len(part)] = part
            n_drawn = (n_drawn + len(part)) % n_draws
            if not n_drawn:
                yield draws

    for (past, label), known in zip(pasts, covariates):
        own_noise, own_rng = next(noises) if noises else (None, rng)
        sizes = shapes_of(past.reader.before.states)
        cells = len(known) * (shape.n_channels + shape.n_side + bool(noises) * shape.n_units) + sum(
            np.prod(size) for size in sizes
        )
        cells += shape.order * (shape.n_units + shape.n_channels) + bool(shape.n_cues) * 200 * shape.n_channels
        most = max(2, int(PIECE_CELLS // cells) // 2 * 2)
        for first in range(0, n_draws, most):
            origin, classes = past.origin(min(most, n_draws - first), own_rng)
            weights = (classes if label < 0 else np.full(len(classes), label))[:, None, None] == np.arange(
                shape.n_classes
            )
            is_full = sum(len(side) for _, side in waiting) + len(classes) > most
            if waiting and (is_full or shapes_of(waiting[0][0].states) != shapes_of(origin.states)):
                yield from run_waiting()
            waiting.append((origin, generation.side_of(model, weights, known)))
            if own_noise is not None:
                given.append(own_noise[first : first + most])
    if waiting:
        yield from run_waiting()

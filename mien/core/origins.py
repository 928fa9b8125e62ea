"""The past at chosen frames of a corpus, from which forecasts and primed samples go on."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np

from mien.core.generation import TAIL
from mien.core.network import Network
from mien.core.past import SHORTEST_BLOCK, Past
from mien.core.scoring import beliefs
from mien.data.windows import Corpus
from mien.inference import sweep


def label_chances(network: Network, corpus: Corpus) -> list[np.ndarray]:
    """For each sequence, (time, class): the chance of each label in the next frame, from the frames so far."""
    classes = np.arange(network.pair.shape.n_classes)
    known = [corpus.frame_labels(*span)[:, None] == classes for span in corpus.whole()]
    if not corpus.has_unknown(corpus.whole()).any():
        return [given.astype(float) for given in known]
    swept = sweep.sweep(network.pair, corpus, sweep.evidence, 2)
    guessed = (beliefs(network, terms)[1:] for (terms,) in swept)
    return [np.where(given.any(1, keepdims=True), given, guess) for given, guess in zip(known, guessed)]


def pasts_at(network: Network, corpus: Corpus, origins: Sequence[tuple[int, int]]) -> Iterator[tuple[Past, int]]:
    """The past after some frames of a row, and the last one's class or -1. Each row's origins come in order."""
    shape = network.pair.shape
    is_open = corpus.has_unknown(corpus.whole())
    chances = label_chances(network, corpus) if is_open.any() else []
    n_filtered = 4 * SHORTEST_BLOCK if shape.past.learned else TAIL
    if network.schema.transforms.last.holds_the_past:
        n_filtered = SHORTEST_BLOCK if chances or network.reads_units else 0
    for row, row_origins in groupby(origins, lambda origin: origin[0]):
        values = corpus.arrays[row]
        span = row, 0, corpus.lengths[row]
        labels = corpus.frame_labels(*span)
        covariates = corpus.frame_covariates(*span)
        trusted = Past.start(network, by_class=is_open[row])
        done = 0
        for _, stop in row_origins:
            first = max(0, stop - n_filtered)
            doubted = max(0, first - TAIL) if trusted.reader.skips_spikes else first
            trusted = trusted.trusting(values[done:doubted], covariates[done:doubted])
            done = doubted
            past = trusted.skimmed(values[doubted:first], covariates[doubted:first])
            if is_open[row] and first:
                past = replace(past, belief=chances[row][first - 1])
            if first < stop:
                past, _, _ = past.run(values[first:stop], labels[first:stop], covariates[first:stop])
            yield past, labels[stop - 1]

"""Filling gaps from the frames on both sides and from the other channels."""

import numpy as np

from mien.data.windows import Corpus
from mien.families import family_of
from mien.fitted import Fitted
from mien.inference.scoring import with_likely_labels

STRETCH = 1024
MARGIN = 128


def fill_gaps(fitted: Fitted, corpus: Corpus, rng: np.random.Generator | None = None) -> list[np.ndarray]:
    """Encoded sequences without gaps: the posterior mean, or one draw if `rng` is given."""
    corpus, filled = with_likely_labels(fitted, corpus), []
    fill = family_of(fitted.schema.emission).fill
    for row, length in enumerate(corpus.lengths):
        values = corpus.values(row, 0, length)
        for start in range(0, length, STRETCH):
            if np.isnan(values[start : start + STRETCH]).any():
                first, end = max(0, start - MARGIN), min(length, start + STRETCH + MARGIN)
                side = corpus.batch(fitted.pair.model, np.array([[row, first, end]])).side
                values[start : start + STRETCH] = fill(fitted, values[first:end], side, rng)[start - first :][:STRETCH]
        filled.append(values)
    return filled

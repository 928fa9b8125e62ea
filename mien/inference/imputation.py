"""Filling gaps from the frames on both sides and from the other channels."""

import numpy as np

from mien.data.windows import Corpus
from mien.families import family_of
from mien.fitted import Fitted
from mien.inference.mending import mend
from mien.inference.scoring import with_likely_labels
from mien.linear.long_smoothing import smooth_long
from mien.linear.ridge import Autoregression
from mien.motion.routes import known_route, placed

STRETCH = 1024
MARGIN = 128
LONG_STRETCH = 8192


def filled(fitted: Fitted, corpus: Corpus, rng: np.random.Generator | None = None) -> list[np.ndarray]:
    """The sequences without gaps, in the user's units."""
    corpus, found = with_likely_labels(fitted, corpus), []
    for row, (array, guess) in enumerate(zip(corpus.arrays, fill_gaps(fitted, corpus, rng))):
        frames = np.where(np.isnan(array), fitted.schema.decode(guess), array)
        if fitted.gait and np.isnan(array).any():
            found.append(mend(fitted, corpus, row, frames, rng))
        else:
            found.append(placed(frames, known_route(array)))
    return found


def fill_gaps(fitted: Fitted, corpus: Corpus, rng: np.random.Generator | None = None) -> list[np.ndarray]:
    """Encoded sequences without gaps: the posterior mean, or one draw if `rng` is given."""
    if fitted.schema.memory:
        return [_with_memory(fitted, corpus, row, rng) for row in range(len(corpus.lengths))]
    corpus, found = with_likely_labels(fitted, corpus), []
    fill = family_of(fitted.schema.emission).fill
    for row, length in enumerate(corpus.lengths):
        values = corpus.values(row, 0, length)
        for start in range(0, length, STRETCH):
            if np.isnan(values[start : start + STRETCH]).any():
                first, end = max(0, start - MARGIN), min(length, start + STRETCH + MARGIN)
                side = corpus.batch(fitted.pair.model, np.array([[row, first, end]])).side
                values[start : start + STRETCH] = fill(fitted, values[first:end], side, rng)[start - first :][:STRETCH]
        found.append(values)
    return found


def _with_memory(fitted: Fitted, corpus: Corpus, row: int, rng: np.random.Generator | None) -> np.ndarray:
    """By the linear parts alone."""
    memory, stored = fitted.schema.memory, fitted.pair.model.emission.get_submodule("dynamics").state_dict()
    assert memory
    short = Autoregression(**{name: tensor.double().numpy(force=True) for name, tensor in stored.items()})
    levels = memory.to_levels(fitted.schema.encode(np.asarray(corpus.arrays[row], float)), corpus.covariates[row])
    while (gaps := np.flatnonzero(np.isnan(levels).any(1))).size:
        start, stop = gaps[0], gaps[gaps < gaps[0] + LONG_STRETCH][-1] + 1
        first = max(0, start - memory.length - short.order)
        smooth = smooth_long(levels[first : stop + memory.length + MARGIN], memory, short, rng)
        levels[start:stop] = smooth[start - first : stop - first]
    return memory.to_values(levels, corpus.covariates[row])

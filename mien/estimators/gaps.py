"""Gaps as users ask for them to be filled: on their clock, and from the series in hand."""

from collections.abc import Callable

import numpy as np

from mien.animation.mending import filled
from mien.core.fitted import Fitted
from mien.data.local_clock import by_wall_clock
from mien.data.schema import Schema
from mien.data.sequences import Sequences
from mien.data.windows import Corpus
from mien.estimators.stand_in import RECENT, outgrown, stand_in

Filler = Callable[[np.random.Generator | None], list[np.ndarray]]
"""Gives (time, channel) values for each sequence: the mean, or one draw from a generator."""


def by_frame(schema: Schema, answer: Callable[[Corpus], list[np.ndarray]], data: Sequences) -> list[np.ndarray]:
    """What `answer` finds for each frame. Seasons follow the clock on the wall."""
    if not schema.has_seasons:
        return answer(Corpus(data, schema))
    return by_wall_clock(lambda sequences: answer(Corpus(sequences, schema)), data)


def gap_filler(fitted: Fitted, data: Sequences) -> Filler:
    others = {}
    for row, values in enumerate(data):
        if (channels := _outgrown_at_gaps(fitted.schema, values)).any():
            others[row] = channels, *stand_in(fitted, data[[row]], channels)

    def fill(rng: np.random.Generator | None) -> list[np.ndarray]:
        def by(model: Fitted, sequences: Sequences) -> list[np.ndarray]:
            return by_frame(model.schema, lambda corpus: filled(model, corpus, rng), sequences)

        found = by(fitted, data)
        for row, (channels, other, part) in others.items():
            found[row][:, channels] = by(other, part)[0]
        return found

    return fill


def _outgrown_at_gaps(schema: Schema, values: np.ndarray) -> np.ndarray:
    """(channel,) whether the values up to some gap, or just after it, are of another kind."""
    gaps, found = np.isnan(values), np.zeros(values.shape[1], bool)
    half = RECENT // 2
    for start in np.unique(np.flatnonzero(gaps.any(1)) // half) * half:
        found |= outgrown(schema, values[: start + RECENT]) & gaps[start : start + half].any(0)
    return found

"""Gaps as users ask for them to be filled: on their clock, and from the series in hand."""

from collections.abc import Callable

import numpy as np

from mien.core.scoring import with_likely_labels
from mien.data.local_clock import by_wall_clock
from mien.data.schema import Schema
from mien.data.sequences import Sequences
from mien.data.windows import Corpus
from mien.estimators.stand_in import stand_in
from mien.fitted import Fitted
from mien.series.imputation import fill_gaps
from mien.series.outgrown import outgrown_at_gaps

Filler = Callable[[np.random.Generator | None], list[np.ndarray]]
"""Gives (time, channel) values for each sequence: the mean, or one draw from a generator."""


def by_frame(schema: Schema, answer: Callable[[Corpus], list[np.ndarray]], data: Sequences) -> list[np.ndarray]:
    """What `answer` finds for each frame. Seasons follow the clock on the wall."""
    if not schema.has_seasons:
        return answer(Corpus(data, schema))
    return by_wall_clock(lambda sequences: answer(Corpus(sequences, schema)), data)


def filled(
    fitted: Fitted, corpus: Corpus, rng: np.random.Generator | None = None, is_join: bool = False
) -> list[np.ndarray]:
    """The sequences without gaps, in the user's units: the network smooths them over, and the generator mends that."""
    corpus = with_likely_labels(fitted.network, corpus)
    smoothed = fill_gaps(fitted.network, corpus, rng)
    return [fitted.generator.bridge(corpus, row, frames, rng, is_join) for row, frames in enumerate(smoothed)]


def joined(fitted: Fitted, corpus: Corpus, n_frames: int) -> np.ndarray:
    """The corpus' two sequences, with made frames between them."""
    corpus = with_likely_labels(fitted.network, corpus)
    first, second = filled(fitted, corpus)
    # Each half of the gap has the label and the covariates of its side.
    between = np.repeat([len(first) - 1, len(first)], [n_frames // 2, n_frames - n_frames // 2])
    rows = np.r_[: len(first), between, len(first) : len(first) + len(second)]
    labels = np.concatenate([corpus.frame_labels(*span) for span in corpus.whole()])[rows]
    covariates = np.concatenate([corpus.frame_covariates(*span) for span in corpus.whole()])[rows]
    whole = np.r_[first, np.full((n_frames, first.shape[1]), np.nan), second]
    (frames,) = filled(fitted, corpus.with_arrays([whole], [labels], [covariates]), is_join=True)
    return fitted.generator.after_join(first, frames)


def gap_filler(fitted: Fitted, data: Sequences) -> Filler:
    others = {}
    for row, values in enumerate(data):
        if (channels := outgrown_at_gaps(fitted.schema, values)).any():
            others[row] = channels, *stand_in(fitted.schema, data[[row]], channels)

    def fill(rng: np.random.Generator | None) -> list[np.ndarray]:
        def by(model: Fitted, sequences: Sequences) -> list[np.ndarray]:
            return by_frame(model.schema, lambda corpus: filled(model, corpus, rng), sequences)

        arrays = by(fitted, data)
        for row, (channels, other, part) in others.items():
            arrays[row][:, channels] = by(other, part)[0]
        return arrays

    return fill

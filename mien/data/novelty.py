"""Warnings for data that is unlike what a model was trained on."""

import warnings

import numpy as np

from mien.data.sequences import Sequences
from mien.data.windows import Corpus

SAMPLED_FRAMES = 2000
# A few far values are spikes, which `surprise` is there to find.
FAR_SHARE = 0.05


def warn_of_novelty(data: Sequences, corpus: Corpus) -> None:
    for note in (_without_dates(corpus), _far_outside(data, corpus)):
        if note:
            warnings.warn(note, UserWarning, stacklevel=4)


def _without_dates(corpus: Corpus) -> str:
    if corpus.is_dated or not corpus.schema.calendar.width:
        return ""
    return "the model learned a calendar, but this data has no dates; it does better with them"


def _sampled(array: np.ndarray) -> np.ndarray:
    return np.asarray(array[:: -1 - len(array) // SAMPLED_FRAMES], float)


def _far_outside(data: Sequences, corpus: Corpus) -> str:
    """Far is more than the training range's own width beyond it."""
    schema = corpus.schema
    if not schema.extremes.size:
        return ""
    low, high = schema.extremes
    for name, array in zip(data.ids, corpus.arrays):
        is_far = np.abs(_sampled(array) - (low + high) / 2) > 1.5 * (high - low)
        counts = is_far.sum(0) * schema.active
        if counts[channel := counts.argmax()] > max(2, FAR_SHARE * len(is_far)):
            return (
                f"sequence {name}: the channel {schema.columns[channel]} is far outside its training range of "
                f"{low[channel]:.4g} to {high[channel]:.4g}; check its units"
            )
    return ""

"""A verdict comes only from rows that the model was not fitted on."""

import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone

from mien.data.row_record import RowRecord
from mien.data.sequences import Sequences
from mien.errors import InputError
from mien.estimators.labeller import Labeller

HELD_SHARE, FEWEST_NEW = 0.3, 24
UNKNOWN = "This model does not record its training rows. If it saw these, its figures flatter it; fit it again."


class Trial(NamedTuple):
    """A model, and what it may be judged on."""

    model: Any
    firsts: np.ndarray
    """For each sequence, the first frame that the model has not seen."""
    note: str
    """What was done to get them, if anything."""

    def new_part(self, data: Sequences) -> Sequences:
        """The frames from those on, without the sequences that have none."""
        rows = np.flatnonzero(self.firsts < data.lengths)
        return data[rows].cut([slice(first, None) for first in self.firsts[rows]])


def fair_trial(model: Any, data: Sequences, horizon: int = 1, start: int | None = None) -> Trial:
    """The model itself if enough of the data is new to it. Otherwise a copy, fitted without a part of the data.

    Some sequence must be left with `horizon` new frames. Given a `start`, all frames from there on must be new.
    """
    firsts = first_new(model, data)
    n_new = data.lengths - firsts
    total = data.lengths.sum()
    if not firsts.any():
        return Trial(model, firsts, "" if _record(model).wholes.size else UNKNOWN)
    is_enough = n_new.max() >= horizon and n_new.sum() >= min(FEWEST_NEW, int(HELD_SHARE * total) - len(data))
    if n_new.any() and (is_enough if start is None else (firsts <= start).all()):
        return Trial(model, firsts, f"The model was fitted on part of this data, so {n_new.sum():,} new frames count.")
    firsts = _held_out(data, horizon, isinstance(model, Labeller)) if start is None else np.minimum(data.lengths, start)
    if not firsts.any() or (firsts == data.lengths).all():
        raise InputError("the model was fitted on this data, which is too short to hold a part out; give other data")
    note = (
        f"The model was fitted on this data, so a copy was fitted without {(data.lengths - firsts).sum():,} of its "
        f"{total:,} frames, and is judged on those."
    )
    warnings.warn(note, UserWarning, stacklevel=3)
    rows = np.flatnonzero(firsts)
    return Trial(clone(model).fit(data[rows].cut([slice(first) for first in firsts[rows]])), firsts, note)


def first_new(model: Any, data: Sequences) -> np.ndarray:
    """For each sequence, the frame from which on the model has not seen it."""
    if (record := _record(model)).wholes.size:
        return record.first_new(data)
    # Without checksums, the training mean still tells the very same rows, at the start of a file too.
    schema = model.fitted_.schema
    values = np.concatenate(data.arrays, dtype=float)
    means = np.nancumsum(values, 0) / np.cumsum(~np.isnan(values), 0).clip(1)
    is_same = np.isclose(means, schema.centre, 1e-9, 0).all(1) & schema.centre.any()
    n_seen = np.flatnonzero(is_same).max(initial=-1) + 1
    return (n_seen - (data.lengths.cumsum() - data.lengths)).clip(0, data.lengths)


def _record(model: Any) -> RowRecord:
    return model.training_rows_ if isinstance(model, Labeller) else model.fitted_.training_rows


def _held_out(data: Sequences, horizon: int, by_marks: bool) -> np.ndarray:
    """Whole sequences, where each has one label that others share. Otherwise the end of each, or of its marks."""
    lengths = data.lengths
    if len(data.classes) > 1 and not any(isinstance(labels, np.ndarray) for labels in data.labels):
        groups = [np.flatnonzero([label == entry for entry in data.labels]) for label in data.classes]
        if np.median(list(map(len, groups))) > 1:
            rng = np.random.default_rng(0)
            firsts = lengths.copy()
            for rows in groups:
                firsts[rng.permutation(rows)[: round(HELD_SHARE * len(rows))]] = 0
            return firsts
    firsts = np.minimum(lengths * (1 - HELD_SHARE), lengths - horizon).astype(int).clip(1)
    for row, labels in enumerate(data.labels if by_marks else ()):
        marked = np.flatnonzero(pd.notna(labels)) if isinstance(labels, np.ndarray) else ()
        firsts[row] = marked[int((1 - HELD_SHARE) * len(marked))] if len(marked) else firsts[row]
    for row, labels in enumerate(data.labels):
        # A label must not be left without a frame to learn it from.
        if isinstance(labels, np.ndarray):
            known = {label for entry, end in zip(data.labels, firsts) for label in np.ravel(entry)[:end]} | {None}
            for label in set(labels) - known:
                firsts[row] = max(firsts[row], np.median(np.flatnonzero(labels == label)) + 1)
    return firsts

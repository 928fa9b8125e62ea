"""Learning what the classifiers read, from all frames and without their labels."""

from typing import NamedTuple

import numpy as np

from coding.series import SeriesBook, count_views, learn_series_book
from mien.data.gaps import interpolated
from mien.data.poses import animals_of, points_of
from mien.data.windows import Corpus, Spans
from mien.labels.signals import Signals

# The atoms of all views together, where each cell keeps its own codes.
CELL_ATOMS = 512


class Coding(NamedTuple):
    signals: Signals
    book: SeriesBook | None


def filled(corpus: Corpus, spans: Spans) -> list[np.ndarray]:
    """Standardised (time, channel) values without gaps."""
    return [interpolated(corpus.scaled(*span)) for span in spans]


def has_points(corpus: Corpus) -> bool:
    return corpus.schema.support == "real" and bool(points_of(corpus.schema.layout.columns))


def learn_signals(corpus: Corpus, pieces: list[np.ndarray], are_read: np.ndarray | None = None) -> Signals:
    """Without tracked points, the (channel,) `are_read` can leave some channels out."""
    schema = corpus.schema
    points = points_of(schema.layout.columns) if has_points(corpus) else []
    places = np.array([[point["x"], point["y"]] for point in points], np.int64)
    units = np.diag(schema.scale)[schema.active] if points else np.zeros(0)
    if not points and are_read is not None and not are_read.all():
        units = np.eye(len(are_read))[:, are_read]
    return Signals.learn(pieces, units, schema.centre, places, np.array(animals_of(schema.layout.columns), np.int64))


def learn_coding(signals: Signals, pieces: list[np.ndarray], span: float | None, rng: np.random.Generator) -> Coding:
    """For cells of `filled` pieces. The widest windows `span` so many frames, and with None there are no codes."""
    if span is None:
        return Coding(signals, None)
    n_atoms = CELL_ATOMS // count_views(signals.width)
    return Coding(signals, learn_series_book(list(map(signals, pieces)), n_atoms, rng, span))

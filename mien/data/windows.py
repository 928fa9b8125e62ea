"""Cutting sequences into batches. Nothing is copied or transformed until a window is asked for."""

import copy
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np

from mien.data.gaps import interpolated
from mien.data.schema import Schema
from mien.data.sequences import Sequences, time_axis
from mien.data.transformed import Transformed
from mien.data.transforms import repeated
from ppl_models import TSBN, Batch
from ppl_models.context import Follower

SAMPLE_CELLS, SAMPLE_FRAMES, LONGEST_PIECE = 2_000_000, 30_000, 2048

Spans = np.ndarray
"""(n, 3) integers: sequence, first frame, end frame."""


class Corpus:
    """Checked sequences, with labels and covariates in the network's terms."""

    def __init__(self, sequences: Sequences, schema: Schema) -> None:
        sequences = sequences.in_order_of(schema.layout.columns)
        schema.check(sequences)
        self.arrays, self.lengths, self.schema = sequences.arrays, sequences.lengths, schema
        self.labels = [schema.encode_labels(labels) for labels in sequences.labels]
        self.axis, self.times = time_axis(sequences)
        self.is_dated = sequences.is_dated
        self.covariates = [
            schema.dated(schema.encode_covariates(entry), self.times[row].local if self.is_dated else None)
            for row, entry in enumerate(sequences.covariates or (None,) * len(sequences))
        ]
        self.transformed = Transformed(schema.transforms, self.arrays, self.covariates)

    def covariates_after(self, row: int, n_steps: int, given: np.ndarray | None = None) -> np.ndarray:
        """Encoded (step, n) covariates of the frames after a sequence. Without any `given`, its last ones hold."""
        local = None
        if self.axis and self.is_dated and self.schema.calendar.width:
            local = self.axis.after(self.times[row].latest, np.arange(1, n_steps + 1)).local
        known = self.schema.dated(self.covariates[row][-1:] if given is None else given, local)
        return np.broadcast_to(known, (n_steps, known.shape[1]))

    def whole(self) -> Spans:
        return np.stack([np.arange(len(self.lengths)), np.zeros_like(self.lengths), self.lengths], 1)

    def values(self, row: int, start: int, stop: int) -> np.ndarray:
        """(time, channel) frames as the network reads them."""
        if self.schema.transforms.only_scales:
            return self.scaled(row, start, stop)
        return self.transformed.part("frames", row, start, stop)

    def scaled(self, row: int, start: int, stop: int) -> np.ndarray:
        """(time, channel) values that are only standardised."""
        return self.schema.encode(np.asarray(self.arrays[row][start:stop]))

    def frame_labels(self, row: int, start: int, stop: int) -> np.ndarray:
        return np.broadcast_to(self.labels[row], self.lengths[row])[start:stop]

    def frame_covariates(self, row: int, start: int, stop: int) -> np.ndarray:
        return np.broadcast_to(self.covariates[row], (self.lengths[row], self.covariates[row].shape[1]))[start:stop]

    def has_unknown(self, spans: Spans) -> np.ndarray:
        """Whether each span has a frame without a label, in a model that takes labels."""
        parts = (_cut(self.labels[row], start, stop) for row, start, stop in spans)
        return np.array([bool(self.schema.classes) and part.min() < 0 for part in parts], dtype=bool)

    def cut(self, spans: Spans) -> "Corpus":
        """The spans as sequences of their own."""
        pieces = self.with_arrays(
            [self.arrays[row][start:stop] for row, start, stop in spans],
            [_cut(self.labels[row], start, stop) for row, start, stop in spans],
            [_cut(self.covariates[row], start, stop) for row, start, stop in spans],
        )
        if self.times:
            pieces.times = [self.times[row].take(slice(start, stop)) for row, start, stop in spans]
        return pieces

    def with_arrays(self, arrays: list[np.ndarray], labels: list[np.ndarray], covariates: list[np.ndarray]) -> "Corpus":
        """Other values under the same schema, with encoded labels and covariates."""
        other = copy.copy(self)
        other.arrays, other.labels, other.covariates = arrays, labels, covariates
        other.lengths = np.array(list(map(len, arrays)), np.int64)
        other.transformed = Transformed(self.schema.transforms, arrays, covariates)
        return other

    def batch(self, model: TSBN, spans: Spans) -> Batch:
        """One padded batch, with each span's real history."""
        order = model.shape.order
        lengths = spans[:, 2] - spans[:, 1]
        n_context = np.minimum(spans[:, 1], order)
        values = np.zeros((len(spans), order + lengths.max(), model.shape.n_channels), np.float32)
        for out, (row, start, stop), before in zip(values, spans, n_context):
            out[order - before : order + stop - start] = self.values(row, start - before, stop)
        batch = model.batch(
            values[:, order:],
            _stack(self.labels, spans),
            _stack(self.covariates, spans) if model.shape.n_covariates else None,
            lengths=lengths,
            context=values[:, :order],
            n_context=n_context,
        )
        # The network puts the mean into a gap, which the classifier would take for a jump.
        has_gaps = model.shape.is_real and np.isnan(values).any()
        if model.shape.n_classes and (has_gaps or not self.schema.transforms.only_scales):
            levels = _padded([interpolated(self.scaled(*span)) for span in spans])
            batch = replace(batch, levels=model.emission.tensor(levels))
        if model.shape.n_cues:
            cues = model.emission.tensor(_padded([self.transformed.part("cues", *span) for span in spans]))
            batch = replace(batch, frames=replace(batch.frames, cues=cues), follow=partial(self._follower, spans))
        return batch

    def _follower(self, spans: Spans, n_copies: int) -> Follower | None:
        states = [self.transformed.states_at(row, start) for row, start, _ in spans]
        return self.schema.transforms.follower(repeated(states * n_copies, 1))


def _padded(parts: list[np.ndarray]) -> np.ndarray:
    out = np.zeros((len(parts), max(map(len, parts)), *parts[0].shape[1:]), np.float32)
    for row, part in zip(out, parts):
        row[: len(part)] = part
    return out


def _cut(entry: np.ndarray, start: int, stop: int) -> np.ndarray:
    return entry if len(entry) == 1 else entry[start:stop]


def _stack(entries: list[np.ndarray], spans: Spans) -> np.ndarray:
    """(span, 1 or time, ...): one row per span unless some entry changes in time."""
    parts = [_cut(entries[row], start, stop) for row, start, stop in spans]
    if all(len(part) == 1 or (part == part[0]).all() for part in parts):
        return np.stack([part[:1] for part in parts])
    frames = np.arange((spans[:, 2] - spans[:, 1]).max())
    return np.stack([part[np.minimum(frames, len(part) - 1)] for part in parts])


def span_lengths(spans: Spans) -> np.ndarray:
    return spans[:, 2] - spans[:, 1]


def label_runs(corpus: Corpus, spans: Spans) -> tuple[Spans, Spans]:
    """The stretches in which the label stays the same: those where it is known, and the rest."""
    runs: tuple[list, list] = [], []
    for row, start, stop in spans:
        labels = _cut(corpus.labels[row], start, stop)
        for first, end in pairwise([0, *np.flatnonzero(np.diff(labels)) + 1, stop - start]):
            runs[int(labels[first] < 0)].append((row, start + first, start + end))
    return np.array(runs[0], np.int64).reshape(-1, 3), np.array(runs[1], np.int64).reshape(-1, 3)


def random_windows(spans: Spans, n_windows: int, window: int, rng: np.random.Generator) -> Spans:
    """Windows of at most `window` frames. Some start or end where their span does."""
    lengths = span_lengths(spans)
    weights = np.cumsum(np.maximum(lengths, window))
    chosen = np.searchsorted(weights, rng.integers(weights[-1], size=n_windows), side="right")
    # Letting windows overhang before they are pushed back in gives the ends their share of visits.
    slack = np.maximum(lengths[chosen] - window, 0)
    offsets = np.clip(rng.integers(-window // 2, slack + window // 2 + 1), 0, slack)
    starts = spans[chosen, 1] + offsets
    return np.stack([spans[chosen, 0], starts, np.minimum(starts + window, spans[chosen, 2])], 1)


def tiles(spans: Spans, window: int, max_frames: int) -> Spans:
    """Spans cut into consecutive windows, thinned evenly to about `max_frames` frames."""
    cut = [(row, at, min(at + window, stop)) for row, start, stop in spans for at in range(start, stop, window)]
    pieces = np.array(cut, dtype=np.int64).reshape(-1, 3)
    total = span_lengths(pieces).sum()
    if total <= max_frames:
        return pieces
    return pieces[np.linspace(0, len(pieces) - 1, max(1, len(pieces) * max_frames // total)).astype(int)]


def tiles_by_label(corpus: Corpus, runs: Spans, window: int, max_frames: int) -> Spans:
    """`tiles` of stretches with one label each, where every label gets an equal part of `max_frames`."""
    labels = np.array([corpus.frame_labels(*run)[0] for run in runs], dtype=np.int64)
    budget = max(200, max_frames // max(1, len(set(labels))))
    return np.concatenate([runs[:0], *(tiles(runs[labels == label], window, budget) for label in np.unique(labels))])


def hold_out(corpus: Corpus, spans: Spans, rng: np.random.Generator) -> tuple[Spans, Spans]:
    """Split off a tenth: whole sequences where they are many or short, and otherwise their ends."""
    lengths = span_lengths(spans)
    groups = np.array([corpus.labels[row][0] for row in spans[:, 0]])
    members = [np.flatnonzero(groups == group) for group in np.unique(groups)]
    if np.median(lengths) < 40 or (len(spans) >= 50 and np.median([len(rows) for rows in members]) >= 10):
        held = np.concatenate([rng.permutation(rows)[: (len(rows) + 3) // 10] for rows in members])
        if len(held):
            return np.delete(spans, held, 0), spans[np.sort(held)]
    training = spans.copy()
    held_out = spans.copy()
    training[:, 2] = held_out[:, 1] = spans[:, 2] - lengths // 10
    return training, held_out[lengths >= 10]


def frame_budget(corpus: Corpus) -> int:
    """How many frames a closed form is fitted to."""
    return max(200, min(SAMPLE_FRAMES, SAMPLE_CELLS // len(corpus.schema.scale)))


def even_pieces(corpus: Corpus, spans: Spans) -> list[np.ndarray]:
    """An even sample of the data of bounded size, as encoded (time, channel) arrays."""
    return [corpus.values(*span) for span in tiles(spans, LONGEST_PIECE, frame_budget(corpus))]

"""Sequences with their labels, and what their channels mean."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from typing import Any, Protocol

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mien.data.names import name_key
from mien.data.time_axis import TimeAxis, Times
from mien.errors import InputError, check_limit

Label = str | int
BLOCK = 2**16
BY_FRAME = ("arrays", "labels", "covariates", "times", "offsets")


@dataclass(frozen=True)
class Layout:
    """What the channels are. A model stores it, to read later files alike and to write its own."""

    kind: str = "array"
    """One of array, table, motion, music, counts and audio."""
    columns: tuple[str, ...] = ()
    """The channels' names in order. Empty for plain arrays."""
    covariates: tuple[str, ...] = ()
    """The covariates' names in order, where they have any."""
    frame_rate: float | None = None
    """Frames a second, where that is known."""
    details: dict[str, Any] = field(default_factory=dict)
    """Plain JSON for the format: a skeleton, a table's column options, a beat grid."""

    @property
    def roles(self) -> dict[str, list[str]]:
        """The names of a table's columns of each role, such as "id" and "time"."""
        return self.details.get("roles", {})

    @property
    def options(self) -> dict[str, Any]:
        """The reading options that were given."""
        return self.details.get("options", {})

    def places_of(self, names: Sequence[str]) -> list[int]:
        """Where each of a model's channel `names` stands among the columns."""
        ours = self.columns
        places = {name_key(name): index for index, name in enumerate(ours)} | {name: i for i, name in enumerate(ours)}
        if lacking := [name for name in names if name not in places and name_key(name) not in places]:
            raise InputError(
                f"the model has the channel {lacking[0]!r}, which is not among {', '.join(ours[:6])}"
                f"{', ...' if len(ours) > 6 else ''}; name the columns as in training, and read files with like=model"
            )
        return [places[name if name in places else name_key(name)] for name in names]


@dataclass(frozen=True, repr=False)
class Sequences:
    """A list of (time, channel) arrays that also knows their names, labels and covariates.

    An integer index gives an array. A slice, a list of indices or a mask gives `Sequences`.
    """

    arrays: list[np.ndarray]
    """(time, channel) each, with NaN in gaps."""
    ids: list[str]
    """Each sequence's name: its file's, or its value in a table's id column."""
    labels: list[Any]
    """For each sequence: a label, None, or an object array with a label or None per frame."""
    covariates: list[np.ndarray] | None = None
    """For each sequence, (1, n) or (time, n)."""
    layout: Layout = field(default_factory=Layout)
    """What the channels are."""
    times: list[np.ndarray] | None = None
    """For each sequence, (time,) numbers or datetimes. Times that came with a zone are in UTC."""
    notes: tuple[str, ...] = ()
    """All that the reader guessed, left out or doubted."""
    offsets: list[np.ndarray] | None = None
    """Where the times came with a zone: what local time is ahead of `times`."""

    def __len__(self) -> int:
        return len(self.arrays)

    def __iter__(self) -> Iterator[np.ndarray]:
        return iter(self.arrays)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, int | np.integer):
            return self.arrays[index]
        rows = np.arange(len(self))[index]
        lists = {name: getattr(self, name) for name in ("ids", *BY_FRAME)}
        picked: dict[str, Any] = {name: [part[row] for row in rows] for name, part in lists.items() if part is not None}
        return replace(self, **picked)

    def cut(self, spans: Sequence[slice | np.ndarray]) -> "Sequences":
        """Cut sequences, with their labels, covariates and times.

        Args:
            spans: A slice or an array of frames for each sequence.

        Returns:
            The shorter sequences.
        """

        def parts(entries: Any) -> Any:
            return entries and [
                e[span] if isinstance(e, np.ndarray) and len(e) > 1 else e for e, span in zip(entries, spans)
            ]

        return replace(self, **{name: parts(getattr(self, name)) for name in BY_FRAME})

    def in_order_of(self, columns: Sequence[str]) -> "Sequences":
        """The channels that `columns` name, in that order. Without names on both sides nothing changes."""
        ours = self.layout.columns
        if not columns or not ours or tuple(columns) == ours:
            return self
        order = self.layout.places_of(columns)
        layout = replace(self.layout, columns=tuple(columns))
        return replace(self, arrays=[array[:, order] for array in self.arrays], layout=layout)

    @property
    def lengths(self) -> np.ndarray:
        return np.array([len(array) for array in self.arrays])

    @property
    def is_dated(self) -> bool:
        """Whether the frames lie on a clock of dates."""
        return bool(self.times and self.layout.details.get("clock") and self.times[0].dtype.kind == "M")

    @property
    def n_channels(self) -> int:
        return self.arrays[0].shape[1]

    @property
    def columns(self) -> list[str]:
        """The channels' names, or their numbers."""
        return list(self.layout.columns) or list(map(str, range(self.n_channels)))

    @property
    def classes(self) -> list[Label]:
        """The labels that occur, sorted."""
        labels: set[Any] = set()
        for label in self.labels:
            labels.update(label if isinstance(label, np.ndarray) else [label])
        return sorted(labels - {None}, key=lambda label: (isinstance(label, str), label))

    def __repr__(self) -> str:
        if not self.arrays:
            return "Sequences(empty)"
        notes = f"; read its {len(self.notes)} note(s)" if self.notes else ""
        return (
            f"Sequences({len(self)} of kind {self.layout.kind}, {self.lengths.sum():,} frames, "
            f"{self.n_channels} channels, {len(self.classes)} labels{notes})"
        )


class _Fitted(Protocol):
    layout_: Layout


HasLayout = _Fitted | Sequences | Layout
"""A fitted `SequenceModel`, sequences, or the layout of either."""


SequenceData = Sequences | np.ndarray | pd.DataFrame | Sequence[ArrayLike | pd.DataFrame]
"""What `read_sequences` gives, a list of (time, channel) arrays or DataFrames, one DataFrame, or one 3-D array."""
Labels = Sequence[Label | Sequence[Label | None] | None] | np.ndarray | pd.Series | None
"""For each sequence a label, None for unknown, or one of those for each frame."""
Covariates = Sequence[ArrayLike] | np.ndarray | None
"""For each sequence, (n,) or (time, n) real numbers. With DataFrames, also the names of columns."""


def frame_labels(sequences: Sequences) -> np.ndarray:
    """The label of every frame, or None, one sequence after another."""
    entries = zip(sequences.labels, sequences.lengths)
    return np.concatenate([np.broadcast_to(np.array(labels, object), length) for labels, length in entries])


def row_of(sequences: Sequences, name: str | int | None) -> int:
    """The place of the sequence with this id, or of the first."""
    if name is not None and str(name) not in sequences.ids:
        raise InputError(f"there is no sequence {name!r}; the ids start {', '.join(sequences.ids[:6])}")
    return 0 if name is None else sequences.ids.index(str(name))


def time_axis(sequences: Sequences) -> tuple[TimeAxis | None, list[Times]]:
    """The clock of sequences that came from a table, and each one's times."""
    clock = sequences.layout.details.get("clock")
    times = [Times(*pair) for pair in zip_longest(sequences.times or [], sequences.offsets or [])]
    return TimeAxis(*clock) if clock and times else None, times


def frame_index(sequences: Sequences) -> pd.DataFrame:
    """A row for each frame, with the columns id and frame, and time if there are times."""
    lengths = sequences.lengths
    axis, times = time_axis(sequences)
    table = pd.DataFrame({"id": np.repeat(sequences.ids, lengths), "frame": np.concatenate([*map(np.arange, lengths)])})
    if times:
        table["time"] = axis.written(Times.joined(times)) if axis else Times.joined(times).values
    return table


def layout_of(like: HasLayout | None) -> Layout | None:
    """The layout of a fitted model or of sequences."""
    layout = getattr(like, "layout_", None) or getattr(like, "layout", like)
    if layout is not None and not isinstance(layout, Layout):
        raise InputError(f"like must be a fitted SequenceModel or Sequences, not {like!r}")
    return layout


def blocks(array: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Pieces of a (time, channel) array, with where they start, so a memory map is never read whole."""
    rows = max(1, 16 * BLOCK // max(1, array.shape[1]))
    for start in range(0, len(array), rows):
        yield start, np.asarray(array[start : start + rows], dtype=np.float64)


def as_pandas(data: Any) -> Any:
    """A table or a column of polars or Arrow as that of pandas. Anything else stays as it is."""
    if type(data).__module__.partition(".")[0] not in ("polars", "pyarrow"):
        return data
    return (data.collect() if hasattr(data, "collect") else data).to_pandas()


def as_sequences(sequences: Any, labels: Any = None, covariates: Any = None) -> Sequences:
    """Check what a user passed. Labels and covariates given here replace those that it carries."""
    if not isinstance(sequences, Sequences):
        arrays = _as_arrays(sequences)
        sequences = Sequences(arrays, [str(index) for index in range(len(arrays))], [None] * len(arrays))
    if not len(sequences):
        raise InputError("there are no sequences")
    for name, array in zip(sequences.ids, sequences):
        _check_array(array, f"sequence {name}", sequences[0])
    labels = _one_each("labels", sequences.labels if labels is None else labels, sequences)
    covariates = sequences.covariates if covariates is None else _one_each("covariates", covariates, sequences)
    places = [(f"sequence {name}", len(array)) for name, array in zip(sequences.ids, sequences)]
    if covariates is not None:
        has_one_a_frame = all(np.shape(entry) == (n_frames,) for entry, (_, n_frames) in zip(covariates, places))
        if has_one_a_frame and sequences.lengths.max() > 1:
            covariates = [np.reshape(entry, (-1, 1)) for entry in covariates]
        covariates = [as_covariates(entry, *place) for entry, place in zip(covariates, places)]
        if len({entry.shape[1] for entry in covariates}) > 1:
            raise InputError("the sequences have different numbers of covariates")
    labels = [_as_labels(entry, *place) for entry, place in zip(labels, places)]
    return replace(sequences, labels=labels, covariates=covariates)


def _as_arrays(sequences: Any) -> list[np.ndarray]:
    sequences = as_pandas(sequences)
    if getattr(sequences, "ndim", 3) != 3 or isinstance(sequences, str | dict) or not hasattr(sequences, "__iter__"):
        shape = getattr(sequences, "shape", None)
        description = type(sequences).__name__ if shape is None else f"an array of shape {shape}"
        raise InputError(
            f"expected a list of (time, channel) arrays or one (sequence, time, channel) array, found {description}; "
            "put a single sequence in a list, and read files with mien.read_sequences"
        )
    arrays = []
    for index, entry in enumerate(sequences):
        try:
            if np.ma.isMaskedArray(entry):
                entry = np.ma.filled(entry.astype(float), np.nan)
            if isinstance(entry, pd.DataFrame | pd.Series):
                entry = entry.to_numpy(float, na_value=np.nan)
            numeric = isinstance(entry, np.ndarray) and entry.dtype.kind in "fiub"
            array = entry if numeric else np.asarray(entry, dtype=np.float64)
        except (TypeError, ValueError) as error:
            raise InputError(f"sequence {index} is not an array of numbers: {error}") from error
        arrays.append(array[:, None] if array.ndim == 1 else array)
    return arrays


def _check_array(array: np.ndarray, place: str, first: np.ndarray) -> None:
    if array.ndim != 2 or 0 in array.shape:
        raise InputError(f"{place} has shape {array.shape}; expected (time, channel) with at least one of each")
    if array.shape[1] != first.shape[1]:
        raise InputError(f"{place} has {array.shape[1]} channels, but the first sequence has {first.shape[1]}")
    check_limit("frames in a sequence", len(array), place)
    check_limit("channels", array.shape[1], place)
    if array.dtype.kind == "f":
        for start, block in blocks(array):
            if np.isinf(block).any():
                frame, channel = np.argwhere(np.isinf(block))[0]
                raise InputError(f"{place}, frame {start + frame}, channel {channel} is infinite; use NaN for a gap")


def _one_each(what: str, entries: Any, sequences: Sequences) -> Sequence[Any]:
    if isinstance(entries, str | dict) or not hasattr(entries, "__len__"):
        raise InputError(f"{what} must be a list with one entry for each sequence")
    if len(entries) != len(sequences):
        raise InputError(f"there are {len(entries)} {what} for {len(sequences)} sequences; give one entry for each")
    return list(entries)


def as_label(label: Any) -> Label | None:
    """A plain string or integer. None, NaN and the empty string are unknown."""
    if isinstance(label, np.generic):
        label = label.item()
    if label is None or type(label).__name__ == "NAType" or label != label or label == "":
        return None
    if isinstance(label, str | int):
        return label
    if isinstance(label, float) and label.is_integer():
        return int(label)
    raise InputError(f"the label {label!r} is neither a string nor an integer; pass real numbers as covariates")


def _as_labels(entry: Any, place: str, n_frames: int) -> Any:
    if isinstance(entry, str) or not hasattr(entry, "__len__"):
        return as_label(entry)
    if len(entry) != n_frames:
        raise InputError(f"{place} has {n_frames} frames but {len(entry)} labels")
    try:
        which, distinct = pd.factorize(np.asarray(entry if isinstance(entry, np.ndarray) else list(entry), object))
    except (TypeError, ValueError) as error:
        raise InputError(f"{place}: a frame's label must be a string or an integer") from error
    plain = np.array([*map(as_label, distinct), None], object)
    return plain[which[0]] if len(set(plain[: len(distinct) + (which < 0).any()])) == 1 else plain[which]


def as_covariates(entry: Any, place: str, n_frames: int) -> np.ndarray:
    try:
        array = np.atleast_2d(np.asarray(entry, dtype=np.float64))
    except (TypeError, ValueError) as error:
        raise InputError(f"{place}: covariates must be numbers: {error}") from error
    if array.ndim != 2 or len(array) not in (1, n_frames):
        raise InputError(f"{place}: covariates have shape {array.shape}; expected (n,) or ({n_frames}, n)")
    if not np.isfinite(array).all():
        raise InputError(f"{place}: covariates must be finite, without gaps")
    return array

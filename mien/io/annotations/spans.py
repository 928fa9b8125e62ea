"""Labels as spans with a start and an end, and the frames that they cover."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from mien.data.label_parts import JOIN, OTHER
from mien.data.names import name_key
from mien.data.sequences import Sequences, time_axis
from mien.data.time_axis import ELAPSED, SECOND, TIME_OF_DAY, TimeAxis, Times
from mien.errors import InputError
from mien.io.label_files import file_keys
from mien.io.options import Options, listed, option

# Two bouts that share no more than this part of the shorter one follow each other, and their edge is only loose.
LOOSE_EDGE = 0.1


class Span(NamedTuple):
    place: str
    name: str
    """The recording's, if the file says."""
    start: float | np.datetime64
    end: float | np.datetime64
    label: str
    unit: str | None = "seconds"
    """"seconds" or "frames" from the recording's start, or None for the data's own axis."""
    subject: str = ""
    tier: str = ""
    is_point: bool = False
    is_observation: bool = False
    """Whether the name is that of an observation in BORIS, which need not be the recording's."""


def put_on(spans: list[Span], sequences: Sequences, options: Options) -> Sequences:
    """The sequences with a label for each frame. A span without a label marks nothing."""
    spans = _chosen(_chosen([span for span in spans if span.label], "subject", options.subject), "tier", options.tier)
    spans = _told_apart(spans, sequences.ids)
    axis, times = time_axis(sequences)
    marked = dict[int, list[Span]]()
    time_columns = sequences.layout.roles.get("time", ())
    is_by_frame = list(map(name_key, time_columns)) == [name_key("frame_idx")]
    for span, row in zip(spans, _rows_of(spans, sequences.ids)):
        clock = (axis, times[row]) if axis else None
        length = sequences.lengths[row]
        start, stop = _frames(span, options.span_unit or span.unit, clock, sequences.layout.frame_rate)
        if is_by_frame and (options.span_unit or span.unit):
            # A track may begin after its video does, and end before it.
            first = int(times[row].values[0])
            start = max(start - first, 0)
            stop = min(stop - first, length)
            if start >= length or stop < start + (not span.is_point):
                continue
        if span.is_point:
            start = min(start, length - 1) if start == length else start
            stop = start + 1
        if not 0 <= start < stop <= length + 1 or start >= length:
            problem = "holds no frame" if stop <= start else f"lies outside the recording's {length:,} frames"
            raise InputError(f"{span.place}: the span from {span.start} to {span.end} {problem}")
        marked.setdefault(row, []).append(span._replace(start=start, end=stop))
    labels = [np.full(length, None, object) for length in sequences.lengths]
    for row, marks in marked.items():
        _mark(labels[row], marks)
        if options.background:
            labels[row][pd.isna(labels[row])] = options.background
    return replace(sequences, labels=labels)


def _mark(labels: np.ndarray, spans: list[Span]) -> None:
    """From spans in frames. Behaviours that overlap are joined by a plus."""
    lengths = np.zeros(len(labels))
    for span in spans:
        frames = slice(int(span.start), int(span.end))
        marked_before = labels[frames]
        is_taken = pd.notna(labels[frames]) & (labels[frames] != span.label)
        if is_taken.sum() <= LOOSE_EDGE * lengths[frames][is_taken].min(initial=len(marked_before)):
            is_taken[:] = False
        for earlier in set(marked_before[is_taken]):
            if OTHER in (name_key(earlier), name_key(span.label)):
                raise InputError(f"{span.place}: {span.label} overlaps an earlier span of {earlier}")
            marked_before[is_taken & (marked_before == earlier)] = JOIN.join(sorted({*earlier.split(JOIN), span.label}))
        marked_before[~is_taken], lengths[frames] = span.label, len(marked_before)


def _chosen(spans: list[Span], field: str, wanted: tuple[str, ...]) -> list[Span]:
    """Those of the wanted subjects or tiers, if any are given."""
    names = {name_key(getattr(span, field)): getattr(span, field) for span in spans}
    for name in (name for name in wanted if name_key(name) not in names):
        known = listed([entry for entry in names.values() if entry]) or "none"
        raise InputError(f"the labels have no {field} {name!r}; they have {known}")
    keys = set(map(name_key, wanted)) or names
    return [span for span in spans if name_key(getattr(span, field)) in keys]


def _told_apart(spans: list[Span], ids: list[str]) -> list[Span]:
    """Each subject's marks go to its own track if the data has one. Otherwise its name goes before its labels.

    So does a tier's, before a label that several tiers use.
    """
    subjects = {span.subject for span in spans}
    tiers = dict[str, set[str]]()
    for span in spans:
        tiers.setdefault(span.label, set()).add(span.tier)
    tracks = {name_key(name.rpartition("/")[2]) for name in ids}
    distinct = []
    for span in spans:
        owner = span.subject if len(subjects) > 1 else span.tier if len(tiers[span.label]) > 1 else ""
        if span.subject and name_key(span.subject) in tracks:
            span = span._replace(name=f"{span.name}/{span.subject}" if "/" in ids[0] and span.name else span.subject)
        elif owner and name_key(span.label) != OTHER:
            span = span._replace(label=f"{owner}: {span.label}")
        distinct.append(span)
    return distinct


def _rows_of(spans: list[Span], ids: list[str]) -> list[int]:
    rows = _rows_by_name(ids)
    places = []
    is_nameless = ids in (["0"], [""]) or (len(ids) == 1 and all(span.is_observation for span in spans))
    is_only_one = is_nameless and len({name_key(span.name) for span in spans}) == 1
    for span in spans:
        matches = rows.get(name_key(span.name), []) if span.name and not is_only_one else range(len(ids))
        if len(matches) != 1:
            problem = "fits several" if matches else "is none"
            which = f"{span.name!r} {problem} of" if span.name else "a column called recording must name one of"
            raise InputError(f"{span.place}: {which} the recordings {listed(ids)}")
        places.append(matches[0])
    return places


def _rows_by_name(ids: list[str]) -> dict[str, list[int]]:
    """The rows that each name may mean. A whole name means its own row alone."""
    rows: dict[str, list[int]] = {}
    for row, name in enumerate(ids):
        # DeepLabCut puts the name of its network after that of the video.
        for key in {*file_keys(name), file_keys(name.partition("DLC")[0] or name)[-1]}:
            rows.setdefault(key, []).append(row)
    return rows | {name_key(name): [row] for row, name in enumerate(ids)}


def _frames(span: Span, unit: str | None, clock: tuple[TimeAxis, Times] | None, rate: float | None) -> list[int]:
    """The first frame at or after each end of a span."""
    moments = np.array([span.start, span.end])
    is_date = moments.dtype.kind == "M"
    is_dated = bool(clock and clock[1].values.dtype.kind == "M")
    if clock and not unit and is_date == is_dated:
        axis, times = clock
        edges = np.r_[times.values, axis.after(times.latest, np.arange(1, 3)).values]
        slack = np.diff(edges[:2])[0] / 1000
        return np.where(moments < edges[0] - slack, -1, np.searchsorted(edges, moments - slack)).tolist()
    if is_date:
        raise InputError(f"{span.place} has dates, and the data has none")
    if unit == "seconds":
        if not rate and clock and (is_dated or clock[0].spelling in (ELAPSED, TIME_OF_DAY)):
            step = np.median(np.diff(clock[1].values))
            rate = 1 / (step / SECOND if is_dated else step)
        if not rate:
            raise InputError(
                f"{span.place} is in seconds, so the data needs its frames a second: {option('frame_rate')}"
            )
        return np.ceil(moments * rate - 1e-3).astype(int).tolist()
    if not unit and (is_dated or (moments % 1).any()):
        raise InputError(
            f"{span.place}: {span.start:g} to {span.end:g} could be frames or seconds; give {option('span_unit')}"
        )
    return np.ceil(moments).astype(int).tolist()

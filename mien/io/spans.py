"""Labels as spans with a start and an end: plain tables, and the exports of BORIS, ELAN and Audacity."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from mien.data.names import name_key
from mien.data.sequences import Sequences, time_axis
from mien.data.time_axis import ELAPSED, SECOND, TIME_OF_DAY, TimeAxis, Times
from mien.errors import InputError
from mien.io.files import numbered_lines
from mien.io.label_files import FILE_COLUMNS, LABEL_COLUMNS, file_keys
from mien.io.options import Options, listed, option
from mien.io.tables import cells, read_grid
from mien.io.tables.clock import read_clock
from mien.io.tables.grid import Grid

STARTS, ENDS = r"(start|begin|onset|from)", r"(end|stop|offset|to)"
# What may follow those words, as in "Start (s)", "start_frame" and "Begin Time - ss.msec".
UNITS = r"(?:[ _]?time)?[ _(-]*(?P<unit>s|secs?|seconds?|ms|msec|ss\.msec|hh:mm:ss\.ms|frames?|samples?)?\)?"
NAMES = ("recording", *FILE_COLUMNS, "observation id")
LABELS = (*LABEL_COLUMNS, "behavior", "behaviour", "annotation")
NUMBER = r"\d+(?:[.,]\d+)?"
# Audacity writes start, end and label, with six decimals. ELAN writes a tier first, and each time in up to four ways.
AUDACITY = re.compile(rf"(\d+[.,]\d{{6}})\t({NUMBER})(?:\t(.*))?")
ELAN = re.compile(r"[^\t]+\t(?:[^\t]*\t)?((?:\d+:\d\d:\d\d\.\d+\t(?:[\d.:]+\t)*)+)([^\t]*)(?:\t.*)?")


class Span(NamedTuple):
    place: str
    name: str
    start: float | np.datetime64
    end: float | np.datetime64
    label: str


@dataclass(frozen=True)
class SpanTable:
    spans: list[Span]
    unit: str | None
    """"seconds" or "frames" from a recording's start, or None for the data's own axis."""

    @classmethod
    def read(cls, path: Path) -> "SpanTable | None":
        """None if the file is a table of names and labels."""
        lines = list(numbered_lines(path)) if path.suffix.lower() in (".txt", ".tsv") else []
        # Audacity gives a span's frequencies on a line that starts with a backslash.
        lines = [(place, line) for place, line in lines if not line.startswith("\\")]
        if lines and (AUDACITY.fullmatch(lines[0][1]) or ELAN.fullmatch(lines[0][1])):
            return cls([_exported(place, line) for place, line in lines], "seconds")
        grid = read_grid(path, Options(), as_text=True)
        start, end = (_column(grid, words) for words in (STARTS, ENDS))
        if not (start and end):
            return _events(grid)
        name = next(filter(None, map(grid.find, NAMES)), None)
        others = [own for own in grid.cells if own not in (name, start[0], end[0]) and not _is_timing(own)]
        label = next(filter(None, map(grid.find, LABELS)), others[0] if len(others) == 1 else None)
        if not label:
            raise InputError(f"{path} has spans, but no column called label; it has {listed(list(grid.cells))}")
        (starts, unit), (ends, _) = _moments(grid, *start), _moments(grid, *end)
        names = cells.text(grid.cells[name]) if name else [""] * len(starts)
        places, labels = map(grid.place, grid.cells.index), [own or "" for own in cells.labels(grid.cells[label])]
        return cls(list(map(Span, places, names, starts, ends, labels)), unit)

    def put_on(self, sequences: Sequences, unit: str | None, background: str | None) -> Sequences:
        """The sequences with a label for each frame. A span without a label marks nothing."""
        (axis, times), rows = time_axis(sequences), _rows_by_name(sequences.ids)
        labels = [np.full(length, None, object) for length in sequences.lengths]
        for span in (span for span in self.spans if span.label):
            matches = rows.get(name_key(span.name), []) if span.name else range(len(sequences))
            matches = [0] if not matches and sequences.ids in (["0"], [""]) else matches
            if len(matches) != 1:
                problem = "fits several" if matches else "is none"
                which = f"{span.name!r} {problem} of" if span.name else "a column called recording must name one of"
                raise InputError(f"{span.place}: {which} the recordings {listed(sequences.ids)}")
            own, clock = labels[matches[0]], (axis, times[matches[0]]) if axis else None
            start, stop = _frames(span, unit or self.unit, clock, sequences.layout.frame_rate)
            if not 0 <= start < stop <= len(own) + 1 or start >= len(own):
                problem = "holds no frame" if stop <= start else f"lies outside the recording's {len(own):,} frames"
                raise InputError(f"{span.place}: the span from {span.start} to {span.end} {problem}")
            if others := set(own[start:stop]) - {None, span.label}:
                raise InputError(f"{span.place}: {span.label} overlaps an earlier span of {others.pop()}")
            own[start:stop] = span.label
        for own in labels if background else ():
            own[pd.isna(own)] = background
        return replace(sequences, labels=labels)


def _exported(place: str, line: str) -> Span:
    if match := AUDACITY.fullmatch(line):
        start, end = (float(text.replace(",", ".")) for text in match.groups()[:2])
        # A label at a point marks no frames.
        return Span(place, "", start, end, (match[3] or "").strip() * (start != end))
    if (match := ELAN.fullmatch(line + "\t")) and len(faces := re.findall(r"\d+:\d\d:\d\d\.\d+", match[1])) > 1:
        start, end = pd.to_timedelta(faces[:2]).total_seconds()
        return Span(place, "", start, end, match[2].strip())
    raise InputError(f"{place}: expected a start, an end and a label, as on the first line")


def _events(grid: Grid) -> SpanTable | None:
    """BORIS's list of events, with a row for each start and each stop."""
    status, time, label = grid.find("status") or grid.find("behavior type"), grid.find("time"), grid.find("behavior")
    if not (status and time and label):
        return None
    name, spans, begun = grid.find("observation id"), [], {}
    names = cells.text(grid.cells[name]) if name else [""] * len(grid.cells)
    texts = (cells.text(grid.cells[own]) for own in (label, status))
    for row, moment, recording, behaviour, state in zip(grid.cells.index, _moments(grid, time, "s")[0], names, *texts):
        if state.upper() == "START":
            begun[recording, behaviour] = Span(grid.place(row), recording, moment, moment, behaviour)
        elif state.upper() == "STOP" and (recording, behaviour) in begun:
            spans.append(begun.pop((recording, behaviour))._replace(end=moment))
    for span in begun.values():
        raise InputError(f"{span.place}: {span.label} starts and never stops")
    return SpanTable(spans, "seconds")


def _column(grid: Grid, words: str) -> tuple[str, str] | None:
    """The column with such a name, and the unit that its name gives."""
    matches = (re.fullmatch(words + UNITS, name.strip(), re.IGNORECASE) for name in grid.cells)
    return next(((match.string, (match["unit"] or "").lower()) for match in matches if match), None)


def _is_timing(name: str) -> bool:
    return bool(re.match(f"({STARTS}|{ENDS}|duration|confidence)\\b", name, re.IGNORECASE))


def _moments(grid: Grid, name: str, unit: str) -> tuple[np.ndarray, str | None]:
    numbers = None if ":" in unit else cells.numbers(grid, name, Options())
    if numbers is None:
        clock = read_clock(grid, [name], Options())
        return clock.times.values, "seconds" if unit or clock.spelling == ELAPSED else None
    if np.isnan(numbers).any():
        raise InputError(f"{grid.place(grid.cells.index[np.isnan(numbers)][0])}: {name} is empty")
    kind = "frames" if unit.startswith(("frame", "sample")) else "seconds" if unit else None
    return numbers / (1000 if unit in ("ms", "msec") else 1), kind


def _rows_by_name(ids: list[str]) -> dict[str, list[int]]:
    """The rows that each name may mean. A whole name means its own row alone."""
    rows: dict[str, list[int]] = {}
    for row, name in enumerate(ids):
        for key in set(file_keys(name)):
            rows.setdefault(key, []).append(row)
    return rows | {name_key(name): [row] for row, name in enumerate(ids)}


def _frames(span: Span, unit: str | None, clock: tuple[TimeAxis, Times] | None, rate: float | None) -> list[int]:
    """The first frame at or after each end of a span."""
    moments = np.array([span.start, span.end])
    is_date, is_dated = moments.dtype.kind == "M", bool(clock and clock[1].values.dtype.kind == "M")
    if clock and not unit and is_date == is_dated:
        axis, times = clock
        edges = np.r_[times.values, axis.after(times.take(slice(-1, None)), np.arange(1, 3)).values]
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

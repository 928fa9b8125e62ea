"""Spans in a table: plain ones, BORIS's bouts and events, and a column of 0 and 1 for each behaviour."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from mien.data.gaps import runs_of
from mien.data.label_parts import OTHER
from mien.data.names import name_key
from mien.data.time_axis import ELAPSED
from mien.errors import InputError
from mien.io.annotations.spans import Span
from mien.io.label_files import FILE_COLUMNS, LABEL_COLUMNS
from mien.io.options import Options, listed
from mien.io.tables import cells, read_grid
from mien.io.tables.clock import read_clock
from mien.io.tables.grid import Grid, unnamed

STARTS, ENDS = r"(start|begin|onset|from)", r"(end|stop|offset|to)"
# What may follow those words, as in "Start (s)", "start_frame" and "Begin Time - ss.msec".
UNITS = r"(?:[ _]?time)?[ _(-]*(?P<unit>s|secs?|seconds?|ms|msec|ss\.msec|hh:mm:ss\.ms|frames?|samples?)?\)?"
NAMES = ("recording", *FILE_COLUMNS, "observation id")
LABELS = (*LABEL_COLUMNS, "behavior", "behaviour", "annotation")
COUNTERS = ("frame", "frames", "frame_idx", "index", unnamed(0))


def read(path: Path) -> list[Span] | None:
    """None if the file is a table of names and labels."""
    grid = read_grid(path, Options(), as_text=True)
    if grid.heading.lines and grid.heading.first_row > (header := grid.heading.lines[0]) + 1:
        # A row with a typo must not pass for a line of units.
        plain = read_grid(path, Options(header=(header,), first_row=header + 1), as_text=True)
        start_column = _column(plain, STARTS)
        grid = plain if start_column and re.search(r"\d", str(plain.cells[start_column[0]].iloc[0])) else grid
    start = _column(grid, STARTS)
    end = _column(grid, ENDS)
    events = _events(grid)
    if events is not None or not (start and end):
        return _switches(grid) if events is None else events
    name = grid.first_of(NAMES)
    others = [column for column in grid.cells if column not in (name, start[0], end[0]) and not _is_timing(column)]
    label = grid.first_of(LABELS) or (others[0] if len(others) == 1 else None)
    if not label and not (others and start[0].lower().startswith("begin time")):
        raise InputError(f"{path} has spans, but no column called label; it has {listed(list(grid.cells))}")
    starts, unit = _moments(grid, *start)
    ends, _ = _moments(grid, *end)
    if not label:
        # ELAN can give each tier a column of its own.
        return [
            Span(grid.place(row), recording, first, last, text, unit, tier=tier)
            for tier in others
            if not name_key(tier).startswith("file")
            for row, recording, first, last, text in zip(
                grid.cells.index, _texts(grid, name), starts, ends, _texts(grid, tier)
            )
        ]
    places = map(grid.place, grid.cells.index)
    labels = [text or "" for text in cells.labels(grid.cells[label])]
    units = [text.lower() if text.lower() in ("seconds", "frames") else unit for text in _texts(grid, "unit")]
    are_points = [kind.upper() == "POINT" for kind in _texts(grid, "behavior type")]
    columns = _texts(grid, name), starts, ends, labels, units, _subjects(grid), _texts(grid, "tier"), are_points
    is_observation = bool(name) and name == grid.find("observation id")
    return [Span(*row)._replace(is_observation=is_observation) for row in zip(places, *columns)]


def _events(grid: Grid) -> list[Span] | None:
    """BORIS's list of events, with a row for each start, each stop and each point."""
    status = grid.first_of(["status", "behavior type"])
    time = grid.find("time")
    label = grid.find("behavior")
    if not (status and time and label):
        return None
    spans = []
    begun = {}
    texts = _texts(grid, "observation id"), _subjects(grid), _texts(grid, label), _texts(grid, status)
    for row, moment, name, subject, behaviour, state in zip(grid.cells.index, _moments(grid, time, "s")[0], *texts):
        span = Span(grid.place(row), name, moment, moment, behaviour, subject=subject, is_observation=True)
        key = name, subject, behaviour
        if state.upper() == "POINT":
            spans.append(span._replace(is_point=True))
        elif state.upper() == "START" and key not in begun:
            begun[key] = span
        elif state.upper() == "STOP" and key in begun:
            spans.append(begun.pop(key)._replace(end=moment))
        else:
            expected = "STOP" if key in begun else "START"
            raise InputError(f"{span.place}: expected {behaviour} to {expected}, not {state}")
    for span in begun.values():
        raise InputError(f"{span.place}: {span.label} starts and never stops")
    return spans


def _switches(grid: Grid) -> list[Span] | None:
    """A row for each frame, and a column of 0 and 1 for each behaviour. A row of zeros is "other"."""
    counter = grid.first_of(COUNTERS)
    name = grid.find("recording")
    table = grid.cells.drop(columns=[name for name in (counter, name, grid.find("time")) if name])
    table = table.apply(pd.to_numeric, errors="coerce").where(table.notna(), -1)
    if not table.size or not table.isin([-1, 0, 1]).all(axis=None) or grid.first_of(LABELS):
        return None
    table[OTHER] = (table == 0).all(axis=1) | (table.get(OTHER, 0) == 1)
    spans = []
    for recording, part in table.groupby(np.array(_texts(grid, name))):
        frames = pd.to_numeric(grid.cells[counter][part.index], errors="coerce") if counter else range(len(part))
        if not (np.diff(frames) == 1).all():
            raise InputError(f"{grid.source}: the frames in {counter} must rise one by one")
        # Frames that are counted from 1 start at the first too.
        first = 0 if min(frames) <= 1 else int(min(frames))
        for label in part:
            for start, stop in runs_of(part[label].to_numpy() == 1):
                where = grid.place(part.index[start])
                spans.append(Span(where, recording, first + start, first + stop, label, "frames"))
    return spans


def _texts(grid: Grid, name: str | None) -> list[str]:
    column = name and grid.find(name)
    return list(cells.text(grid.cells[column])) if column else [""] * len(grid.cells)


def _subjects(grid: Grid) -> list[str]:
    return ["" if name_key(subject) == "no focal subject" else subject for subject in _texts(grid, "subject")]


def _column(grid: Grid, words: str) -> tuple[str, str] | None:
    """The column with such a name, and the unit that its name gives. One with a unit comes first."""
    matches = filter(None, (re.fullmatch(words + UNITS, name.strip(), re.IGNORECASE) for name in grid.cells))
    match = min(matches, key=lambda match: not match["unit"], default=None)
    return (match.string, (match["unit"] or "").lower()) if match else None


def _is_timing(name: str) -> bool:
    return bool(re.match(f"({STARTS}|{ENDS}|duration|confidence|unit|guess)\\b", name, re.IGNORECASE))


def _moments(grid: Grid, name: str, unit: str) -> tuple[np.ndarray, str | None]:
    numbers = None if ":" in unit else cells.numbers(grid, name, Options())
    if numbers is None:
        clock = read_clock(grid, [name], Options())
        return clock.times.values, "seconds" if unit or clock.spelling == ELAPSED else None
    if np.isnan(numbers).any():
        raise InputError(f"{grid.first_place(np.isnan(numbers))}: {name} is empty")
    kind = "frames" if unit.startswith(("frame", "sample")) else "seconds" if unit else None
    return numbers / (1000 if unit in ("ms", "msec") else 1), kind

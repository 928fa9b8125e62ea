"""Which columns of a table are its ids, labels, times and channels."""

import re
from collections.abc import Iterable
from dataclasses import replace
from itertools import chain, takewhile

import numpy as np
import pandas as pd

from mien.data.sequences import Layout
from mien.data.time_text import PART_NAMES, YEAR_PARTS
from mien.errors import InputError
from mien.io.option_names import ROLES
from mien.io.options import Options, listed, option
from mien.io.tables import cells
from mien.io.tables.clock import read_clock
from mien.io.tables.grid import Grid, column_key, unnamed

USUAL_NAMES = {
    "id": ("id", "sequence", "recording", "unique_id"),
    "label": ("label", "style", "class", "activity"),
    "time": ("time", "t", "timestamp", "date", "datetime"),
}
CLOCK_WORDS = {*USUAL_NAMES["time"], "elapsed", "seconds", "secs", "millis", "micros", "epoch", "zeit", "year"}
ROW_WORDS = {"id", "row", "line", "record", "index", "idx", "counter", "number", "no"}
COUNTER_WORDS = {*ROW_WORDS, "frame", "sub", "sample", "packet"}
# A clock may restart for each sequence, so it need not rise on every row.
RISING_SHARE = 0.8
SAMPLED_ROWS = 2000


def text_columns(options: Options, like: Layout | None) -> set[str]:
    """The keys of columns that a reader must keep as text, since 007 is not 7."""
    given = options.over(like.roles) if like else options
    times = (*given.time, *USUAL_NAMES["time"]) if given.time_format else ()
    return set(map(column_key, (*given.id, *given.label, *given.ignore, *times, *USUAL_NAMES["id"])))


def remembered_roles(grid: Grid, options: Options, like: Layout, notes: list[str]) -> Options:
    """A model's roles under those given now. Ids, labels and times may be absent from a later file."""
    dropped = set(map(column_key, options.ignore))
    stored = {
        role: [name for name in names if column_key(name) not in dropped or role == "covariates"]
        for role, names in like.roles.items()
    }
    for role in ("id", "label", "time", "ignore"):
        if absent := [name for name in stored.get(role, []) if not grid.find(name)]:
            stored[role] = [] if role == "time" else [name for name in stored[role] if name not in absent]
            if role in ("id", "time") and not getattr(options, role):
                notes.append(f"there is no column {absent[0]}, which was the model's {role}; {option(role)} names one")
    return options.over(stored)


def guessed_roles(grid: Grid, options: Options, notes: list[str]) -> Options:
    """The given roles, and any others that the columns' names make plain."""
    if grid.find("track") and grid.find("frame_idx") and not (options.id or options.time):
        notes.append("took the table as SLEAP's, with a sequence for each track")
        ignored = (*options.ignore, *filter(None, [grid.find("instance.score")]))
        has_tracks = grid.cells[grid.column("track")].notna().any()
        options = replace(options, id=("track",) if has_tracks else (), time=("frame_idx",), ignore=ignored)
    for role in ("id", "label", "time"):
        taken = taken_columns(grid, options) | {*map(grid.find, options.measurements)}
        if getattr(options, role) or (role == "time" and options.series_per_row):
            continue
        columns = [column for name in USUAL_NAMES[role] if (column := grid.find(name)) and column not in taken][:1]
        if role == "id" and not options.series_per_row:
            columns = [column for column in columns if _repeats_a_name(grid.cells[column]) or len(grid.cells) == 1]
        if role == "label" and columns and not options.series_per_row and _is_measured(grid.cells[columns[0]]):
            advice = f"else give {option('label', columns[0])}"
            notes.append(f"took {columns[0]} as a channel, since its numbers keep changing; {advice}")
            columns = []
        if role == "label" and grid.separator and not grid.heading.lines and not options.series_per_row:
            columns = _class_column(grid, taken, options)
        if role == "time":
            columns = _time_columns(grid, [name for name in grid.cells if name not in taken], options, notes)
        if columns:
            options = replace(options, **{role: tuple(columns)})  # type: ignore[arg-type]
            notes.append(f"took the column{'s' if len(columns) > 1 else ''} {' and '.join(columns)} as the {role}")
    # Without times, nothing says that one sheet or trial goes on from another.
    return replace(options, id=(grid.parts,)) if grid.parts and not options.time and not options.id else options


def _repeats_a_name(column: pd.Series) -> bool:
    which, words = cells.distinct_texts(column)
    return bool((np.bincount(which)[words != ""] > 1).any())


def _is_measured(column: pd.Series) -> bool:
    """Whether it has many different numbers, which do not persist as labels do."""
    changes = (np.diff(pd.to_numeric(column.iloc[:SAMPLED_ROWS], errors="coerce").dropna()) != 0).sum()
    if not changes:
        return False
    values = pd.to_numeric(column.iloc[:: 1 + len(column) // 100_000], errors="coerce").dropna()
    is_varied = values.nunique() > max(5, min(50, len(values) / 3))
    return bool(is_varied and changes > 0.2 * min(len(values), SAMPLED_ROWS))


def _class_column(grid: Grid, taken: set[str | None], options: Options) -> list[str]:
    """In a table without names: a last column of words that repeat."""
    last = grid.cells.columns[-1]
    is_text = last not in taken and cells.numbers(grid, last, options) is None and not _has_digits(grid.cells[last])
    return [last] if is_text and 1 < grid.cells[last].nunique() < min(100, len(grid.cells)) else []


def taken_columns(grid: Grid, options: Options) -> set[str | None]:
    return {grid.find(name) for role in ROLES for name in getattr(options, role)}


def find_channels(grid: Grid, options: Options, notes: list[str]) -> tuple[str, ...]:
    """The columns of numbers that have no role, and are neither row numbers nor a second clock."""
    taken = taken_columns(grid, options)
    columns = {name: cells.numbers(grid, name, options) for name in grid.cells if name not in taken}
    numeric = {name: values for name, values in columns.items() if values is not None and not np.isnan(values).all()}
    nameless = {unnamed(index) for index, name in enumerate(grid.heading.names) if not name}
    unread = [name for name in columns if name not in numeric and name not in (*nameless, grid.parts)]
    if words := [name for name in unread if grid.cells[name].notna().any()]:
        mixed = [name for name in words if cells.text(grid.cells[name].iloc[:20]).str.contains(r"\d").mean() > 0.5]
        if plain := [name for name in words if name not in mixed]:
            notes.append(
                f"left out columns without numbers: {listed(plain, 20)}; if one holds labels, give {option('label')}"
            )
        for name in mixed[:3]:
            notes.append(
                f"left out {name}, since cells such as {cells.text(grid.cells[name].iloc[:1]).iloc[0][:30]!r} are no "
                f"numbers; if it has a role, give {option('time')}, {option('id')} or {option('label')}"
            )
        if len(mixed) > 3:
            notes.append(f"left out other such columns: {listed(mixed[3:], 20)}")
    index = nameless & {unnamed(0)}
    counting = [name for name, values in numeric.items() if name in index or _keeps_count(grid, name, values, options)]
    counting = [name for name in counting if name not in {*map(grid.find, options.measurements)}]
    if len(counting) < len(numeric) and counting:
        notes.append(f"left out columns that count the rows or the time: {listed(counting)}")
        numeric = {name: values for name, values in numeric.items() if name not in counting}
    return tuple(numeric)


def _words(name: str) -> set[str]:
    """A name's words in lower case, without a unit in brackets."""
    return set(re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])|[(\[].*", " ", name).casefold()))


def _rises(values: np.ndarray) -> bool:
    """Whether a column keeps one direction, and does move."""
    steps = np.sign(np.diff(values[:SAMPLED_ROWS]).astype(float))
    if not len(steps) or max((steps >= 0).mean(), (steps <= 0).mean()) < RISING_SHARE:
        return False
    return bool(abs(steps.sum()) >= min(2, len(steps)) and abs(steps.sum()) > 0.6 * np.abs(steps).sum())


def _is_even(values: np.ndarray) -> bool:
    """Whether the distinct values lie one step apart from 0 or 1, in whatever order the rows come."""
    steps = np.diff(np.unique(values))
    return bool(len(steps) and np.isclose(steps, steps.min(), rtol=0.05).mean() > 0.9 and values.min() in (0, 1))


def _keeps_count(grid: Grid, name: str, values: np.ndarray, options: Options) -> bool:
    words = _words(name)
    if options.series_per_row or len(values) < 3:
        return False
    if words & CLOCK_WORDS - {"t", "year"} and options.time:
        return _rises(values)
    # Under names that take several lines, pandas writes its index first.
    if (words and words <= COUNTER_WORDS) or (len(grid.heading.lines) > 1 and name == grid.cells.columns[0]):
        steps = np.diff(values)
        skips_some = "packet" in words and (steps > 0).mean() >= RISING_SHARE
        return bool((steps == 1).mean() >= RISING_SHARE or skips_some or not np.ptp(values))
    return False


def _time_columns(grid: Grid, free: list[str], options: Options, notes: list[str]) -> list[str]:
    """A date beside a time of day, else a column named as a clock, else dates under any name."""
    sample = replace(grid, cells=grid.cells.iloc[:SAMPLED_ROWS])
    usual = [name for word in USUAL_NAMES["time"] if word != "t" and (name := grid.find(word)) in free]
    written = [name for name in free if grid.cells[name].dtype.kind not in "fiub" and _has_digits(sample.cells[name])]
    named = [name for name in free if _words(name) & CLOCK_WORDS]
    index = [name for name in free[:1] if name == unnamed(0) and not grid.heading.names[0]]
    kinds = {name: _kind(sample, name, options) for name in dict.fromkeys([*usual, *named, *written[:8], *index])}
    dates, faces = ([name for name in kinds if kinds[name] == kind] for kind in ("date", "time of day"))
    if dates and faces:
        return [dates[0], faces[0]]
    parts = _date_parts(grid, free)
    if len(parts) > 1 and not usual and not {"date", "date and time"} & {*kinds.values()}:
        if options.id or not grid.cells.duplicated(parts).any():
            return parts
        notes.append(f"{listed(parts)} repeat, so they are channels; to make them the time, give {option('id')}")
        return []
    if usual and not (kinds[usual[0]] == "date" and "date and time" in kinds.values()):
        return usual[:1]
    for name, kind in sorted(kinds.items(), key=lambda entry: entry[1] != "date and time"):
        if kind != "none" and _keeps_time(sample, name, kind, name in named, options):
            return [name]
    return []


def _date_parts(grid: Grid, free: list[str]) -> list[str]:
    """The columns of a year, a month and so on, as far as they go; or of a year and a quarter, week or day."""

    def first_of(names: Iterable[str]) -> str:
        return next((column for name in names if (column := grid.find(name)) and column in free), "")

    parts = list(takewhile(bool, map(first_of, PART_NAMES.values())))
    other = first_of(chain(*YEAR_PARTS.values()))
    return [*parts, other] if len(parts) == 1 and other else parts


def _keeps_time(sample: Grid, name: str, kind: str, named: bool, options: Options) -> bool:
    """Whether a column that could be the clock moves like one. A lap time or a date of birth does not."""
    if kind == "unclear":
        return True
    values = read_clock(sample, [name], options).times.values
    if kind != "number":
        return _rises(values) or pd.Index(values).is_unique
    if not named:
        return bool(len(values) > 2 and values[0] > 1 and not np.ptp(np.diff(values)))
    # A column called T is more often a temperature, and a year may stand beside a finer clock.
    if _words(name) & CLOCK_WORDS <= {"t", "year"}:
        steps = np.diff(values)
        steady = len(steps) > 2 and (np.abs(steps - np.median(steps)) < 0.3 * np.median(steps)).mean() > RISING_SHARE
        return bool(steady) or _is_even(values)
    return _rises(values) or _is_even(values)


def _has_digits(column: pd.Series) -> bool:
    return bool(cells.text(column.iloc[:5]).str.contains(r"\d[-/:.]\d+[-/:.]\d|\d:\d\d|\d{4}|[a-z]{3}.\d\d").all())


def _kind(sample: Grid, name: str, options: Options) -> str:
    try:
        clock = read_clock(sample, [name], options)
    except InputError as error:
        # Leading dates with a flaw are still the time, so that the flaw is named.
        if name == sample.cells.columns[0] and "other rows" in str(error) and _has_digits(sample.cells[name]):
            return "unclear"
        if "day first" not in str(error):
            return "none"
        return "unclear" if cells.text(sample.cells[name].iloc[:20]).str.contains(":").any() else "date"
    values = clock.times.local
    if values.dtype.kind != "M":
        return "time of day" if clock.spelling else "number"
    return "date" if (values == values.astype("datetime64[D]")).all() else "date and time"

"""Tables whose time runs across the columns, reshaped so that a row is a frame."""

import calendar
import re
from dataclasses import replace

import numpy as np
import pandas as pd

from mien.errors import InputError
from mien.io.options import Options, listed, option
from mien.io.tables import cells
from mien.io.tables.grid import Grid, Heading
from mien.io.tables.pieces import TOTAL

FEWEST_TIMES = 4
# A year may have a mark in front, as X2001 does, or a remark behind, as 2001 [YR2001] does.
YEAR = re.compile(r"[XYF]?((?:1[6-9]|20)\d\d)(?:\.0| \[.*\])?")
DATE = re.compile(
    r"(?i)\d{1,4}([-/.])\d\d?\1\d{1,4}([ T][\d:]+)?|\d{4}([-M]\d\d|\W?Q[1-4])|Q[1-4]\W?\d{4}|[a-z]{3,9}[ -]\d{4}"
)
MONTHS = {name.lower(): n for names in (calendar.month_name, calendar.month_abbr) for n, name in enumerate(names) if n}
MONTHS["sept"] = 9


def times_among(names: list[str]) -> dict[str, str]:
    """The names that are dates, or years in even steps, with their times. Empty unless they are most of the names."""
    years = {name: match[1] for name in names if (match := YEAR.fullmatch(name))}
    steps = np.diff(sorted(map(int, years.values())))
    is_even = len(steps) and steps.all() and np.median(steps) in (1, 5, 10)
    times = years if is_even else {name: name for name in names if DATE.fullmatch(name)}
    return times if len(times) >= max(FEWEST_TIMES, len(names) / 2) else {}


def reshaped(grid: Grid, options: Options, notes: list[str]) -> Grid | None:
    """A long table with the columns id, time and value; or None if rows are frames already."""
    names = [name for name in grid.cells if name not in {*map(grid.find, options.ignore)}]
    months = {name: MONTHS[name.lower().rstrip(".")] for name in names if name.lower().rstrip(".") in MONTHS}
    times = times_among(names)
    if options.time or options.measurements or not (times or sorted(months.values()) == list(range(1, 13))):
        return None
    across = list(times or months)
    others = [name for name in names if name not in (times or months)]
    columns = [cells.numbers(grid, name, options) for name in across]
    if words := [name for name, column in zip(across, columns) if column is None]:
        raise InputError(f"{grid.source}, column {words[0]}: expected numbers, found text")
    values = np.array(columns).T
    taken = [] if times else [name for name in others if _holds_years(grid.cells[name])][:1]
    if times:
        stamps = np.tile(list(times.values()), (len(values), 1))
    elif taken:
        years = cells.text(grid.cells[taken[0]]).str.extract(f"^{YEAR.pattern}$")[0]
        if not (dated := years.notna().to_numpy()).all():
            notes.append(f"left out row(s) without a year: {listed(list(grid.cells.index[~dated]))}")
            grid = replace(grid, cells=grid.cells[dated])
            values = values[dated]
            years = years[dated]
        stamps = np.array([[f"{year}-{month:02}-01" for month in months.values()] for year in years])
    else:
        notes.append(f"took the months {across[0]} to {across[-1]} as channels, since no column has years")
        return None
    ids = [*map(grid.column, options.id)] or _naming(grid, [name for name in others if name not in taken], taken)
    kept = [*map(grid.column, (*options.label, *options.covariates))]
    notes.append(
        f"took the columns {across[0]} to {across[-1]} as times; if they are channels, give {option('measurements')}"
    )
    if left := [name for name in others if name not in (*taken, *ids, *kept)]:
        notes.append(f"left out the column(s) {listed(left)}, which are not among those times")
    if (empty := np.isnan(values).all(1)).any():
        notes.append(f"left out row(s) without numbers: {listed(list(grid.cells.index[empty]))}")
    if len(values) > 2 and ids and TOTAL.fullmatch(str(grid.cells[ids[0]].iloc[-1]).strip()):
        notes.append(f"{grid.place(grid.cells.index[-1])}: left out the row of totals")
        values[-1] = np.nan
    rows, places = np.nonzero(~np.isnan(values))
    keys = ["/".join(parts) for parts in zip(*(cells.text(grid.cells[name]) for name in ids))]
    keys = keys or [str(row if times else 0) for row in range(len(values))]
    long = pd.DataFrame({"id": np.array(keys)[rows], "time": stamps[rows, places], "value": values[rows, places]})
    long = long.assign(**{name: grid.cells[name].to_numpy()[rows] for name in kept}).set_axis(grid.cells.index[rows])
    return replace(Grid.of(long, grid.source, Heading(list(long.columns))), separator=grid.separator)


def _holds_years(column: pd.Series) -> bool:
    return bool(cells.text(column).str.fullmatch(YEAR.pattern).mean() > 0.5)


def _naming(grid: Grid, names: list[str], taken: list[str]) -> list[str]:
    """The fewest leading columns of text that tell the rows apart; failing that, of any kind."""
    worded = [name for name in names if grid.cells[name].dtype.kind not in "fiub"]
    tried = [columns[:count] for columns in (worded, names) for count in range(len(columns) + 1)]
    return next((ids for ids in tried if ids + taken and not grid.cells.duplicated(ids + taken).any()), [])

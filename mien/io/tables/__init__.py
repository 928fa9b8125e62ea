"""Tables as sequences. A format's reader gives a `Grid`; its columns get roles; what was read is checked."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from mien.data.poses import LEAST, points_of
from mien.data.sequences import Layout, Sequences, frame_index
from mien.errors import InputError
from mien.io.files import PathLike
from mien.io.formats import TABLE, format_of, writable
from mien.io.option_names import LAYOUT, ROLES
from mien.io.options import Options, listed, option
from mien.io.tables.across import reshaped
from mien.io.tables.grid import Grid, column_key
from mien.io.tables.long import LongTable, no_channels
from mien.io.tables.pieces import without_total
from mien.io.tables.roles import find_channels, guessed_roles, remembered_roles
from mien.io.tables.side_by_side import joined
from mien.io.tables.wide import series_on_rows, with_label_column


def read_grid(path: Path, options: Options, like: Layout | None = None, as_text: bool = False) -> Grid:
    """With `as_text`, no cell of a text file is turned into a number."""
    kind = format_of(path)
    if not kind or kind.kind != TABLE:
        raise InputError(f"{path} is not a table: expected one of {' '.join(writable(TABLE))}")
    return kind.module.read(path, options, like, as_text)


def combine(files: dict[str, Path], options: Options, like: Layout | None) -> Sequences:
    return read_tables(files, options, like)[0]


def read_tables(
    files: dict[str, Path] | list[pd.DataFrame], options: Options, like: Layout | None
) -> tuple[Sequences, LongTable | None]:
    """The sequences, and what knows the row of each frame."""
    told = like.options if like else {}
    given = options
    options = options.over({name: value for name, value in told.items() if name not in LAYOUT})
    notes: list[str] = []
    if options.join and isinstance(files, dict) and len(files) > 1:
        return _side_by_side(files, options, like), None
    if isinstance(files, list):
        grids = {str(number): Grid.of_frame(table, decimal=options.decimal) for number, table in enumerate(files)}
    else:
        empty = [name for name, file in files.items() if not file.stat().st_size and len(files) > 1]
        grids = {name: read_grid(file, options, like) for name, file in files.items() if name not in empty}
        if empty:
            notes.append(f"left out empty file(s): {listed(empty)}")
    if not grids:
        raise InputError(f"every table is empty: {listed(list(files))}")
    # A model that was fitted to rows as frames goes on reading them so.
    may_reshape = not like or like.details.get("is_across")
    if like and may_reshape:
        options = options.over({"covariates": like.covariates})
    across = {name: reshaped(grid, options, notes) for name, grid in grids.items()} if may_reshape else {}
    if across and all(across.values()):
        notes += next(iter(grids.values())).heading.notes
        return _across({name: grid for name, grid in across.items() if grid}, options, like, notes), None
    # Notes on reshaping do not hold when only some tables could be reshaped, since then none is.
    notes = [] if any(across.values()) else notes.copy()
    grids = _with_all_columns(grids)
    main = _main_grid(grids, like)
    for name in (name for role in (*ROLES, "measurements") for name in getattr(given, role)):
        main.column(name)
    notes += main.heading.notes
    notes += [note for grid in grids.values() for note in grid.heading.notes if note.endswith("a gap there")]
    has_roles = like is not None and "roles" in like.details
    roles = remembered_roles(main, options, like, notes) if like and has_roles else guessed_roles(main, options, notes)
    if roles.series_per_row:
        roles = roles if has_roles else with_label_column(main, roles, notes)
        return series_on_rows(grids, roles, options.frame_rate or (like and like.frame_rate) or None, notes), None
    if like and not has_roles:
        roles = _without(roles, like.columns, given)
    channels = (like and like.columns) or _channels_of(main, grids, roles, notes)
    sure = {channels[at] for point in points_of(channels) for key, at in point.items() if key in LEAST}
    if sure and not like:
        channels = tuple(name for name in channels if name not in sure)
        notes.append(
            "took the columns as tracked points: one of low likelihood is a gap, and the likelihood is no channel"
        )
    if not channels:
        raise no_channels(main)
    others = [name for name, grid in grids.items() if grid is not main and not _fits(grid, channels)]
    if others and isinstance(files, list):
        raise InputError(f"DataFrame {others[0]} lacks the channels {listed(channels)}")
    if timed := [name for name in others if _has_measurements(grids[name], roles)]:
        raise InputError(
            f"{grids[timed[0]].source} has other channels than {main.source}; to put tables side by side, give "
            f"{option('join', True)}; otherwise name one file, or keep them in separate folders"
        )
    if others:
        notes.append(f"left out table(s) with other columns: {listed(others)}")
    grids = {name: grid for name, grid in grids.items() if name not in others}
    grids = {name: without_total(grid, roles, notes) for name, grid in grids.items()}
    table = LongTable(grids, roles, channels, like, notes)
    return table.sequences, table


def _channels_of(main: Grid, grids: dict[str, Grid], roles: Options, notes: list[str]) -> tuple[str, ...]:
    """The main table's channels, and those that are empty in it but not in another table with its columns."""
    present = set(find_channels(main, roles, notes))
    empty = [name for name in main.cells if name not in present and main.cells[name].isna().all()]
    for grid in grids.values():
        if any(name not in present and grid.find(name) and grid.cells[grid.find(name)].notna().any() for name in empty):
            present |= {main.find(name) or "" for name in find_channels(grid, roles, [])} & set(empty)
    return tuple(name for name in main.cells if name in present)


def _across(grids: dict[str, Grid], options: Options, like: Layout | None, notes: list[str]) -> Sequences:
    """From grids that `reshaped` made. A model notes that, and reshapes later files too."""
    roles = replace(options, id=("id",), time=("time",), ignore=(), series_per_row=False)
    sequences = LongTable(grids, roles, ("value",), like, notes).sequences
    return replace(sequences, layout=replace(sequences.layout, details=sequences.layout.details | {"is_across": True}))


def _side_by_side(files: dict[str, Path], options: Options, like: Layout | None) -> Sequences:
    parts = {name: read_tables({name: file}, replace(options, join=False), None)[0] for name, file in files.items()}
    sequences = read_tables([joined(parts)], Options(time=("time",), absent=options.absent), like)[0]
    notes = (*(note for part in parts.values() for note in part.notes), *sequences.notes)
    details = sequences.layout.details | {"options": options.remembered()}
    return replace(sequences, notes=notes, layout=replace(sequences.layout, details=details))


def _without(roles: Options, channels: tuple[str, ...], given: Options) -> Options:
    """A model's channels never take a role that was only guessed."""
    keys = set(map(column_key, channels))
    guessed = [role for role in ROLES if role not in given.given()]
    return replace(roles, **{r: tuple(n for n in getattr(roles, r) if column_key(n) not in keys) for r in guessed})  # type: ignore[arg-type]


def _main_grid(grids: dict[str, Grid], like: Layout | None) -> Grid:
    """The first table of the set of columns that holds most numbers, or that a model reads."""
    groups: dict[frozenset[str], list[Grid]] = {}
    for grid in grids.values():
        groups.setdefault(frozenset(map(column_key, grid.cells.columns)), []).append(grid)

    def size(group: list[Grid]) -> tuple[bool, int]:
        n_numeric = sum(dtype.kind in "fiub" for dtype in group[0].cells.dtypes)
        return not like or _fits(group[0], like.columns), n_numeric * sum(len(grid.cells) for grid in group)

    return max(groups.values(), key=size)[0]


def _with_all_columns(grids: dict[str, Grid]) -> dict[str, Grid]:
    """Where tables share most of their channels, one that lacks a channel gets it as a gap."""
    numeric = {
        name: {column_key(column): column for column, dtype in grid.cells.dtypes.items() if dtype.kind in "fiub"}
        for name, grid in grids.items()
    }
    kinds = list({frozenset(keys): keys for keys in numeric.values()}.values())
    completed = {}
    for name, grid in grids.items():
        present = set(numeric[name])
        kindred = [keys for keys in kinds if 2 * len(present & set(keys)) >= max(1, len(present | set(keys)))]
        lacking = list(dict.fromkeys(column for keys in kindred for column in keys.values() if not grid.find(column)))
        completed[name] = replace(grid, cells=grid.cells.reindex(columns=[*grid.cells, *lacking])) if lacking else grid
        if lacking:
            grid.heading.notes.append(f"{grid.source} lacks {listed(lacking)}, which is a gap there")
    return completed


def _has_measurements(grid: Grid, roles: Options) -> bool:
    """Whether a table has the time column of the others, and numbers beside it."""
    times = [grid.find(name) for name in roles.time]
    has_numbers = any(dtype.kind in "fiu" for name, dtype in grid.cells.dtypes.items() if name not in times)
    return bool(times and all(times) and has_numbers and grid.cells[times[0]].nunique() > 0.9 * len(grid.cells) > 2)


def _fits(grid: Grid, channels: tuple[str, ...]) -> bool:
    """Whether a table is meant to be read with these channels. If it then lacks one, that is an error."""
    return 2 * sum(grid.find(name) is not None for name in channels) > len(channels)


def content(sequences: Sequences) -> pd.DataFrame:
    """One long table: id, time and channels. A single unnamed sequence has its channels alone."""
    table = pd.DataFrame(np.concatenate(sequences.arrays), columns=sequences.columns)
    if sequences.ids == [""]:
        return table
    front = frame_index(sequences).drop(columns="frame")
    return pd.concat([front.drop(columns=table.columns, errors="ignore"), table], axis=1)


def write_table(path: PathLike, table: pd.DataFrame) -> None:
    """Write CSV, TSV, xlsx or Parquet, with numbers to full precision. Text stays text in a spreadsheet."""
    kind = format_of(Path(path))
    if not kind or kind.kind != TABLE:
        raise InputError(f"{path}: a table is written as one of {', '.join(writable(TABLE))}")
    kind.module.write(path, table)

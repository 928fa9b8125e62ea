"""Writing tables back with their gaps filled, and everything else as it was."""

from pathlib import Path

import numpy as np
import pandas as pd

from mien.data.sequences import Sequences, frame_labels
from mien.errors import InputError
from mien.io.formats import format_of
from mien.io.options import Options
from mien.io.tables import cells, content, write_table
from mien.io.tables.grid import Grid, Heading
from mien.io.tables.long import LongTable


def write_filled(path: Path, table: LongTable, filled: list[np.ndarray], notes: list[str]) -> int:
    """Write a single file's table with its gaps taken from `filled`, and count them. No row is added."""
    (grid,) = table.grids.values()
    changes = table.changes(filled)
    source = format_of(grid.source)
    target = format_of(path)
    if source and source is target and source.module.can_patch(grid, path):
        return source.module.patch(path, grid, changes, notes)
    columns = _typed(grid, table.roles)
    for name, values in changes.items():
        columns[name] = pd.Series(cells.numbers(grid, name, table.roles), grid.cells.index).fillna(values)
    has_own_names = all(grid.heading.names) and not grid.parts
    write_table(path, columns.set_axis(grid.heading.names, axis=1) if has_own_names else columns)
    return sum(map(len, changes.values()))


def joined_table(filled: Sequences, table: LongTable | None) -> pd.DataFrame:
    """Sequences as one table, with an id, a row for each frame, and any other columns that they came with."""
    joined = content(filled)
    labels = frame_labels(filled)
    if table:
        rest = _typed(Grid(table.other_columns(), "", Heading([])), table.roles)
        joined = pd.concat([joined, rest.rename(columns={n: f"{n} in the file" for n in rest if n in joined})], axis=1)
    if filled.classes and not (table and table.roles.label) and "label" not in joined:
        joined["label"] = labels
    return joined


def _typed(grid: Grid, roles: Options) -> pd.DataFrame:
    """The cells, with a column of text made numbers where that loses nothing. Ids and times stay as they are."""
    table = grid.cells.copy()
    kept = {grid.find(name) for name in (*roles.id, *roles.time)}
    for name in (name for name in table if name not in kept and pd.api.types.is_string_dtype(table[name].dtype)):
        try:
            values = cells.numbers(grid, name, Options(decimal=roles.decimal))
        except InputError:
            continue
        if values is not None and not cells.text(table[name]).str.match(r"0\d|\+|\d{16}|(?i:true|false)").any():
            table[name] = values
    return table

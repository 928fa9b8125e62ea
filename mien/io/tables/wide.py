"""Tables with a whole series on each row, as in the UCR archive."""

from dataclasses import replace

import numpy as np

from mien.data.sequences import Layout, Sequences
from mien.errors import InputError
from mien.io.option_names import ROLES
from mien.io.options import Options, option
from mien.io.tables import cells, doubts
from mien.io.tables.grid import Grid
from mien.io.tables.roles import find_channels


def with_label_column(grid: Grid, roles: Options, notes: list[str]) -> Options:
    """Without a named one, the labels are the first or the last column, if it alone holds text or whole numbers."""
    if roles.label or grid.cells.shape[1] < 3:
        return roles

    def is_classes(name: str) -> bool:
        values = cells.numbers(grid, name, roles)
        return values is None or not (values % 1).any()

    names = [name for name in grid.cells if name not in {*map(grid.find, (*roles.id, *roles.ignore))}]
    ends = [name for name in (names[0], names[-1]) if is_classes(name)]
    if not ends or (grid.heading.lines and is_classes(names[len(names) // 2])):
        notes.append(f"found no labels; {option('label')} names their column")
        return roles
    notes.append(f"took the column {ends[0]} as the label")
    return replace(roles, label=(ends[0],))


def series_on_rows(grids: dict[str, Grid], roles: Options, frame_rate: float | None, notes: list[str]) -> Sequences:
    """Each row's numbers are one channel. Empty cells at a row's end are not part of its series."""
    if roles.time or roles.covariates:
        raise InputError(f"{option('series_per_row', True)} leaves no column for a time or a covariate")
    arrays, ids, labels = [], [], []
    for name, grid in grids.items():
        columns = [cells.numbers(grid, column, roles) for column in find_channels(grid, roles, notes)]
        values = np.array(columns).reshape(len(columns), len(grid.cells)).T
        if (empty := np.isnan(values).all(1)).any():
            raise InputError(f"{grid.first_place(empty)} has no numbers")
        values = doubts.without_fills(values.ravel(), "the series", notes).reshape(values.shape)
        places = grid.cells.index.repeat(len(columns))
        notes += doubts.fill_values({"the series": values.ravel()}, lambda at: grid.place(places[at]))  # noqa: B023
        arrays += [row[: np.flatnonzero(~np.isnan(row))[-1] + 1, None] for row in values]
        parts = [cells.text(grid.cells[grid.column(column)]) for column in roles.id]
        names = map("/".join, zip(*parts)) if parts else map(str, range(len(values)))
        prefix = f"{name}/" if len(grids) > 1 else ""
        ids += [prefix + key for key in names]
        label = grid.find(roles.label[0]) if roles.label else None
        labels += list(cells.labels(grid.cells[label], roles)) if label else [None] * len(values)
    details = {"roles": roles.stored(ROLES), "options": roles.remembered()}
    return Sequences(arrays, ids, labels, layout=Layout("table", (), (), frame_rate, details), notes=tuple(notes))

"""A table of points on the ground."""

from pathlib import Path

import pandas as pd

from mien.errors import InputError
from mien.io.files import existing
from mien.io.options import Options
from mien.io.tables import cells, read_grid


def read_points(path: Path) -> pd.DataFrame:
    """Its columns of numbers. Without a header they are numbered."""
    grid = read_grid(existing(path), Options())
    columns = {name: cells.numbers(grid, name, Options()) for name in grid.cells}
    table = pd.DataFrame({name: values for name, values in columns.items() if values is not None})
    for name, values in table.items():
        is_coordinate = (name.lower()[:1] in "xyz" and len(name.split()[0]) == 1) or not grid.heading.lines
        if is_coordinate and values.hasnans:
            raise InputError(f"{grid.first_place(values.isna().to_numpy())}: the point lacks its {name}")
    return table if any(grid.heading.names) else pd.DataFrame(table.to_numpy())

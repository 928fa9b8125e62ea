"""Parquet tables."""

from pathlib import Path

import pandas as pd

from mien.data.sequences import Layout
from mien.errors import optional
from mien.io.files import PathLike, atomic, reading
from mien.io.options import Options
from mien.io.tables.grid import Grid


def read(path: Path, options: Options, like: Layout | None, as_text: bool = False) -> Grid:
    with reading(path, optional("pyarrow", "tables").ArrowException):
        return Grid.of_frame(pd.read_parquet(path), str(path), options.decimal)


def can_patch(grid: Grid, path: Path) -> bool:
    return False


def write(path: PathLike, table: pd.DataFrame) -> None:
    optional("pyarrow", "tables")
    mixed = [name for name in table if pd.api.types.infer_dtype(table[name]) in ("mixed-integer", "mixed")]
    scalar = [name for name in mixed if table[name].map(pd.api.types.is_scalar).all()]
    with atomic(path) as partial:
        table.astype(dict.fromkeys(scalar, "string")).to_parquet(partial, index=False)

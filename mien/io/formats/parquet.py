"""Parquet tables."""

from pathlib import Path

import pandas as pd

from mien.data.sequences import Layout
from mien.errors import check_limit, check_memory, optional
from mien.io.files import PathLike, atomic, reading
from mien.io.options import Options
from mien.io.tables.grid import Grid

# A small file can unpack to a very large table, of which reading holds several copies.
BYTES_A_CELL = 48


def read(path: Path, options: Options, like: Layout | None, as_text: bool = False) -> Grid:
    with reading(path, optional("pyarrow", "tables").ArrowException):
        sizes = optional("pyarrow.parquet", "tables").read_metadata(path)
        check_limit("frames in a sequence", sizes.num_rows, path)
        check_memory(BYTES_A_CELL * sizes.num_rows * sizes.num_columns, f"reading {path}", "read a part of it")
        return Grid.of_frame(pd.read_parquet(path), str(path), options.decimal)


def can_patch(grid: Grid, path: Path) -> bool:
    return False


def write(path: PathLike, table: pd.DataFrame) -> None:
    optional("pyarrow", "tables")
    mixed = [name for name in table if pd.api.types.infer_dtype(table[name]) in ("mixed-integer", "mixed")]
    scalar = [name for name in mixed if table[name].map(pd.api.types.is_scalar).all()]
    with atomic(path) as partial:
        table.astype(dict.fromkeys(scalar, "string")).to_parquet(partial, index=False)


def first_row(path: Path) -> list[str]:
    with reading(path, optional("pyarrow", "tables").ArrowException):
        return optional("pyarrow.parquet", "tables").read_schema(path).names

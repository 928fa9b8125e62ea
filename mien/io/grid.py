"""A table as cells: found in a CSV, xlsx or Parquet file, and written back with some cells changed."""

import csv
import io
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import clevercsv
import numpy as np
import pandas as pd

from mien.data.names import name_key
from mien.errors import InputError, optional
from mien.io.arrays import FAILURES
from mien.io.files import PathLike, atomic, encoded_like, read_text, reading

TEXT_SUFFIXES = (".csv", ".tsv", ".txt")
SUFFIXES = (*TEXT_SUFFIXES, ".xlsx", ".parquet")
DELIMITERS = [",", ";", "\t", "|"]
SNIFFED_LINES = 60


@dataclass(frozen=True)
class Grid:
    cells: pd.DataFrame
    """Columns carry the header's names, and the index the row's number in the file."""
    source: str
    positions: list[int]
    """Where each column stands in the file."""
    delimiter: str = ""

    def place(self, row: Any) -> str:
        return f"{self.source}, {'line' if self.delimiter else 'row'} {row}"

    def find(self, name: str) -> str | None:
        """The column with this name, in any letter case."""
        matches = [column for column in self.cells if name_key(column) == name_key(name)]
        return name if name in matches else next(iter(matches), None)

    def column(self, name: str) -> str:
        found = self.find(name)
        if found is None:
            raise InputError(f"{self.source} has no column {name!r}; it has {', '.join(self.cells.columns[:40])}")
        return found


def grid_of(frame: pd.DataFrame, source: str = "the DataFrame") -> Grid:
    cells = frame.reset_index(drop=not any(frame.index.names) and not isinstance(frame.index, pd.DatetimeIndex))
    cells = cells.set_axis([str(name).strip() for name in cells.columns], axis=1).set_axis(np.arange(1, len(cells) + 1))
    return _checked(Grid(cells, source, list(range(cells.shape[1]))))


def read_grid(path: Path) -> Grid:
    suffix = path.suffix.lower()
    if suffix == ".parquet":
        with reading(path, optional("pyarrow", "tables").ArrowException):
            return grid_of(pd.read_parquet(path), str(path))
    if suffix == ".xlsx":
        with reading(path, *FAILURES, LookupError, TypeError):
            sheet = optional("openpyxl", "tables").load_workbook(path, data_only=True).worksheets[0]
            rows = {
                number: ["" if cell is None else str(cell) for cell in row]
                for number, row in enumerate(sheet.values, 1)
            }
        return _below_header(rows, str(path), "")
    text = read_text(path)
    delimiter = _delimiter(text, "\t" if suffix == ".tsv" else ",")
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    with reading(path, csv.Error):
        numbered = [(reader.line_num, row) for row in reader]
    return _below_header(dict(numbered), str(path), delimiter)


def _delimiter(text: str, usual: str) -> str:
    """Sniffed from the header down, since decimal commas make the rows alone ambiguous."""
    lines = [line[:5000] for line in text[:1_000_000].splitlines() if line.strip()][:SNIFFED_LINES]
    in_every_row = [mark for mark in DELIMITERS if sum(mark in line for line in lines) > 0.5 * len(lines)]
    if len(in_every_row) < 2:
        return in_every_row[0] if in_every_row else usual
    dialect = clevercsv.Sniffer().sniff("\n".join(lines), delimiters=in_every_row)
    return dialect.delimiter if dialect and dialect.delimiter else in_every_row[-1]


def _below_header(rows: dict[int, list[str]], source: str, delimiter: str) -> Grid:
    """The header is the first row that is about as full as the table. Rows above it are a title."""
    filled = {number: len(row) - row.count("") for number, row in rows.items() if "".join(row).strip()}
    if not filled:
        raise InputError(f"{source} is empty")
    fullest = max(list(filled.values())[:SNIFFED_LINES])
    typical = Counter(len(rows[number]) for number in reversed(filled)).most_common(1)[0][0]
    first = next(
        (n for n, count in filled.items() if count > fullest / 2 and len(rows[n]) >= typical - 1), next(iter(filled))
    )
    header = [name.strip() for name in rows[first]]
    # With one column, a blank line between values is a gap.
    last = max(filled)
    body = [number for number in (filled if len(header) > 1 else rows) if first < number <= last]
    for number in body:
        row = rows[number]
        if len(row) != len(header):
            if "".join(row[len(header) :]).strip() or (len(header) > 1 and any(header[len(row) :])):
                raise InputError(
                    f"{source}, line {number}: expected {len(header)} cells as in the header, found {len(row)}"
                )
            rows[number] = (row + [""] * len(header))[: len(header)]
    if all(_is_number(name) for name in header if name) and header != [str(i) for i in range(len(header))]:
        body, header = [first, *body], [str(index) for index in range(len(header))]
    positions = [index for index, name in enumerate(header) if name]
    cells = pd.DataFrame([rows[number] for number in body], index=body, columns=header, dtype=object).iloc[:, positions]
    return _checked(Grid(cells, source, positions, delimiter))


def _is_number(text: str) -> bool:
    try:
        float(text.replace(",", "."))
    except ValueError:
        return False
    return True


def _checked(grid: Grid) -> Grid:
    if grid.cells.empty:
        raise InputError(f"{grid.source} has no rows of data")
    if grid.cells.columns.has_duplicates:
        raise InputError(
            f"{grid.source} has two columns named {grid.cells.columns[grid.cells.columns.duplicated()][0]!r}"
        )
    return grid


def write_changed(path: PathLike, grid: Grid, changes: dict[tuple[int, str], float], decimal: str) -> None:
    """Write a grid's file again with new numbers at (row, column), in the format that `path` names."""
    source, suffix = Path(grid.source), Path(path).suffix.lower()
    positions = dict(zip(grid.cells.columns, grid.positions))
    if grid.delimiter and suffix in TEXT_SUFFIXES:
        by_row: dict[int, dict[int, str]] = {}
        for (row, column), value in changes.items():
            by_row.setdefault(row, {})[positions[column]] = f"{value:.7g}".replace(".", decimal)
        with atomic(path) as partial:
            partial.write_bytes(encoded_like(source, _changed_text(read_text(source), grid.delimiter, by_row)))
    elif suffix == source.suffix.lower() == ".xlsx":
        book = optional("openpyxl", "tables").load_workbook(source)
        for (row, column), value in changes.items():
            book.worksheets[0].cell(row, positions[column] + 1, value)
        with atomic(path) as partial:
            book.save(partial)
    else:
        typed = source.suffix.lower() == ".parquet"
        cells = grid.cells.astype({column: float if typed else object for _, column in changes})
        for (row, column), value in changes.items():
            cells.at[row, column] = value if typed else f"{value:.7g}".replace(".", decimal)
        write_table(path, cells)


def _changed_text(text: str, delimiter: str, changes: dict[int, dict[int, str]]) -> str:
    lines, out, done = io.StringIO(text, newline="").readlines(), io.StringIO(), 0
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    for row in reader:
        raw, done = "".join(lines[done : reader.line_num]), reader.line_num
        if done in changes:
            cells = [changes[done].get(index, cell) for index, cell in enumerate(row or [""])]
            csv.writer(out, delimiter=delimiter, lineterminator=raw[len(raw.rstrip("\r\n")) :]).writerow(cells)
        else:
            out.write(raw)
    return out.getvalue()


def write_table(path: PathLike, table: pd.DataFrame) -> None:
    """Write CSV, TSV, xlsx or Parquet. Text that a spreadsheet would run as a formula stays text."""
    suffix = _table_suffix(path)
    with atomic(path) as partial:
        if suffix == ".parquet":
            optional("pyarrow", "tables")
            table.to_parquet(partial, index=False)
            return
        table = table.rename(columns=_as_text)
        table = table.apply(lambda column: column if column.dtype.kind in "fiubM" else column.map(_as_text))
        if suffix == ".xlsx":
            optional("openpyxl", "tables")
            table.to_excel(partial, index=False)
        else:
            table.to_csv(partial, index=False, sep="\t" if suffix == ".tsv" else ",", float_format="%.7g")


def _table_suffix(path: PathLike) -> str:
    suffix = Path(path).suffix.lower()
    if suffix not in SUFFIXES:
        raise InputError(f"{path}: a table is written as one of {', '.join(SUFFIXES)}")
    return suffix


def _as_text(cell: Any) -> Any:
    risky = isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r")) and not _is_number(cell)
    return f"'{cell}" if risky else cell

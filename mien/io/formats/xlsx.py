"""Excel workbooks. A formula is read as the value that was saved with it."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any
from xml.dom import minidom

import pandas as pd

from mien.data.names import name_key
from mien.data.sequences import Layout
from mien.errors import InputError, check_limit, optional
from mien.io.files import PathLike, atomic, reading
from mien.io.formats import named
from mien.io.formats.arrays import FAILURES
from mien.io.formats.delimited import empty_rows
from mien.io.options import Options, listed, option
from mien.io.tables.cells import decimal_mark
from mien.io.tables.grid import Grid
from mien.io.tables.header import OPENING_LINES, find_heading

MOST_COLUMNS = 16_384
DAYS_TO_1904 = 1462


@contextmanager
def _opened(path: Path, values: bool = True) -> Iterator[Any]:
    load = optional("openpyxl", "tables").load_workbook
    with (
        reading(path, *FAILURES, LookupError, TypeError, AttributeError),
        warnings.catch_warnings(action="ignore"),
        closing(load(path, read_only=True, data_only=values)) as book,
    ):
        for sheet in book.worksheets:
            sheet.reset_dimensions()
        yield book


def read(path: Path, options: Options, like: Layout | None, as_text: bool = False) -> Grid:
    """The sheet that `key` names. Otherwise the first that is shown, and below it all others with its columns."""
    with _opened(path) as book:
        sheets = [
            sheet for sheet in book.worksheets if options.key is None or name_key(sheet.title) == name_key(options.key)
        ]
        if not sheets:
            raise InputError(f"{path} has no sheet {options.key!r}; it has {listed(book.sheetnames, 20)}")
        contents = {sheet: cells for sheet in sheets if (cells := _filled_cells(path, sheet, book.calculation))}
    shown = [sheet for sheet in contents if sheet.sheet_state == "visible"] or list(contents)
    if not shown:
        raise InputError(f"{path} is empty")
    grids, failures = [], []
    for sheet in shown:
        try:
            grids.append(_grid(path, sheet, contents[sheet], options, like))
        except InputError as error:
            failures.append(error)
    if not grids:
        raise failures[0]
    grid = grids[0] if as_text or len(shown) == 1 else _stacked(path, grids, like)
    return replace(grid, first_serial=DAYS_TO_1904 if book.epoch.year == 1904 else 0)


def _filled_cells(path: Path, sheet: Any, calculation: Any) -> dict[int, dict[int, Any]]:
    """The values by row number and by column from 0. A sheet may claim billions of cells around a few."""
    cells = [cell for row in sheet.iter_rows() for cell in row if hasattr(cell, "row")]
    _check_formulas(path, sheet.title, cells, calculation)
    rows: dict[int, dict[int, Any]] = {}
    for cell in (cell for cell in cells if cell.value is not None):
        rows.setdefault(cell.row, {})[cell.column - 1] = cell.value
    if rows:
        last = max((cell for cell in cells if cell.value is not None), key=lambda cell: cell.row * cell.column)
        size = max(rows) * (1 + max(map(max, rows.values())))
        check_limit("cells in a sheet", size, f"{path}, sheet {sheet.title}, up to the cell {last.coordinate}")
    return rows


def _grid(path: Path, sheet: Any, cells: dict[int, dict[int, Any]], options: Options, like: Layout | None) -> Grid:
    for column, first, last in _merged_down(path, sheet):
        if isinstance(text := cells.get(first, {}).get(column), str):
            for number in range(first + 1, min(last, max(cells)) + 1):
                cells.setdefault(number, {})[column] = text
    width = 1 + max(map(max, cells.values()))
    rows = {number: [cells.get(number, {}).get(at) for at in range(width)] for number in range(1, max(cells) + 1)}
    last = OPENING_LINES + max(options.first_row or 0, *options.header, 0)
    opening = {n: ["" if cell is None else str(cell).strip() for cell in row] for n, row in rows.items() if n <= last}
    heading = replace(find_heading(opening, str(path), options, like), sheet=sheet.title)
    body = {number: row for number, row in rows.items() if heading.first_row <= number < heading.end}
    blank = [number for number, row in body.items() if all(cell in (None, "") for cell in row)]
    skipped = empty_rows(list(body), [], blank, width == 1 or "" in options.missing, heading)
    table = pd.DataFrame(list(body.values()), list(body), dtype=object).drop(skipped).infer_objects()
    words = (cell for row in list(body.values())[:OPENING_LINES] for cell in row if isinstance(cell, str))
    return Grid.of(table, str(path), heading, decimal=options.decimal or decimal_mark(words, ""))


def _stacked(path: Path, grids: list[Grid], like: Layout | None) -> Grid:
    """The sheets that hold the data, as one table with a column that names each row's sheet."""

    def n_numbers(grid: Grid) -> int:
        return int(grid.cells.select_dtypes("number").notna().to_numpy().sum())

    fitting = [grid for grid in grids if like and like.columns and all(map(grid.find, like.columns))]
    main = fitting[0] if fitting else max(grids, key=n_numbers)
    alike = [grid for grid in grids if set(map(main.find, grid.cells)) == set(main.cells)]
    others = [grid for grid in grids if not any(grid is sheet for sheet in alike)]
    if not fitting and (rivals := [grid for grid in others if 4 * n_numbers(grid) > n_numbers(main)]):
        raise InputError(
            f"{path} has different tables on the sheets {main.heading.sheet} and {rivals[0].heading.sheet}; "
            f"name one as {option('key', main.heading.sheet)}"
        )
    if others:
        names = listed([grid.heading.sheet for grid in others])
        main.heading.notes.append(f"left out the sheet(s) {names}; {option('key')} names one")
    if len(alike) == 1:
        return main
    column = "sheet name" if main.find("sheet") else "sheet"
    parts = [
        grid.cells.rename(columns=main.find)
        .assign(**{column: grid.heading.sheet})
        .rename(f"{{}} of sheet {grid.heading.sheet}".format)
        for grid in alike
    ]
    return replace(main, cells=pd.concat(parts), parts=column)


def _merged_down(path: Path, sheet: Any) -> list[tuple[int, int, int]]:
    """The column from 0, and the first and last rows, of each cell that spans rows. Its text holds for them all."""
    index = optional("openpyxl.utils", "tables").column_index_from_string
    with reading(path, *FAILURES), zipfile.ZipFile(path) as archive:
        merges = re.findall(rb'mergeCell ref="([A-Z]{1,3})(\d+):\1(\d+)"', archive.read(sheet._worksheet_path))
    return [(index(column.decode()) - 1, int(first), int(last)) for column, first, last in merges]


def _check_formulas(path: Path, sheet: str, cells: list[Any], calculation: Any) -> None:
    """XlsxWriter saves 0 for every formula, and asks for all to be worked out on loading."""
    blanks = (None, 0) if getattr(calculation, "fullCalcOnLoad", False) else (None,)
    unsaved = [cell for cell in cells if cell.value in blanks and cell.data_type == "n"]
    if unsaved:
        with _opened(path, values=False) as book:
            formulas = {cell.coordinate for row in book[sheet].iter_rows() for cell in row if cell.data_type == "f"}
        are_all = formulas <= {cell.coordinate for cell in unsaved}
        if lost := [c.coordinate for c in unsaved if c.coordinate in formulas and (are_all or c.value is None)]:
            raise InputError(
                f"{path}, cell {lost[0]}: its formulas have no saved values; open it in a spreadsheet and save it"
            )


def can_patch(grid: Grid, path: Path) -> bool:
    return not grid.parts


def patch(path: Path, grid: Grid, changes: dict[str, pd.Series], notes: list[str]) -> int:
    """Copy the workbook with new numbers in some cells. openpyxl would drop its charts and its formulas' values."""
    letter = optional("openpyxl.utils", "tables").get_column_letter
    with _opened(Path(grid.source)) as book:
        part = book[grid.heading.sheet]._worksheet_path
    with zipfile.ZipFile(grid.source) as source, atomic(path) as partial, zipfile.ZipFile(partial, "w") as copy:
        sheet = minidom.parseString(source.read(part))
        rows = _numbered_rows(sheet, letter)
        written = [
            _set_cell(sheet, rows, letter(grid.cells.columns.get_loc(name) + 1), int(row), value)
            for name, values in changes.items()
            for row, value in values.items()
        ]
        for member in source.infolist():
            copy.writestr(member, sheet.toxml("utf-8") if member.filename == part else source.read(member))
    if not all(written):
        notes.append(f"{written.count(False)} gap(s) hold formulas, which were left as they are")
    return sum(written)


def _numbered_rows(sheet: minidom.Document, letter: Any) -> dict[int, minidom.Element]:
    """The sheet's rows. Some programs leave out the references of rows and cells, so those are added."""
    rows = {}
    number = 0
    for row in sheet.getElementsByTagNameNS("*", "row"):
        number = int(row.getAttribute("r") or number + 1)
        row.setAttribute("r", str(number))
        rows[number] = row
        for index, cell in enumerate(row.getElementsByTagNameNS("*", "c"), 1):
            cell.setAttribute("r", cell.getAttribute("r") or f"{letter(index)}{number}")
    return rows


def _set_cell(sheet: minidom.Document, rows: dict[int, minidom.Element], column: str, row: int, value: float) -> bool:
    """False if the cell holds a formula."""
    data = sheet.getElementsByTagNameNS("*", "sheetData")[0] if row not in rows else None
    prefix = next(iter(rows.values())).tagName.removesuffix("row")
    if data:
        rows[row] = sheet.createElement(f"{prefix}row")
        rows[row].setAttribute("r", str(row))
        data.insertBefore(rows[row], rows.get(min((number for number in rows if number > row), default=0)))
    reference = f"{column}{row}"
    cells = rows[row].getElementsByTagName(f"{prefix}c")
    later = [cell for cell in cells if (len(r := cell.getAttribute("r")), r) >= (len(reference), reference)]
    old = later[0] if later and later[0].getAttribute("r") == reference else None
    if old and old.getElementsByTagName(f"{prefix}f"):
        return False
    cell = sheet.createElement(f"{prefix}c")
    cell.setAttribute("r", reference)
    cell.appendChild(sheet.createElement(f"{prefix}v")).appendChild(sheet.createTextNode(repr(value)))
    rows[row].insertBefore(cell, later[0] if later else None)
    if old:
        cell.setAttribute("s", old.getAttribute("s") or "0")
        rows[row].removeChild(old)
    return True


def write(path: PathLike, table: pd.DataFrame) -> None:
    if len(table) > (named("xlsx").most_rows or 0) or table.shape[1] > MOST_COLUMNS:
        raise InputError(f"{path}: a table of shape {table.shape} does not fit a sheet; write .csv or .parquet")
    openpyxl = optional("openpyxl", "tables")
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()

    def cell(value: Any) -> Any:
        # Excel has no zones, and keeps 15 digits of a number.
        if getattr(value, "tzinfo", None) or (isinstance(value, int) and abs(value) > 2**53):
            value = value.isoformat() if hasattr(value, "tzinfo") else str(value)
        if not isinstance(value, str | bytes | list | dict | pd.Period):
            return None if pd.isna(value) else value
        escaped = re.sub(r"[\x00-\x08\x0b\x0c\x0e-\x1f]", lambda match: f"_x{ord(match[0]):04X}_", str(value))
        words = openpyxl.cell.WriteOnlyCell(sheet, escaped)
        words.data_type = "s"
        return words

    # In memory first: openpyxl leaves its archive open when the disk is full, and complains again as Python exits.
    with atomic(path) as partial:
        for row in [table.columns, *table.astype(object).itertuples(index=False)]:
            sheet.append(list(map(cell, row)))
        book.save(content := io.BytesIO())
        partial.write_bytes(content.getbuffer())


def first_row(path: Path) -> list[str]:
    """Nothing for a workbook of several sheets, which is never ours."""
    with _opened(path) as book:
        return list(map(str, next(book.worksheets[0].values, ()))) if len(book.worksheets) == 1 else []

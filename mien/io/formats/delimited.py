"""CSV and other text tables. CleverCSV finds the separator, and pandas reads the rows in one call."""

import csv
import io
import re
import warnings
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import clevercsv
import numpy as np
import pandas as pd

from mien.data.sequences import Layout
from mien.errors import InputError
from mien.io.files import PathLike, atomic, encoded_like, read_text, read_unpacked, reading, text_of
from mien.io.formats import COMPRESSED
from mien.io.options import Options, listed, option
from mien.io.tables.cells import decimal_mark
from mien.io.tables.grid import Grid, Heading, column_key
from mien.io.tables.header import OPENING_LINES, VALUE, Rows, find_heading
from mien.io.tables.roles import text_columns

SEPARATORS = (",", ";", "\t", "|")
SPACES = " "
OWN_SEPARATORS = {".csv": (",", ";", "|", SPACES), ".tsv": ("\t",)}
BLOCK_BYTES = 2**18
COMMENT = re.compile(r"[#%]\s+|#(?=[^\W\d])(?!N/A|DIV|VAL|NUM)")
# From 3.1 on, pandas reads every number exactly without being asked, and warns if it is.
EXACT = {} if tuple(map(int, pd.__version__.split(".")[:2])) >= (3, 1) else {"float_precision": "round_trip"}


class Record(NamedTuple):
    """A row with its first and last line, which differ where a quoted cell holds a line break."""

    line: int
    end: int
    cells: list[str]


def read(path: Path, options: Options, like: Layout | None, as_text: bool = False) -> Grid:
    stored, source, is_packed = read_unpacked(path), str(path), path.suffix.lower() in COMPRESSED
    data = stored if stored.isascii() and b"\0" not in stored[:4] else text_of(stored).encode(errors="replace")
    data = data if b"\n" in data else data.replace(b"\r", b"\n")
    told = options.over(like.details.get("options", {})) if like else options
    n_opening = OPENING_LINES + max(told.first_row or 0, *told.header, 0)
    opening = [line.decode() for line in islice(io.BytesIO(data), n_opening)]
    separator = told.separator or _separator(opening, told.decimal)
    rows = _opening_rows(opening, separator, source)
    heading = find_heading(rows, source, options, like)
    body = {line: cells for line, cells in rows.items() if line >= heading.first_row}
    if not told.separator and not told.decimal:
        _check_commas(rows, heading, separator, source)
    decimal = told.decimal or decimal_mark((cell for cells in body.values() for cell in cells[:200]), separator)
    start = sum(len(line.encode()) for line in opening[: heading.first_row - 1])
    width, keys = len(heading.names), text_columns(told, like)
    regular = _is_regular(data, start, separator, width)
    lines, skipped = (None, []) if regular else _checked_lines(data[start:], separator, heading, source, told)
    # pandas reads a file on all cores, but bytes in memory on one.
    direct = regular and not is_packed and data == stored and not any(line.count('"') % 2 for line in opening)
    rest = source if direct else io.BytesIO(data[start:])
    del data, stored
    with reading(path, ValueError), warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
        cells = pd.read_csv(
            rest,
            sep=r"\s+" if separator == SPACES else separator,
            skiprows=heading.first_row - 1 if direct else 0,
            names=range(width),
            usecols=None if regular else range(width),
            dtype={i: str for i, name in enumerate(heading.names) if as_text or column_key(name) in keys},
            decimal="," if decimal == "," != separator else ".",
            na_values={i: ["", "NaN", "nan", "NA"] for i, name in enumerate(heading.names) if _is_numeric(body, i)},
            keep_default_na=False,
            skip_blank_lines=False,
            skipinitialspace=True,
            **EXACT,
        )
    cells.index = pd.RangeIndex(len(cells)) + heading.first_row if lines is None else lines[: len(cells)]
    cells = cells.drop(skipped, errors="ignore") if skipped else cells
    return Grid.of(cells, source, heading, separator=separator, decimal=decimal)


def _is_numeric(body: Rows, index: int) -> bool:
    """In a column of text, NA is a word."""
    return any(VALUE.fullmatch(cells[index]) for cells in islice(body.values(), 20) if index < len(cells))


def _separator(opening: list[str], decimal: str | None) -> str:
    """Runs of spaces separate only where nothing else does, and rows hold several numbers."""
    lines = [line[:2000].rstrip("\r\n") for line in opening if line.strip() and not COMMENT.match(line)][-40:]
    dialect = clevercsv.Sniffer().sniff(
        "\n".join(lines).replace("\0", "") + "\n", [mark for mark in SEPARATORS if mark != decimal]
    )
    if dialect and dialect.delimiter and any(dialect.delimiter in line for line in lines[-3:]):
        return dialect.delimiter
    numbers = [sum(bool(VALUE.fullmatch(word)) for word in line.split()) for line in lines[-3:]]
    return SPACES if min(numbers, default=0) > 1 else ";" if decimal == "," else ","


def _check_commas(rows: Rows, heading: Heading, separator: str, source: str) -> None:
    """Under a single name, rows such as 1,5 are more likely decimals than two columns below a title."""
    body = [",".join(cells) for line, cells in rows.items() if line >= heading.first_row and any(cells)]
    titled = any(len(cells) == 1 for line, cells in rows.items() if line < heading.first_row) and not heading.lines
    if separator == "," and titled and all(re.fullmatch(r"(-?\d+(,\d+)?\s*)+", row) for row in body):
        raise InputError(
            f"{source}, line {heading.first_row}: in {body[0][:40]!r} a comma could mark decimals or separate columns; "
            f"give {option('decimal', ',')} or {option('separator', ',')}"
        )


def _records(lines: Iterable[str], separator: str, source: str, first: int = 1) -> Iterator[Record]:
    """Rows by the strict rules of CSV, where a quote that opens a cell must close it."""
    spaced = (line.strip().replace("\t", " ") + "\n" for line in lines) if separator == SPACES else lines
    reader, line = csv.reader(spaced, delimiter=separator, skipinitialspace=True, strict=True), first
    try:
        for cells in reader:
            yield Record(line, first + reader.line_num - 1, cells)
            line = first + reader.line_num
    except csv.Error as error:
        raise InputError(f"{source}, line {line}: a quote opens a cell and does not close it ({error})") from None


def _opening_rows(opening: list[str], separator: str, source: str) -> Rows:
    """Each line on its own, since a title need not follow the rules of CSV. Marks of comments are dropped."""
    rows, ends = {}, set()
    for number, line in enumerate(opening, 1):
        if number in ends:
            continue
        # A cell that follows a separator may hold one line break.
        if line.count('"') % 2 and f'{separator}"' in line and "".join(opening[number : number + 1]).count('"') % 2:
            line += opening[number]
            ends.add(number + 1)
        line = line[mark.end() :] if (mark := COMMENT.match(line)) else line
        line = line.strip().replace("\t", " ") if separator == SPACES else line
        with reading(source, csv.Error):
            rows[number] = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    return {number: [cell.strip() for cell in cells] for number, cells in rows.items()}


def _checked_lines(
    data: bytes, separator: str, heading: Heading, source: str, options: Options
) -> tuple[np.ndarray, list[int]]:
    """The line of each row, and the lines that hold no frame. pandas alone would pad short rows and merge others."""
    width, first = len(heading.names), heading.first_row
    needed = max((index + 1 for index, name in enumerate(heading.names) if name), default=0)
    lines, skipped, blank = [], list[int](), list[int]()
    for line, end, cells in _records(io.StringIO(data.decode(), newline=""), separator, source, first):
        lines.append(line)
        if not "".join(cells).strip():
            (blank if width == 1 or len(cells) >= width else skipped).append(line)
        elif COMMENT.match(cells[0]) and len(cells) != width:
            skipped.append(line)
        elif (len(cells) < needed and width > 1) or "".join(cells[width:]).strip():
            raise InputError(
                f"{source}, line {line}: expected {width} cells as in the other rows, found {len(cells)}; "
                f"if the file has several sections, give the line of the wanted one's names as {option('header')}"
            )
        elif end > line and any(part.count(separator) >= width - 1 for c in cells for part in c.splitlines()[1:]):
            raise InputError(f"{source}, line {line}: a quote opens a cell that swallows the rows to line {end}")
    return np.array(lines, int), skipped + empty_rows(
        lines, skipped, blank, width == 1 or "" in options.missing, heading
    )


def empty_rows(lines: list[int], skipped: list[int], blank: list[int], are_gaps: bool, heading: Heading) -> list[int]:
    """The rows of empty cells to leave out. Between rows of data they are gaps, or else they are noted."""
    filled = sorted(set(lines) - {*skipped, *blank}) or [0]
    inner = [line for line in blank if line < filled[-1]]
    if inner and not are_gaps:
        heading.notes.append(
            f"left out empty row(s) {listed(inner)}; if they stand for missing frames, give {option('missing', '')}"
        )
    return blank[len(inner) :] if are_gaps else blank


def _is_regular(data: bytes, start: int, separator: str, width: int) -> bool:
    """Whether each row from `start` on is one line of `width` cells, not all empty. This spares most files a scan."""
    if separator == SPACES or width == 1 or data.find(b"#", start) >= 0 or data.find(b"\0", start) >= 0:
        return False
    mark = separator.encode()
    while start < len(data):
        end = data.find(b"\n", start + BLOCK_BYTES) + 1 or len(data)
        block, start = data[start:end], end
        codes = np.frombuffer(block if block.endswith(b"\n") else block + b"\n", np.uint8)
        starts = np.r_[0, np.flatnonzero(codes == ord("\n")) + 1]
        # pandas refuses a row that is too long, unless it is the first, so the total shows any that is too short.
        counted = np.count_nonzero(codes == mark[0]) == (width - 1) * (len(starts) - 1)
        if (
            not counted
            or block[: starts[1]].count(mark) != width - 1
            or np.diff(starts).min() <= width + (b"\r" in block)
        ):
            return False
        if b'"' in block and b'"' in block.translate(None, bytes({*range(256)} - {*mark, *b'"\n'})).replace(b'""', b""):
            return False
    return True


def can_patch(grid: Grid, path: Path) -> bool:
    """Whether the file's own separator suits the output's name."""
    suffix = path.suffix.lower()
    return suffix == Path(grid.source).suffix.lower() or grid.separator in OWN_SEPARATORS.get(suffix, grid.separator)


def patch(path: Path, grid: Grid, changes: dict[str, pd.Series], notes: list[str]) -> int:
    """Write the grid's file again, byte for byte but for the rows that have new numbers."""
    by_line: dict[int, dict[int, str]] = {}
    for name, values in changes.items():
        position = grid.cells.columns.get_loc(name)
        for line, value in values.items():
            by_line.setdefault(line, {})[position] = repr(value).replace(".", grid.decimal or ".")
    text, first = read_text(Path(grid.source)), grid.heading.first_row
    lines = io.StringIO(text, newline="\n" if "\n" in text else "").readlines()
    for line, end, cells in list(_records(lines[first - 1 :], grid.separator, grid.source, first)):
        if line in by_line:
            row, ending = io.StringIO(), lines[end - 1][len(lines[end - 1].rstrip("\r\n")) :]
            cells += [""] * (max(by_line[line]) + 1 - len(cells))
            cells = [by_line[line].get(index, cell) for index, cell in enumerate(cells)]
            csv.writer(row, delimiter=grid.separator).writerow(cells)
            lines[line - 1 : end] = [row.getvalue().removesuffix("\r\n") + ending] + [""] * (end - line)
    with atomic(path) as partial:
        partial.write_bytes(encoded_like(Path(grid.source), "".join(lines)))
    return sum(map(len, changes.values()))


def write(path: PathLike, table: pd.DataFrame) -> None:
    """Text that a spreadsheet would run as a formula gets an apostrophe."""
    table = table.rename(columns=_as_text)
    table = table.apply(lambda column: column if column.dtype.kind in "fiubM" else column.map(_as_text))
    # A row of empty cells would be read as no frame at all.
    gap = "NaN" if table.isna().all(axis=1).any() else ""
    with atomic(path) as partial:
        table.to_csv(partial, index=False, sep="\t" if Path(path).suffix.lower() == ".tsv" else ",", na_rep=gap)


def _as_text(cell: object) -> object:
    risky = isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{cell}" if risky and not re.fullmatch(r"[-+]?[\d.,]*([eE][-+]?\d+)?", str(cell)) else cell

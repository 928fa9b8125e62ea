"""CSV and other text tables. CleverCSV finds the separator, and pandas reads the rows in one call."""

import csv
import io
import re
import warnings
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import clevercsv
import numpy as np
import pandas as pd

from mien.data.sequences import Layout
from mien.errors import InputError
from mien.io.files import PathLike, atomic, encoded_like, read_text, read_unpacked, reading, text_of
from mien.io.options import Options, listed, option
from mien.io.tables.cells import decimal_mark
from mien.io.tables.grid import Grid, Heading, column_key
from mien.io.tables.header import OPENING_LINES, VALUE, Rows, find_heading
from mien.io.tables.roles import text_columns

SEPARATORS = (",", ";", "\t", "|")
SPACES = " "
OWN_SEPARATORS = {".csv": (",", ";", "|", SPACES), ".tsv": ("\t",)}
COMMENT = re.compile(r"[#%]\s+|#(?=[^\W\d])(?!N/A|DIV|VAL|NUM)")
# From 3.1 on, pandas reads every number exactly without being asked, and warns if it is.
EXACT = {} if tuple(map(int, pd.__version__.split(".")[:2])) >= (3, 1) else {"float_precision": "round_trip"}


class Record(NamedTuple):
    """A row with its first and last line, which differ where a quoted cell holds a line break."""

    line: int
    end: int
    cells: list[str]


def read(path: Path, options: Options, like: Layout | None, as_text: bool = False) -> Grid:
    source = str(path)
    lines = io.StringIO(text_of(read_unpacked(path)), newline=None)
    told = options.over(like.options) if like else options
    opening = list(islice(lines, OPENING_LINES + max(told.first_row or 0, *told.header, 0)))
    from_header = opening[max(told.header, default=1) - 1 :]
    separator = told.separator or _separator(from_header, told.decimal, bool(told.header))
    rows = _opening_rows(opening, separator, source)
    comments = {number for number, line in enumerate(opening, 1) if COMMENT.match(line)}
    heading = find_heading(rows, source, options, like, comments)
    body = {line: cells for line, cells in rows.items() if heading.first_row <= line < heading.end}
    if separator == "," and not (told.separator or told.decimal):
        _check_commas(rows, heading, source)
    decimal = told.decimal or decimal_mark((cell for cells in body.values() for cell in cells[:200]), separator)
    text = "".join(opening[heading.first_row - 1 : heading.end - 1])
    text += lines.read() if heading.end > len(opening) else ""
    del lines
    width = len(heading.names)
    keys = text_columns(told, like)
    parse = partial(
        _parsed,
        text,
        sep=r"\s+" if separator == SPACES else separator,
        names=range(width),
        dtype={i: str for i, name in enumerate(heading.names) if as_text or column_key(name) in keys},
        decimal="," if decimal == "," != separator else ".",
        na_values={i: ["", "NaN", "nan", "NA"] for i in range(width) if _is_numeric(body, i)},
    )
    cells = _if_regular(parse, text, separator, width)
    if cells is None:
        numbers, skipped = _checked_lines(text, separator, heading, source, told)
        with reading(path, ValueError):
            cells = parse(usecols=range(width))
        cells = cells.set_axis(numbers[: len(cells)]).drop(skipped, errors="ignore")
    else:
        cells.index += heading.first_row
    return Grid.of(cells, source, heading, separator=separator, decimal=decimal)


def _parsed(text: str, **options: Any) -> pd.DataFrame:
    with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
        plain = {"keep_default_na": False, "skip_blank_lines": False, "skipinitialspace": True}
        return pd.read_csv(io.BytesIO(text.encode(errors="replace")), **plain, **EXACT, **options)


def _if_regular(parse: Callable[[], pd.DataFrame], text: str, separator: str, width: int) -> pd.DataFrame | None:
    """The table as pandas reads it, if each line proves to be one full row. This spares most files a second reading."""
    n_lines = text.count("\n") + (not text.endswith("\n"))
    if width == 1 or "#" in text or text.count(separator) != (width - 1) * n_lines:
        return None
    try:
        cells = parse()
    except ValueError:
        return None
    is_blank = (cells[0].isna() | cells[0].eq("")).to_numpy()
    has_blank_row = (cells[is_blank].isna() | cells[is_blank].eq("")).all(axis=1).any()
    # pandas refuses a long row, except a first one, of which it makes an index.
    is_regular = len(cells) == n_lines and text[: text.find("\n") % (len(text) + 1)].count(separator) == width - 1
    return cells if is_regular and not has_blank_row else None


def _is_numeric(body: Rows, index: int) -> bool:
    """In a column of text, NA is a word."""
    return any(VALUE.fullmatch(cells[index]) for cells in islice(body.values(), 20) if index < len(cells))


def _separator(opening: list[str], decimal: str | None, starts_here: bool) -> str:
    """Runs of spaces separate only where nothing else does, and rows hold several numbers."""
    lines = [line[:2000].rstrip("\n") for line in opening if line.strip() and not COMMENT.match(line)]
    lines = lines[:40] if starts_here else lines[-40:]
    sample = "\n".join(lines).replace("\0", "") + "\n"
    dialect = clevercsv.Sniffer().sniff(sample, [mark for mark in SEPARATORS if mark != decimal])
    if dialect and dialect.delimiter and any(dialect.delimiter in line for line in lines[-3:]):
        return dialect.delimiter
    numbers = [sum(bool(VALUE.fullmatch(word)) for word in line.split()) for line in lines[-3:]]
    return SPACES if min(numbers, default=0) > 1 else ";" if decimal == "," else ","


def _check_commas(rows: Rows, heading: Heading, source: str) -> None:
    """Under a single name, rows such as 1,5 are more likely decimals than two columns below a title."""
    body = [",".join(cells) for line, cells in rows.items() if line >= heading.first_row and any(cells)]
    titled = any(len(cells) == 1 for line, cells in rows.items() if line < heading.first_row) and not heading.lines
    if titled and all(re.fullmatch(r"(-?\d+(,\d+)?\s*)+", row) for row in body):
        raise InputError(
            f"{source}, line {heading.first_row}: in {body[0][:40]!r} a comma could mark decimals or separate columns; "
            f"give {option('decimal', ',')} or {option('separator', ',')}"
        )


def _records(lines: Iterable[str], separator: str, source: str, first: int = 1) -> Iterator[Record]:
    """Rows by the strict rules of CSV, where a quote that opens a cell must close it."""
    spaced = (line.strip().replace("\t", " ") + "\n" for line in lines) if separator == SPACES else lines
    reader = csv.reader(spaced, delimiter=separator, skipinitialspace=True, strict=True)
    line = first
    try:
        for cells in reader:
            yield Record(line, first + reader.line_num - 1, cells)
            line = first + reader.line_num
    except csv.Error as error:
        raise InputError(f"{source}, line {line}: a quote opens a cell and does not close it ({error})") from None


def _opening_rows(opening: list[str], separator: str, source: str) -> Rows:
    """Each line on its own, since a title need not follow the rules of CSV. Marks of comments are dropped."""
    rows = {}
    ends = set()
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
    text: str, separator: str, heading: Heading, source: str, options: Options
) -> tuple[np.ndarray, list[int]]:
    """The line of each row, and the lines that hold no frame. pandas alone would pad short rows and merge others."""
    width = len(heading.names)
    first = heading.first_row
    needed = max((index + 1 for index, name in enumerate(heading.names) if name), default=0)
    lines = []
    skipped = list[int]()
    blank = list[int]()
    for line, end, cells in _records(io.StringIO(text), separator, source, first):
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
    blanks_are_gaps = width == 1 or "" in options.missing
    return np.array(lines, int), skipped + empty_rows(lines, skipped, blank, blanks_are_gaps, heading)


def empty_rows(lines: list[int], skipped: list[int], blank: list[int], are_gaps: bool, heading: Heading) -> list[int]:
    """The rows of empty cells to leave out. Between rows of data they are gaps, or else they are noted."""
    filled = sorted(set(lines) - {*skipped, *blank}) or [0]
    inner = [line for line in blank if line < filled[-1]]
    if inner and not are_gaps:
        heading.notes.append(
            f"left out empty row(s) {listed(inner)}; if they stand for missing frames, give {option('missing', '')}"
        )
    return blank[len(inner) :] if are_gaps else blank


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
    text = read_text(Path(grid.source))
    first = grid.heading.first_row
    lines = io.StringIO(text, newline="").readlines()
    for line, end, cells in list(_records(lines[first - 1 :], grid.separator, grid.source, first)):
        if line in by_line:
            row = io.StringIO()
            ending = lines[end - 1][len(lines[end - 1].rstrip("\r\n")) :]
            cells += [""] * (max(by_line[line]) + 1 - len(cells))
            cells = [by_line[line].get(index, cell) for index, cell in enumerate(cells)]
            csv.writer(row, delimiter=grid.separator).writerow(cells)
            lines[line - 1 : end] = [row.getvalue().removesuffix("\r\n") + ending] + [""] * (end - line)
    with atomic(path) as unfinished:
        unfinished.write_bytes(encoded_like(Path(grid.source), "".join(lines)))
    return sum(map(len, changes.values()))


def write(path: PathLike, table: pd.DataFrame) -> None:
    """Text that a spreadsheet would run as a formula gets an apostrophe."""
    table = table.rename(columns=_as_text)
    table = table.apply(lambda column: column if column.dtype.kind in "fiubM" else column.map(_as_text))
    # A row of empty cells would be read as no frame at all.
    gap = "NaN" if table.isna().all(axis=1).any() else ""
    with atomic(path) as unfinished:
        table.to_csv(unfinished, index=False, sep="\t" if Path(path).suffix.lower() == ".tsv" else ",", na_rep=gap)


def _as_text(cell: object) -> object:
    risky = isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{cell}" if risky and not re.fullmatch(r"[-+]?[\d.,]*([eE][-+]?\d+)?", str(cell)) else cell


def first_row(path: Path) -> list[str]:
    with reading(path, csv.Error), path.open("rb") as file:
        line = text_of(file.readline(2**22))
        return next(csv.reader(line.splitlines(), delimiter="\t" if path.suffix.lower() == ".tsv" else ","), [])

"""Finding the line of names and the first row of data among a file's opening rows."""

import re
import sys
import unicodedata
from collections import Counter
from collections.abc import Collection
from itertools import accumulate, islice

from mien.data.sequences import Layout
from mien.errors import InputError
from mien.io.options import Options, listed, option
from mien.io.tables.across import times_among
from mien.io.tables.cells import MISSING, WRITTEN
from mien.io.tables.grid import Heading, column_key
from mien.io.tables.roles import USUAL_NAMES

Rows = dict[int, list[str]]
"""Stripped cells by line number."""

OPENING_LINES = 300
# A number, a date or a time.
VALUE = re.compile(r"(?i)[-+\u2212]?(inf|[.,]?\d[\d\s:.,'/+\-TZE]*)|true|false")
UNIT = re.compile(r"(?i)[(\[].*[)\]]|.*[/%°^²µ].*|[mnuk]?(s|m|g|v|a|w|hz|pa)|sec|deg\w*( [cf])?|rad|volts?|[cfk-]|cm")
# Fewer rows of numbers than this, with no names above them, may be settings in a preamble.
SHORTEST_RUN = 3
# This many rows with numbers under a line of names are a table.
SHORTEST_TABLE = 6


def find_heading(
    rows: Rows, source: str, options: Options, like: Layout | None, comments: Collection[int] = ()
) -> Heading:
    """Options come first, then a line that holds a model's columns, then what the model was told, then the rows.

    Lines that are marked as `comments` give the names only where no other line does.
    """
    rows = {line: cells for line, cells in rows.items() if any(cells)}
    if not rows:
        raise InputError(f"{source} is empty")
    first, top = next(iter(rows.items()))
    if top[0] == "scorer" and any(cells[0] == "coords" for cells in list(rows.values())[:4]):
        # Saving DeepLabCut's table again numbers the repeats of its network's name, which then pass for names.
        rows[first] = [re.sub(r"\.\d+$", "", cell) for cell in top]
    plain = {line: cells for line, cells in rows.items() if line not in comments}
    if comments and len(plain) > 1 and not options.header and not like:
        heading = _heading(plain, source, options, like)
        if heading.lines and not any(heading.lines[0] < line < heading.first_row for line in comments):
            return heading
    return _heading(rows, source, options, like)


def _heading(rows: Rows, source: str, options: Options, like: Layout | None) -> Heading:
    lines, first_row = options.header, options.first_row
    if like and like.columns and not lines and not first_row:
        told = Options.of(**like.options)
        lines = _line_with(rows, like.columns) if any(not name.isdigit() for name in like.columns) else ()
        if not lines or lines == told.header:
            lines, first_row = told.header, told.first_row
    if not lines and not first_row and (not like or like.details.get("is_across")):
        lines = _line_of_times(rows)
    if absent := [line for line in lines if line and line not in rows]:
        raise InputError(f"{source}, line {absent[0]} is empty or past the end, so it cannot be the header")
    body = {line: cells for line, cells in rows.items() if line >= (first_row or max(lines, default=0) + 1)}
    if not body:
        raise InputError(f"{source} has no rows of data")
    end = _next_table(body, len(rows[lines[-1]])) if any(lines) and options.header else sys.maxsize
    body = {line: cells for line, cells in body.items() if line < end}
    shape = Shape(body)
    start = next(iter(body)) if first_row else shape.first_data(body, named=any(lines))
    above = {line: cells for line, cells in rows.items() if line < start}
    if not lines:
        worded = {line: cells for line, cells in above.items() if not all(map(_is_value, filter(None, cells)))}
        lines = shape.names_among(worded if first_row else above)
        if not lines and not first_row and shape.is_names(body[start]):
            lines = (start,)
        start = next((line for line in rows if line > start), start + 1) if start in lines else start
    lines = tuple(filter(None, lines))
    names = _joined([rows[line] for line in lines]) if lines else list(map(str, range(shape.width)))
    if 1 < len(names) < shape.used:
        # R writes no name above its row numbers.
        is_numbered = [cells[0] for cells in body.values()][:2] == ["1", "2"] and len(names) == shape.used - 1
        names = ["", *names] if is_numbered else names + [""] * (shape.used - len(names))
    notes = []
    if left_out := [line for line in above if line not in lines and not options.first_row and not options.header]:
        if not (like and lines):
            _check_left_out({line: above[line] for line in left_out}, lines, start, source)
        notes.append(
            f"left out line(s) {listed(left_out)} above the data; {option('header')} and {option('first_row')} "
            "say where the names and the data are"
        )
    if not lines and not options.header and not like:
        notes.append(f"found no names, so the columns are numbered from 0; {option('header')} gives their line")
    # With one column, blank lines below the names are gaps.
    start = start if first_row or left_out or len(names) > 1 or not lines else lines[-1] + 1
    return Heading(names, lines, start, notes, end=end)


def _next_table(body: Rows, width: int) -> int:
    """The line at which the rows of numbers stop, if other names and other rows follow an empty line."""
    lines = list(body)
    for index, line in enumerate(lines[1:], 1):
        follows = [body[line] for line in lines[index : index + 8]]
        if line > lines[index - 1] + 1 and not (len(follows[0]) == width and any(map(_is_value, follows[0]))):
            has_names = any(len(cells) > 1 and all(map(_is_text, filter(None, cells))) for cells in follows)
            if has_names and any(map(_is_value, body[lines[index - 1]])):
                return line
    return sys.maxsize


def _check_left_out(rows: Rows, names: tuple[int, ...], start: int, source: str) -> None:
    """Refuse to pass over another table, or over names that do not fit the data."""
    lines = list(rows)
    for index, line in enumerate(lines):
        cells = rows[line]
        if len(cells) - cells.count("") < 2 or not all(map(_is_text, filter(None, cells))):
            continue
        below = [rows[line] for line in lines[index + 1 : index + 1 + SHORTEST_TABLE]]
        if len(below) == SHORTEST_TABLE and all(len(row) == len(cells) and any(map(_is_value, row)) for row in below):
            other = names[0] if names else start
            raise InputError(
                f"{source} holds two tables, from line {line} and from line {other}; choose one with "
                f"{option('header', line)} or {option('header', other) if names else option('first_row', other)}"
            )
        if not names and line == start - 1:
            raise InputError(
                f"{source}, line {line}: its {len(cells)} names do not fit the cells below; if they name the first "
                f"columns, give {option('header', line)}; if they are no names, {option('header', 0)}"
            )


class Shape:
    """What the rows of data look like, going by the later half of the opening rows."""

    def __init__(self, body: Rows) -> None:
        typical = list(body.values())[len(body) // 2 :][-40:]
        self.width = Counter(map(len, typical)).most_common(1)[0][0]
        typical = [cells for cells in typical if len(cells) == self.width]
        self.numeric = [index for index, cells in enumerate(zip(*typical)) if _are_values(cells)]
        self.used = max((index + 1 for index, cells in enumerate(zip(*typical)) if any(cells)), default=0)

    def _is_data(self, cells: list[str]) -> bool:
        numeric = [cells[index] for index in self.numeric if index < len(cells)]
        return len(cells) >= self.used and _are_values(numeric)

    def _is_full(self, cells: list[str]) -> bool:
        """Whether a row is as wide as the data and mostly filled. An index may lack its name."""
        filled = len(cells) - cells.count("")
        return len(cells) >= self.used and not any(cells[self.width :]) and filled + (not cells[0]) > self.used / 2

    def first_data(self, body: Rows, named: bool) -> int:
        lines = list(body)
        rows = list(body.values())
        if not self.numeric:
            return next((line for line in lines if self._is_full(body[line])), lines[0])
        data = [self._is_data(cells) for cells in rows]
        for index, cells in enumerate(rows):
            before = rows[index - 1]
            follows_names = named if not index else self._is_full(before) and not data[index - 1]
            # Below the names, a row of nothing but gaps is data too.
            blank = len(cells) >= self.used and not any(_is_text(cells[i]) for i in self.numeric) and index > 0
            if (follows_names and (data[index] or blank)) or all(data[index : index + SHORTEST_RUN]):
                return lines[index]
        return lines[0]

    def is_names(self, cells: list[str]) -> bool:
        """Whether the first row that looks like data is a header, some of whose names are numbers."""
        numbers = [cell for cell in cells if _is_value(cell)]
        counted = numbers == [str(index) for index in range(len(numbers))] and len(numbers) >= self.used - 1
        if len(numbers) > 2 and re.fullmatch(r"(18|19|20)\d\d", numbers[0]):
            counted = numbers == [str(int(numbers[0]) + index) for index in range(len(numbers))]
        usual = {name for names in USUAL_NAMES.values() for name in names}
        worded = any(_is_text(cells[index]) for index in self.numeric if index < len(cells))
        return not self.numeric or counted or worded or any(column_key(cell) in usual for cell in cells)

    def names_among(self, above: Rows) -> tuple[int, ...]:
        """The line with a different name for every column, or the few lines that give that together."""
        full = [line for line, cells in above.items() if self._is_full(cells)]
        worded = [line for line in full if not _mostly(above[line], UNIT) and not _mostly(above[line], VALUE)]
        lines = worded or full[-1:]
        # Only the lines next to the data count. Others are a title, or settings.
        while len(lines) > 1 and lines[-1] - lines[0] >= len([line for line in full if lines[0] <= line <= lines[-1]]):
            lines = lines[1:]
        distinct = [line for line in lines if _all_differ(above[line][: self.used])]
        # A line of group names above the others leaves some columns blank.
        distinct = [line for line in distinct if all(above[line][1 : self.used])] or distinct
        if distinct:
            # In a narrow table a title fills a row too. In a wide one, what follows the names describes them.
            return (distinct[-1 if self.used <= 2 else 0],)
        for count in (2, 3):
            block = tuple(range(lines[-1] - count + 1, lines[-1] + 1)) if lines else ()
            parts = [above.get(line, []) for line in block]
            if parts and all(parts) and len(set(filter(None, parts[0]))) > 1 and _all_differ(_joined(parts)):
                return block
        return tuple(lines[-1:])


def _line_of_times(rows: Rows) -> tuple[int, ...]:
    """A line of years or dates beside a word, which would pass for data. The lines below it have none."""
    lines = list(islice(rows, 12))
    timed = [line for line in lines if times_among(rows[line]) and any(map(_is_text, rows[line]))]
    return (timed[0],) if len(timed) == 1 and timed[0] != lines[-1] else ()


def _line_with(rows: Rows, columns: Collection[str]) -> tuple[int, ...]:
    wanted = set(map(column_key, columns))
    return next(((line,) for line, cells in rows.items() if wanted <= set(map(column_key, cells))), ())


def _joined(lines: list[list[str]]) -> list[str]:
    """A name above the last line also stands for the empty cells to its right."""
    width = max(map(len, lines))
    padded = [cells + [""] * (width - len(cells)) for cells in lines]
    spread: list[list[str]] = [
        list(accumulate(cells, lambda left, cell: cell or left, initial=""))[1:] for cells in padded[:-1]
    ]
    names = [" ".join(filter(None, parts)) for parts in zip(*spread, padded[-1])]
    return [name if any(parts) else "" for name, parts in zip(names, zip(*padded))]


def _all_differ(names: list[str]) -> bool:
    given = list(filter(None, names))
    return len(set(given)) == len(given)


def _mostly(cells: list[str], pattern: re.Pattern[str]) -> bool:
    given = list(filter(None, cells))
    return sum(bool(pattern.fullmatch(cell)) for cell in given) > len(given) / 2


def _are_values(cells: Collection[str]) -> bool:
    return sum(map(_is_value, cells)) > sum(map(_is_text, cells))


def _is_value(cell: str) -> bool:
    cell = unicodedata.normalize("NFKC", cell)
    return bool(VALUE.fullmatch(cell) or ((match := WRITTEN.match(cell)) and match["unit"] in (None, ";")))


def _is_text(cell: str) -> bool:
    return cell.lower() not in MISSING and not _is_value(cell)

"""A table as named columns of cells, whatever file it came from."""

import re
import sys
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from mien.data.names import name_key
from mien.errors import InputError, check_limit
from mien.io.options import listed, option


@dataclass(frozen=True)
class Heading:
    """Where a table starts in its file."""

    names: list[str]
    """Empty for a column without one."""
    lines: tuple[int, ...] = ()
    """The lines that gave the names. Without any, the columns are numbered from 0."""
    first_row: int = 1
    notes: list[str] = field(default_factory=list)
    sheet: str = ""
    end: int = sys.maxsize
    """The line at which another table starts."""


@dataclass(frozen=True)
class Grid:
    cells: pd.DataFrame
    """The file's columns in order. The index is each row's number in the file."""
    source: str
    heading: Heading
    separator: str = ""
    """Empty unless the file is text."""
    decimal: str | None = None
    """The decimal mark, where it is known."""
    frame_rate: float | None = None
    """Where the file states one."""
    parts: str = ""
    """Where the file holds several recordings or sheets, the column that says which a row is from."""
    first_serial: int = 0
    """The usual number of the day that a workbook counts as 0."""

    @classmethod
    def of(cls, cells: pd.DataFrame, source: str, heading: Heading, **marks: str | None) -> "Grid":
        names = [name or unnamed(index) for index, name in enumerate(heading.names)]
        check_limit("channels", len(names), source)
        if cells.empty:
            raise InputError(f"{source} has no rows of data")
        if twice := [name for name, count in Counter(names).items() if count > 1]:
            advice = f"; if the names take several lines, give each as {option('header')}" if heading.lines else ""
            raise InputError(f"{source} has two columns named {twice[0]!r}{advice}")
        cells.columns = names
        return cls(cells, source, heading, **marks)  # type: ignore[arg-type]

    @classmethod
    def of_frame(cls, frame: pd.DataFrame, source: str = "the DataFrame", decimal: str | None = None) -> "Grid":
        """An index becomes a column if it has a name or holds times."""
        timed = isinstance(frame.index, pd.DatetimeIndex | pd.PeriodIndex | pd.TimedeltaIndex)
        index = [name for name in frame.index.names if name is not None]
        kept = (timed or index) and not any(name in frame.columns for name in index)
        cells = frame.reset_index(drop=not kept)
        names = [" ".join(map(str, name)) if isinstance(name, tuple) else str(name) for name in cells.columns]
        cells = cells.set_axis(np.arange(1, len(cells) + 1))
        return cls.of(cells, source, Heading([name.strip() for name in names]), decimal=decimal)

    def place(self, row: object) -> str:
        return f"{self.source}, {'line' if self.separator else 'row'} {row}"

    def first_place(self, rows: np.ndarray) -> str:
        """That of the first of some rows, which are given by a mask or by their positions."""
        return self.place(self.cells.index[rows][0])

    @cached_property
    def _by_key(self) -> dict[str, str]:
        return {column_key(name): name for name in self.cells.columns[::-1]}

    def find(self, name: str) -> str | None:
        """The column with this name, in any letter case."""
        return name if name in self.cells.columns else self._by_key.get(column_key(name))

    def first_of(self, names: Iterable[str]) -> str | None:
        """The column with the first of these names that the table has."""
        return next(filter(None, map(self.find, names)), None)

    def column(self, name: str) -> str:
        column = self.find(name)
        if column is None:
            raise InputError(f"{self.source} has no column {name!r}; it has {listed(list(self.cells.columns), 40)}")
        return column


def unnamed(index: int) -> str:
    return f"column {index + 1}"


def column_key(name: object) -> str:
    """The same for a name on a line that is marked as a comment, and for one that was guarded by an apostrophe."""
    key = name_key(name)
    return re.sub(r"^[#% ]+|^'(?=[-=+@])", "", key) or key

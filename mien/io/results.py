"""The tables that mien writes, known by their columns, so that they are neither read as data nor written over work."""

from collections.abc import Iterable
from pathlib import Path

from mien.errors import InputError
from mien.io.formats import TABLE, format_of, writable
from mien.io.tables.grid import column_key

# A table is a result of ours if it starts with an id and has all the columns of one of these.
RESULTS = (
    {"step", "channel", "mean"},
    {"time", "surprise", "channel", "flagged"},
    {"label", "probability"},
    {"start", "end", "label"},
    {"start", "end", "kind", "channel"},
    {"start", "end", "cause"},
)


def first_row(path: Path) -> list[str]:
    """The keys of the names with which a table starts, as our writers put them. Empty if there are none."""
    kind = format_of(path)
    if not kind or path.suffix.lower() not in writable(TABLE):
        return []
    try:
        return list(map(column_key, kind.module.first_row(path)))
    except InputError:
        return []


def is_result(path: Path) -> bool:
    names = first_row(path)
    return names[:1] == ["id"] and any(columns <= set(names) for columns in RESULTS)


def check_replaceable(path: Path, columns: Iterable[object]) -> None:
    """Refuse to write a table with these columns over anything but an earlier one like it."""
    if not path.exists() or not path.stat().st_size:
        return
    names = list(map(column_key, columns))
    if {"start", "end", "label"} <= set(names):
        raise InputError(f"{path} exists, and may hold spans that you edited; choose another name, or give --force")
    if first_row(path) != names:
        raise InputError(f"{path} exists, and is not such a table as this; choose another name, or give --force")

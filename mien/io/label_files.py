"""Labels for a folder of files: from a table of names and labels, or from a folder per class."""

from pathlib import Path, PurePosixPath

import pandas as pd

from mien.data.names import name_key
from mien.errors import InputError
from mien.io.files import PathLike, existing
from mien.io.formats import TABLE, writable
from mien.io.formats.arrays import SPLITS
from mien.io.options import Options, listed, option
from mien.io.tables import cells, read_grid

FILE_COLUMNS = ("file", "filename", "path", "name", "id", "image", "clip", "sequence")
UNLABELLED = ("unlabelled", "unlabeled")
LABEL_COLUMNS = ("label", "style", "class", "activity", "category")


def is_label_file(path: Path) -> bool:
    return path.stem.lower() == "labels" and path.suffix.lower() in writable(TABLE)


def label_table(root: Path, given: PathLike | None) -> Path | None:
    """The table that was given, or else the folder's own labels.csv."""
    if given:
        return existing(given)
    return next(filter(is_label_file, sorted(root.iterdir())), None) if root.is_dir() else None


def labels_for(
    root: Path, names: list[str], given: PathLike | None, notes: list[str], columns: tuple[str, ...] = ()
) -> list[str | None]:
    """A label or None for each name. `columns` are those of the table of labels to use."""
    if table := label_table(root, given):
        return _from_table(table, names, columns, notes)
    if not root.is_dir():
        return [None] * len(names)
    tops = [name.partition("/")[0] for name in names]
    folders = [top if (root / top).is_dir() and name_key(top) not in UNLABELLED else None for top in tops]
    named = set(filter(None, folders))
    if len(named) > 1 and set(SPLITS).issuperset(map(name_key, named)):
        raise InputError(f"{root} holds the splits {', '.join(sorted(named))}; name one of those folders")
    return folders if len(named) > 1 else [None] * len(names)


def file_keys(name: str) -> list[str]:
    """A file may be named with or without its folder and its suffix."""
    path = PurePosixPath(name_key(name).replace("\\", "/"))
    return [str(path), str(path.parent / path.stem), path.name, path.stem]


def _from_table(path: Path, names: list[str], columns: tuple[str, ...], notes: list[str]) -> list[str | None]:
    grid = read_grid(path, Options(), as_text=True)
    header = list(grid.cells.columns)
    if len(header) < 2:
        raise InputError(f"{path} needs two columns: a file's name and its label")
    known: dict[str, list[int]] = {}
    for index, name in enumerate(names):
        for key in dict.fromkeys(file_keys(name)):
            known.setdefault(key, []).append(index)
    file = grid.first_of(FILE_COLUMNS) or header[0]
    label = grid.first_of(LABEL_COLUMNS) or next(name for name in header if name != file)
    if not columns and (others := [name for name in header if name not in (file, label)]):
        notes.append(
            f"took the labels from the column {label} of {path.name}, not {listed(others)}; see {option('label')}"
        )
    chosen = list(map(grid.column, columns)) or [label]
    table = grid.cells[[file, *chosen]]
    if grid.heading.lines and name_key(file) not in FILE_COLUMNS and file_keys(file)[0] in known:
        table = pd.concat([pd.DataFrame([list(table)], [1], list(table)), table])
    labels: list[str | None] = [None] * len(names)
    for row, name, value in zip(table.index, cells.text(table[file]), cells.joined_labels(table[chosen], grid.source)):
        keys = file_keys(name)
        matches = known.get(keys[0]) or known.get(keys[2], [])
        if len(matches) > 1 or (matches and value and labels[matches[0]] not in (None, value)):
            raise InputError(f"{grid.place(row)}: {name!r} fits several files, or already has another label")
        if matches:
            labels[matches[0]] = value or labels[matches[0]]
        elif value:
            raise InputError(f"{grid.place(row)} names {name!r}, which is not among the data")
    return labels

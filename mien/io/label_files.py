"""Labels for a folder of files: from a table of names and labels, or from a folder per class."""

from pathlib import Path, PurePosixPath

import pandas as pd

from mien.data.names import name_key
from mien.errors import InputError
from mien.io import cells
from mien.io.arrays import SPLITS
from mien.io.files import PathLike, existing
from mien.io.grid import SUFFIXES, read_grid

FILE_COLUMNS = ("file", "filename", "path", "name", "id", "image", "clip", "sequence")
UNLABELLED = ("unlabelled", "unlabeled")
LABEL_COLUMNS = ("label", "style", "class", "activity", "category")


def is_label_file(path: Path) -> bool:
    return path.stem.lower() == "labels" and path.suffix.lower() in SUFFIXES


def labels_for(root: Path, names: list[str], given: PathLike | None) -> list[str | None]:
    """A label or None for each name. `given` takes the place of the folder's own labels.csv."""
    if given:
        return _from_table(existing(given), names)
    if not root.is_dir():
        return [None] * len(names)
    if table := next(filter(is_label_file, sorted(root.iterdir())), None):
        return _from_table(table, names)
    tops = [name.partition("/")[0] for name in names]
    folders = [top if (root / top).is_dir() and name_key(top) not in UNLABELLED else None for top in tops]
    found = set(filter(None, folders))
    if len(found) > 1 and set(SPLITS).issuperset(map(name_key, found)):
        raise InputError(f"{root} holds the splits {', '.join(sorted(found))}; name one of those folders")
    return folders if len(found) > 1 else [None] * len(names)


def _keys(name: str) -> list[str]:
    path = PurePosixPath(name_key(name).replace("\\", "/"))
    return [str(path), str(path.parent / path.stem), path.name, path.stem]


def _from_table(path: Path, names: list[str]) -> list[str | None]:
    grid = read_grid(path)
    header = list(grid.cells.columns)
    if len(header) < 2:
        raise InputError(f"{path} needs two columns: a file's name and its label")
    known: dict[str, list[int]] = {}
    for index, name in enumerate(names):
        for key in dict.fromkeys(_keys(name)):
            known.setdefault(key, []).append(index)
    file = next(filter(None, map(grid.find, FILE_COLUMNS)), header[0])
    label = next(filter(None, map(grid.find, LABEL_COLUMNS)), next(name for name in header if name != file))
    table = grid.cells[[file, label]]
    if name_key(file) not in FILE_COLUMNS and _keys(file)[0] in known:
        table = pd.concat([pd.DataFrame({file: [file], label: [label]}, index=[1]), table])
    found: list[str | None] = [None] * len(names)
    for row, name, value in zip(table.index, cells.text(table[file]), cells.labels(cells.text(table[label]))):
        keys = _keys(name)
        matches = known.get(keys[0]) or known.get(keys[2], [])
        if len(matches) > 1 or (matches and value and found[matches[0]] not in (None, value)):
            raise InputError(f"{grid.place(row)}: {name!r} fits several files, or already has another label")
        if matches:
            found[matches[0]] = value or found[matches[0]]
        elif value:
            raise InputError(f"{grid.place(row)} names {name!r}, which is not among the data")
    return found

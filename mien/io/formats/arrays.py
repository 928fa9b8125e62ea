"""NumPy files. Pickled objects are never read."""

import re
import zlib
from dataclasses import replace
from pathlib import Path
from tokenize import TokenError
from typing import Any
from zipfile import BadZipFile

import numpy as np

from mien.data.sequences import Layout, Sequences, frame_labels
from mien.errors import InputError
from mien.io.files import PathLike, atomic, reading
from mien.io.options import Options, listed, option
from mien.io.tables import cells, doubts

OF_ARCHIVES = (EOFError, BadZipFile, zlib.error)
FAILURES = (*OF_ARCHIVES, ValueError, MemoryError, SyntaxError, TokenError, RuntimeError, OverflowError)
SPLITS = ("train", "val", "valid", "validation", "dev", "test")
MOST_NAMED_STYLES = 32
# Larger arrays are mapped and not read whole, so they are not searched for fill values.
MOST_CHECKED_CELLS = 20_000_000
Stored = dict[str, np.ndarray]


def load_arrays(path: Path) -> Stored:
    """A .npy file is mapped and not read, so it may be larger than memory."""
    with reading(path, *FAILURES):
        loaded = np.load(path, mmap_mode="r", allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return {"": loaded}
        with loaded:
            return {name: array for name in loaded.files if isinstance(array := loaded[name], np.ndarray)}


def read(path: Path, options: Options, like: Layout | None) -> Sequences:
    """Each 2-D array is a sequence, unless NAME_lengths cuts it into several. A 3-D array is several."""
    stored = load_arrays(path)
    chosen = dict[str, np.ndarray]()
    labels = list[Any]()
    notes = list[str]()
    usable = _usable(stored, path, options.key)
    for name, array in usable.items():
        given = stored.get(labels_of(name, stored) or "")
        lengths = stored.get(f"{name}_lengths", stored.get("lengths"))
        given = None if given is array else given
        prefix = f"{name}/" if len(usable) > 1 else ""
        rows = options.series_per_row
        is_matrix_x = array.ndim == 2 and lengths is None and name[:1] in "Xx"
        if is_matrix_x and given is not None and given.shape[:1] == array.shape[:1]:
            rows = rows or doubts.runs_along_rows(array)
            taken = "a series" if rows else f"a frame; if it is a series, give {option('series_per_row', True)}"
            if not options.series_per_row:
                notes.append(f"took each row of {name} as {taken}")
        if lengths is not None and array.ndim == 2:
            if lengths.dtype.kind not in "iu" or lengths.ndim != 1 or lengths.sum() != len(array) or lengths.min() < 1:
                raise InputError(f"{path}: the lengths do not add up to the {len(array)} frames of {name}")
            parts = np.split(array, lengths.cumsum()[:-1])
        elif array.ndim == 3 and name[:1] in "Xx" and given is not None and array.shape[1] < array.shape[2]:
            parts = list(array.swapaxes(1, 2))
            notes.append(f"took {name} of shape {array.shape} as (series, channel, time), since time is the longer")
        else:
            parts = list(array if array.ndim == 3 else array[..., None] if rows else array[None])
        numbered = {f"{prefix}{number}": part for number, part in enumerate(parts)}
        chosen |= {name: parts[0]} if array.shape == parts[0].shape else numbered
        labels += _labels(given, parts, f"{path}, the labels of {name}") if len(usable) == 1 else [None] * len(parts)
    if np.shape(stored.get("labels", 0))[:1] == (len(chosen),) and len(usable) > 1:
        labels = stored["labels"].tolist()
    elif 1 < len(chosen) <= MOST_NAMED_STYLES and not re.search(r"\d", "".join(chosen)):
        labels = list(chosen)
    arrays = list(chosen.values())
    if not options.key and (rest := [n for n in stored if n not in usable and stored[n].dtype.kind == "f"]):
        rest = [name for name in rest if name not in ("times", "year", *(labels_of(name, stored) for name in usable))]
        if rest:
            notes.append(f"left out the array(s) {listed(rest)} of {path}")
    names = next((key for key in ("vocab", "columns") if np.shape(stored.get(key, 0)) == arrays[0].shape[1:]), None)
    layout = Layout("counts" if names == "vocab" else "array", tuple(map(str, stored[names])) if names else ())
    time_keys = ("times", "year") if len(arrays) == 1 else ()
    times = [stored[key] for key in time_keys if np.shape(stored.get(key, 0)) == (len(arrays[0]),)]
    return Sequences(arrays, list(chosen), labels, layout=layout, times=times[:1] or None, notes=tuple(notes))


def labels_of(name: str, stored: Stored) -> str | None:
    """The array that labels this one: NAME_labels, y_train for X_train, train_y for train_X, or labels."""
    twin = re.sub(r"(?i)^x(?=_|$|train|test|val)|(?<=_)x$", "y", name).lower()
    by_key = {key.lower(): key for key in stored if key != name}
    if twin in by_key and not _are_classes(stored[by_key[twin]], stored[name]):
        del by_key[twin]
    return next((by_key[key] for key in (f"{name}_labels".lower(), twin, "labels") if key in by_key), None)


def _are_classes(y: np.ndarray, x: np.ndarray) -> bool:
    """Arrays called x and y may also be two coordinates."""
    fewer = y.ndim < x.ndim or y.shape[1:] == (1,)
    return x.ndim > 1 and y.shape[:1] == x.shape[:1] and fewer and (y.dtype.kind != "f" or not (y % 1 > 0).any())


def _usable(stored: Stored, path: Path, key: str | None) -> Stored:
    beside = {labels_of(name, stored) for name in stored}
    numeric = {
        name: array
        for name, array in stored.items()
        if array.dtype.kind in "fiub" and array.size and name not in beside and not name.endswith(("labels", "lengths"))
    }
    usable = {name: array for name, array in numeric.items() if array.ndim in (2, 3)}
    usable = usable or {name: array[:, None] for name, array in numeric.items() if array.ndim == 1}
    if not usable:
        raise InputError(f"{path} holds no (time, channel) or (sequence, time, channel) array of numbers")
    if (key is None and len(_splits(list(usable))) > 1) or (key is not None and key not in usable):
        raise InputError(f"{path} holds {listed(list(usable), 20)}; choose one as the key: {option('key')}")
    return usable if key is None else {key: usable[key]}


def _labels(given: np.ndarray | None, parts: list[np.ndarray], place: str) -> list:
    """One for each sequence or for each frame."""
    if given is None:
        return [None] * len(parts)
    if given.ndim == 2 and given.shape[1] == 1:
        given = given[:, 0]
    elif given.ndim == 2 and given.shape[1] != len(parts[0]) and given.dtype.kind != "U" and (given.sum(1) == 1).all():
        given = given.argmax(1)
    if given.shape == (sum(map(len, parts)),) and len(given) != len(parts):
        return [part.tolist() for part in np.split(given, np.cumsum(list(map(len, parts)))[:-1])]
    if given.shape[:1] != (len(parts),):
        raise InputError(f"{place} have shape {given.shape}, but there are {len(parts)} sequences")
    return (given.astype(str) if given.dtype.kind == "S" else given).tolist()


def _splits(names: list[str]) -> set[str]:
    return {word for name in names for word in re.split(r"[^a-z]+|^x(?=t|v)", name.lower()) if word in SPLITS}


def check_one_split(files: dict[str, Path]) -> None:
    """Training and test files must not be pooled by naming their folder."""
    if len(_splits([path.stem for path in files.values()])) > 1:
        folder = next(iter(files.values())).parent
        raise InputError(f"{folder} holds several splits ({listed(list(files))}); name one of those files")


def combine(files: dict[str, Path], options: Options, like: Layout | None) -> Sequences:
    told = like.options if like else {}
    options = options.over({name: told[name] for name in ("missing", "series_per_row") if name in told})
    parts = {name: read(path, options, like) for name, path in files.items()}
    combined = Sequences(
        [array for part in parts.values() for array in part.arrays],
        [
            name if len(part) == 1 else f"{name}/{part_id}" if len(parts) > 1 else part_id
            for name, part in parts.items()
            for part_id in part.ids
        ],
        [label for part in parts.values() for label in part.labels],
        layout=(first := next(iter(parts.values()))).layout,
        times=first.times if len(parts) == 1 else None,
        notes=tuple(note for part in parts.values() for note in part.notes),
    )
    return without_fills(combined, options, like)


def without_fills(sequences: Sequences, options: Options, like: Layout | None) -> Sequences:
    """The sequences with the `missing` values as gaps, any other likely fill value noted, and the options kept."""
    options = options.over({"missing": like.options.get("missing")} if like else {})
    arrays, notes = sequences.arrays, sequences.notes
    if fills := options.missing_numbers():
        arrays = [np.where(cells.is_fill(array, fills), np.nan, array) for array in arrays]
    alike = len({array.shape[1] for array in arrays}) == 1
    if alike and sequences.layout.kind == "array" and sum(array.size for array in arrays) <= MOST_CHECKED_CELLS:
        values = np.concatenate(arrays, dtype=float)
        ends = np.cumsum(list(map(len, arrays)))
        columns = {f"channel {name}": column for name, column in zip(sequences.columns, values.T)}
        taken: list[str] = []
        columns = {name: doubts.without_fills(column, name, taken) for name, column in columns.items()}
        if taken:
            arrays = np.split(np.stack(list(columns.values()), 1), ends[:-1])
            notes += tuple(note.partition(";")[0] for note in taken)
        notes += tuple(doubts.fill_values(columns, lambda at: f"sequence {sequences.ids[(ends <= at).sum()]}"))
    kept = options.remembered(("missing", "series_per_row"))
    rate = options.frame_rate or (like and like.frame_rate) or None
    layout = replace(sequences.layout, frame_rate=rate, details={"options": kept} if kept else {})
    return replace(sequences, arrays=arrays, layout=layout, notes=notes)


def content(sequences: Sequences) -> Sequences:
    return sequences


def write(path: PathLike, sequences: Sequences) -> None:
    """A .npy file holds one sequence, or several of one length. A .npz file holds any, with their labels."""
    frames = np.concatenate(sequences.arrays)
    stacked = Path(path).suffix.lower() == ".npy"
    if stacked and np.ptp(sequences.lengths):
        raise InputError(f"{path}: sequences of unequal length need a .npz file")
    arrays = {"frames": frames, "lengths": sequences.lengths, "columns": np.array(sequences.layout.columns, str)}
    if sequences.classes:
        whole = not any(isinstance(entry, np.ndarray) for entry in sequences.labels)
        names = sequences.labels if whole else frame_labels(sequences)
        arrays["labels"] = np.array(["" if label is None else label for label in names])
    with atomic(path) as partial, partial.open("wb") as file:
        if stacked:
            np.save(file, frames if len(sequences) == 1 else np.stack(sequences.arrays))
        else:
            np.savez(file, **arrays)  # type: ignore[arg-type]

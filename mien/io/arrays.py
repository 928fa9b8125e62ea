"""NumPy files. Pickled objects are never read."""

import zlib
from pathlib import Path
from tokenize import TokenError
from zipfile import BadZipFile

import numpy as np

from mien.data.sequences import Layout, Sequences
from mien.errors import InputError
from mien.io.files import reading

FAILURES = (
    ValueError,
    EOFError,
    BadZipFile,
    zlib.error,
    MemoryError,
    SyntaxError,
    TokenError,
    RuntimeError,
    OverflowError,
)
SPLITS = ("train", "val", "valid", "validation", "dev", "test")
MOST_NAMED_STYLES = 32


def load_arrays(path: Path) -> dict[str, np.ndarray]:
    """A .npy file is mapped and not read, so it may be larger than memory."""
    with reading(path, *FAILURES):
        loaded = np.load(path, mmap_mode="r", allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return {"": loaded}
        with loaded:
            return {name: array for name in loaded.files if isinstance(array := loaded[name], np.ndarray)}


def read_arrays(files: dict[str, Path], key: str | None) -> Sequences:
    arrays: list[np.ndarray] = []
    ids, labels, layout = [], [], Layout()
    for name, path in files.items():
        stored = load_arrays(path)
        found, layout = _sequences_in(stored, path, key)
        arrays += found.values()
        ids += [name if len(found) == 1 else f"{name}/" * (len(files) > 1) + part for part in found]
        given = stored.get(f"{key}_labels", stored.get("labels"))
        if given is not None and given.shape[:1] == (len(found),):
            labels += given.tolist()
        else:
            named = 1 < len(found) <= MOST_NAMED_STYLES and not any(letter.isdigit() for letter in "".join(found))
            labels += list(found) if named else [None] * len(found)
    dates = next(
        (
            stored[name]
            for name in ("times", "year")
            if len(arrays) == 1 and np.shape(stored.get(name, 0)) == (len(arrays[0]),)
        ),
        None,
    )
    return Sequences(arrays, ids, labels, layout=layout, times=None if dates is None else [dates])


def _sequences_in(stored: dict[str, np.ndarray], path: Path, key: str | None) -> tuple[dict[str, np.ndarray], Layout]:
    """Each 2-D array is a sequence, unless NAME_lengths cuts it into several. A 3-D array is several."""
    numeric = {
        name: array
        for name, array in stored.items()
        if array.dtype.kind in "fiub" and not name.endswith(("labels", "lengths"))
    }
    usable = {name: array for name, array in numeric.items() if array.ndim in (2, 3)}
    usable = usable or {name: array[:, None] for name, array in numeric.items() if array.ndim == 1}
    if not usable:
        raise InputError(f"{path} holds no (time, channel) or (sequence, time, channel) array of numbers")
    if (key is None and len(set(usable) & set(SPLITS)) > 1) or (key is not None and key not in usable):
        raise InputError(f"{path} holds {', '.join(list(usable)[:20])}; choose one as the key (--key)")
    found: dict[str, np.ndarray] = {}
    for name, array in usable.items():
        lengths = stored.get(f"{name}_lengths", stored.get("lengths"))
        prefix = f"{name}/" * (key is None and len(usable) > 1)
        if key not in (None, name):
            continue
        if lengths is not None and array.ndim == 2:
            if (
                lengths.dtype.kind not in "iu"
                or lengths.ndim != 1
                or lengths.sum() != len(array)
                or (lengths < 1).any()
            ):
                raise InputError(f"{path}: the lengths do not add up to the {len(array)} frames of {name}")
            found |= {f"{prefix}{index}": part for index, part in enumerate(np.split(array, lengths.cumsum()[:-1]))}
        else:
            found |= (
                {name: array} if array.ndim == 2 else {f"{prefix}{index}": part for index, part in enumerate(array)}
            )
    width = next(iter(usable.values())).shape[-1]
    names = next((name for name in ("vocab", "columns") if np.shape(stored.get(name, 0)) == (width,)), None)
    return found, Layout("counts" if names == "vocab" else "array", tuple(map(str, stored[names])) if names else ())

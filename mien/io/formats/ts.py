"""The .ts files of sktime, aeon and the UCR and UEA archives: a series on each line, its channels split by colons."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from mien.data.sequences import Layout, Sequences
from mien.errors import InputError
from mien.io.files import numbered_lines
from mien.io.formats.arrays import check_one_split, without_fills
from mien.io.options import Options
from mien.io.tables import cells


def read(path: Path, options: Options, like: Layout | None) -> tuple[list[np.ndarray], list[str], list[str]]:
    """The series, their labels ("" where there is none), and notes."""
    settings: dict[str, list[str]] = {}
    arrays, labels = [], []
    for place, line in numbered_lines(path):
        if line[0] in "#%":
            continue
        if "@data" not in settings:
            if line[0] != "@":
                raise InputError(f"{place}: expected a setting such as @classLabel, or @data, found {line[:40]!r}")
            settings[line.split()[0].lower()] = line.lower().split()[1:]
            continue
        labelled, targeted = (settings.get(name, [])[:1] == ["true"] for name in ("@classlabel", "@targetlabel"))
        if not {"@classlabel", "@targetlabel"} & settings.keys() and ":" in line and "," not in line.rpartition(":")[2]:
            labelled = "," in line
        if settings.get("@timestamps") == ["true"]:
            line = re.sub(r"\([^()]*,([^(),]*)\)", r"\1", line)
        channels = line.split(":")
        label = channels.pop().strip() if labelled or targeted else ""
        known = settings.get("@classlabel", [])[1:]
        if not channels or (labelled and known and label.lower() not in (*known, "?", "")):
            raise InputError(f"{place} does not end in one of the labels that @classLabel lists; is it cut off?")
        arrays.append(_series(channels, place))
        labels.append(label if labelled else "")
        if arrays[-1].shape[1] != arrays[0].shape[1]:
            raise InputError(f"{place} has {arrays[-1].shape[1]} channel(s), but the first has {arrays[0].shape[1]}")
    if not arrays:
        raise InputError(f"{path} has no series after an @data line")
    notes = {"@targetlabel": "its real-valued targets", "@timestamps": "its time stamps, taking each value as a frame"}
    return arrays, labels, [f"{path}: left out {what}" for key, what in notes.items() if settings.get(key) == ["true"]]


def _series(channels: list[str], place: str) -> np.ndarray:
    """Channels shorter than the longest end in gaps. Gaps that end every channel are padding."""
    try:
        columns = [np.array(words.replace("?", "nan").split(",") if words else [], float) for words in channels]
    except ValueError as error:
        raise InputError(f"{place}: {str(error)[:100]}") from None
    values = np.full((max(map(len, columns)), len(columns)), np.nan)
    for channel, column in enumerate(columns):
        values[: len(column), channel] = column
    if np.isnan(values).all():
        raise InputError(f"{place} has no values")
    return values[: np.flatnonzero(~np.isnan(values).all(1))[-1] + 1]


def combine(files: dict[str, Path], options: Options, like: Layout | None) -> Sequences:
    check_one_split(files)
    parts = {name: read(path, options, like) for name, path in files.items()}
    arrays, labels, notes = ([entry for part in kind for entry in part] for kind in zip(*parts.values()))
    ids = [f"{name}/{at}" if len(files) > 1 else str(at) for name, part in parts.items() for at in range(len(part[0]))]
    # In a table NA is a gap, but here it is a class like any other.
    names = [word if word == "NA" else label for word, label in zip(labels, cells.labels(pd.Series(labels)))]
    combined = Sequences(arrays, ids, names, layout=Layout("array"), notes=tuple(notes))
    return without_fills(combined, options, like)

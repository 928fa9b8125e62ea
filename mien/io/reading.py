"""`read_sequences`: choose the reader for a file or folder, and attach labels."""

from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from mien.data.sequences import Layout, Sequences, as_sequences, layout_of
from mien.errors import InputError
from mien.io import arrays, audio, grid, midi, motion, texts
from mien.io.files import PathLike, existing, files_in, name_in
from mien.io.label_files import is_label_file, labels_for
from mien.io.tables import Names, Roles, Table

KINDS = {
    "motion": (".bvh", ".amc"),
    "music": (".mid", ".midi"),
    "audio": audio.SUFFIXES,
    "table": (".csv", ".tsv", ".xlsx", ".parquet"),
    "array": (".npy", ".npz"),
    "text": (".txt",),
}


def read_sequences(
    path: PathLike | pd.DataFrame,
    *,
    labels: PathLike | None = None,
    like: Any = None,
    id: Names = None,
    label: str | None = None,
    time: Names = None,
    covariates: Names = None,
    ignore: Names = None,
    key: str | None = None,
    frame_rate: float | None = None,
) -> Sequences:
    """Read a file, a folder or a DataFrame: motion, tables, MIDI, audio, texts or NumPy arrays.

    Args:
        labels: A table of file names and labels. Without it, a folder's labels.csv or its subfolders.
        like: A fitted model or other sequences, whose columns, skeleton, grid and vocabulary to use.
        id, label, time, covariates, ignore: The columns of a table that are not channels.
        key: The array to take from a .npz file.
        frame_rate: Frames a second that motion is resampled to. The default is 30.
    """
    layout, roles = layout_of(like), Roles.of(id, label, time, covariates, ignore)
    if isinstance(path, pd.DataFrame):
        return as_sequences(Table({"0": grid.grid_of(path)}, roles, layout).sequences)
    if frame_rate is not None and not 0 < frame_rate <= 1000:
        raise InputError(f"frame_rate must be above 0 and at most 1000, not {frame_rate}")
    return read_files(existing(path), roles, labels, layout, key, frame_rate)[0]


def read_files(
    root: Path,
    roles: Roles,
    labels: PathLike | None,
    layout: Layout | None,
    key: str | None,
    frame_rate: float | None = None,
) -> tuple[Sequences, Table | None]:
    """The sequences, and for tables what can write them back."""
    (kind, files), table = find_files(root, labels), None
    own = layout if layout and layout.kind == {"text": "counts"}.get(kind, kind) else None
    if kind == "table":
        table = Table({name: grid.read_grid(file) for name, file in files.items()}, roles, layout)
        found = table.sequences
    elif roles.names():
        raise InputError(f"{root} holds {kind} files, which have no named columns to choose from")
    elif kind == "motion":
        found = motion.read_motion(files, own, frame_rate)
    elif kind == "music":
        found = midi.read_midi(files, own)
    elif kind == "audio":
        found = audio.read_audio(files)
    elif kind == "text":
        found = texts.read_texts(files, own)
    else:
        found = arrays.read_arrays(files, key)
    if kind != "text" and (labels or all(entry is None for entry in found.labels)):
        found = replace(found, labels=labels_for(root, found.ids, labels))
    try:
        return as_sequences(found), table
    except InputError as error:
        raise InputError(f"{root}: {error}") from error


def find_files(root: Path, labels: PathLike | None = None) -> tuple[str, dict[str, Path]]:
    """The kind of data at `root`, and its files by name. In a mixed folder the commonest kind counts."""
    kind_of = {suffix: kind for kind, suffixes in KINDS.items() for suffix in suffixes}
    files = files_in(root, kind_of)
    if root.is_dir():
        files = [
            f
            for f in files
            if not is_label_file(f) and f.stem.lower() != "readme" and not (labels and f.samefile(existing(labels)))
        ]
    if not files:
        raise InputError(f"{root} holds no data that can be read as sequences: {' '.join(kind_of)}")
    counts = Counter(kind_of[file.suffix.lower()] for file in files)
    kind = max(KINDS, key=lambda kind: counts[kind])
    chosen = {name_in(root, file): file for file in files if kind_of[file.suffix.lower()] == kind}
    return "table" if kind == "text" and not root.is_dir() else kind, chosen

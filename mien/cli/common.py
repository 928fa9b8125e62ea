"""What several commands share."""

import sys
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cyclopts import Parameter

import mien
from mien.errors import InputError

TABLES = (".csv", ".tsv", ".xlsx", ".parquet")


@Parameter(name="*", group="Reading the data")
@dataclass(frozen=True, kw_only=True)
class Reading:
    labels: Path | None = None
    """A table of file names and labels, in place of the folder's labels.csv."""
    id: list[str] | None = None
    """A column that tells sequences apart. Repeat for several."""
    label: str | None = None
    """The column of labels. Empty cells are unknown."""
    time: list[str] | None = None
    """The column of times or dates. Repeat for year, month and day."""
    covariate: list[str] | None = None
    """A column of real side information. Repeat for several."""
    ignore: list[str] | None = None
    """A column to leave out. Repeat for several."""
    key: str | None = None
    """The array to take from a .npz file."""


def read(data: Path, reading: Reading | None, model: Any = None) -> "mien.Sequences":
    return read_with_table(data, reading, model)[0]


def read_with_table(data: Path, reading: Reading | None, model: Any) -> tuple["mien.Sequences", Any]:
    from mien.io.files import existing
    from mien.io.reading import read_files
    from mien.io.tables import Roles

    given = reading or Reading()
    roles = Roles.of(given.id, given.label, given.time, given.covariate, given.ignore)
    sequences, table = read_files(existing(data), roles, given.labels, model and model.layout_, given.key)
    for note in sequences.notes:
        say(f"note: {note}")
    return sequences, table


def sequence_model(path: Path, device: str = "cpu") -> "mien.SequenceModel":
    model = mien.load(path, device)
    if not isinstance(model, mien.SequenceModel):
        raise InputError(f"{path} is a model of compact codes; use the mien codes commands")
    return model


def check_output(path: Path, suffixes: Collection[str] = (), *inputs: Path) -> None:
    """Before any long work: the output can be written, has a known format, and is none of the inputs."""
    from mien.io.files import check_writable

    if suffixes and path.suffix.lower() not in suffixes:
        raise InputError(f"{path}: the output must end in one of {' '.join(suffixes)}")
    if any(path.exists() and source.exists() and path.samefile(source) for source in inputs):
        raise InputError(f"{path} is also an input; choose another name for the output")
    check_writable(path)


def say(text: str) -> None:
    print(text, file=sys.stderr)

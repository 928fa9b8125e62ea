"""What several commands share."""

import sys
from collections.abc import Callable, Collection, Iterable
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

import mien
from mien.errors import InputError
from mien.io import formats

if TYPE_CHECKING:
    import pandas as pd

    from mien.io.reading import Source

TABLES = formats.writable(formats.TABLE)
MOTIONS = formats.writable(formats.MOTION)
PICTURES = (".png", ".pdf", ".svg", ".jpg")
# What each estimator is, and how to get one.
MODELS = {
    "SequenceModel": ("a network", "fit one without --causes, and with --network if the labels are by the frame"),
    "CauseModel": ("a model of causes", "fit one with --causes auto"),
    "Stream": ("a saved stream", "open it in Python"),
    "Labeller": ("a labeller", "fit one with --labels or --regimes"),
}
Data = Annotated[Path, Parameter(help=f"A file or a folder: {' '.join(formats.readable())}")]
Model = Annotated[Path, Parameter(help="A model file that fit wrote.")]
Device = Annotated[str, Parameter(help="cpu or cuda.")]
Force = Annotated[bool, Parameter(help="Replace the output, whatever it holds.")]
Seed = Annotated[int, Parameter(help="The same seed gives the same result.")]


@Parameter(name="*", group="Reading the data")
@dataclass(frozen=True, kw_only=True)
class Reading:
    labels: Path | None = None
    """A table of file names and labels; a file of spans, or a folder of those. For speech, also alignments."""
    span_unit: Literal["frames", "seconds"] | None = None
    """What the spans count from a recording's start, if they are not on the table's own time axis."""
    background: str | None = None
    """The label of all time outside the spans, in recordings that have any."""
    subject: list[str] | None = None
    """Take only this subject's marks. Repeat for several."""
    tier: list[str] | None = None
    """Take only the marks of this tier of ELAN. Repeat for several."""
    id: list[str] | None = None
    """A column that tells sequences apart. Repeat for several."""
    label: list[str] | None = None
    """The column of labels. Empty cells are unknown. Repeat for several, such as action and style."""
    time: list[str] | None = None
    """The column of times or dates. Repeat for a date and a time of day, or for year, month and so on."""
    covariate: list[str] | None = None
    """A column of real side information. Repeat for several."""
    ignore: list[str] | None = None
    """A column to leave out. Repeat for several."""
    measurement: list[str] | None = None
    """A column that is a channel, whatever its name suggests. Repeat for several."""
    absent: Literal["zero", "gap"] | None = None
    """What a skipped time stands for. In a log of sales it is zero."""
    repeats: Literal["mean", "sum", "first", "last"] | None = None
    """What to make of rows at one time."""
    step: str | None = None
    """For events at uneven times, the step to count them in, such as 15min, 1h, 1D, 1W or 1MS."""
    footnotes: bool = False
    """Letters after a number, as in 12 e, are footnotes."""
    join: bool = False
    """A folder's tables are channels side by side, joined on their times."""
    key: str | None = None
    """The array to take from a .npz file, or the sheet of a workbook."""
    missing: Annotated[list[str] | None, Parameter(allow_leading_hyphen=True)] = None
    """A value that means a gap, such as -9999. Repeat for several."""
    header: list[int] | None = None
    """The line of column names, counted from 1; 0 for none. Repeat to join several."""
    first_row: int | None = None
    """The line where the data starts."""
    time_format: str | None = None
    """The pattern of the times, such as %d/%m/%Y, or the word spreadsheet for its numbered days."""
    rate: float | None = None
    """Frames a second: those of a table or array, or what motion is resampled to."""
    series_per_row: bool = False
    """Each row is a whole series, with its label at one end."""
    separator: str | None = None
    """The character between cells, or the word tab or space."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark."""
    clip: list[str] | None = None
    """A named clip of a glTF character. Repeat for several."""
    up: Literal["y", "z"] | None = None
    """The up axis of motion. Left out, it is found from how the figure stands and moves."""
    no_pedal: bool = False
    """Let MIDI notes end when the key does, whatever the sustain pedal holds."""


def read(data: Path, reading: Reading | None, model: "mien.SequenceModel | None" = None) -> "mien.Sequences":
    sequences = read_source(data, reading, model).sequences
    return known_to(model, sequences) if model else sequences


def known_to(model: "mien.SequenceModel", sequences: "mien.Sequences") -> "mien.Sequences":
    """Labels that the model has not learned count as unknown, with a note."""
    import numpy as np

    from mien.data.names import name_key
    from mien.io.options import listed

    known = set(map(name_key, model.classes_))
    if not (unseen := [label for label in sequences.classes if known and name_key(label) not in known]):
        return sequences
    say(f"note: the model does not know the label(s) {listed(unseen)}, so those frames count as unlabelled")
    blank = np.frompyfunc(lambda label: None if label in unseen else label, 1, 1)
    return replace(sequences, labels=[blank(labels) for labels in sequences.labels])


def read_source(data: Path, reading: Reading | None, model: Any) -> "Source":
    """Read, and say the notes."""
    source = quietly_read(data, reading, model)
    say_notes(source.sequences.notes)
    return replace(source, sequences=replace(source.sequences, notes=()))


def quietly_read(data: Path, reading: Reading | None, model: Any) -> "Source":
    from mien.io import reading as files
    from mien.io.options import Options

    given = asdict(reading or Reading())
    renamed = {
        "covariates": given.pop("covariate"),
        "measurements": given.pop("measurement"),
        "clips": given.pop("clip"),
        "frame_rate": given.pop("rate"),
        "pedal": not given.pop("no_pedal"),
    }
    labels = given.pop("labels")
    return files.read_source(data, Options.of(**given, **renamed), labels, model.layout_ if model else None)


def load(path: Path, *kinds: str, device: str = "cpu") -> Any:
    """A model of one of these classes. Another kind is refused, with the way to the right one."""
    model = mien.load(path, device)
    name = type(model).__name__
    if name in kinds:
        return model
    if name not in MODELS:
        raise InputError(f"{path} is a model of compact codes; use the mien codes commands")
    raise InputError(f"{path} is {MODELS[name][0]}, and this needs {MODELS[kinds[0]][0]}; {MODELS[kinds[0]][1]}")


def sequence_model(path: Path, device: str = "cpu") -> "mien.SequenceModel":
    return load(path, "SequenceModel", device=device)


def sources(data: Path, reading: Reading | None) -> list[Path]:
    """Every file that reading sequences from `data` opens."""
    from mien.io.reading import files_read

    return files_read(data, reading.labels if reading else None)


def check_output(path: Path, suffixes: Collection[str] = (), *inputs: Path | None) -> None:
    """Before any long work: the output can be written, has a known format, and is none of the inputs."""
    from mien.io.files import check_writable

    if suffixes and path.suffix.lower() not in suffixes:
        raise InputError(f"{path}: the output must end in one of {' '.join(suffixes)}")
    if (target := check_writable(path)).exists():
        given = (source.expanduser() for source in inputs if source)
        if any(source.exists() and target.samefile(source) for source in given):
            raise InputError(f"{path} is also an input; choose another name for the output")


def check_model_output(path: Path, force: bool, *inputs: Path | None) -> None:
    """The same for a model, which replaces only a model."""
    from mien.storage.model_file import is_model

    check_output(path, (), *inputs)
    target = path.expanduser()
    if not force and target.exists() and target.stat().st_size and not is_model(target):
        raise InputError(f"{path} exists, and is not a model; choose another name, or give --force")


def check_table_output(path: Path, columns: Iterable[object], force: bool) -> None:
    """A table replaces only one with the same columns."""
    from mien.io.results import check_replaceable

    if not force and path.suffix.lower() in TABLES:
        check_replaceable(path.expanduser(), columns)


def check_outside(path: Path, data: Path, force: bool) -> None:
    """An output that looks like data must not be put among the data."""
    is_data = formats.reader_of(path) and data.is_dir()
    if not force and is_data and path.expanduser().resolve().is_relative_to(data.expanduser().resolve()):
        raise InputError(f"{path} would later be read as part of {data}; write it elsewhere, or give --force")


def save_table(path: Path, table: "pd.DataFrame", force: bool) -> None:
    from mien.io.tables import write_table

    check_table_output(path, table.columns, force)
    write_table(path, table)


def check_rows(path: Path, n_rows: int) -> None:
    """Before any long work: a table of this many rows fits the output's format."""
    kind = formats.format_of(path)
    if kind and kind.most_rows and n_rows > kind.most_rows:
        raise InputError(
            f"{path}: {n_rows:,} rows do not fit, since it holds {kind.most_rows:,}; write .csv or .parquet"
        )


def save_picture(path: Path, draw: Callable[..., object], *arguments: object, **options: object) -> None:
    from mien.plots import canvas

    canvas.save(path, partial(draw, *arguments, **options))


def say(text: str) -> None:
    print(text, file=sys.stderr)


def say_notes(notes: Iterable[str]) -> None:
    for note in notes:
        say(f"note: {note}")

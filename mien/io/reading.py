"""`read_sequences`: find the files, read them by their format, and attach labels."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from mien.data.sequences import HasLayout, Layout, Sequences, as_pandas, as_sequences, layout_of
from mien.errors import InputError
from mien.io import formats
from mien.io.annotations import edf_spans, read_spans
from mien.io.annotations.spans import Span, put_on
from mien.io.files import PathLike, existing, files_in, is_about_the_data, left_out, name_in, read_text
from mien.io.formats import TABLE, TEXTS, Format, Kind
from mien.io.label_files import is_label_file, label_table, labels_for
from mien.io.options import Names, Options, option
from mien.io.results import is_result
from mien.io.tables import read_tables
from mien.io.tables.long import LongTable


def read_sequences(
    path: PathLike | pd.DataFrame,
    *,
    labels: PathLike | None = None,
    like: HasLayout | None = None,
    id: Names = None,
    label: Names = None,
    time: Names = None,
    covariates: Names = None,
    ignore: Names = None,
    key: str | None = None,
    frame_rate: float | None = None,
    missing: float | str | Sequence[float | str] | None = None,
    header: int | Sequence[int] | None = None,
    first_row: int | None = None,
    time_format: str | None = None,
    series_per_row: bool = False,
    separator: str | None = None,
    decimal: str | None = None,
    pedal: bool = True,
    span_unit: str | None = None,
    background: str | None = None,
    measurements: Names = None,
    absent: str | None = None,
    repeats: str | None = None,
    join: bool = False,
    clips: Names = None,
    up: str | None = None,
    step: str | float | None = None,
    footnotes: bool = False,
    subject: Names = None,
    tier: Names = None,
) -> Sequences:
    """Read a file, a folder or a DataFrame: motion, tables, .ts series, MIDI, audio, texts or NumPy arrays.

    An option that does not apply to the data is refused.

    Args:
        path: The file, folder or DataFrame.
        labels: A table of file names and labels, or of spans with a start, an end and a label. The end is left
            out. It may be a folder with a file of spans for each recording. Without it, a
            folder's labels.csv or its subfolders.
        like: A fitted model or other sequences, whose columns, options, skeleton, grid and vocabulary to use.
        id: The column or columns of a table that tell sequences apart.
        label: The column of labels.
        time: The column of times; a date and a time of day; or a year, a month and so on.
        covariates: Columns of real side information, without gaps.
        ignore: Columns to leave out.
        key: The array to take from a .npz file, or the sheet of a workbook.
        frame_rate: Frames a second. Motion is resampled to it, or to 30. Of tables and arrays it states the rate.
        missing: Values that mean a gap, such as -9999. With "", a row of empty cells is a frame.
        header: The line or lines of names, counted from 1 and joined by a space; 0 for none.
        first_row: The line where the data starts, counted from 1.
        time_format: A strptime pattern for the times, such as "%d/%m/%Y %H:%M"; or "spreadsheet" for
            days counted as a spreadsheet does.
        series_per_row: Each row is a whole series of one channel, with its label at one end.
        separator: The character between cells; " " stands for any run of spaces.
        decimal: The decimal mark, "." or ",".
        pedal: Whether MIDI's sustain pedal holds notes.
        span_unit: "frames" or "seconds" from a recording's start. Without it, spans are on the table's own time
            axis, or in frames from 0 if it has none.
        background: The label of all time outside the spans, in recordings that have any.
        measurements: Columns that are channels, whatever their names suggest.
        absent: "zero" if a skipped time means that nothing happened, as in a log of sales; or "gap".
        repeats: What to make of rows at one time: their "mean", their "sum", the "first" or the "last".
        join: Whether a folder's tables are channels side by side, joined on their times.
        clips: The named clips to take from a glTF character. The default is all. Their names are their labels.
        up: The up axis of motion, "y" or "z". Without it the motion decides, and Z gets a note.
        step: For events at uneven times, the step to count them in: "15min", "1h", "1D", "1W", "1MS" or a number.
        footnotes: Whether letters after a number, as in "12 e", are footnotes to leave out.
        subject, tier: Take only the marks of these subjects, or of these tiers of ELAN.

    Returns:
        The sequences. Their `notes` say what was guessed, left out or doubted.
    """
    given = {name: value for name, value in locals().items() if name not in ("path", "labels", "like")}
    return read_source(as_pandas(path), Options.of(**given), labels, layout_of(like)).sequences


@dataclass(frozen=True)
class Source:
    """Sequences, and for a long table what can write it back."""

    sequences: Sequences
    table: LongTable | None = None


def read_source(
    path: PathLike | pd.DataFrame, options: Options, labels: PathLike | None, like: Layout | None
) -> Source:
    if isinstance(path, pd.DataFrame):
        listing = Path(labels).expanduser() if labels and Path(labels).expanduser().exists() else None
    else:
        listing = label_table(existing(path), labels)
    spans = read_spans(listing) if listing else _own_annotations(path)
    if spans is None:
        return _read(path, options, labels, like, with_labels=True)
    plain = replace(options, span_unit=None, background=None, subject=(), tier=())
    source = _read(path, plain, labels, like, with_labels=False)
    return replace(source, sequences=as_sequences(put_on(spans, source.sequences, options)))


def _own_annotations(path: PathLike | pd.DataFrame) -> list[Span] | None:
    """Those of EDF+ files that last. Points there are a technician's notes."""
    files = {} if isinstance(path, pd.DataFrame) else find_files(existing(path))[1]
    spans = [
        span._replace(name=name if len(files) > 1 else "")
        for name, file in files.items()
        if file.suffix.lower() == ".edf"
        for span in edf_spans(file)
    ]
    return [span for span in spans if not span.is_point] or None


def _read(
    path: PathLike | pd.DataFrame, options: Options, labels: PathLike | None, like: Layout | None, with_labels: bool
) -> Source:
    if isinstance(path, pd.DataFrame):
        _check_options(options, [formats.named("parquet")], "a DataFrame")
        if labels is not None and with_labels:
            raise InputError(f"for a DataFrame, labels must be a file of spans; or give {option('label')}")
        sequences, table = read_tables([path], options, like)
        return Source(as_sequences(sequences), table)
    root = existing(path)
    kind, files, used = find_files(root, labels)
    table = None
    # Beside a table of labels, `label` names a column of that table.
    columns = options.label if label_table(root, labels) and kind != TABLE else ()
    _check_options(replace(options, label=()) if columns else options, used, f"{root}, which holds {kind.name} data")
    if kind == TABLE:
        sequences, table = read_tables(files, options, like)
    else:
        sequences = kind.module.combine(files, options, like)
    if labels and kind == TEXTS:
        raise InputError(f"{root} is read as one sequence of word counts, so it takes no labels")
    notes = list(sequences.notes)
    if with_labels and kind != TEXTS and (labels or all(entry is None for entry in sequences.labels)):
        sequences = replace(sequences, labels=labels_for(root, sequences.ids, labels, notes, columns))
    others = [file for file in _data_files(root, labels) if file.suffix.lower() not in kind.companions]
    notes += left_out(root, others, files.values(), f"{kind.name} data")
    try:
        return Source(as_sequences(replace(sequences, notes=tuple(dict.fromkeys(notes)))), table)
    except InputError as error:
        raise InputError(f"{root}: {error}") from error


def _check_options(options: Options, used: list[Format], what: str) -> None:
    if idle := [name for name in options.given() if not any(name in entry.options for entry in used)]:
        raise InputError(f"{option(idle[0])} does not apply to {what}")


def _data_files(root: Path, labels: PathLike | None) -> list[Path]:
    if not root.is_dir():
        return [root]
    given = existing(labels) if labels else None
    others = is_label_file, is_about_the_data, is_result
    files = (file for file in files_in(root) if not any(is_other(file) for is_other in others))
    return [file for file in files if not (given and _is_among(file, given, root))]


def _is_among(file: Path, labels: Path, root: Path) -> bool:
    """Whether a file is the file of labels, or in their folder."""
    if labels.is_dir() and labels.samefile(root):
        raise InputError(f"{root} holds both the data and the marks; keep the marks in a folder of their own")
    return file.resolve().is_relative_to(labels.resolve())


def find_files(root: Path, labels: PathLike | None = None) -> tuple[Kind, dict[str, Path], list[Format]]:
    """The kind of data at `root`, its files by name, and their formats. In a mixed folder the commonest counts."""
    files = _data_files(root, labels)
    texts = [file for file in files if file.suffix.lower() in formats.readable(TEXTS)] if root.is_dir() else []
    prose = set(texts) if texts and _is_prose(texts[0]) else set()
    kinds = {file: formats.named("texts") if file in prose else formats.reader_of(file) for file in files}
    known = {file: entry for file, entry in kinds.items() if entry}
    known = {file: entry for file, entry in known.items() if not entry.yields} or known
    if not known:
        raise InputError(f"{root} holds no data that can be read as sequences: {' '.join(formats.readable())}")
    counts = Counter(entry.kind for entry in known.values())
    kind = max((entry.kind for entry in formats.FORMATS), key=lambda kind: counts[kind])
    chosen = {file: entry for file, entry in known.items() if entry.kind == kind}
    return kind, {name_in(root, file): file for file in chosen}, list(set(chosen.values()))


def files_read(path: PathLike, labels: PathLike | None) -> list[Path]:
    """Every file that `read_source` opens."""
    root = existing(path)
    kind, files, _ = find_files(root, labels)
    folders = {file.parent for file in files.values()} if kind.companions else ()
    beside = [file for folder in folders for file in folder.iterdir() if file.suffix.lower() in kind.companions]
    listing = label_table(root, labels)
    marks = files_in(listing) if listing and listing.is_dir() else filter(None, [listing])
    return [*files.values(), *beside, *marks]


def _is_prose(path: Path) -> bool:
    ending = read_text(path)[-5000:]
    return sum(map(str.isalpha, ending)) >= sum(map(str.isdigit, ending))

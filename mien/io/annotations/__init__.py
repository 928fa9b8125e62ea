"""Marked bouts, as annotation tools write them."""

from pathlib import Path

from mien.errors import InputError, optional
from mien.io.annotations import elan, lines, tables
from mien.io.annotations.spans import Span
from mien.io.files import files_in, is_about_the_data, name_in, reading
from mien.io.formats import TABLE, writable


def read_spans(path: Path) -> list[Span] | None:
    """From a file, or a folder with a file for each recording. None for a table of names and labels."""
    if path.is_dir():
        return _of_folder(path)
    suffix = path.suffix.lower()
    if suffix == ".eaf":
        return elan.read(path)
    if suffix == ".edf":
        return edf_spans(path)
    return (lines.read(path) if suffix in (".txt", ".tsv") else None) or tables.read(path)


def edf_spans(path: Path) -> list[Span]:
    """The annotations of an EDF+ file."""
    with reading(path, ValueError, LookupError, ArithmeticError):
        annotations = optional("edfio", "edf").read_edf(path).annotations
    return [
        Span(f"{path}, annotation {number}", "", onset, onset + (duration or 0), text.strip(), is_point=not duration)
        for number, (onset, duration, text) in enumerate(annotations, 1)
    ]


def _of_folder(folder: Path) -> list[Span]:
    suffixes = (".eaf", ".edf", *writable(TABLE))
    files = [file for file in files_in(folder) if file.suffix.lower() in suffixes and not is_about_the_data(file)]
    if not files:
        raise InputError(f"{folder} holds no file of marks: {' '.join(suffixes)}")
    all_spans = []
    for file in files:
        if (spans := read_spans(file)) is None:
            raise InputError(f"{file} has no spans: expected the columns start, end and label")
        name = name_in(folder, file).removesuffix(file.suffix)
        # A file of one recording is named after it, whatever its tool called the observation.
        is_of_one = len({span.name for span in spans}) == 1
        all_spans += [span._replace(name=name) if is_of_one else span for span in spans]
    return all_spans

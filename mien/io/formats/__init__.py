"""The registry of file formats. A format's module loads on first use, so that help can list them quickly.

A format's module has `read(path, options, like)` for one file, and `write(path, content)` if it is written.
Its kind's module has `combine(files, options, like)`, which makes `Sequences` of what `read` gives, and
`content(sequences)`, which makes what `write` takes.
"""

import importlib
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

from mien.io.option_names import LAYOUT, OF_TIMES, OF_VALUES, ROLES

_COLUMNS = (*ROLES, *OF_VALUES, *OF_TIMES, "frame_rate")


@dataclass(frozen=True)
class Kind:
    """Formats whose files can be read together."""

    name: str
    home: str
    companions: tuple[str, ...] = ()
    """Suffixes of the files that its readers open beside their own."""

    @property
    def module(self) -> ModuleType:
        return importlib.import_module(f"mien.io.{self.home}")


@dataclass(frozen=True)
class Format:
    name: str
    """Its module in this package."""
    kind: Kind
    reads: tuple[str, ...]
    writes: tuple[str, ...] = ()
    options: tuple[str, ...] = ()
    """The reading options that apply to it. Any other is refused."""
    most_rows: int | None = None
    yields: bool = False
    """Whether a folder's files of this format are read only where it has none of the others."""

    @property
    def module(self) -> ModuleType:
        return importlib.import_module(f"{__name__}.{self.name}")


MOTION = Kind("motion", "motion", (".asf",))
TABLE = Kind("table", "tables")
MUSIC = Kind("music", "formats.midi")
AUDIO = Kind("audio", "formats.audio")
SERIES = Kind("series", "formats.ts")
ARRAY = Kind("array", "formats.arrays")
TEXTS = Kind("counts", "formats.texts")

_DELIMITED = ".csv", ".tsv", ".txt", ".dat"
COMPRESSED = (".gz", ".bz2", ".xz", ".zip")
# In a folder with as many files of one kind as of another, the earlier kind is read.
FORMATS = (
    Format("bvh", MOTION, (".bvh",), (".bvh",), ("frame_rate", "up")),
    Format("gltf", MOTION, (), (".glb", ".vrm")),
    Format("acclaim", MOTION, (".amc",), (), ("frame_rate", "up")),
    Format("midi", MUSIC, (".mid", ".midi", ".rmi"), (".mid", ".midi"), ("pedal",)),
    Format("audio", AUDIO, (".wav", ".flac", ".sph", ".wv1", ".ogg", ".mp3")),
    Format("delimited", TABLE, _DELIMITED, _DELIMITED, (*_COLUMNS, *LAYOUT)),
    Format("xlsx", TABLE, (".xlsx",), (".xlsx",), (*_COLUMNS, "header", "first_row", "decimal", "key"), 1_048_575),
    Format("parquet", TABLE, (".parquet",), (".parquet",), (*_COLUMNS, "decimal")),
    Format("ts", SERIES, (".ts",), (), ("missing", "frame_rate")),
    Format("arrays", ARRAY, (".npy", ".npz"), (".npy", ".npz"), ("key", "missing", "frame_rate", "series_per_row")),
    Format("texts", TEXTS, (".txt",)),
    Format("delimited", TABLE, COMPRESSED, (), (*_COLUMNS, *LAYOUT), yields=True),
    Format("character", MOTION, (".glb", ".gltf", ".vrm"), (), ("frame_rate", "clips", "up"), yields=True),
    Format("tsf", TABLE, (".tsf",), (), _COLUMNS, yields=True),
    Format("matlab", TABLE, (".mat",), (), (*_COLUMNS, "key"), yields=True),
    Format("hdf5", TABLE, (".h5", ".hdf5"), (), _COLUMNS, yields=True),
    Format("edf", TABLE, (".edf",), (), _COLUMNS, yields=True),
)


def named(name: str) -> Format:
    return next(entry for entry in FORMATS if entry.name == name)


def format_of(path: Path | str) -> Format | None:
    """The first format with this file's suffix."""
    suffix = Path(path).suffix.lower()
    return next((entry for entry in FORMATS if suffix in entry.reads + entry.writes), None)


def reader_of(path: Path) -> Format | None:
    """The first format that reads this file's suffix."""
    return next((entry for entry in FORMATS if path.suffix.lower() in entry.reads), None)


def readable(*kinds: Kind) -> tuple[str, ...]:
    """The suffixes that are read, of these kinds or of all."""
    return tuple(dict.fromkeys(s for entry in FORMATS if not kinds or entry.kind in kinds for s in entry.reads))


def writable(*kinds: Kind) -> tuple[str, ...]:
    """The suffixes that are written, of these kinds or of all."""
    return tuple(s for entry in FORMATS if not kinds or entry.kind in kinds for s in entry.writes)

"""Images, speech or series, whichever a path or a model calls for."""

from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

import mien
from mien.cli.common import Reading, read, read_source, say_notes, sources
from mien.errors import InputError
from mien.io.formats import AUDIO, MOTION, SERIES, TABLE, readable

TWO_LAYER_ATOMS = 2048
Layers = Annotated[int, Parameter(help="2 codes the pooled codes of a first layer, which is more accurate on images.")]
Precision = Annotated[
    Literal["auto", "float32"], Parameter(help="For images and speech, auto multiplies in eight bits.")
]
Split = Annotated[Literal["train", "dev", "test"], Parameter(help="Which part of TIMIT or WSJ0.")]
CodeData = Annotated[Path, Parameter(help="Images, audio or series: a folder or a file.")]


def code_sources(data: Path, reading: Reading | None = None) -> list[Path]:
    """Every file that reading images or speech from `data` may open."""
    from mien.io import alignments, images
    from mien.io.files import existing, files_in
    from mien.io.label_files import is_label_file

    if holds_series(data):
        return sources(data, reading)
    labels = reading.labels if reading else None
    known = (*readable(AUDIO), *images.SUFFIXES, *alignments.SUFFIXES, ".ctm", ".ndx", ".bin")
    candidates = [file for root in (data, labels) if root for file in files_in(existing(root))]
    return [data, *filter(None, [labels]), *(f for f in candidates if f.suffix.lower() in known or is_label_file(f))]


def holds_series(data: Path) -> bool:
    """Whether the data is tables, .ts files, motion, or arrays of (series, time)."""
    from mien.io import images
    from mien.io.files import existing, files_in
    from mien.io.formats.arrays import load_arrays

    root = existing(data)
    if root.is_file() and root.suffix.lower() in (".npy", ".npz"):
        return max((array.ndim for array in load_arrays(root).values()), default=0) == 2
    others = files_in(root, (*readable(AUDIO), *images.SUFFIXES, ".bin")) if root.is_dir() else []
    return not others and any(file.suffix.lower() in readable(TABLE, SERIES, MOTION) for file in files_in(root))


def only_labels(reading: Reading | None) -> Path | None:
    labels = reading.labels if reading else None
    if reading and reading != Reading(labels=labels):
        raise InputError("of the options for reading, only --labels applies to images and speech")
    return labels


def read_any(data: Path, reading: Reading | None, size: int | None, split: str, fold: bool = True) -> Any:
    from mien.io import images
    from mien.io.files import existing, files_in

    if holds_series(data) or (reading and reading != Reading(labels=reading.labels)):
        if size or not fold:
            raise InputError("--size and --all-phones do not apply to series")
        return read(data, reading)
    labels = only_labels(reading)
    files = files_in(existing(data), (*readable(AUDIO), *images.SUFFIXES))
    if sum(file.suffix.lower() in readable(AUDIO) for file in files) > len(files) / 2:
        if size:
            raise InputError("--size is for images")
        return _noted(mien.read_speech(data, labels=labels, split=split, fold=fold))
    if not fold:
        raise InputError("--all-phones is for TIMIT")
    return _noted(mien.read_images(data, labels=labels, size=size))


def _noted(items: Any) -> Any:
    say_notes(items.notes)
    return items


def read_for(model: Any, data: Path, reading: Reading | None = None, split: str = "test", labelled: bool = True) -> Any:
    from mien.io.corpora import FOLDING, is_timit

    coder = getattr(model, "coder_", model)
    if isinstance(coder, mien.SeriesCoder):
        return read_source(data, reading, coder).sequences
    labels = only_labels(reading)
    if isinstance(model, mien.SpeechClassifier):
        # A model that knows phones which folding would merge was trained on all 61.
        fold = not any(str(label).rpartition("_")[0] in FOLDING for label in model.classes_) or not is_timit(data)
        return _noted(mien.read_speech(data, labels=labels, split=split, labelled=labelled, fold=fold))
    if isinstance(coder, mien.ImageCoder):
        height, width, _ = coder.image_shape_
        return _noted(mien.read_images(data, labels=labels, size=(height, width), labelled=labelled))
    raise InputError(f"this is a {type(model).__name__}, not a model of images, speech or series")


def classifier(path: Path, device: str) -> Any:
    model = mien.load(path, device)
    if isinstance(model, mien.ImageCoder | mien.SeriesCoder):
        raise InputError(f"{path} was fitted without labels, so it can only encode")
    return model


def image_coder(layers: int, grid: int | None = None, pool_from: int | None = None) -> "mien.ImageCoder":
    """Two layers are asked for to be accurate, so they come with the larger dictionary and grid that pay."""
    n_atoms, cells = (200, 2) if layers == 1 else (TWO_LAYER_ATOMS, 3)
    n_atoms = n_atoms if pool_from is None else 200
    return mien.ImageCoder(n_atoms, pool_from, grid=cells if grid is None else grid, layers=layers)

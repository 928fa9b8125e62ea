"""Images or speech, whichever a path or a model calls for."""

from pathlib import Path
from typing import Any, Literal

import mien
from mien.cli.common import say_notes
from mien.errors import InputError
from mien.io.formats import AUDIO, readable

Split = Literal["train", "dev", "test"]


def code_sources(data: Path, labels: Path | None = None) -> list[Path]:
    """Every file that reading images or speech from `data` may open."""
    from mien.io import alignments, images
    from mien.io.files import existing, files_in
    from mien.io.label_files import is_label_file

    known = (*readable(AUDIO), *images.SUFFIXES, *alignments.SUFFIXES, ".ctm", ".ndx", ".bin")
    found = [file for root in (data, labels) if root for file in files_in(existing(root))]
    return [data, *filter(None, [labels]), *(f for f in found if f.suffix.lower() in known or is_label_file(f))]


def read_any(data: Path, labels: Path | None, size: int | None, split: str, fold: bool = True) -> Any:
    from mien.io import images
    from mien.io.files import existing, files_in

    files = files_in(existing(data), (*readable(AUDIO), *images.SUFFIXES))
    if sum(file.suffix.lower() in readable(AUDIO) for file in files) > len(files) / 2:
        if size:
            raise InputError("--size is for images")
        return _noted(mien.read_speech(data, labels=labels, split=split, fold=fold))
    if not fold:
        raise InputError("--all-phones is for TIMIT")
    return _noted(mien.read_images(data, labels=labels, size=size))


def _noted(found: Any) -> Any:
    say_notes(found.notes)
    return found


def read_for(model: Any, data: Path, labels: Path | None = None, split: str = "test", labelled: bool = True) -> Any:
    from mien.io.corpora import FOLDING, is_timit

    coder = getattr(model, "coder_", model)
    if isinstance(model, mien.SpeechClassifier):
        # A model that knows phones which folding would merge was trained on all 61.
        fold = not any(str(label).rpartition("_")[0] in FOLDING for label in model.classes_) or not is_timit(data)
        return _noted(mien.read_speech(data, labels=labels, split=split, labelled=labelled, fold=fold))
    if isinstance(coder, mien.ImageCoder):
        height, width, _ = coder.image_shape_
        return _noted(mien.read_images(data, labels=labels, size=(height, width), labelled=labelled))
    raise InputError(f"this is a {type(model).__name__}, not a model of images or speech")


def classifier(path: Path, device: str) -> Any:
    model = mien.load(path, device)
    if isinstance(model, mien.ImageCoder):
        raise InputError(f"{path} was fitted without labels, so it can only encode")
    return model

"""Images or speech, whichever a path or a model calls for."""

from pathlib import Path
from typing import Any, Literal

import mien
from mien.errors import InputError

Split = Literal["train", "dev", "test"]


def read_any(data: Path, labels: Path | None, size: int | None, split: str) -> Any:
    from mien.io import audio, images
    from mien.io.files import existing, files_in

    files = files_in(existing(data), (*audio.SUFFIXES, *images.SUFFIXES))
    if sum(file.suffix.lower() in audio.SUFFIXES for file in files) > len(files) / 2:
        return mien.read_speech(data, labels=labels, split=split)
    return mien.read_images(data, labels=labels, size=size)


def read_for(model: Any, data: Path, labels: Path | None = None, split: str = "test", labelled: bool = True) -> Any:
    coder = getattr(model, "coder_", model)
    if isinstance(model, mien.SpeechClassifier):
        return mien.read_speech(data, labels=labels, split=split, labelled=labelled)
    if isinstance(coder, mien.ImageCoder):
        height, width, _ = coder.image_shape_
        return mien.read_images(data, labels=labels, size=(height, width), labelled=labelled)
    raise InputError(f"this is a {type(model).__name__}, not a model of images or speech")


def classifier(path: Path, device: str) -> Any:
    model = mien.load(path, device)
    if isinstance(model, mien.ImageCoder):
        raise InputError(f"{path} was fitted without labels, so it can only encode")
    return model

"""Images with their labels: folders, .npz and .npy files, and the CIFAR-10 and STL-10 binaries."""

import importlib.util
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags, Image, ImageOps

from mien.data.pixels import as_pixels, resized
from mien.data.sequences import as_label
from mien.errors import InputError, check_limit, check_memory
from mien.io.files import PathLike, existing, files_in, left_out, name_in, read_text, reading
from mien.io.formats.arrays import labels_of, load_arrays
from mien.io.label_files import is_label_file, labels_for
from mien.io.options import listed

HEIC = (".heic", ".heif")
SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".ppm", ".pgm", *HEIC)
# Patches of 6 pixels suit small images, and the time grows with the area.
LONGEST_SIDE = 48
TRAINING_BINARIES = ("data_batch", "train_x", "unlabeled_x")
CIFAR_RECORD, STL_RECORD = 1 + 3 * 32 * 32, 3 * 96 * 96


@dataclass(frozen=True, repr=False)
class Images:
    """Images of one size, with their labels and names."""

    images: np.ndarray
    """(image, height, width, colour)"""
    labels: list[Any]
    """None where unknown."""
    ids: list[str]
    """Each image's file name within its folder, or its number in an array."""
    notes: tuple[str, ...] = ()
    """All that the reader guessed or left out."""

    def __getitem__(self, index: Any) -> "Images":
        """The images that a slice, a list of indices or a mask picks."""
        rows = np.atleast_1d(np.arange(len(self.ids))[index])
        return Images(self.images[rows], [self.labels[row] for row in rows], [self.ids[row] for row in rows])

    def __repr__(self) -> str:
        return f"Images({len(self.images):,} of shape {self.images.shape[1:]}, {len(set(self.labels) - {None})} labels)"


def read_images(
    path: PathLike, *, labels: PathLike | None = None, size: int | tuple[int, int] | None = None, labelled: bool = True
) -> Images:
    """Read a folder of pictures, an array file, or the official CIFAR-10 or STL-10 binary files.

    Args:
        path: The file or folder.
        labels: A table of file names and labels. Without it, a folder's labels.csv or its subfolders.
        size: Pixels a side, or (height, width). Without it pictures take their commonest size, shrunk to at most 48
            pixels a side; arrays keep theirs, and STL-10 becomes 32 by 32.
        labelled: False does not look for labels among the files.

    Returns:
        (image, height, width, colour) pixels, with labels and names.
    """
    root = existing(path)
    shape = (size, size) if isinstance(size, int) else size
    if shape is not None and min(shape) < 1:
        raise InputError(f"size must be at least 1, not {size}")
    notes: list[str] = []
    if pictures := _without_closed_heic(root, files_in(root, SUFFIXES), notes):
        ids = [name_in(root, file) for file in pictures]
        known = labels_for(root, ids, labels, notes) if labelled else [None] * len(ids)
        others = [file for file in files_in(root) if not is_label_file(file) and not (labels and file.samefile(labels))]
        notes += left_out(root, others, files_in(root, SUFFIXES), "pictures")
        return Images(_pictures(pictures, shape, notes), known, ids, tuple(notes))
    if notes:
        raise InputError(f"{root}: {notes[0]}")
    if root.suffix.lower() in (".npz", ".npy"):
        images, known = _arrays(root)
    elif binaries := [f for f in files_in(root, [".bin"]) if f == root or f.name.lower().startswith(TRAINING_BINARIES)]:
        if len(binaries) > 1 and binaries[-1].name.lower().startswith("unlabeled"):
            notes.append(f"also read {binaries[-1].name}, for the dictionary; name {binaries[0].name} to leave it out")
        parts = [(_stl if file.stem.lower().endswith("_x") else _cifar)(file, shape) for file in binaries]
        images = np.concatenate([part[0] for part in parts])
        known = [label for part in parts for label in part[1]]
    else:
        raise InputError(
            f"{root} holds no images: expected {' '.join(SUFFIXES)}, .npz, .npy or CIFAR-10 or STL-10 .bin files"
        )
    ids = list(map(str, range(len(images))))
    image_labels = labels_for(root, ids, labels, notes) if labels else known
    return Images(resized(images, shape) if shape else images, image_labels, ids, tuple(notes))


def _without_closed_heic(root: Path, files: list[Path], notes: list[str]) -> list[Path]:
    """HEIC needs an extra. Such files that cannot be opened are left out and noted."""
    photos = [file for file in files if file.suffix.lower() in HEIC]
    if photos and importlib.util.find_spec("pillow_heif"):
        importlib.import_module("pillow_heif").register_heif_opener()
        closed = [file for file in photos if not _opens(file)]
        cause = "that cannot be decoded"
    else:
        closed, cause = photos, 'that need pip install ".[heic]"'
    if closed:
        notes.append(f"left out {len(closed)} HEIC file(s) {cause}: {listed([name_in(root, f) for f in closed], 10)}")
    return [file for file in files if file not in set(closed)] if closed else files


def _opens(path: Path) -> bool:
    try:
        with _opened(path):
            return True
    except InputError:
        return False


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    failures = ValueError, SyntaxError, EOFError, Image.DecompressionBombError
    with reading(path, *failures), warnings.catch_warnings(action="ignore"), Image.open(path) as image:
        check_limit("pixels in an image", image.width * image.height, path)
        yield image


def _pictures(files: list[Path], shape: tuple[int, int] | None, notes: list[str]) -> np.ndarray:
    if shape is None:
        sizes = Counter[tuple[int, int]]()
        for file in files[:: 1 + len(files) // 500]:
            with _opened(file) as image:
                # Pillow gives a TIFF's size as it will be once upright.
                turned = image.format != "TIFF" and image.getexif().get(ExifTags.Base.Orientation, 1) in (5, 6, 7, 8)
                sizes[image.size if turned else image.size[::-1]] += 1
        usual = sizes.most_common(1)[0][0]
        height, width = (max(min(side, 8), round(side * min(1, LONGEST_SIDE / max(usual)))) for side in usual)
        shape = height, width
    height, width = shape
    check_memory(len(files) * height * width * 3, f"{len(files):,} images of {height} by {width}", "use a smaller size")
    out = np.empty((len(files), *shape, 3), np.uint8)
    deep = {}
    stacks = []
    for index, file in enumerate(files):
        with _opened(file) as image:
            if image.format != "MPO" and getattr(image, "n_frames", 1) > 1:
                stacks.append(file.name)
            image.draft(None, (2 * max(shape),) * 2)
            upright = ImageOps.exif_transpose(image)
            if upright.mode.startswith(("I", "F")):
                values = Image.fromarray(np.nan_to_num(np.asarray(upright, np.float32)))
                deep[index] = np.asarray(values.resize(shape[::-1], Image.Resampling.BILINEAR)), upright.mode == "F"
            else:
                out[index] = np.asarray(_on_white(upright).resize(shape[::-1], Image.Resampling.BILINEAR))
    for floats in {is_float for _, is_float in deep.values()}:
        rows = [index for index in deep if deep[index][1] == floats]
        out[rows] = _to_bytes(np.stack([deep[index][0] for index in rows]), floats)[..., None]
    if stacks:
        notes.append(f"read only the first page or frame of {len(stacks)} file(s): {listed(stacks)}")
    grey = all((picture == picture[..., :1]).all() for picture in out)
    return out[..., :1].copy() if grey else out


def _to_bytes(values: np.ndarray, floats: bool) -> np.ndarray:
    """Deep pictures on one scale: 0 to 1, or the fewest bits that hold them all. Pillow alone would clip them."""
    values = values.astype(np.float64) - min(0, values.min())
    top = 1 if floats and values.max() <= 1 else 2 ** max(8, np.ceil(np.log2(values.max() + 1))) - 1
    return (values * 255 / top).round().astype(np.uint8)


def _on_white(image: Image.Image) -> Image.Image:
    return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA")).convert("RGB")


def _arrays(path: Path) -> tuple[np.ndarray, list[Any]]:
    stored = {name.lower(): array for name, array in load_arrays(path).items()}
    candidates = [name for name, array in stored.items() if array.ndim in (3, 4)]
    if "images" not in candidates and len(candidates) != 1:
        raise InputError(
            f"{path} needs one (image, height, width[, colour]) array, or one named images; it has {', '.join(stored)}"
        )
    name = "images" if "images" in candidates else candidates[0]
    images = as_pixels(stored[name], str(path))
    keys = labels_of(name, stored), "y", "target"
    labels = next((stored[key] for key in keys if key in stored), np.full(len(images), None))
    if labels.size != len(images):
        raise InputError(f"{path} has {labels.size} labels for {len(images)} images")
    return images, _named(labels.ravel().tolist(), stored.get("class_names", np.array([])).ravel().tolist())


def _named(labels: list[Any], names: list[str]) -> list[Any]:
    """As in scikit-learn, -1 is unknown."""
    known = dict(enumerate(names)) | {-1: None}
    return [known.get(label, label) for label in map(as_label, labels)]  # type: ignore[arg-type]


def _records(path: Path, length: int, name: str) -> np.ndarray:
    size = path.stat().st_size
    if not size or size % length:
        raise InputError(f"{path} is cut off or is not {name}: {size:,} bytes is not a multiple of {length:,}")
    with reading(path):
        return np.memmap(path, np.uint8, "r").reshape(-1, length)


def _class_names(path: Path) -> list[str]:
    return read_text(path).split() if path.exists() else []


def _cifar(path: Path, shape: tuple[int, int] | None) -> tuple[np.ndarray, list[Any]]:
    records = _records(path, CIFAR_RECORD, "a CIFAR-10 batch")
    images = np.ascontiguousarray(records[:, 1:].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1))
    return images, _named(records[:, 0].tolist(), _class_names(path.with_name("batches.meta.txt")))


def _stl(path: Path, shape: tuple[int, int] | None) -> tuple[np.ndarray, list[Any]]:
    """Images are stored column by column, and labels count from 1."""
    records = _records(path, STL_RECORD, "an STL-10 file")
    images = resized(records.reshape(-1, 3, 96, 96).transpose(0, 3, 2, 1), shape or (32, 32))
    label_file = path.with_name(path.stem[:-1] + "y.bin")
    labels = np.full(len(images), -1)
    if label_file.exists():
        labels = _records(label_file, 1, "a label file")[:, 0].astype(int) - 1
    if len(labels) != len(images):
        raise InputError(f"{label_file} has {len(labels)} labels for {len(images)} images")
    return images, _named(labels.tolist(), _class_names(path.with_name("class_names.txt")))

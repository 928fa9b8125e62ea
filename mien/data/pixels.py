"""Arrays of images in any usual shape and scale."""

from typing import Any

import numpy as np
import torch
from torch.nn import functional

from mien.errors import InputError, check_limit


def as_pixels(images: Any, place: str = "the images") -> np.ndarray:
    """(image, height, width, colour), without a copy where it has that shape already."""
    try:
        array = np.asanyarray(getattr(images, "images", images))
    except ValueError as error:
        raise InputError(
            f"{place} differ in size; read them with mien.read_images, which brings them to one"
        ) from error
    if array.dtype.kind not in "fiub" or array.ndim not in (3, 4) or not array.size:
        raise InputError(
            f"{place}: expected numbers of shape (image, height, width[, colour]), "
            f"found {array.dtype} of shape {array.shape}"
        )
    array = array[..., None] if array.ndim == 3 else array
    if array.shape[1] in (1, 3) and array.shape[3] > 4:
        array = np.moveaxis(array, 1, -1)
    check_limit("pixels in an image", array.shape[1] * array.shape[2], place)
    check_limit("colour channels", array.shape[3], place)
    return array


def gain_of(images: np.ndarray) -> float:
    """What brings pixels to the 0-255 scale: from 0-1, from 16 bits, or nothing."""
    if images.dtype == np.uint8:
        return 1.0
    low = float(images.min())
    high = float(images.max())
    if not np.isfinite([low, high]).all():
        bad = next(index for index, image in enumerate(images) if not np.isfinite(image).all())
        raise InputError(f"image {bad} has a pixel that is NaN or infinite")
    if images.dtype.kind in "fb" and high <= 1.5 and low >= -0.5:
        return 255.0
    if images.dtype.kind == "f" and -10 < low < -0.5 and high < 10:
        return 127.5 if low >= -1 and high <= 1 else 64.0
    return 1 / 257 if high > 300 else 1.0


def with_colours(images: np.ndarray, n_colours: int) -> np.ndarray:
    """Grey as colour, colour as grey, or RGBA without its alpha."""
    present = images.shape[3]
    if present == n_colours or (present, n_colours) == (4, 3):
        return images[..., :n_colours]
    if (present, n_colours) == (1, 3):
        return np.broadcast_to(images, (*images.shape[:3], 3))
    if present in (3, 4) and n_colours == 1:
        return images[..., :3] @ np.array([[0.299], [0.587], [0.114]], np.float32)
    raise InputError(f"the images have {present} colour channels, but the model has {n_colours}")


def resized(images: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    if images.shape[1:3] == tuple(shape):
        return images
    out = np.empty((len(images), *shape, images.shape[3]), images.dtype)
    mode = "area" if shape[0] <= images.shape[1] else "bilinear"
    for start in range(0, len(images), 256):
        block = torch.tensor(np.array(images[start : start + 256], np.float32)).movedim(3, 1)
        block = functional.interpolate(block, shape, mode=mode).movedim(1, 3)
        out[start : start + 256] = block if images.dtype.kind == "f" else block.round()
    return out

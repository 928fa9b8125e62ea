"""Square patches of (image, height, width, colour) arrays, flattened in that order."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


def patch_view(images: np.ndarray, size: int) -> np.ndarray:
    """(image, row, column, size, size, colour), without a copy."""
    return np.moveaxis(sliding_window_view(images, (size, size), axis=(1, 2)), 3, -1)


def sample_patches(images: np.ndarray, size: int, n_patches: int, rng: np.random.Generator) -> np.ndarray:
    """Different patches at random, or all of them if there are no more than `n_patches`."""
    view = patch_view(images, size)
    total = int(np.prod(view.shape[:3]))
    chosen = rng.choice(total, min(total, n_patches), replace=False)
    return view[np.unravel_index(chosen, view.shape[:3])].reshape(len(chosen), -1)

"""MATLAB files up to version 7.2: one matrix, or vectors of one length side by side."""

import zlib
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.io import loadmat
from scipy.io.matlab import MatReadError

from mien.data.sequences import Layout
from mien.errors import InputError
from mien.io.files import reading
from mien.io.options import Options, listed, option
from mien.io.tables.grid import Grid


def read(path: Path, options: Options, like: Layout | None, as_text: bool = False) -> Grid:
    with reading(path, MatReadError, ValueError, TypeError, LookupError, NotImplementedError, zlib.error):
        stored = loadmat(path, squeeze_me=True)
    arrays = {
        name: array
        for name, array in stored.items()
        if isinstance(array, np.ndarray) and array.dtype.kind in "fiub" and array.ndim in (1, 2) and array.size > 1
    }
    chosen = {name: array for name, array in arrays.items() if options.key in (None, name)}
    shapes = {array.shape for array in chosen.values()}
    if len(shapes) != 1 or (len(chosen) > 1 and len(*shapes) > 1):
        raise InputError(f"{path} has the matrices {listed(list(arrays)) or 'none'}; name one as {option('key')}")
    grid = Grid.of_frame(pd.DataFrame(chosen if len(*shapes) == 1 else next(iter(chosen.values()))), str(path))
    if len(grid.cells) < grid.cells.shape[1]:
        grid.heading.notes.append(
            f"took each row of {path} as a frame; if it is a series, give {option('series_per_row', True)}"
        )
    return grid

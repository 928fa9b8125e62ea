"""MATLAB files up to version 7.2: one matrix, vectors of one length side by side, or an array of trials."""

import zlib
from dataclasses import replace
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
    arrays = {name: part for name, part in stored.items() if isinstance(part, np.ndarray)}
    arrays = {name: array for name, array in arrays.items() if array.dtype.kind in "fiub" and array.size > 1}
    stacks = [name for name, array in arrays.items() if array.ndim > 2 and options.key in (None, name)]
    if len(stacks) == 1:
        return _trials(path, stacks[0], arrays)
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


def _trials(path: Path, name: str, arrays: dict[str, np.ndarray]) -> Grid:
    """Trials lie along the axis that a vector of labels fits, or else along the last. Time is the longer other one."""
    stack = arrays[name]
    if stack.ndim > 3:
        raise InputError(f"{path}: {name} has the shape {stack.shape}; expected time, channel and trial at most")
    whole = [array for array in arrays.values() if array.ndim == 1 and not (array % 1).any()]
    labels = [array for array in whole if 1 < len(set(array)) < len(array)]
    labels = [label for label in labels if stack.shape.count(len(label)) == 1][:1]
    stack = np.moveaxis(stack, stack.shape.index(len(labels[0])) if labels else 2, 0)
    stack = stack.swapaxes(1, 2) if stack.shape[1] < stack.shape[2] else stack
    n_trials, n_frames, width = stack.shape
    table = pd.DataFrame(stack.reshape(-1, width)).assign(trial=np.arange(1, n_trials + 1).repeat(n_frames))
    grid = Grid.of_frame(table.assign(label=labels[0].repeat(n_frames)) if labels else table, str(path))
    grid.heading.notes.append(f"took {name} as {n_trials} trials of {n_frames} frames and {width} channel(s)")
    return replace(grid, parts="trial")

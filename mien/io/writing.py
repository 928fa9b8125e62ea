"""`write_sequence`: frames as a file that other programs open."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mien.data.sequences import Layout, Sequences, layout_of
from mien.errors import InputError
from mien.io import grid
from mien.io.bvh import write_bvh
from mien.io.files import PathLike, atomic
from mien.io.midi import write_midi
from mien.motion.features import Rig
from mien.motion.skeleton import Clip

SUFFIXES = (".bvh", ".mid", ".midi", ".npy", ".npz", *grid.SUFFIXES)


def write_sequence(path: PathLike, frames: np.ndarray, like: Any = None) -> None:
    """Write (time, channel) frames as .bvh, .mid, .npy, .npz, .csv, .tsv, .xlsx or .parquet.

    `like` is the model or the sequences that give the skeleton, the beat grid or the column names.
    """
    layout, suffix, frames = layout_of(like) or Layout(), Path(path).suffix.lower(), np.asarray(frames)
    if suffix not in SUFFIXES:
        raise InputError(f"{path}: a sequence is written as one of {' '.join(SUFFIXES)}")
    if frames.ndim != 2 or frames.shape[1] != (len(layout.columns) or frames.shape[1]):
        raise InputError(
            f"{path}: expected frames of shape (time, {len(layout.columns) or 'channel'}), found {frames.shape}"
        )
    if suffix == ".bvh":
        write_bvh(path, as_clip(frames, layout))
    elif suffix in (".mid", ".midi"):
        write_midi(path, frames, layout)
    elif suffix in grid.SUFFIXES:
        grid.write_table(path, pd.DataFrame(frames, columns=layout.columns or list(map(str, range(frames.shape[1])))))
    else:
        write_all(path, Sequences([frames], ["0"], [None], layout=layout))


def as_clip(frames: np.ndarray, layout: Layout) -> Clip:
    if layout.kind != "motion" or not layout.frame_rate:
        raise InputError("BVH and animations need a skeleton: a model or sequences that came from motion files")
    if not np.isfinite(frames).all():
        raise InputError("the frames have gaps; fill them with impute first")
    return Rig.from_layout(layout).clip(frames, layout.frame_rate)


def write_all(path: PathLike, sequences: Sequences) -> None:
    """Several sequences in one file that `read_sequences` reads: a long table, or stacked arrays."""
    suffix, frames = Path(path).suffix.lower(), np.concatenate(sequences.arrays)
    columns = sequences.layout.columns or tuple(map(str, range(sequences.n_channels)))
    if suffix in grid.SUFFIXES:
        table = pd.DataFrame(frames, columns=columns)
        if sequences.times:
            table.insert(0, "time", np.concatenate(sequences.times), allow_duplicates=True)
        table.insert(0, "id", np.repeat(sequences.ids, sequences.lengths), allow_duplicates=True)
        grid.write_table(path, table)
        return
    if suffix == ".npy" and np.ptp(sequences.lengths):
        raise InputError(f"{path}: sequences of unequal length need a .npz file")
    with atomic(path) as partial, partial.open("wb") as file:
        if suffix == ".npy":
            np.save(file, frames if len(sequences) == 1 else np.stack(sequences.arrays))
        else:
            np.savez(
                file, frames=frames, lengths=sequences.lengths, columns=np.array(sequences.layout.columns, dtype=str)
            )

"""`write_sequence`: frames as a file that other programs open."""

from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from mien.data.sequences import HasLayout, Layout, Sequences, layout_of
from mien.errors import InputError
from mien.io import formats, motion
from mien.io.files import PathLike, existing
from mien.io.retargeting import Destination, Joints


def write_sequence(
    path: PathLike,
    frames: ArrayLike,
    like: HasLayout | None = None,
    *,
    frame_rate: float | None = None,
    unit: float | None = None,
    onto: PathLike | None = None,
    joints: Joints = None,
    root_motion: bool = False,
) -> None:
    """Write one sequence, atomically and to full precision.

    Args:
        path: Ends in .bvh, .glb, .mid, .npy, .npz, .csv, .tsv, .xlsx or .parquet.
        frames: (time, channel) values.
        like: The model or the sequences that give the skeleton, the beat grid or the column names.
        frame_rate: For .bvh and .glb, the frames a second to resample to.
        unit: For .glb, the metres in a unit of the motion. Without it, the figure's size decides.
        onto: A .bvh file or a skinned glTF character, whose skeleton the motion is put on. For a character, a .glb is
            a copy of its file with one more clip.
        joints: Corrections of the match with that skeleton, as in `retarget`.
        root_motion: Put the travel on the joint above the hips, as game engines expect.
    """
    layout = layout_of(like) or Layout()
    frames = np.asanyarray(frames)
    if frames.ndim != 2 or frames.shape[1] != (len(layout.columns) or frames.shape[1]):
        raise InputError(
            f"{path}: expected frames of shape (time, {len(layout.columns) or 'channel'}), found {frames.shape}"
        )
    if frame_rate is None and unit is None and onto is None and not root_motion:
        return write_all(path, Sequences([frames], [""], [None], layout=layout))
    if frame_rate is not None and not 0 < frame_rate <= motion.HIGHEST_RATE:
        raise InputError(f"frame_rate must be above 0 and at most {motion.HIGHEST_RATE}, not {frame_rate}")
    clip = motion.as_clip(frames, layout)
    clip = clip.resampled(frame_rate) if frame_rate else clip
    Destination(None if onto is None else existing(onto), joints, True, root_motion, unit).write(path, clip)


def write_all(path: PathLike, sequences: Sequences) -> None:
    """Sequences in one file that `read_sequences` reads. Only tables and arrays hold more than one."""
    kind = formats.format_of(Path(path))
    if not kind or Path(path).suffix.lower() not in kind.writes:
        raise InputError(f"{path}: a sequence is written as one of {' '.join(formats.writable())}")
    kind.module.write(path, kind.kind.module.content(sequences))

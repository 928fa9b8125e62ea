"""SLEAP's analysis files. DeepLabCut's hold their column names as pickles, and are refused."""

from pathlib import Path

import numpy as np
import pandas as pd

from mien.data.sequences import Layout
from mien.errors import InputError, check_limit, optional
from mien.io.files import reading
from mien.io.options import Options
from mien.io.tables.grid import Grid


def read(path: Path, options: Options, like: Layout | None, as_text: bool = False) -> Grid:
    """The table that SLEAP's own CSV export would be."""
    h5py = optional("h5py", "tracking")
    with reading(path, ValueError, LookupError), h5py.File(path, "r") as file:
        if "tracks" not in file or "node_names" not in file:
            raise InputError(
                f"{path} is not a SLEAP analysis file; from DeepLabCut or other tools, give the CSV export"
            )
        check_limit("generated values", file["tracks"].size, path)
        nodes, names = ([name.decode() for name in file.get(key, ())] for key in ("node_names", "track_names"))
        # It is stored as (track, axis, node, frame).
        tracks = np.transpose(file["tracks"][:], (0, 3, 2, 1))
        columns = [f"{node}.{axis}" for node in nodes for axis in "xy"]
        tables = [
            pd.DataFrame(track.reshape(len(track), -1), columns=columns).assign(track=name, frame_idx=range(len(track)))
            for track, name in zip(tracks, names or ["track_0"], strict=True)
        ]
    return Grid.of_frame(pd.concat(tables, ignore_index=True), str(path))

"""SLEAP gives each animal a sequence of its own. Those of one video get their distances to each other as channels."""

from dataclasses import replace

import numpy as np
import pandas as pd

from mien.data.names import name_key
from mien.data.poses import points_of
from mien.data.sequences import Layout, Sequences

DISTANCES = ("middle to nearest middle", "head to nearest head", "head to nearest tail")


def share_an_arena(data: Sequences) -> bool:
    """Whether some video has several tracks."""
    ids = data.layout.roles.get("id", ())
    are_tracks = list(map(name_key, ids)) == ["track"] and bool(data.times) and bool(points_of(data.columns))
    return are_tracks and len(set(_videos(data))) < len(data)


def with_distances(data: Sequences) -> Sequences:
    """With the three `DISTANCES` as last channels. They are gaps wherever no other animal is seen."""
    marks = [_marks(data, row) for row in range(len(data))]
    videos = _videos(data)
    arrays = []
    for row, (values, places) in enumerate(zip(data, marks)):
        nearest = np.full((len(values), len(DISTANCES)), np.nan)
        for other in (other for other, video in enumerate(videos) if video == videos[row] and other != row):
            theirs = marks[other].reindex(places.index)[["middle", "head", "tail"]].to_numpy()
            nearest = np.fmin(nearest, np.abs(places[["middle", "head", "head"]].to_numpy() - theirs))
        arrays.append(np.c_[values, nearest])
    return replace(data, arrays=arrays, layout=replace(data.layout, columns=(*data.columns, *DISTANCES)))


def without_distances(layout: Layout) -> Layout:
    """The layout of the user's own channels."""
    return replace(layout, columns=tuple(name for name in layout.columns if name not in DISTANCES))


def _videos(data: Sequences) -> list[str]:
    return [name.rpartition("/")[0] for name in data.ids]


def _marks(data: Sequences, row: int) -> pd.DataFrame:
    """By the frame's number, an animal's first point, its middle and its last point, as complex numbers."""
    places = np.array([[point["x"], point["y"]] for point in points_of(data.columns)])
    points = np.asarray(data[row])[:, places] @ [1, 1j]
    middles = np.ma.masked_invalid(points).mean(1).filled(np.nan)
    frames = data.times[row] if data.times else None
    return pd.DataFrame({"head": points[:, 0], "middle": middles, "tail": points[:, -1]}, frames)

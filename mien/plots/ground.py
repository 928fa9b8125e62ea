"""Motion seen from above."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes

from mien.data.sequences import HasLayout, Layout, Sequences, layout_of
from mien.io.motion import as_clip
from mien.motion.features import Rig
from mien.motion.skeleton import AXES
from mien.plots.canvas import axes, plain

Clips = np.ndarray | Sequence[np.ndarray] | Mapping[str, np.ndarray] | Sequences


def named_clips(clips: Clips, like: HasLayout | None) -> tuple[list[str], list[np.ndarray], Layout]:
    layout = layout_of(like) or getattr(clips, "layout", Layout())
    arrays = (
        list(clips.values()) if isinstance(clips, Mapping) else [clips] if getattr(clips, "ndim", 0) == 2 else clips
    )
    names = list(map(str, clips)) if isinstance(clips, Mapping) else getattr(clips, "ids", [""] * len(arrays))
    return names, [np.asanyarray(array) for array in arrays], layout


def paths(clips: Clips, like: HasLayout | None = None, ax: Axes | None = None) -> Axes:
    """Where figures go, seen from above. A dot marks each start.

    Args:
        clips: (time, channel) frames, a list of them, a dict of them by caption, or `Sequences`.
        like: The model or the sequences that give the skeleton.
        ax: Where to draw.

    Returns:
        The axes, in the file's units.
    """
    names, arrays, layout = named_clips(clips, like)
    motions = [as_clip(array, layout) for array in arrays]
    rig = Rig.from_layout(layout)
    across = (rig.up + 1) % 3
    along = (rig.up + 2) % 3
    ax = axes(ax, title="Paths from above", xlabel=AXES[across].lower(), ylabel=AXES[along].lower())
    for name, motion in zip(names, motions):
        places = motion.positions()[:, max(0, rig.carrier)]
        ax.plot(places[:, across], places[:, along], marker="o", markevery=[0], ms=4, lw=1, label=plain(name))
    ax.set_aspect("equal", "datalim")
    if any(names):
        ax.legend(frameon=False, fontsize=7, ncols=1 + len(names) // 7)
    return ax

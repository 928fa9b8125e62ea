"""Frames that belong to the recording and not to the style: a calibration pose, and standing at the ends."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.ndimage import uniform_filter1d

from mien.data.sequences import Sequences
from mien.motion.skeleton import Clip

STILL_SHARE = 0.4


def starts_with_t_pose(clip: Clip) -> bool:
    """Whether the first step turns the joints far more than the steps after it."""
    opening = clip.rotations[:60]
    steps = 2 * np.arccos(np.abs((opening[1:] * opening[:-1]).sum(-1)).clip(max=1)).sum(1)
    return len(steps) > 1 and steps[0] > max(0.5, 4 * np.percentile(steps[1:], 90))


def moving_span(features: np.ndarray, columns: tuple[str, ...], frame_rate: float) -> slice:
    """From the first to the last second in which the joints turn at a fair part of their usual speed."""
    angles = np.nan_to_num(np.diff(features[:, [" rotation " in name for name in columns]], axis=0))
    if len(features) < 2 * frame_rate:
        return slice(0, len(features))
    speed = uniform_filter1d(np.abs(angles).sum(1), max(1, round(frame_rate / 2)))
    moving = np.flatnonzero(speed >= STILL_SHARE * np.percentile(speed, 80))
    return slice(moving[0], moving[-1] + 2)


def without_still_ends(sequences: Sequences) -> Sequences:
    """Motion clips cut to where they move. Other sequences come back as they are."""
    layout = sequences.layout
    if layout.kind != "motion" or not layout.frame_rate:
        return sequences
    spans = [moving_span(array, layout.columns, layout.frame_rate) for array in sequences]

    def cut(entries: Any) -> Any:
        return entries and [e[span] if isinstance(e, np.ndarray) and len(e) > 1 else e for e, span in zip(entries, spans)]

    return replace(sequences, **{name: cut(getattr(sequences, name)) for name in ("arrays", "labels", "covariates", "times")})

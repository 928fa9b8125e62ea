"""Styles, blends and schedules as label weights for each frame."""

from numbers import Real
from typing import Any

import numpy as np

from mien.data.schema import Schema
from mien.errors import InputError


def style_weights(schema: Schema, style: Any, n_frames: int, ramp: float) -> np.ndarray:
    """(time, class). A schedule's entry (frame, style) starts an S-shaped ramp of `ramp` frames there."""
    schedule = style if isinstance(style, list | tuple) else [(0, style)]
    if not schedule or not all(
        isinstance(entry, list | tuple) and len(entry) == 2 and isinstance(entry[0], Real) for entry in schedule
    ):
        raise InputError(
            f'a schedule is a list of (frame, style) pairs, such as [(0, "cat"), (300, "drunk")]; found {style!r}'
        )
    schedule = sorted(schedule, key=lambda entry: entry[0])
    weights = np.tile(_blend(schema, schedule[0][1]), (n_frames, 1))
    for start, entry in schedule[1:]:
        progress = np.clip((np.arange(n_frames) + 1 - start) / max(ramp, 1), 0, 1)[:, None]
        weights += progress**2 * (3 - 2 * progress) * (_blend(schema, entry) - weights)
    return weights


def _blend(schema: Schema, style: Any) -> np.ndarray:
    weights = np.zeros(len(schema.classes))
    if style is None and not schema.classes:
        return weights
    for label, weight in style.items() if isinstance(style, dict) else [(style, 1.0)]:
        if label is None or not isinstance(weight, Real) or not 0 <= float(weight) < np.inf:
            raise InputError(f"a blend takes labels with weights of zero or more; found {label!r}: {weight!r}")
        weights[schema.class_index(label)] += weight
    if not weights.sum():
        raise InputError("a blend needs a weight above zero")
    return weights / weights.sum()

"""Whether a series is no longer of the kind that a model was fitted on."""

import numpy as np
import pandas as pd

from mien.data.schema import Schema
from mien.series.transforms.level import level_of
from mien.series.transforms.power import Power

RECENT, LATEST = 30, 5
# Counts are read as the nearest possible ones, until that changes the recent values by this share.
LARGEST_MISREADING = 0.05


def outgrown(schema: Schema, values: np.ndarray) -> np.ndarray:
    """(channel,) whether the end of (time, channel) values breaks what the model took for granted."""
    recent = np.asarray(values[-RECENT:], float)
    is_outgrown = np.zeros(recent.shape[1], bool)
    if schema.layout.kind not in ("array", "table"):
        return is_outgrown
    if schema.support != "real":
        misread = np.nansum(np.abs(schema.decode(schema.encode(recent).round()) - recent), 0)
        sizes = np.maximum(np.nansum(np.abs(recent - schema.centre), 0), schema.scale)
        return schema.gives_way & (misread > LARGEST_MISREADING * sizes)
    is_constant = ~schema.active | (np.equal(*schema.extremes) if schema.extremes.size else False)
    if is_constant.any():
        # A constant may step to another value. One that moves again is no constant.
        changes = np.abs(np.diff(pd.DataFrame(recent).ffill(), axis=0)) > 1e-6 * np.abs(schema.centre)
        is_outgrown |= is_constant & (changes.sum(0) > 1)
    if power := schema.transforms.find(Power):
        is_outgrown[schema.active] |= (power.power < 1) & (recent[-LATEST:, schema.active] < 0).any(0)
    level = level_of(schema)
    if schema.gives_way and schema.extremes.size and (not level or level.is_steady):
        # Its forecasts return to the training mean, which a series that has left the range will not.
        low, high = schema.extremes
        latest = np.ma.masked_invalid(recent[-LATEST:])
        beyond = np.maximum(low - latest, latest - high).min(0).filled(0)
        is_outgrown |= ~is_constant & (beyond > (high - low) / 4)
    return is_outgrown


def outgrown_at_gaps(schema: Schema, values: np.ndarray) -> np.ndarray:
    """(channel,) whether the values up to some gap, or just after it, are of another kind."""
    gaps = np.isnan(values)
    is_outgrown = np.zeros(values.shape[1], bool)
    half = RECENT // 2
    for start in np.unique(np.flatnonzero(gaps.any(1)) // half) * half:
        is_outgrown |= outgrown(schema, values[: start + RECENT]) & gaps[start : start + half].any(0)
    return is_outgrown

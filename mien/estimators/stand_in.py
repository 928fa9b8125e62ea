"""Where a series is no longer of the kind that a model was fitted on, a model of that series alone stands in.

The stand-in is the closed-form start, so it takes a moment, and it answers only for the channels that need it.
"""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd

from mien.core.plan import Choices
from mien.data.schema import Schema
from mien.data.sequences import Sequences
from mien.fitted import Fitted
from mien.io.options import listed
from mien.training.fit import Run, fit
from mien.transforms import Power

RECENT, LATEST, LONGEST = 30, 5, 3000
# Counts are read as the nearest possible ones, until that changes the recent values by this share.
LARGEST_MISREADING = 0.05


def outgrown(schema: Schema, values: np.ndarray) -> np.ndarray:
    """(channel,) whether the end of (time, channel) values breaks what the model took for granted."""
    recent = np.asarray(values[-RECENT:], float)
    found = np.zeros(recent.shape[1], bool)
    if schema.layout.kind not in ("array", "table"):
        return found
    if schema.support != "real":
        misread = np.nansum(np.abs(schema.decode(schema.encode(recent).round()) - recent), 0)
        sizes = np.maximum(np.nansum(np.abs(recent - schema.centre), 0), schema.scale)
        return schema.gives_way & (misread > LARGEST_MISREADING * sizes)
    is_constant = ~schema.active | (np.equal(*schema.extremes) if schema.extremes.size else False)
    if is_constant.any():
        # A constant may step to another value. One that moves again is no constant.
        changes = np.abs(np.diff(pd.DataFrame(recent).ffill(), axis=0)) > 1e-6 * np.abs(schema.centre)
        found |= is_constant & (changes.sum(0) > 1)
    if power := schema.transforms.find(Power):
        found[schema.active] |= (power.power < 1) & (recent[-LATEST:, schema.active] < 0).any(0)
    level = schema.level
    if schema.gives_way and schema.extremes.size and (not level or level.is_steady):
        # Its forecasts return to the training mean, which a series that has left the range will not.
        low, high = schema.extremes
        latest = np.ma.masked_invalid(recent[-LATEST:])
        beyond = np.maximum(low - latest, latest - high).min(0).filled(0)
        found |= ~is_constant & (beyond > (high - low) / 4)
    return found


def stand_in(schema: Schema, sequence: Sequences, channels: np.ndarray) -> tuple[Fitted, Sequences]:
    """A model of these (channel,) flags of one sequence, and that part of the sequence."""
    names = [name for name, is_taken in zip(schema.columns, channels) if is_taken]
    warnings.warn(
        f"sequence {sequence.ids[0]}: the channel(s) {listed(names)} are no longer as they were in training, "
        "so they were modelled from this sequence alone; fit again to learn from all the data",
        UserWarning,
        stacklevel=2,
    )
    layout = replace(sequence.layout, columns=tuple(names))
    part = replace(sequence, arrays=[np.asarray(sequence[0])[:, channels]], labels=[None], layout=layout)
    holidays = schema.calendar.country if part.is_dated else None
    choices = Choices(n_hidden=1, max_steps=0, holidays=holidays or None)
    # A stretch in which nothing moved says nothing of the noise since.
    latest = part.cut([slice(-LONGEST, None)])
    first_move = (np.abs(np.diff(latest[0], axis=0, prepend=latest[0][:1])) > 0).any(1).argmax()
    return fit(latest.cut([slice(first_move if first_move > RECENT else 0, None)]), None, choices, Run()), part

"""Where a series is no longer of the kind that a model was fitted on, a model of that series alone stands in.

The stand-in is the closed-form start, so it takes a moment, and it answers only for the channels that need it.
"""

import warnings
from dataclasses import replace

import numpy as np

from mien.core.plan import Choices
from mien.data.schema import Schema
from mien.data.sequences import Sequences
from mien.fitted import Fitted
from mien.io.options import listed
from mien.series.outgrown import RECENT
from mien.training.fit import Run, fit

LONGEST = 3000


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

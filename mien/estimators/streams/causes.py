"""A model of causes taken one frame at a time."""

from typing import Any

import numpy as np
import pandas as pd

from mien.causes.filtering import Beam
from mien.causes.reading import label_weights, log_units
from mien.causes.recordings import Recordings
from mien.data.frames import Frame, frame_controls, frame_values
from mien.data.schema import Schema
from mien.data.sequences import Label, as_label
from mien.estimators.streams.clock import StreamClock

# After this many skipped steps, the states before them say next to nothing.
LONGEST_GAP = 1000


class CauseStream:
    """Made by `CauseModel.stream`. Each call takes the same time and memory however long the stream has run.

    Args:
        schema: The model's columns and scaling.
        beam: The filter before the first frame.
        names: Those of the causes.
    """

    def __init__(self, schema: Schema, beam: Beam, names: pd.Index) -> None:
        self._schema, self._beam, self._names = schema, beam, names
        self._clock = StreamClock.of(schema, None)
        self._covariates = np.zeros((1, schema.n_covariates))

    @property
    def chances(self) -> pd.Series:
        """By each cause's name, the chance that it is on now, given the frames so far."""
        return pd.Series(self._beam.chances, self._names)

    def observe(
        self, frame: Frame, label: Label | None = None, covariates: Frame | None = None, *, time: Any = None
    ) -> float:
        """Take the next frame.

        Args:
            frame, label, covariates, time: As in `Stream.observe`.

        Returns:
            The frame's surprise in nats, as `CauseModel.surprise` gives it.
        """
        schema = self._schema
        beam = self._beam
        clock = self._clock.at(frame, time)
        value = schema.encode(frame_values(schema, frame))
        controls = frame_controls(schema, frame, covariates)
        controls = self._covariates if controls is None else controls
        side = np.r_[1, label_weights(schema.encode_labels(as_label(label)), len(schema.classes))[0], controls[0]]
        for _ in range(min(LONGEST_GAP, clock.steps_since(self._clock) - 1)):
            beam = beam.after(np.nan * value, side)[0]
        frames = np.array([value] if beam.last is None else [beam.last, value])
        units = log_units(beam.weights.emission, Recordings.of([frames], [frames]), schema.scale[schema.active])
        self._beam, log_p = beam.after(value, side)
        self._clock, self._covariates = clock, controls
        return float(units[-1] - log_p)

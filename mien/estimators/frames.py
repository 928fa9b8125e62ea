"""One frame as a stream is given it."""

from collections.abc import Mapping
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mien.data.schema import Schema
from mien.data.sequences import Layout
from mien.errors import InputError
from mien.estimators.sampling import given_controls
from ppl_models.emissions import BY_NAME

Frame: TypeAlias = ArrayLike | Mapping[str, float] | pd.Series


def frame_values(schema: Schema, frame: Frame) -> np.ndarray:
    """Checked (channel,) values. A Series or a dict is matched by name."""
    if isinstance(frame, Mapping | pd.Series):
        names = tuple(map(str, frame.keys()))
        frame = [value for _, value in frame.items()]
        if schema.layout.columns and names not in (schema.layout.columns, tuple(map(str, range(len(names))))):
            frame = [frame[place] for place in Layout(columns=names).places_of(schema.layout.columns)]
    try:
        values = np.array(frame, float, ndmin=1)
    except (TypeError, ValueError) as error:
        raise InputError(f"a frame is {len(schema.scale)} numbers: {error}") from error
    if values.shape != schema.scale.shape:
        raise InputError(f"a frame is {len(schema.scale)} numbers, not an array of shape {values.shape}")
    low, high = (-np.inf, np.inf) if schema.gives_way else BY_NAME[schema.emission].bounds
    if (wrong := (np.abs(values) > 1e30) | (values < low) | (values > high)).any():
        name = schema.columns[wrong.argmax()]
        value = values[wrong.argmax()]
        raise InputError(f"channel {name}: {value:g} is not a possible {schema.emission} value; use NaN for a gap")
    return values


def frame_controls(schema: Schema, frame: Frame, covariates: Frame | None) -> np.ndarray | None:
    """The encoded (1, n) covariates that were given, or else those of a named frame, if it has them."""
    names = schema.layout.covariates
    if covariates is None and names and isinstance(frame, Mapping | pd.Series) and {*names} <= {*frame.keys()}:
        covariates = {name: frame[name] for name in names}
    return (
        None
        if covariates is None
        else schema.encode_covariates(given_controls(schema, covariates, 1, are_coming=False))
    )

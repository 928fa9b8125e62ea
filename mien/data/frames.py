"""A single frame and coming covariates as users give them, checked against a schema."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mien.data.categories import coded
from mien.data.schema import Schema
from mien.data.sequences import Layout, as_covariates
from mien.errors import InputError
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
    if covariates is None:
        return None
    return schema.encode_covariates(given_controls(schema, covariates, 1, are_coming=False))


def encoded_controls(schema: Schema, covariates: ArrayLike | None, n_frames: int | None) -> np.ndarray:
    """(time or 1, n) covariates for a free run. Without any, their training mean. None is any length."""
    if covariates is None:
        return np.zeros((1, schema.n_covariates))
    return schema.encode_covariates(given_controls(schema, covariates, n_frames))


def given_controls(schema: Schema, covariates: Any, n_frames: int | None, are_coming: bool = True) -> np.ndarray:
    """The user's covariates as checked (time or 1, n) numbers. Coming ones must be near those of training."""
    if schema.layout.covariates and hasattr(covariates, "keys"):
        names = tuple(map(str, covariates.keys()))
        if not all(name.isdigit() for name in names):
            places = replace(schema.layout, columns=names).places_of(schema.layout.covariates)
            columns = [covariates[list(covariates.keys())[at]] for at in places]
            covariates = np.stack(list(map(partial(coded, schema.layout), schema.layout.covariates, columns)), -1)
    if len(schema.covariate_centre) == 1:
        covariates = np.reshape(covariates, (-1, 1))
    n_frames = n_frames or len(np.atleast_2d(np.asarray(covariates, object)))
    values = as_covariates(covariates, "the controls", n_frames)
    if are_coming and values.shape[1] == len(schema.covariate_centre):
        low, high = schema.covariate_reach
        for step, column in np.argwhere(((values < low) | (values > high)) & (schema.category_sizes == 0))[:1]:
            raise InputError(
                f"the covariate {schema.covariate_names[column]} is to be {values[step, column]:g}, but training "
                f"only shows its effect from {schema.covariate_range[0, column]:g} to "
                f"{schema.covariate_range[1, column]:g}; check its units, or fit on data that has such values"
            )
    return values

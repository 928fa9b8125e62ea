"""The covariates that are known ahead of a forecast."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from mien.data.names import name_key
from mien.data.sequences import Sequences, time_axis
from mien.data.time_axis import Times
from mien.errors import InputError
from mien.io.files import existing
from mien.io.options import Options, listed
from mien.io.tables import read_tables


def read_future(source: Path | pd.DataFrame, past: Sequences, n_steps: int) -> list[np.ndarray]:
    """(step, n) for each sequence. Rows are matched by id and by time, where the table has them."""
    layout = past.layout
    path = source if isinstance(source, Path) else "future_covariates"
    if not layout.covariates:
        raise InputError(f"the model has no covariates, so {path} has nothing to give it")
    roles = layout.details["roles"] | {"covariates": [], "label": []}
    details = layout.details | {"roles": roles, "options": layout.options | {"absent": "gap"}}
    like = replace(layout, columns=layout.covariates, covariates=(), details=details)
    future = read_tables({source.stem: existing(source)} if isinstance(source, Path) else [source], Options(), like)[0]
    places = {name_key(name): row for row, name in enumerate(future.ids)}
    axis, ends = time_axis(past)
    _, times = time_axis(future)
    futures = []
    # A plan without ids, such as the weather, holds for all.
    has_ids = bool(future.layout.details["roles"]["id"]) and (bool(roles["id"]) or len(future) > 1)
    for row, name in enumerate(past.ids):
        keys = name_key(name), name_key(name).partition("/")[2]
        if has_ids and not any(key in places for key in keys):
            raise InputError(f"{path} has no rows for the sequence {name}; it has {listed(future.ids)}")
        series = next(places[key] for key in keys if key in places) if has_ids else 0
        first = 0
        if axis and times:
            both = Times.joined([ends[row].latest, times[series].take(slice(1))])
            first = 1 - round(axis.positions(both)[1] / axis.step)
            if first < 0:
                raise InputError(
                    f"{path} starts {1 - first} steps after the data ends; the next step needs its covariates too"
                )
        futures.append(future[series][first : first + n_steps])
        if len(futures[-1]) < n_steps or np.isnan(futures[-1]).any():
            count = np.isfinite(futures[-1]).all(1).sum()
            raise InputError(f"{path} has covariates for {count} of the {n_steps} steps after sequence {name}")
    return futures

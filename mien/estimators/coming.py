"""Forecasts as users ask for them: with their coming covariates, on their clock, and of the series in hand."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from mien.core.network import Network
from mien.core.origins import pasts_at
from mien.data.frames import given_controls
from mien.data.local_clock import on_wall_clock, steps_ahead
from mien.data.schema import Schema
from mien.data.sequences import Sequences, as_pandas, time_axis
from mien.data.windows import Corpus
from mien.errors import InputError
from mien.estimators.sampling import Noise
from mien.estimators.stand_in import stand_in
from mien.io.data_frames import Given
from mien.io.options import listed
from mien.series import forecasting
from mien.series.joint import N_CHANGES, JointNoise
from mien.series.outgrown import outgrown
from mien.series.unknown_year import with_unknown_year

ADVICE = "--future (future_covariates=)"


def coming_covariates(schema: Schema, data: Given, futures: Any, n_steps: int) -> list[np.ndarray]:
    """For each sequence, the (step, n) covariates after it. Only those that never changed in it may be left out."""
    sequences = data.data
    futures = as_pandas(futures)
    if futures is None:
        pasts = sequences.covariates or [np.zeros((1, 0))] * len(sequences)
        for name, past in zip(sequences.ids, pasts):
            check_steady(schema, np.ptp(past, axis=0) > 0, f"sequence {name}", ADVICE)
        return [np.broadcast_to(past[-1], (n_steps, past.shape[1])) for past in pasts]
    futures = data.futures(futures, n_steps) if isinstance(futures, pd.DataFrame) else futures
    if len(futures) != len(sequences):
        raise InputError(f"there are {len(futures)} future_covariates for {len(sequences)} sequences")
    checked = [given_controls(schema, future, n_steps) for future in futures]
    return [np.broadcast_to(future, (n_steps, future.shape[1])) for future in checked]


def check_steady(schema: Schema, changes: np.ndarray, place: str, option: str) -> None:
    """Refuse to hold the covariates for which (covariate,) `changes` is true."""
    if changes.any():
        names = np.array(schema.covariate_names)[changes].tolist()
        raise InputError(f"{place}: the covariate(s) {listed(names)} change, so give their coming values as {option}")


def forecasts(
    network: Network,
    sequences: Sequences,
    covariates: list[np.ndarray],
    n_draws: int,
    noise: Noise,
    is_joint: bool = False,
) -> Iterator[np.ndarray]:
    """(draw, step, channel) values after each sequence, under its (step, n) `covariates`."""
    for row, draws in enumerate(_on_the_clock(network, sequences, covariates, n_draws, noise, is_joint)):
        if (channels := outgrown(network.schema, sequences[row])).any():
            other, part = stand_in(network.schema, sequences[[row]], channels)
            draws[..., channels] = next(_on_the_clock(other.network, part, [covariates[row]], n_draws, noise, False))
        yield draws


def _on_the_clock(
    network: Network, sequences: Sequences, covariates: list[np.ndarray], n_draws: int, noise: Noise, is_joint: bool
) -> Iterator[np.ndarray]:
    schema = network.schema
    n_steps = len(covariates[0])
    steps = [np.arange(n_steps)] * len(sequences)
    axis, times = time_axis(sequences)
    if axis and schema.has_seasons:
        steps = [steps_ahead(axis, series.latest, n_steps) for series in times]
        sequences = on_wall_clock(sequences)
    corpus = Corpus(sequences, schema)
    length = 1 + max(places.max() for places in steps)
    known = (
        corpus.covariates_after(row, length, schema.encode_covariates(given[frames_of(places, length)]))
        for row, (given, places) in enumerate(zip(covariates, steps))
    )
    pasts = pasts_at(network, corpus, list(enumerate(corpus.lengths)))
    noises = None
    if is_joint:
        shape, period = network.pair.shape, schema.transforms.last.period
        joint = JointNoise((n_draws, length, shape.n_channels), shape.n_units, period, noise[0])
        recent = (corpus.scaled(row, max(0, stop - period - N_CHANGES), stop) for row, _, stop in corpus.whole())
        noises = map(joint.of, sequences.ids, recent)
    made = forecasting.forecasts(network, pasts, known, n_draws, *noise, noises)
    for row, (draws, places) in enumerate(zip(made, steps)):
        draws = with_unknown_year(draws, corpus, row, corpus.lengths[row])
        yield draws if np.array_equal(places, np.arange(length)) else draws[:, places]


def frames_of(steps: np.ndarray, length: int) -> np.ndarray:
    """For each of `length` steps on the wall clock, the first frame that has reached it."""
    return np.searchsorted(np.maximum.accumulate(steps), np.arange(length)).clip(max=len(steps) - 1)

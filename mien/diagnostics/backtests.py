"""Forecasts from rolling origins, beside simple ones."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from mien.core.network import Network
from mien.core.origins import pasts_at
from mien.data.calendar import natural_periods
from mien.data.local_clock import on_wall_clock, wall_places
from mien.data.novelty import warn_of_novelty
from mien.data.sequences import Covariates, Labels, SequenceData, Sequences
from mien.data.windows import Corpus
from mien.diagnostics import forecasters
from mien.diagnostics.baselines import carried_forward, with_total
from mien.diagnostics.unseen import fair_trial
from mien.diagnostics.verdicts import verdict
from mien.errors import InputError, check_count, check_limit
from mien.estimators.sampling import generators
from mien.estimators.sequence_model import SequenceModel
from mien.io.data_frames import as_read_by
from mien.series import forecasting
from mien.series.unknown_year import with_unknown_year

TESTED_SHARE, MOST_ORIGINS = 0.3, 200
DECILES = np.arange(1, 10) / 10


@dataclass(frozen=True, repr=False)
class Backtest:
    """What `backtest` measured, for "model", "last value", "seasonal naive", "theta" and "long ridge"."""

    errors: dict[str, float]
    """The mean's squared error, as a share of each channel's variance: in training, or that of each of many series."""
    by_step: pd.DataFrame
    """The same for each step ahead."""
    coverage: float
    """The share of values inside the model's 90% intervals."""
    n_origins: int
    """How many forecasts were made."""
    season: int
    """The frames that seasonal naive repeats."""
    verdict: str
    """Who wins by MASE, and whether that could be chance."""
    mase: dict[str, float] = field(default_factory=dict)
    """The median's absolute error, over that of seasonal naive one step ahead in the series' own past."""
    pinball: float = np.nan
    """The model's pinball loss over the nine deciles, on the same scale."""
    won: dict[str, float] = field(default_factory=dict)
    """For each simple method, the share of series on which the model has the smaller absolute error."""
    note: str = ""
    """What was done to keep the model's training rows out of the test."""

    def __repr__(self) -> str:
        lines = [
            f"{len(self.by_step)} steps from {self.n_origins:,} origins; squared error is a share of the variance",
            f"  {'':22}{'squared error':>14}{'MASE':>8}{'series won by the model':>25}",
        ]
        for name, error in self.errors.items():
            title = f"{name} ({self.season})" if name == "seasonal naive" else name
            won = f"{self.won[name]:25.0%}" if name in self.won else ""
            lines.append(f"  {title:22}{error:14.4g}{self.mase.get(name, np.nan):8.3f}{won}")
        lines.append(f"90% intervals hold {self.coverage:.0%} of the values. The pinball loss is {self.pinball:.3f}.")
        return "\n".join([*lines, self.verdict, self.note]).rstrip()


def backtest(
    model: SequenceModel,
    data: SequenceData,
    horizon: int,
    labels: Labels = None,
    *,
    start: int | None = None,
    every: int | None = None,
    n_draws: int = 100,
    covariates: Covariates = None,
) -> Backtest:
    """Forecast from many origins, each with its true past and the true covariates, and compare with simple methods.

    The simple methods learn from the frames before the first origin. Only frames that the model was not fitted on
    are forecast. If too few are new, a copy is fitted without them and judged in its place, and `note` says so.

    Args:
        model: A fitted model.
        data: (time, channel) sequences.
        horizon: Frames ahead.
        labels: As in `SequenceModel.fit`.
        start: The frames before the first origin. The default is 70% of each sequence.
        every: Frames between origins. The default gives at most 200 origins.
        n_draws: Draws from each origin.
        covariates: As in `SequenceModel.fit`.

    Returns:
        The errors, the coverage and a verdict. It prints as a table.
    """
    horizon = check_count("horizon", horizon)
    start = start and check_count("start", start)
    sequences = as_read_by(model.layout_, data, labels, covariates)
    check_limit("generated values", horizon * check_count("n_draws", n_draws) * sequences.n_channels)
    _origins(sequences.lengths, 0 * sequences.lengths, horizon, start, every)
    model, firsts_new, note = fair_trial(model, sequences, horizon, start)
    network, schema = model.fitted_.network, model.fitted_.schema
    corpus = Corpus(sequences, schema)
    warn_of_novelty(sequences, corpus)
    origins = _origins(corpus.lengths, firsts_new, horizon, start, every)
    arrays = [np.asarray(array, float) for array in corpus.arrays]
    if network.pair.model.emission.has_fixed_total:
        arrays = with_total(arrays, model.sample(1, random_state=0).sum())
    active = schema.active
    rows = np.array([row for row, _ in origins])
    arrays = [array[:, active] / schema.scale[active] for array in arrays]
    firsts = dict(origins[::-1])
    filled = [carried_forward(array, (schema.centre[active] / schema.scale[active])) for array in arrays]
    pasts = {row: filled[row][:first] for row, first in firsts.items()}
    spreads = {row: _positive(past.std(0)) if len(pasts) > 1 else np.ones(past.shape[1]) for row, past in pasts.items()}
    period, simple = _simple_methods([past / spreads[row] for row, past in pasts.items()], corpus, horizon)
    steps = {row: _naive_error(past, period) for row, past in pasts.items()}
    made = _forecasts(network, sequences, origins, horizon, n_draws)
    squares = []
    misses = []
    counts = []
    inside = 0
    pinball = 0.0
    for (row, at), draws in zip(origins, made):
        truth = arrays[row][at : at + horizon]
        draws = draws[..., active] / schema.scale[active]
        low, high = np.percentile(draws, [5, 95], axis=0, method="weibull")
        inside += int(((low <= truth) & (truth <= high)).sum())
        under = (truth - np.quantile(draws, DECILES, axis=0)) / steps[row]
        pinball += np.nansum(under * (DECILES[:, None, None] - (under < 0))) / len(DECILES)
        others = [forecast(filled[row][:at] / spreads[row]) * spreads[row] for forecast in simple.values()]
        squares.append(np.nansum(((np.array([draws.mean(0), *others]) - truth) / spreads[row]) ** 2, -1))
        misses.append(np.nansum(np.abs(np.array([np.median(draws, 0), *others]) - truth) / steps[row], (1, 2)))
        counts.append((~np.isnan(truth)).sum(1))
    if not (total := np.sum(counts)):
        raise InputError("every frame after the origins is a gap, so there is nothing to compare forecasts with")
    names = ["model", *simple]
    by_method = np.transpose(misses)
    # Forecasts that overlap are not independent, so those within one horizon count as one case.
    stretches = [(row, (at - firsts[row]) // horizon) for row, at in origins]
    cases = np.unique(stretches, axis=0, return_inverse=True)[1].ravel()
    mase = dict(zip(names, (by_method.sum(1) / total).tolist()))
    best = min(mase, key=lambda name: mase[name])
    said = f"{'The model' if best == 'model' else best.capitalize()} has the least error. "
    by_case = {name: np.bincount(cases, errors) for name, errors in zip(names, by_method)}
    said += verdict("forecasting", by_case, "separate stretches")
    by_series = np.array([np.bincount(rows, errors)[np.unique(rows)] for errors in by_method])
    by_step = np.sum(squares, 0) / np.sum(counts, 0).clip(1)
    return Backtest(
        dict(zip(names, (np.sum(squares, (0, 2)) / total).tolist())),
        pd.DataFrame(by_step.T, pd.RangeIndex(1, horizon + 1, name="step"), names),
        float(inside / total),
        len(origins),
        period,
        said,
        mase,
        float(pinball / total),
        dict(zip(simple, (by_series[0] < by_series[1:]).mean(1).tolist())),
        note,
    )


def _forecasts(
    network: Network, sequences: Sequences, origins: list[tuple[int, int]], horizon: int, n_draws: int
) -> Iterator[np.ndarray]:
    """(draw, step, channel) values from each origin, with seasons that follow the wall clock."""
    places = network.schema.has_seasons and wall_places(sequences)
    corpus = Corpus(on_wall_clock(sequences) if places else sequences, network.schema)
    places = places or list(map(np.arange, sequences.lengths))
    starts = [(row, places[row][:at].max() + 1) for row, at in origins]
    steps = [(places[row][at : at + horizon] - start).clip(0) for (row, at), (_, start) in zip(origins, starts)]
    ahead = np.arange(np.max(steps) + 1)
    known = (corpus.covariates[row].take(start + ahead, 0, mode="clip") for row, start in starts)
    made = forecasting.forecasts(network, pasts_at(network, corpus, starts), known, n_draws, *generators(0))
    return (with_unknown_year(draws, corpus, *start)[:, kept] for draws, start, kept in zip(made, starts, steps))


def _positive(sizes: np.ndarray) -> np.ndarray:
    """A channel that never moved is measured by its spread in training, which is 1 here."""
    return np.where(sizes > 1e-12, sizes, 1)


def _naive_error(past: np.ndarray, period: int) -> np.ndarray:
    lag = period if len(past) > period else 1
    return _positive(np.abs(past[lag:] - past[:-lag]).sum(0) / max(1, len(past) - lag))


def _simple_methods(
    pasts: list[np.ndarray], corpus: Corpus, horizon: int
) -> tuple[int, dict[str, forecasters.Forecaster]]:
    """The season, and the methods that apply. The calendar settles the season of many series, or a near miss."""
    natural = natural_periods(corpus.axis) if corpus.axis and corpus.is_dated else []
    period = forecasters.season(pasts)
    period = natural[0] if natural and (len(pasts) > 1 or abs(period - natural[0]) == 1) else period
    methods = {
        "last value": forecasters.repeating(1, horizon),
        "seasonal naive": forecasters.repeating(period, horizon) if period > 1 else None,
        "theta": forecasters.theta(period, horizon),
        "long ridge": forecasters.long_ridge(pasts, horizon),
    }
    return period, {name: method for name, method in methods.items() if method}


def _origins(
    lengths: np.ndarray, firsts_new: np.ndarray, horizon: int, start: int | None, every: int | None
) -> list[tuple[int, int]]:
    firsts = np.minimum(lengths * (1 - TESTED_SHARE), lengths - horizon).astype(int).clip(1)
    firsts = np.maximum(firsts, firsts_new) if start is None else np.full_like(firsts, check_count("start", start))
    counts = (lengths - horizon - firsts + 1).clip(0)
    if not counts.any():
        raise InputError(
            f"a horizon of {horizon} needs {horizon + (start or 1)} frames; the longest sequence has {lengths.max()}"
        )
    step = 1 + (counts.sum() - 1) // MOST_ORIGINS if every is None else check_count("every", every)
    origins = [(row, at) for row, first in enumerate(firsts) for at in range(first, first + counts[row], step)]
    return origins if every else origins[:: 1 + (len(origins) - 1) // (2 * MOST_ORIGINS)]

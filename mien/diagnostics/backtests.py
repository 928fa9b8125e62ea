"""Forecasts from rolling origins, beside simple ones."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from mien.data.sequences import Labels, SequenceData
from mien.data.windows import Corpus
from mien.diagnostics import forecasters
from mien.diagnostics.baselines import carried_forward, with_total
from mien.diagnostics.verdicts import verdict
from mien.errors import InputError, check_limit
from mien.estimators.checks import check_count
from mien.estimators.data_frames import as_read_by
from mien.estimators.sampling import generators
from mien.estimators.sequence_model import SequenceModel
from mien.inference import forecasting, generation

TESTED_SHARE, MOST_ORIGINS = 0.3, 200


@dataclass(frozen=True, repr=False)
class Backtest:
    """What `backtest` measured. Squared errors are in units of each channel's training variance."""

    errors: dict[str, float]
    """The mean squared error of "model", "last value", "seasonal naive" and "long ridge", where each applies."""
    by_step: pd.DataFrame
    """The same for each step ahead."""
    coverage: float
    """The share of values inside the model's 90% intervals."""
    n_origins: int
    season: int
    """The frames that seasonal naive repeats."""
    verdict: str

    def __repr__(self) -> str:
        lines = [
            f"squared error over {len(self.by_step)} steps from {self.n_origins:,} origins, as a share of the variance"
        ]
        for name, error in self.errors.items():
            lines.append(f"  {name + f' ({self.season})' * (name == 'seasonal naive'):22}{error:.4g}")
        return "\n".join([*lines, f"90% intervals hold {self.coverage:.0%} of the values.", self.verdict])


def backtest(
    model: SequenceModel,
    data: SequenceData,
    horizon: int,
    labels: Labels = None,
    *,
    start: int | None = None,
    every: int | None = None,
    n_draws: int = 100,
) -> Backtest:
    """Forecast from many origins, each with its true past and the true covariates, and compare with simple methods.

    The simple methods learn from the frames before the first origin. The model is not fitted again, so its
    figures flatter it if it was trained on the frames after that.

    Args:
        model: A fitted model.
        data: (time, channel) sequences.
        horizon: Frames ahead.
        labels: As in `SequenceModel.fit`.
        start: The frames before the first origin. The default is 70% of each sequence.
        every: Frames between origins. The default gives at most 200 origins.
        n_draws: Draws from each origin.

    Returns:
        The errors, the coverage and a verdict. It prints as a table.
    """
    fitted, schema, horizon = model.fitted_, model.fitted_.schema, check_count("horizon", horizon)
    corpus = Corpus(as_read_by(model.layout_, data, labels), schema)
    check_limit("generated values", horizon * check_count("n_draws", n_draws) * len(schema.scale))
    origins = _origins(corpus.lengths, horizon, start, every)
    (rng, generator), chances = generators(0), forecasting.label_chances(fitted, corpus)
    arrays, draws_total = (
        [np.asarray(array, float) for array in corpus.arrays],
        fitted.pair.model.emission.has_fixed_total,
    )
    if draws_total:
        arrays = with_total(arrays, model.sample(1, random_state=0).sum())
    arrays = [schema.encode(array) for array in arrays]
    filled, firsts = [carried_forward(array, np.zeros(array.shape[1])) for array in arrays], dict(origins[::-1])
    pasts = [filled[row][:first] for row, first in firsts.items()]
    period = forecasters.season(pasts)
    simple = {
        "last value": forecasters.repeating(1, horizon),
        "seasonal naive": forecasters.repeating(period, horizon) if period > 1 else None,
        "long ridge": forecasters.long_ridge(pasts, horizon),
    }
    rows, inside = [], 0
    for row, at in origins:
        truth, known = arrays[row][at : at + horizon], corpus.frame_covariates(row, at, at + horizon)
        weights = generation.draw_labels(chances[row][at - 1], n_draws, rng)
        draws = schema.encode(forecasting.forecast(fitted, corpus, (row, at), weights, known, generator))
        low, high = np.percentile(draws, [5, 95], axis=0, method="weibull")
        inside += int(((low <= truth) & (truth <= high)).sum())
        guesses = {"model": draws.mean(0)} | {name: own(filled[row][:at]) for name, own in simple.items() if own}
        rows.append([*(np.nansum((guess - truth) ** 2, 1) for guess in guesses.values()), (~np.isnan(truth)).sum(1)])
    *sums, counts = np.swapaxes(rows, 0, 1)
    if not counts.any():
        raise InputError("every frame after the origins is a gap, so there is nothing to compare forecasts with")
    # Forecasts that overlap are not independent, so those within one horizon count as one case.
    cases = np.unique([(row, (at - firsts[row]) // horizon) for row, at in origins], axis=0, return_inverse=True)[
        1
    ].ravel()
    losses = {name: np.bincount(cases, own.sum(1)) for name, own in zip(guesses, sums)}
    errors = {name: float(own.sum() / counts.sum()) for name, own in losses.items()}
    steps = {name: own.sum(0) / counts.sum(0).clip(1) for name, own in zip(guesses, sums)}
    best = min(errors, key=lambda name: errors[name])
    said = f"{'The model' if best == 'model' else best.capitalize()} has the least error. "
    said += verdict("forecasting", losses, "separate stretches")
    by_step = pd.DataFrame(steps, pd.RangeIndex(1, horizon + 1, name="step"))
    return Backtest(errors, by_step, float(inside / counts.sum()), len(origins), period, said)


def _origins(lengths: np.ndarray, horizon: int, start: int | None, every: int | None) -> list[tuple[int, int]]:
    firsts = np.minimum(lengths * (1 - TESTED_SHARE), lengths - horizon).astype(int).clip(1)
    firsts = firsts if start is None else np.full_like(firsts, check_count("start", start))
    counts = (lengths - horizon - firsts + 1).clip(0)
    if not counts.any():
        raise InputError(
            f"a horizon of {horizon} needs {horizon + (start or 1)} frames; the longest sequence has {lengths.max()}"
        )
    step = 1 + (counts.sum() - 1) // MOST_ORIGINS if every is None else check_count("every", every)
    found = [(row, at) for row, first in enumerate(firsts) for at in range(first, first + counts[row], step)]
    return found if every else found[:: 1 + (len(found) - 1) // (2 * MOST_ORIGINS)]

"""A model that has not seen a year cannot say what the seasons will bring, so its long forecasts are made wider.

Each draw gets a yearly wave of random phase, which starts from zero. Its size is what the series' own past allows.
"""

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.special import ndtri

from mien.data.calendar import YEAR, step_in_days
from mien.data.windows import Corpus
from mien.transforms import Bounds

# In days. Nothing is added within the first fortnight, and the past is read as means of fortnights.
FORTNIGHT = 14
# Before any data, the wave's amplitude is about so many deviations of the values.
PRIOR_SIZE = 2.0


def with_unknown_year(draws: np.ndarray, corpus: Corpus, row: int, stop: int) -> np.ndarray:
    """The (draw, step, channel) forecasts that follow a sequence's first `stop` frames, widened where that is due."""
    schema = corpus.schema
    if not (schema.level and corpus.axis and corpus.is_dated) or {"year", "month"} & {*schema.calendar.parts}:
        return draws
    step = step_in_days(corpus.axis)
    days_ahead = step * np.arange(1, draws.shape[1] + 1) - FORTNIGHT
    if days_ahead[-1] <= 0 or step * stop >= 2 * YEAR or step * max(4, schema.level.period + 2) > YEAR:
        return draws
    past = np.asarray(corpus.arrays[row][:stop], float)
    sizes = np.array([_wave_size(values, step) for values in past.T])
    # A trend that the forecast follows may be the same wave, which will turn.
    middles = uniform_filter1d(np.median(draws, 0), max(1, round(FORTNIGHT / step)), axis=0)
    sizes = np.hypot(sizes, (middles - middles[0]) / 2)
    shifts = _waves(len(draws), days_ahead.clip(0))[..., None] * sizes
    if schema.support == "tally":
        # Counts change by a factor, so that a rare one stays rare.
        counts = schema.encode(draws)
        factors = 1 + shifts / (np.nanmean(schema.encode(past), 0) * schema.scale + 1e-9)
        return schema.decode((counts * factors.clip(0, 2)).round())
    widened = draws + shifts
    if bounds := schema.transforms.find(Bounds):
        kept = bounds.given(past)
        widened = kept.inverse(widened, widened, kept.start(), 0)[0]
    return widened


def _wave_size(values: np.ndarray, step: float) -> float:
    """The posterior root mean square of a yearly wave in (time,) values, which are `step` days apart."""
    times = np.flatnonzero(~np.isnan(values))
    if len(times) < 3 or not np.ptp(values[times]):
        return 0.0
    values = values[times] - values[times].mean()
    groups = np.unique(times * step // FORTNIGHT, return_inverse=True)[1]
    counts = np.bincount(groups)
    means = np.bincount(groups, values) / counts
    angles = 2 * np.pi * step / YEAR * np.bincount(groups, times) / counts
    terms = np.c_[np.cos(angles), np.sin(angles)]
    terms -= terms.mean(0)
    # What the wave leaves of the means is their noise. One more mean of the plain size steadies that estimate.
    misses = means - means.mean() - terms @ np.linalg.lstsq(terms, means)[0]
    noise = (misses @ misses + values.var() / counts.mean()) / max(1, len(means) - 2)
    covariance = np.linalg.inv(terms.T @ terms / noise + np.eye(2) / (PRIOR_SIZE**2 * values.var()))
    weights = covariance @ terms.T @ means / noise
    return float(np.sqrt((weights @ weights + covariance.trace()) / 2))


def _waves(n_draws: int, days: np.ndarray) -> np.ndarray:
    """(draw, step) changes of waves with a root mean square of 1. Each second one mirrors the one before.

    All series get the same waves, since one year moves them all.
    """
    n_pairs = (n_draws + 1) // 2
    rng = np.random.default_rng(0)
    normal = ndtri((np.arange(n_pairs) + 0.5) / n_pairs)
    angles = 2 * np.pi * days / YEAR
    waves = np.outer(rng.permutation(normal), np.cos(angles) - 1) + np.outer(rng.permutation(normal), np.sin(angles))
    return np.stack([waves, -waves], 1).reshape(-1, len(days))[:n_draws]

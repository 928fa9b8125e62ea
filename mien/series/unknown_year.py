"""A model that has not seen a year cannot say what the seasons will bring, so its long forecasts are made wider.

A line and a yearly wave are fitted to the past, as a Bayesian regression. The draws are spread further by the root mean
square distance between that curve's future and the forecast. A long straight past rules a wave out, and adds nothing.
"""

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.special import ndtri

from mien.data.calendar import YEAR, step_in_days
from mien.data.windows import Corpus
from mien.series.transforms.bounds import Bounds
from mien.series.transforms.level import level_of

# In days. Nothing is added within the first fortnight, and the past is read as means of fortnights.
FORTNIGHT = 14
# Before any data, the wave's amplitude and the line's yearly rise are about so many deviations of the values.
PRIOR_SIZE = 2.0


def with_unknown_year(draws: np.ndarray, corpus: Corpus, row: int, stop: int) -> np.ndarray:
    """The (draw, step, channel) forecasts that follow a sequence's first `stop` frames, widened where that is due."""
    schema = corpus.schema
    level = level_of(schema)
    if not (level and corpus.axis and corpus.is_dated) or {"year", "month"} & {*schema.calendar.parts}:
        return draws
    step = step_in_days(corpus.axis)
    if step * draws.shape[1] <= FORTNIGHT or step * stop >= 2 * YEAR or step * max(4, level.period + 2) > YEAR:
        return draws
    past = np.asarray(corpus.arrays[row][:stop], float)
    middles = uniform_filter1d(np.median(draws, 0), max(1, round(FORTNIGHT / step)), axis=0)
    sizes = np.stack([_distance(values, middle, step) for values, middle in zip(past.T, middles.T)], 1)
    shifts = _normal_scores(len(draws))[:, None, None] * sizes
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


def _distance(values: np.ndarray, middle: np.ndarray, step: float) -> np.ndarray:
    """(step,) how far the curve through (time,) `values` may move from the forecast's `middle`, after a fortnight."""
    times = np.flatnonzero(~np.isnan(values))
    if len(times) < 3 or not np.ptp(values[times]):
        return np.zeros(len(middle))
    weights, covariance = _curve(times * step, values[times])
    first = int(FORTNIGHT / step)
    ahead = _terms(step * (len(values) + np.arange(len(middle))))
    changes = ahead - ahead[first]
    misses = changes @ weights - (middle - middle[first])
    distances = np.sqrt(misses**2 + ((changes @ covariance) * changes).sum(1))
    distances[:first] = 0
    return distances


def _terms(days: np.ndarray) -> np.ndarray:
    """(day, 3) a line and a yearly wave."""
    years = days / YEAR
    return np.c_[years, np.cos(2 * np.pi * years), np.sin(2 * np.pi * years)]


def _curve(days: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The posterior (3,) mean and (3, 3) covariance of the weights of `_terms`."""
    groups = np.unique(days // FORTNIGHT, return_inverse=True)[1]
    counts = np.bincount(groups)
    means = np.bincount(groups, values) / counts
    means -= means.mean()
    terms = _terms(np.bincount(groups, days) / counts)
    terms -= terms.mean(0)
    # What the curve leaves of the means is their noise. One more mean, of the steps' own noise, steadies that estimate.
    misses = means - terms @ np.linalg.lstsq(terms, means)[0]
    plain = np.mean(np.diff(values) ** 2) / 2 / counts.mean()
    noise = (misses @ misses + plain) / max(1, len(means) - 3)
    covariance = np.linalg.inv(terms.T @ terms / noise + np.eye(3) / (PRIOR_SIZE**2 * values.var()))
    return covariance @ terms.T @ means / noise, covariance


def _normal_scores(n_draws: int) -> np.ndarray:
    """(draw,) quantiles of the standard normal. All series get them in one order, since one year moves them all."""
    return np.random.default_rng(0).permutation(ndtri((np.arange(n_draws) + 0.5) / n_draws))

"""Fitting what the covariates, the holidays and the year's cycle add."""

from dataclasses import astuple, replace

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.signal import lfilter
from sklearn.linear_model import RidgeCV

from mien.data.calendar import N_AROUND, N_HARMONICS, YEAR
from mien.data.gaps import interpolated
from mien.series.rules.sample import Sample
from mien.series.transforms.effects import Effects

# The level that effects are measured from follows the series by one of these shares of each error.
GAINS = (0.03, 0.15, 0.5, 1.0)
MOST_BENDS, FRAMES_A_BEND = 3, 100
# Prior sizes beside a straight line's 1.
BEND_SIZE, NAMED_HOLIDAY_SIZE = 0.7, 0.7
PENALTIES = np.logspace(-2, 4, 13)
# Errors count as under Student's t with this many degrees of freedom.
TAILS = 4
# A second year must have begun this long ago, and agree this well with the first, to show a yearly cycle.
FEWEST_FORTNIGHTS, LEAST_AGREEMENT = 6, 0.9


def fit_effects(sample: Sample, levels: list[np.ndarray], periods: list[int]) -> list[Effects]:
    """One transform for the sample's (time, channel) `levels`, or none if no covariate changes in time."""
    effects, sizes = _terms(sample, levels[0].shape[1])
    seen = [~np.isnan(piece).all(1) for piece in levels]
    levels = list(map(interpolated, levels))
    if len(sizes):
        terms = [effects.terms(piece) * sizes for piece in sample.covariates]
        period = max([1, *(period for period in periods if 4 * period <= sample.usual_length)])
        fits = []
        for gain in GAINS:
            inputs, targets = ([_innovations(part, gain, period) for part in parts] for parts in (terms, levels))
            fits.append(_robust_ridge(inputs, targets, seen))
        effects = replace(effects, weights=min(fits, key=lambda fit: fit[1])[0] * sizes[:, None])
    if "year" in sample.schema.calendar.parts:
        effects = _with_year(effects, sample, list(map(effects.apply, levels, sample.covariates)), seen)
    return [effects] if len(effects.columns) else []


def _terms(sample: Sample, width: int) -> tuple[Effects, np.ndarray]:
    """Effects without weights, and each term's prior size."""
    schema = sample.schema
    covariates = np.concatenate(sample.covariates)
    changes = np.any([np.ptp(piece, axis=0) > 0 for piece in sample.covariates], 0)
    terms = []
    for column in np.flatnonzero(changes[: schema.n_given + schema.calendar.n_holiday]):
        covariate = covariates[:, column]
        is_named = column >= schema.n_given + N_AROUND
        terms.append((column, -np.inf, NAMED_HOLIDAY_SIZE if is_named else 1.0))
        count = min(MOST_BENDS, len(covariate) // FRAMES_A_BEND)
        knots = np.unique(np.quantile(covariate, np.arange(1, count + 1) / (count + 1), method="lower"))
        terms += [(column, knot, BEND_SIZE) for knot in knots if covariate.min() < knot < covariate.max()]
    columns, lows, sizes = np.array(terms).reshape(-1, 3).T
    return Effects(columns.astype(np.int64), lows, np.full(len(lows), np.inf), np.zeros((len(lows), width))), sizes


def _innovations(rows: np.ndarray, gain: float, period: int) -> np.ndarray:
    """What exponential smoothing and a fixed season leave. Levels drift for reasons of their own, and these do not."""
    left = lfilter([1, -1], [1, gain - 1], rows - rows[: round(1 / gain)].mean(0), axis=0)
    for phase in range(min(period, len(rows))):
        left[phase::period] -= left[phase::period].mean(0)
    return left


def _robust_ridge(
    inputs: list[np.ndarray], targets: list[np.ndarray], seen: list[np.ndarray]
) -> tuple[np.ndarray, float]:
    """(term, channel) weights, and the log size of what they leave. Each piece counts by its own noise."""
    scales = np.concatenate([np.full(len(piece), np.abs(piece).mean()) for piece in targets])
    kept = np.concatenate(seen) & (scales > 0)
    rows = np.concatenate(inputs)[kept]
    values = np.concatenate(targets)[kept]
    if len(rows) < 3:
        return np.zeros((rows.shape[1], values.shape[1])), np.inf
    scales = scales[kept] / np.median(scales[kept])
    trust = np.ones(len(rows))
    for _ in range(2):
        weight = (np.sqrt(trust) / scales)[:, None]
        ridge = RidgeCV(PENALTIES, fit_intercept=False, alpha_per_target=True).fit(rows * weight, values * weight)
        weights = ridge.coef_.reshape(values.shape[1], -1).T
        errors = (values - rows @ weights) / scales[:, None]
        sizes = np.abs(errors).mean(0) + 1e-12
        trust = (TAILS + 1) / (TAILS + ((errors / sizes) ** 2).mean(1))
    return weights, float(np.log(sizes).mean())


def _with_year(effects: Effects, sample: Sample, levels: list[np.ndarray], seen: list[np.ndarray]) -> Effects:
    """Harmonics of the year, fitted to what a year's running mean leaves, or under two years what the trend does."""
    first = sample.schema.n_given + sample.schema.calendar.n_holiday
    columns = first + np.arange(2 * N_HARMONICS)
    sizes = 1 / np.arange(1, N_HARMONICS + 1).repeat(2)
    inputs, targets, kept = [], [], []
    for piece, covariates, is_seen in zip(levels, sample.covariates, seen):
        angles = np.unwrap(np.arctan2(covariates[:, first], covariates[:, first + 1]))
        n_years = (angles[-1] - angles[0]) / (2 * np.pi)
        if n_years < 1 - 2 / YEAR:
            continue
        year = round(len(piece) / n_years)
        # Means of a fortnight are more nearly independent, which the choice of the penalty needs.
        step = max(1, year // 26)
        if n_years >= 2 - 1 / YEAR:
            rows = slice(year // 2, len(piece) - year // 2, step)
            left = piece - uniform_filter1d(piece, year, 0)
        else:
            rows = slice(step // 2, None, step)
            left = _without_trend(piece, year)
            left = left - left[-year:].mean(0)
        inputs.append(uniform_filter1d(covariates[:, columns] * sizes, step, 0)[rows])
        targets.append(uniform_filter1d(left, step, 0)[rows])
        kept.append(is_seen[rows])
    if not inputs:
        return effects
    weights = _robust_ridge(inputs, targets, kept)[0] * sizes[:, None]
    ends = np.full(len(columns), np.inf)
    return Effects(*(np.r_[old, new] for old, new in zip(astuple(effects), (columns, -ends, ends, weights))))


def repeats_yearly(pieces: list[np.ndarray], year: float) -> bool:
    """Whether (time, channel) pieces of one to two years go, in their second, much as they did in their first."""
    length = round(year)
    step = max(1, round(year / 26))
    agreements = []
    for series in (interpolated(piece) for piece in pieces if length + FEWEST_FORTNIGHTS * step <= len(piece)):
        means = uniform_filter1d(_without_trend(series, length), step, 0)
        first = means[:-length]
        second = means[length:]
        agreements.append(1 - (second - first).var(0) / (2 * means.var(0) + 1e-12))
    # The more series agree, the less it can be chance.
    return bool(agreements) and np.mean(agreements) > max(0.7, LEAST_AGREEMENT / np.size(agreements) ** 0.05)


def _without_trend(values: np.ndarray, year: int) -> np.ndarray:
    """The trend is what the values gained on those of a year before."""
    if len(values) < year + year // 12:
        return values
    return values - np.arange(len(values))[:, None] * (values[year:] - values[:-year]).mean(0) / year

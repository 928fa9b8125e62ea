"""Fitting a local level: its power, its seasons, and the say of long taps."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mien.data.gaps import interpolated
from mien.data.scalings import Scaling
from mien.data.transforms import Transform, Transforms
from mien.series.rules.effects import fit_effects
from mien.series.rules.sample import Sample
from mien.series.rules.validation import Validation, normalised
from mien.series.taps import LONGEST, find_seasons
from mien.series.transforms.level import LONGEST_PERIOD, MOST_PERIODS, CountLevel, LocalLevel
from mien.series.transforms.power import Power

POWERS = 1.0, 0.5, 0.25, 0.0
POWER_CELLS = 20_000
# A power must gain this many nats in all to be preferred to none.
POWER_COST = 2.0
# In nats a frame. Prices and weather act by factors, which one step hardly shows and a grown series does.
FACTORS_BONUS = 0.15
# The spread never falls below this share of the calmest series' steps.
LEAST_SPREAD = 1e-3
NEXT_TO_NOTHING = 0.1
TAILS, SETTLED = 5.0, 4
# With this many frames, the data can show that its spread changes quickly, or that nothing changes at all.
MANY_FRAMES = 1000
QUICK_SPREAD = np.array([0.25, 0.6, 0.15])
SHORTEST_FOR_TAPS, TAP_CELLS = 40, 150_000


class Wish(NamedTuple):
    """What the user settled."""

    periods: list[int] | None
    power: float | None
    must_stay: bool


def around_level(
    sample: Sample, natural: list[int], has_cues: bool, handicap: float | None, are_sensors: bool, wish: Wish
) -> list[Transform]:
    """The transforms from `Power` on, or none where a short autoregression across the channels is clearly better.

    Given a `handicap`, the level must forecast better by that factor, and not lose by it on the next frame. Among the
    sensors of one machine a drift is an event that `surprise` should go on showing, so there it must be better by
    more than chance.
    """
    must_stay = wish.must_stay
    if must_stay:
        handicap, are_sensors = None, False
    if handicap and sample.usual_length < 2 * SHORTEST_FOR_TAPS:
        return []
    periods = _periods(sample, natural) if wish.periods is None else wish.periods
    if handicap and not periods:
        return []
    if wish.power is None:
        powers = _powers(sample.thinned(POWER_CELLS), periods)
    else:
        powers = np.full(sample.values[0].shape[1], float(wish.power))
    leading = _leading(sample, powers, periods)
    levels = _levels(sample, leading)
    level = _blank_level(levels, leading, periods, sample)
    validation = Validation(sample, leading, levels, periods)
    if validation.is_possible:
        length = min(LONGEST, int(0.4 * sample.usual_length), TAP_CELLS // levels[0].shape[1])
        level, error = validation.best_level(level, length if sample.usual_length >= SHORTEST_FOR_TAPS else 0)
        ratio = validation.short_error() / error
        least_ratio = handicap or (1 + validation.chance if are_sensors and not validation.drifts else 0)
        if not must_stay and ratio < least_ratio:
            return []
        is_long = sum(map(len, levels)) >= MANY_FRAMES
        tried = [level, replace(level, spread_shares=QUICK_SPREAD)] if is_long else [level]
        entropies = list(map(validation.level_entropy, tried))
        level = tried[int(np.argmin(entropies))]
        entropy = min(entropies)
        if handicap and entropy - validation.short_entropy() > np.log(handicap) / 2:
            return []
        if ratio < 1 + validation.chance:
            # A level follows each channel alone, so it blurs tight relations between channels.
            if not must_stay and len(level.zero) > 1 and entropy > validation.short_entropy():
                return []
            if is_long and level.taps.any() and validation.level_entropy(steady := validation.steady(level)) < entropy:
                level = steady
        level = level if level.trust else replace(level, taps=np.zeros((1, 1)))
    return [*leading.steps, replace(level, has_cues=np.array(has_cues))]


def count_level(sample: Sample, natural: list[int], declared: list[int] | None) -> CountLevel:
    width = len(sample.schema.scale)
    usual = np.nansum(np.concatenate(sample.values), 0) / sum(map(len, sample.values)) + 0.01
    periods = np.array(_periods(sample, natural) if declared is None else declared, np.int64)
    parts = np.zeros((1, 1)), np.array(0.0), usual, np.full(width, 0.1), np.zeros(width)
    return CountLevel(periods, *parts, np.array(float(sample.usual_length)), np.array(True))


def _periods(sample: Sample, natural: list[int]) -> list[int]:
    """The calendar's own come first. A period that a series does not have costs little, since smoothers compete."""
    longest = min(LONGEST_PERIOD, int(np.percentile(list(map(len, sample.values)), 75)) // 2)
    periods = [period for period in natural if period <= longest]
    pieces = [normalised(interpolated(values))[0] for values in sample.values]
    seasons = find_seasons(pieces, min(LONGEST, longest)) if longest > 2 else []
    # A found period near a multiple of a known one is that one again, and the year has harmonics of its own.
    is_yearly = "year" in sample.schema.calendar.parts
    for period in seasons:
        is_new = all(abs(period - known * max(1, round(period / known))) > 1 and known % period for known in natural)
        if is_new and len(periods) < MOST_PERIODS and not (is_yearly and 350 < period < 380):
            periods.append(period)
    return sorted(periods)


def _leading(sample: Sample, powers: np.ndarray, periods: list[int]) -> Transforms:
    """The transforms before the level."""
    values = np.concatenate(sample.values)
    steps = list[Transform]()
    if (powers != 1).any():
        steps.append(Power(powers, _knees(values)))
        values = steps[0].apply(values, values)
    values = interpolated(values)
    spread = values.std(0)
    still = sample.schema.scale[sample.schema.active]
    steps.append(Scaling(values.mean(0), np.where(spread > 1e-12 * np.abs(values.mean(0)), spread, still)))
    if sample.schema.n_covariates:
        steps += fit_effects(sample, _levels(sample, Transforms(tuple(steps))), periods)
    return Transforms(tuple(steps))


def _knees(values: np.ndarray) -> np.ndarray:
    """About half of each channel's least value above zero. That value itself must not be stored."""
    size = np.where(values > 0, values, 0).mean(0) + ~(values > 0).any(0)
    least = np.where(values > 0, values, np.inf).min(0)
    second = np.where(values > least, values, np.inf).min(0)
    # A value that is next to nothing beside all others is a zero that was rounded or shifted.
    least = np.where(np.isfinite(second) & (least < NEXT_TO_NOTHING * second), second, np.minimum(least, size))
    return size * 2 ** np.round(np.log2(least / 2 / size))


def _levels(sample: Sample, leading: Transforms) -> list[np.ndarray]:
    return [leading.forward(*pair, leading.start())[0].frames for pair in zip(sample.values, sample.covariates)]


def _blank_level(levels: list[np.ndarray], leading: Transforms, periods: list[int], sample: Sample) -> LocalLevel:
    """One without taps or cues."""
    steps = np.array([np.abs(np.diff(interpolated(piece), axis=0)).sum(0) / len(piece) for piece in levels])
    least = LEAST_SPREAD * np.where(steps > 0, steps, 1).min(0)
    nothing = np.zeros((1, len(least))), np.zeros((1, sample.schema.n_covariates))
    zero = leading.forward(*nothing, leading.start())[0].frames[0]
    parts = np.zeros((1, 1)), np.array(0.0), np.maximum(np.median(steps, 0), least), least, zero
    level = LocalLevel(np.array(periods, np.int64), *parts, np.array(float(sample.usual_length)), np.array(False))
    power = leading.find(Power)
    scaling = leading.find(Scaling)
    return replace(level, curve=np.stack([power.power, scaling.scale])) if power and scaling else level


def _powers(sample: Sample, periods: list[int]) -> np.ndarray:
    """For each channel that is never negative, the power under which the next value is likeliest."""
    may_bend = ~(np.concatenate(sample.values) < 0).any(0)
    tiny = _knees(np.concatenate(sample.values)) / 2
    scores = np.zeros((len(POWERS), np.size(may_bend)))
    scores[0] = POWER_COST
    if any(np.ptp(piece[:, : sample.schema.n_given], axis=0).any() for piece in sample.covariates):
        scores[np.array(POWERS) < 0.5] += FACTORS_BONUS * sum(map(len, sample.values))
    for score, power in zip(scores, POWERS if may_bend.any() else ()):
        leading = _leading(sample, np.where(may_bend, power, 1), periods)
        levels = _levels(sample, leading)
        level = _blank_level(levels, leading, periods, sample)
        for values, piece in zip(sample.values, levels):
            passed = level.forward(piece, piece, level.start())
            spread = passed.undo(np.ones(piece.shape)) - passed.undo(np.zeros(piece.shape))
            cells = sum(step.log_det(values) for step in leading.steps) - np.log(spread)
            cells -= (TAILS + 1) / 2 * np.log1p((passed.frames / 0.8) ** 2 / TAILS)
            # Exact zeros would reward whichever power is steepest there.
            score += np.where(values > tiny, cells, 0)[SETTLED:].sum(0)
    return np.where(may_bend, np.array(POWERS)[scores.argmax(0)], 1)

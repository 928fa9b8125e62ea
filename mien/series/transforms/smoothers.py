"""A bank of exponential smoothers that runs along one channel of one series, and needs no fitting.

Each smoother is one way to follow the level, with one kind of trend, on one estimate of the season. The
prediction is their mean, weighted by how well each has done on this series so far. Fitted long taps join them.
"""

from typing import NamedTuple

import numpy as np

from coding.jit import inner, kernel

# The share of an error by which a smoother moves its level. At 0 it keeps the mean.
LEVEL_GAINS = np.array([0, 0.1, 0.3, 0.6, 1.0])
# For each kind of trend: the share of the long-run slope, and the gain of a local slope that fades.
DRIFTS = np.array([0, 0.5, 1, 0.5])
SLOPE_GAINS = np.array([0, 0, 0, 0.2])
SLOPE_FADING = 0.85
# The least share of a new cycle in the season's shape.
SEASON_GAINS = np.array([0.05, 0.2, 0.5])
N_LEVELS = len(LEVEL_GAINS)
N_TRENDS = len(DRIFTS)
# A smoother's weight is its recent error to the power of minus SHARPNESS.
SHARPNESS, ERROR_FADING = 10, 0.98
# A trend that has lasted this many frames is no longer hedged with smoothers that are nearly as good.
SLOPE_FRAMES, LONG_TREND = 200, 150
# The taps lose their say once their recent error is this many times the bank's, as after a shift of level.
TAPS_SLACK = 1.3
# The spread is a mean of absolute errors over a short, a middling and a long past.
SPREAD_GAINS = np.array([0.25, 0.06, 0.005])
# In spreads: an error past SPIKE counts as CLIPPED, unless the frame before or a season before was past ECHO too.
SPIKE, CLIPPED, ECHO, FIRST_DOUBTED = 6.0, 2.0, 2.5, 8
N_ERROR_LAGS = 4
# What other series count may lift a series' own rate by at most this many events in its whole past.
USUAL_COUNT = 3.0
RECORD_FACTOR, RECORD_FRAMES = 1.1, 20

# Places in a state's `numbers`. The last are the predictions of each group of smoothers.
COUNT, EXPECTED, SPREAD, GAPS, MEAN, SWING, TAPS, TAPS_ERROR, BANK, BANK_ERROR, SLOPE = range(11)
LOWEST, HIGHEST, WALL_COUNT, WALL_SPREAD, WALL_SLOPE = range(11, 16)
SIZES, SUMS, GROUPS = 16, 19, 24
N_FIXED_CUES = 14 + 2 * (N_ERROR_LAGS + 1)


class Setup(NamedTuple):
    """What the kernels read of a `LocalLevel`."""

    periods: np.ndarray
    season_gains: np.ndarray
    """(season,) for each estimate of the season. The first, of period 1, is none."""
    taps: np.ndarray
    """(1 or channel, lag), oldest first."""
    tap_sums: np.ndarray
    """(1 or channel, lag + 1): the sum of the nearest taps, for each number of them."""
    trust: float
    lags: np.ndarray
    first_spread: np.ndarray
    least_spread: np.ndarray
    zero: np.ndarray
    reach: float
    is_count: bool
    is_steady: bool
    drifts: bool
    spread_shares: np.ndarray
    curve: np.ndarray


class Tracks(NamedTuple):
    """The state. Each array starts (chain, channel)."""

    numbers: np.ndarray
    bank: np.ndarray
    """(..., 3, season, smoother): predictions, local slopes and recent errors."""
    seasons: np.ndarray
    """(..., season, phase)"""
    levels: np.ndarray
    """The latest levels in a ring that is written twice, so that any run of them is contiguous."""
    errors: np.ndarray
    """The latest errors, in spreads, in a ring."""


@kernel
def advance(
    setup: Setup,
    tracks: Tracks,
    rows: np.ndarray,
    done: float,
    expected: np.ndarray,
    spread: np.ndarray,
    cues: np.ndarray,
) -> None:
    """Take (chain, time, channel) `rows`, and change `tracks` in place.

    With a negative `done` the rows are levels. Otherwise they are frames of a free run, and become its levels.
    `expected` and `spread` get the prediction of each row. `cues` is (chain, time, channel, cue): it gets those
    before each observed row, or after each free one, unless it has no times.
    """
    for chain in range(rows.shape[0]):
        for m in range(rows.shape[2]):
            numbers = tracks.numbers[chain, m]
            bank = tracks.bank[chain, m]
            seasons = tracks.seasons[chain, m]
            levels = tracks.levels[chain, m]
            errors = tracks.errors[chain, m]
            for t in range(rows.shape[1]):
                expected[chain, t, m] = numbers[EXPECTED]
                spread[chain, t, m] = numbers[SPREAD]
                if done < 0 and t < cues.shape[1]:
                    _cues(setup, m, numbers, levels, errors, cues[chain, t, m])
                if done >= 0 and not setup.is_count:
                    level = numbers[EXPECTED] + numbers[SPREAD] * rows[chain, t, m]
                    rows[chain, t, m] = _walled(setup, m, level, numbers, done + t)
                level = rows[chain, t, m]
                if numbers[COUNT] or not np.isnan(level):
                    level = _take(setup, m, level, numbers, levels, errors)
                    _smooth(setup, level, numbers, bank, seasons, levels)
                    _predict(setup, m, numbers, bank, levels)
                    if done < 0:
                        numbers[LOWEST], numbers[HIGHEST] = min(numbers[LOWEST], level), max(numbers[HIGHEST], level)
                        numbers[WALL_COUNT], numbers[WALL_SPREAD] = numbers[COUNT], numbers[SPREAD]
                        numbers[WALL_SLOPE] = numbers[SLOPE]
                if done >= 0 and t < cues.shape[1]:
                    _cues(setup, m, numbers, levels, errors, cues[chain, t, m])


@inner
def _walled(setup: Setup, m: int, level: float, numbers: np.ndarray, step: float) -> float:
    """Keep a free run near its past. The walls move out faster than a steady trend, and later come back."""
    count = numbers[WALL_COUNT]
    if not count:
        return min(max(level, -6.0), 6.0)
    ahead = max(0.0, min(step, 1.5 * max(setup.reach, count) - 0.5 * step))
    margin = (numbers[HIGHEST] - numbers[LOWEST]) * (0.1 + 1.5 * ahead / count)
    margin += numbers[WALL_SPREAD] * (SPIKE + np.sqrt(ahead))
    room = margin
    power = setup.curve[0, m]
    scale = setup.curve[1, m]
    if power < 1:
        # Under a root or a logarithm, heavy tails would leave the values without a mean. So beyond its trend a run
        # may pass the record only by a factor, which is larger the less past there is beside what lies ahead.
        factor = RECORD_FACTOR + (RECORD_FRAMES + 2 * ahead) / count
        gain = (factor**power - 1) / power if power else np.log(factor)
        room = (1 / scale + power * abs(numbers[HIGHEST] - setup.zero[m])) * gain
        sure_slope = max(numbers[WALL_SLOPE] - SPIKE * numbers[WALL_SPREAD] / count, 0.0)
        room = min(margin, room + 1.5 * (ahead + 1) * sure_slope)
    return min(max(level, numbers[LOWEST] - margin), numbers[HIGHEST] + room)


@inner
def _take(setup: Setup, m: int, level: float, numbers: np.ndarray, levels: np.ndarray, errors: np.ndarray) -> float:
    """Note a level and its error. Returns it as the smoothers should see it: a gap filled, or a lone spike clipped."""
    count = int(numbers[COUNT])
    period = setup.periods[-1]
    numbers[GAPS] = numbers[GAPS] + 1 if np.isnan(level) else 0
    if numbers[GAPS]:
        level = numbers[EXPECTED]
    error = (level - numbers[EXPECTED]) / numbers[SPREAD] if count else 0.0
    if abs(error) > SPIKE and count >= FIRST_DOUBTED and not setup.is_count:
        sign = np.sign(error)
        # Until a season has been seen once, any peak may be part of it.
        is_in_first_season = count < setup.periods[min(1, len(setup.periods) - 1)]
        is_echo = is_in_first_season or sign * errors[(count - 1) % len(errors)] > ECHO
        for season in setup.periods[1 :: len(SEASON_GAINS)]:
            is_echo = is_echo or sign * errors[(count - season) % len(errors)] > ECHO
        if not is_echo:
            level = numbers[EXPECTED] + sign * CLIPPED * numbers[SPREAD]
    errors[count % len(errors)] = error
    half = len(levels) // 2
    levels[count % half] = levels[count % half + half] = level
    if count and not numbers[GAPS]:
        for i in range(len(SPREAD_GAINS)):
            gain = max(SPREAD_GAINS[i], 2 / (count + 1))
            numbers[SIZES + i] += gain * (abs(level - numbers[EXPECTED]) - numbers[SIZES + i])
        numbers[TAPS_ERROR] = ERROR_FADING * numbers[TAPS_ERROR] + abs(level - numbers[TAPS])
        numbers[BANK_ERROR] = ERROR_FADING * numbers[BANK_ERROR] + abs(level - numbers[BANK])
    elif count == 1:
        for i in range(len(SPREAD_GAINS)):
            numbers[SIZES + i] = setup.first_spread[m]
    numbers[COUNT] = count + 1
    numbers[MEAN] += (level - numbers[MEAN]) / (count + 1)
    numbers[SWING] += max(0.01, 1 / (count + 1)) * (abs(level - numbers[MEAN]) - numbers[SWING])
    _fit_slope(level, numbers, period)
    return level


@inner
def _fit_slope(level: float, numbers: np.ndarray, period: int) -> None:
    """Least squares of the level on its age, with older frames fading."""
    fading = 1 - 1 / max(SLOPE_FRAMES, 4 * period)
    weight = numbers[SUMS]
    age = numbers[SUMS + 1]
    square = numbers[SUMS + 2]
    total = numbers[SUMS + 3]
    product = numbers[SUMS + 4]
    square = fading * (square + 2 * age + weight)
    age = fading * (age + weight)
    weight = fading * weight + 1
    product = fading * (product + total)
    total = fading * total + level
    numbers[SUMS] = weight
    numbers[SUMS + 1] = age
    numbers[SUMS + 2] = square
    numbers[SUMS + 3] = total
    numbers[SUMS + 4] = product
    if age:
        # Part of a season looks like a trend, so a young slope is shrunk.
        shrinkage = 1 / (1 + ((period + 2) / numbers[COUNT]) ** 2)
        numbers[SLOPE] = shrinkage * (age * total - weight * product) / (weight * square - age**2)


@inner
def _smooth(
    setup: Setup, level: float, numbers: np.ndarray, bank: np.ndarray, seasons: np.ndarray, levels: np.ndarray
) -> None:
    """Move every season and smoother on by one level."""
    t = int(numbers[COUNT]) - 1
    half = len(levels) // 2
    end = t % half + half + 1
    cycle_mean = 0.0
    for s in range(len(setup.periods)):
        period = setup.periods[s]
        shape = seasons[s]
        before = shape[t % period]
        is_first_cycle = period > 1 and t == period - 1
        if period > 1 and t >= period - 1:
            if period != setup.periods[s - 1]:
                cycle_mean = _total(levels, end - period, end) / period
                if t >= period and period % 2 == 0:
                    cycle_mean += (levels[end - period - 1] - level) / (2 * period)
            if is_first_cycle:
                for phase in range(period):
                    shape[phase] = levels[end - period + phase] - cycle_mean
            else:
                # The classical decomposition: the level half a cycle ago, less the mean of the cycle around it.
                phase = (t - period // 2) % period
                gain = max(setup.season_gains[s], 1 / (t // period + 0.25))
                shape[phase] += gain * (levels[end - 1 - period // 2] - cycle_mean - shape[phase])
        coming = shape[(t + 1) % period]
        for k in range(N_LEVELS * N_TRENDS):
            gain = LEVEL_GAINS[k // N_TRENDS]
            trend = k % N_TRENDS
            error = 0.0 if numbers[GAPS] else level - bank[0, s, k]
            moved_level = bank[0, s, k] - before + max(gain, 1 / (t + 1)) * error
            if t and not numbers[GAPS]:
                bank[2, s, k] = ERROR_FADING * bank[2, s, k] + (error**2 if setup.is_count else abs(error))
            if t:
                bank[1, s, k] = SLOPE_FADING * bank[1, s, k] + SLOPE_GAINS[trend] * max(gain, 0.03) * error
            if is_first_cycle:
                moved_level, bank[1, s, k] = cycle_mean, 0.0
            bank[0, s, k] = moved_level + SLOPE_FADING * bank[1, s, k] + DRIFTS[trend] * numbers[SLOPE] + coming


@inner
def _predict(setup: Setup, m: int, numbers: np.ndarray, bank: np.ndarray, levels: np.ndarray) -> None:
    """Set the next level's expectation and spread."""
    count = int(numbers[COUNT])
    half = len(levels) // 2
    tiny = 1e-6 * setup.least_spread[m]
    best = np.inf
    n_groups = (len(numbers) - GROUPS) // 2
    for s in range(bank.shape[1]):
        for k in range(N_LEVELS * N_TRENDS):
            best = min(best, bank[2, s, k] + tiny)
    sums = numbers[GROUPS : GROUPS + n_groups]
    weights = numbers[GROUPS + n_groups :]
    for i in range(GROUPS, len(numbers)):
        numbers[i] = 0
    for s in range(bank.shape[1]):
        for k in range(N_LEVELS * N_TRENDS):
            weight = (best / (bank[2, s, k] + tiny)) ** SHARPNESS
            weight = weight**3 if setup.drifts and count > LONG_TREND else weight
            for group in (k // N_TRENDS, N_LEVELS + k % N_TRENDS, N_LEVELS + N_TRENDS + s):
                sums[group] += weight * bank[0, s, k]
                weights[group] += weight
    numbers[BANK] = _total(sums, 0, N_LEVELS) / _total(weights, 0, N_LEVELS)
    for group in range(n_groups):
        sums[group] = sums[group] / weights[group] if weights[group] > 1e-200 else numbers[BANK]
    taps = setup.taps[m % len(setup.taps)]
    end = (count - 1) % half + half + 1
    total = 0.0
    past = levels[end - len(taps) : end]
    for j in range(len(taps)):
        total += taps[j] * past[j]
    mean = 0.0 if setup.is_steady else numbers[MEAN]
    if setup.drifts:
        mean = (numbers[SUMS + 3] + numbers[SLOPE] * numbers[SUMS + 1]) / numbers[SUMS] + numbers[SLOPE]
        for lag in range(1, min(count, len(taps)) + 1):
            total += taps[len(taps) - lag] * lag * numbers[SLOPE]
    numbers[TAPS] = total + mean * (1 - setup.tap_sums[m % len(setup.taps), min(count, len(taps))])
    say = setup.trust * min(1.0, TAPS_SLACK * (numbers[BANK_ERROR] + tiny) / (numbers[TAPS_ERROR] + tiny)) ** SHARPNESS
    numbers[EXPECTED] = numbers[BANK] + say * (numbers[TAPS] - numbers[BANK])
    size = setup.first_spread[m] if count == 1 else 0.0
    for i in range(len(SPREAD_GAINS)):
        size += setup.spread_shares[i] * numbers[SIZES + i]
    # Few errors say little of their size, and a gap leaves the level less sure.
    size = setup.first_spread[m] if setup.is_steady else size * (1 + 2 / count)
    numbers[SPREAD] = max(setup.least_spread[m], 1.25 * size) * np.sqrt(1 + min(numbers[GAPS], 32) / 4)


@inner
def _total(values: np.ndarray, start: int, stop: int) -> float:
    """NumPy's own sum takes a second to compile."""
    total = 0.0
    for i in range(start, stop):
        total += values[i]
    return total


@inner
def _squashed(x: float) -> float:
    return min(max(x / np.sqrt(1 + abs(x)), -6.0), 6.0)


@inner
def _cues(setup: Setup, m: int, numbers: np.ndarray, levels: np.ndarray, errors: np.ndarray, out: np.ndarray) -> None:
    """Numbers of about unit size that do not change when a series is scaled."""
    count = int(numbers[COUNT])
    expected = numbers[EXPECTED]
    spread = numbers[SPREAD]
    least = setup.least_spread[m]
    period = setup.periods[min(1, len(setup.periods) - 1)]
    half = len(levels) // 2
    if setup.is_count:
        # The emission reads this one as its starting rate. Even a past of zeros leaves some chance of a count.
        usual = min(setup.first_spread[m], USUAL_COUNT + numbers[MEAN]) if count else setup.first_spread[m]
        out[0] = np.log(max(expected, 0.25 * numbers[MEAN]) + usual / (count + 1))
    else:
        out[0] = np.arcsinh((expected - setup.zero[m]) / spread) / 2
    out[1] = 2 / np.sqrt(count + 1)
    out[2] = count >= period
    out[3] = count >= 2 * period
    out[4] = min(numbers[GAPS], 1)
    out[5] = np.log1p(min(numbers[GAPS], 100)) / 2
    for i in range(len(SPREAD_GAINS)):
        out[6 + i] = np.log((numbers[SIZES + i] + least) / spread + 0.1)
    out[9] = np.log(numbers[SWING] / spread + 0.1) / 2
    out[10] = _squashed(5 * numbers[SLOPE] / spread)
    out[11] = _squashed((numbers[MEAN] - expected) / spread) / 2
    out[12] = _squashed((numbers[BANK] - expected) / spread)
    out[13] = _squashed((numbers[TAPS] - expected) / spread) if setup.trust else 0.0
    for i in range(N_ERROR_LAGS + 1):
        error = _squashed(errors[(count - (i if i else period)) % len(errors)])
        out[14 + 2 * i] = error
        out[15 + 2 * i] = abs(error)
    n_groups = (len(numbers) - GROUPS) // 2
    for group in range(n_groups):
        out[N_FIXED_CUES + group] = _squashed((numbers[GROUPS + group] - expected) / spread)
    for i, lag in enumerate(setup.lags):
        apart = levels[(count - lag) % half] - expected if lag <= count else 0.0
        out[N_FIXED_CUES + n_groups + i] = _squashed(apart / spread) / 2

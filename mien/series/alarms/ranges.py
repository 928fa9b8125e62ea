"""Alarms: the rows at which a channel leaves the range that it has kept so far, at one of several scales.

The channels are read after the model's powers, covariates and year. A season that training had is inside the range.
A channel that wandered or grew in training is measured from its own slow mean, so that doing so again is no alarm.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter1d

from coding.jit import inner, kernel
from mien.data.gaps import interpolated
from mien.data.schema import Schema
from mien.data.windows import Corpus, tiles
from mien.errors import InputError
from mien.series.transforms.level import level_of

FALSE_ALARMS = 0.001
# The signals: the value, its running means, the roots of its running mean steps, and for how long it has stood still.
VALUE, SHORT_MEAN, LONG_MEAN, STEPS, LONG_STEPS, STILL = range(6)
SPANS = np.array([1, 8, 64, 64, 256, 1])
# By what share of its range each must leave it, for one channel at the usual false-alarm rate.
MARGINS = np.array([0.1, 0.15, 0.15, 0.15, 0.3, 3.0])
# A row joins the range after one to two such blocks, so that an event is not measured against its own start.
BLOCK = 100
# An alarm that has lasted so many rows, and is less than this share of the range outside it, is the new normal.
LONGEST_MILD, MILD = 12, 0.5
# The running means take a value as at most this share of the range outside it, and a step as at most so many
# times the largest usual one.
CLIPPED, LARGEST_STEP = 0.25, 4
SHORTEST_STUCK, SLOWEST, MOST_ROWS = 12, 512, 30_000
# Flags that are at most so many rows apart are one episode, and one of at most so many rows is a spike.
LONGEST_PAUSE, LONGEST_SPIKE = 6, 3
# Squared steps between independent means are twice their variance. Under this many times, the channel wanders.
SMOOTH = 1.0
# Training shows few values of a long mean, so its range is widened by so many times its span over the rows.
UNSEEN = 3.0
KINDS = ("spike", "spread", "drift", "shift", "stuck")
SPIKE, SPREAD, DRIFT, SHIFT, STUCK = range(1, 6)
# Places in the state of a channel.
COUNT, LAST, SLOW, ABRUPT, LASTED = range(5)


class Usual(NamedTuple):
    """What training showed. Without it, a watch learns the ranges from the first rows that it sees."""

    ranges: np.ndarray
    """(channel, signal, 2) lows and highs, rounded outwards."""
    slow_spans: np.ndarray
    """(channel,) the rows of the slow mean that a channel is measured from, or 0."""

    @classmethod
    def unknown(cls, width: int) -> "Usual":
        return cls(np.tile([np.inf, -np.inf], (width, len(SPANS), 1)), np.zeros(width))

    @classmethod
    def of(cls, corpus: Corpus) -> "Usual":
        """Only the channels of tables and arrays of numbers are watched. Elsewhere surprise alone raises alarms."""
        schema = corpus.schema
        if schema.support not in ("real", "numbers") or schema.layout.kind not in ("array", "table"):
            return cls.unknown(0)
        most = min(MOST_ROWS, 100 * MOST_ROWS // len(schema.scale))
        spans = tiles(corpus.whole(), most, most)
        values = [np.asarray(corpus.arrays[row][start:stop]) for row, start, stop in spans]
        pieces = [levels_of(schema, raw, corpus.frame_covariates(*span)) for raw, span in zip(values, spans)]
        slowest = np.clip(np.median(list(map(len, pieces))) // 4, 2, SLOWEST)
        level = level_of(schema)
        period = int(level.periods[0]) if level and len(level.periods) else 1
        usual = cls.unknown(pieces[0].shape[1])._replace(slow_spans=slowest * _wanders(pieces, period))
        watch = Watch.start(usual)
        margins = np.full(len(SPANS), 1e9)
        watches = (watch.after(raw[:, schema.active], piece, margins)[0] for raw, piece in zip(values, pieces))
        seen = np.array([finished.ranges for finished in watches])
        lows = seen[..., 0].min((0, 2))
        highs = seen[..., 1].max((0, 2))
        unseen = UNSEEN * SPANS / sum(map(len, pieces)) * np.where(highs > lows, highs - lows, 0)
        lows = lows - unseen
        highs = highs + unseen
        # The model file must not hold a value of training.
        tick = 2.0 ** np.floor(np.log2(np.where(highs > lows, highs - lows, 1e-6) / 100))
        return usual._replace(ranges=np.stack([np.floor(lows / tick), np.ceil(highs / tick)], -1) * tick[..., None])


@dataclass(frozen=True)
class Watch:
    """The state after some rows. Nothing is changed in place."""

    slow_spans: np.ndarray
    numbers: np.ndarray
    """(channel, 5)"""
    signals: np.ndarray
    """(channel, signal)"""
    ranges: np.ndarray
    """(channel, 3, signal, 2): the range that counts, and those of the last two blocks."""
    last: np.ndarray
    """(channel,) the values of the last row."""

    @classmethod
    def start(cls, usual: Usual) -> "Watch":
        width = len(usual.ranges)
        blank = Usual.unknown(width).ranges
        ranges = np.stack([usual.ranges, blank, blank], 1)
        signals = np.zeros((width, len(SPANS)))
        return cls(usual.slow_spans, np.zeros((width, 5)), signals, ranges, np.full(width, np.nan))

    def after(self, values: np.ndarray, levels: np.ndarray, margins: np.ndarray) -> tuple["Watch", np.ndarray]:
        """The watch after (time, channel) values with these levels, and the kind of each cell's alarm, or 0."""
        last = np.array(values[-1], float)
        watch = Watch(self.slow_spans, self.numbers.copy(), self.signals.copy(), self.ranges.copy(), last)
        kinds = np.zeros(levels.shape, np.int8)
        is_still = np.diff(values, axis=0, prepend=[self.last]) == 0
        rows = np.ascontiguousarray(levels, float), np.ascontiguousarray(is_still)
        _watch(*rows, margins, watch.slow_spans.astype(float), watch.numbers, watch.signals, watch.ranges, kinds)
        return watch, kinds


def levels_of(schema: Schema, values: np.ndarray, covariates: np.ndarray) -> np.ndarray:
    """(time, channel that varied): the values after every transform that has no past."""
    transforms = schema.transforms.leading if level_of(schema) else schema.transforms
    return transforms.forward(np.asarray(values, float), covariates, transforms.start())[0].frames


def margins_for(false_alarms: float, n_channels: int) -> np.ndarray:
    """(signal,). Tails fall off exponentially, so margins grow with the log of what a false alarm may cost."""
    if not 0 < false_alarms < 1:
        raise InputError(f"the false-alarm rate is a share between 0 and 1, not {false_alarms}")
    return MARGINS * np.log(max(1, n_channels) / false_alarms) / np.log(1 / FALSE_ALARMS)


def episodes(frames: np.ndarray, channels: np.ndarray, kinds: np.ndarray) -> np.ndarray:
    """(episode, 4) start, end, channel and the place in `KINDS`, from (flag,) arrays. Both are in order of time."""
    rows = []
    for channel in np.unique(channels):
        flags = np.flatnonzero(channels == channel)
        for episode in np.split(flags, np.flatnonzero(np.diff(frames[flags]) > LONGEST_PAUSE + 1) + 1):
            rows.append((frames[episode[0]], frames[episode[-1]] + 1, channel, _kind_of(kinds[episode]) - 1))
    return np.array(sorted(rows), np.int64).reshape(-1, 4)


def _kind_of(kinds: np.ndarray) -> int:
    counts = np.bincount(kinds, minlength=STUCK + 1)
    if counts[STUCK] > len(kinds) / 4:
        return STUCK
    if counts[SPIKE] and len(kinds) <= LONGEST_SPIKE:
        return SPIKE
    moved = kinds[np.isin(kinds, (DRIFT, SHIFT))]
    if len(moved) > counts[SPREAD]:
        return int(moved[0])
    return SPREAD if counts[SPREAD] else SPIKE


def _wanders(pieces: list[np.ndarray], period: int) -> np.ndarray:
    """(channel,) whether in most pieces the means of 16 parts move on from one another, as in a trend or a walk."""
    votes = []
    for piece in pieces:
        smooth = uniform_filter1d(interpolated(piece), period, 0)
        means = np.array([part.mean(0) for part in np.array_split(smooth, min(16, len(piece)))])
        votes.append((np.diff(means, axis=0) ** 2).sum(0) < SMOOTH * len(means) * means.var(0))
    return np.mean(votes, 0) > 0.5


@kernel
def _watch(
    rows: np.ndarray,
    is_still: np.ndarray,
    margins: np.ndarray,
    slow_spans: np.ndarray,
    numbers: np.ndarray,
    signals: np.ndarray,
    ranges: np.ndarray,
    kinds: np.ndarray,
) -> None:
    for channel in range(rows.shape[1]):
        channel_state = numbers[channel]
        means = signals[channel]
        bounds = ranges[channel]
        for t in range(len(rows)):
            if np.isnan(rows[t, channel]):
                continue
            _follow(rows[t, channel], slow_spans[channel], channel_state, means, bounds[0])
            longest = SHORTEST_STUCK + margins[STILL] * abs(bounds[0, STILL, 1])
            if not is_still[t, channel] and means[STILL] <= longest:
                # A stillness counts as usual only once it has ended.
                _widen(bounds[2, STILL], means[STILL], means[STILL])
            means[STILL] = means[STILL] + 1 if is_still[t, channel] else 0.0
            if means[STILL] > longest:
                kinds[t, channel] = STUCK
            else:
                kinds[t, channel] = _judge(margins, channel_state, means, bounds)
            if channel_state[COUNT] % BLOCK == 0:
                for signal in range(STILL + 1):
                    _widen(bounds[0, signal], bounds[1, signal, 0], bounds[1, signal, 1])
                    bounds[1, signal, 0], bounds[1, signal, 1] = bounds[2, signal, 0], bounds[2, signal, 1]


@inner
def _follow(level: float, slow_span: float, numbers: np.ndarray, means: np.ndarray, bounds: np.ndarray) -> None:
    """Take a row into one channel's numbers and signals."""
    numbers[COUNT] += 1
    step = abs(level - numbers[LAST]) if numbers[COUNT] > 1 else 0.0
    numbers[LAST] = level
    if slow_span:
        numbers[SLOW] += (level - numbers[SLOW]) * max(1 / numbers[COUNT], 2 / slow_span)
    means[VALUE] = value = level - numbers[SLOW]
    low = bounds[VALUE, 0]
    high = bounds[VALUE, 1]
    if high > low:
        # A lone spike must not ring on in the running means.
        value = min(max(value, low - CLIPPED * (high - low)), high + CLIPPED * (high - low))
        step = min(step, LARGEST_STEP * bounds[STEPS, 1] ** 2) if bounds[STEPS, 1] > 0 else step
    for signal in range(SHORT_MEAN, STILL):
        gain = max(1 / numbers[COUNT], 2 / (SPANS[signal] + 1))
        means[signal] += gain * ((value if signal < STEPS else step) - means[signal])
    # A level that has shifted is far from its long mean, which a drift takes along.
    numbers[ABRUPT] = max(0.9 * numbers[ABRUPT], abs(means[SHORT_MEAN] - means[LONG_MEAN]))


@inner
def _judge(margins: np.ndarray, numbers: np.ndarray, means: np.ndarray, bounds: np.ndarray) -> int:
    """The kind of one channel's alarm, or 0. Its signals join the latest block's ranges."""
    kind = 0
    for signal in range(STILL):
        if numbers[COUNT] < SPANS[signal]:
            continue
        now = means[signal] if signal < STEPS else np.sqrt(means[signal])
        low = bounds[0, signal, 0]
        high = bounds[0, signal, 1]
        width = high - low if signal < STEPS else max(high - low, high / 2)
        excess = max(low - now, now - high)
        if high >= low and excess > margins[signal] * width:
            kind = max(kind, SPIKE if signal == VALUE else DRIFT if signal < STEPS else SPREAD)
            if numbers[LASTED] >= LONGEST_MILD and excess < MILD * width:
                _widen(bounds[0, signal], now, now)
        _widen(bounds[2, signal], now, now)
    numbers[LASTED] = numbers[LASTED] + 1 if kind else 0.0
    is_abrupt = numbers[ABRUPT] > (bounds[0, SHORT_MEAN, 1] - bounds[0, SHORT_MEAN, 0]) / 2
    return SHIFT if kind == DRIFT and is_abrupt else kind


@inner
def _widen(ends: np.ndarray, low: float, high: float) -> None:
    ends[0], ends[1] = min(ends[0], low), max(ends[1], high)

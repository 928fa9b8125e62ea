"""One pass over the data, for each channel's statistics."""

import numpy as np
import pandas as pd

from mien.data.sequences import Sequences, blocks
from mien.errors import InputError

PIANO_KEYS = (88, 128)
MOST_DISTINCT = 2000
# Whole numbers aside, a grid of more steps than this, on average, is only a sensor's rounding.
LARGEST_MEAN_COUNT = 100
# Up to this many channels, each can have a count of its own. More, without dates, are taken for a vocabulary.
MOST_TALLIES = 400


class Summary:
    """Per-channel statistics of the observed cells."""

    def __init__(self, sequences: Sequences) -> None:
        width = sequences.n_channels
        self.count, self.mean, squares = np.zeros((3, width))
        self.low = np.full(width, np.inf)
        self.high = np.full(width, -np.inf)
        self.is_whole = np.ones(width, bool)
        self.zeros = 0
        self.distinct = np.zeros(0)
        """The different values of all channels, until they are too many for counts."""
        for array in sequences:
            for _, block in blocks(array):
                seen = ~np.isnan(block)
                # Merging centred sums keeps raw sensor values with a large offset exact.
                count = seen.sum(0)
                mean = np.nansum(block, 0) / np.maximum(count, 1)
                share = count / np.maximum(self.count + count, 1)
                squares += np.nansum((block - mean) ** 2, 0) + (mean - self.mean) ** 2 * self.count * share
                self.mean += (mean - self.mean) * share
                self.count += count
                self.low = np.fmin(self.low, np.fmin.reduce(block))
                self.high = np.fmax(self.high, np.fmax.reduce(block))
                self.is_whole &= ~(block % 1 > 0).any(0)
                self.zeros += int((block == 0).sum())
                if len(self.distinct) <= MOST_DISTINCT:
                    self.distinct = np.union1d(self.distinct, pd.unique(block[seen]))
        if not self.count.all():
            empty = int(np.argmin(self.count))
            name = sequences.layout.columns[empty] if sequences.layout.columns else empty
            raise InputError(f"channel {name} has no value in any sequence; leave it out")
        # In motion, rounding in the file leaves noise of about this size on joints that never move.
        noise = 1e-4 if sequences.layout.kind == "motion" else 1e-12 * np.abs(self.mean)
        deviation = np.sqrt(squares / self.count)
        self.deviation = np.where(deviation > noise, deviation, 0.0)
        self.mean = np.where(self.low == self.high, self.low, self.mean)

    def grid(self) -> tuple[float, float] | None:
        """The offset and the unit of values that are counts in any units: value = offset + unit * count."""
        are_few = len(self.distinct) <= MOST_DISTINCT
        is_near_whole = are_few and np.allclose(self.distinct, self.distinct.round(), 0, 0.01)
        is_whole = self.is_whole.all() or (is_near_whole and self.distinct[-1] > 0.5)
        plain = (0.0, 1.0) if is_whole and self.low.min() > -0.01 else None
        if not 1 < len(self.distinct) <= MOST_DISTINCT:
            return plain
        lowest = self.distinct[0]
        span = np.ptp(self.distinct)
        unit = span / np.round(span / np.diff(self.distinct).min())
        counts = (self.distinct - lowest) / unit
        offset = lowest - unit * np.round(lowest / unit)
        offset = offset if abs(offset) < 0.05 * unit else lowest
        is_grid = np.abs(counts - counts.round()).max() < 1e-3 and lowest > -unit / 2
        return (offset, unit) if is_grid and self.mean.mean() < LARGEST_MEAN_COUNT * unit else plain


def natural_emission(summary: Summary, kind: str, coupled: bool = False, is_dated: bool = False) -> str:
    """The emission that data of this summary and `kind` of layout gets unless the user names one."""
    if kind == "counts":
        return "count"
    if grid := summary.grid():
        offset, unit = grid
        if summary.high.max() < offset + 1.5 * unit:
            # A roll has a piano's or MIDI's keys, few of them down at once.
            looks_like_roll = len(summary.mean) in PIANO_KEYS and summary.mean.mean() < 0.15 * unit and not is_dated
            return "keyboard" if (kind == "music" or looks_like_roll) and not coupled else "bernoulli"
        # Raw sensor readings are whole numbers too; word counts are many and often zero.
        is_sparse = summary.zeros > 0.2 * summary.count.sum() and (summary.low == 0).mean() > 0.7
        if len(summary.mean) > MOST_TALLIES and grid == (0, 1) and is_sparse and not is_dated:
            return "count"
    return "gaussian"

"""One pass over the data, for each channel's statistics."""

import numpy as np

from mien.data.sequences import Sequences, blocks
from mien.errors import InputError

PIANO_KEYS = (88, 128)


class Summary:
    """Per-channel statistics of the observed cells."""

    def __init__(self, sequences: Sequences) -> None:
        width = sequences.n_channels
        self.count, self.mean, squares = np.zeros((3, width))
        self.low, self.high = np.full(width, np.inf), np.full(width, -np.inf)
        self.is_whole, self.zeros = np.ones(width, bool), 0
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
        if not self.count.all():
            empty = int(np.argmin(self.count))
            name = sequences.layout.columns[empty] if sequences.layout.columns else empty
            raise InputError(f"channel {name} has no value in any sequence; leave it out")
        # In motion, rounding in the file leaves noise of about this size on joints that never move.
        noise = 1e-4 if sequences.layout.kind == "motion" else 1e-12 * np.abs(self.mean)
        deviation = np.sqrt(squares / self.count)
        self.deviation = np.where(deviation > noise, deviation, 0.0)
        self.mean = np.where(self.low == self.high, self.low, self.mean)


def natural_emission(summary: Summary, kind: str, coupled: bool = False) -> str:
    """The emission that data of this summary and `kind` of layout gets unless the user names one."""
    if kind == "counts":
        return "count"
    if summary.is_whole.all() and summary.low.min() >= 0:
        if summary.high.max() <= 1:
            # A roll has a piano's or MIDI's keys, few of them down at once.
            is_roll = kind == "music" or (len(summary.mean) in PIANO_KEYS and summary.mean.mean() < 0.15)
            return "keyboard" if is_roll and not coupled else "bernoulli"
        # Raw sensor readings are whole numbers too; word counts are many and often zero.
        if len(summary.mean) >= 50 and summary.zeros > 0.2 * summary.count.sum() and (summary.low == 0).mean() > 0.7:
            return "count"
    return "gaussian"

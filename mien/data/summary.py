"""One pass over the data, for each channel's statistics."""

import numpy as np

from mien.data.sequences import Sequences, blocks
from mien.errors import InputError


class Summary:
    """Per-channel statistics of the observed cells."""

    def __init__(self, sequences: Sequences) -> None:
        width = sequences.n_channels
        self.count, self.mean, squares = np.zeros((3, width))
        self.low, self.high = np.full(width, np.inf), np.full(width, -np.inf)
        self.whole, self.zeros = True, 0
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
                self.whole = self.whole and not (block[seen] % 1).any()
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

"""Checksums by which a model knows the rows that it was fitted on, without holding any of them."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from mien.data.sequences import Sequences, blocks

# A stretch is known by this many rows, if enough of them differ for a match not to be chance.
STRETCH, FEWEST_DISTINCT = 32, 16
MOST_STRETCHES, FEWEST_A_SEQUENCE = 2000, 2


class RowRecord(NamedTuple):
    """64-bit checksums. One of a single row would give that row away, so there is none."""

    wholes: np.ndarray
    """Of each whole sequence."""
    endings: np.ndarray
    """Of each sequence's last stretch, for a file that has since lost its oldest rows."""
    stretches: np.ndarray
    """Of earlier stretches, for a file that was cut or corrected."""

    @classmethod
    def of(cls, sequences: Sequences) -> "RowRecord":
        wholes = list[np.uint64]()
        endings = list[np.uint64]()
        stretches = list[np.uint64]()
        for array in sequences:
            rows = _row_sums(array)
            count = np.clip(len(rows) // STRETCH, 0, max(FEWEST_A_SEQUENCE, MOST_STRETCHES // len(sequences)))
            wholes.append(_prefix_sums(rows)[-1])
            for start in np.linspace(len(rows) - STRETCH, 0, count).astype(int):
                stretch = rows[start : start + STRETCH]
                if len(np.unique(stretch)) >= FEWEST_DISTINCT:
                    (endings if start == len(rows) - STRETCH else stretches).append(_stretch_sums(stretch)[0])
        return cls(*(np.unique(np.array(sums, np.uint64)) for sums in (wholes, endings, stretches)))

    def first_new(self, sequences: Sequences) -> np.ndarray:
        """For each sequence, the frame from which on training surely did not see it."""
        firsts = np.zeros(len(sequences), np.int64)
        for row, array in enumerate(sequences):
            rows = _row_sums(array)
            stretches = _stretch_sums(rows)
            ends = np.r_[_found(_prefix_sums(rows), self.wholes) + 1, _found(stretches, self.endings) + STRETCH]
            firsts[row] = ends.max(initial=0)
            if _found(stretches[firsts[row] :], self.stretches).size:
                firsts[row] = len(rows)
        return firsts


def _found(sums: np.ndarray, known: np.ndarray) -> np.ndarray:
    """The places of the sums that are among the sorted `known` ones."""
    if not len(known):
        return np.zeros(0, np.int64)
    return np.flatnonzero(known[np.searchsorted(known, sums).clip(max=len(known) - 1)] == sums)


def _multipliers(count: int) -> np.ndarray:
    return pd.util.hash_array(np.arange(1, count + 1)) | np.uint64(1)


def _row_sums(array: np.ndarray) -> np.ndarray:
    """In single precision, so that values keep their sums through a text file."""
    sums = []
    for _, block in blocks(array):
        cells = np.nan_to_num(block.clip(-1e38, 1e38), nan=-np.inf).astype(np.float32) + np.float32(0)
        mixed = pd.util.hash_array(cells.ravel().view(np.uint32) + np.uint64(1)).reshape(block.shape)
        sums.append(mixed @ _multipliers(block.shape[1]))
    return np.concatenate(sums)


def _prefix_sums(rows: np.ndarray) -> np.ndarray:
    return np.cumsum(rows * _multipliers(len(rows)))


def _stretch_sums(rows: np.ndarray) -> np.ndarray:
    return np.convolve(rows, _multipliers(STRETCH), "valid") if len(rows) >= STRETCH else rows[:0]

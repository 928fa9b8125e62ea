"""Atoms as signed bytes, scaled so that no sum can overflow.

Rows are scaled to a root mean square of at most `GAIN`, which bounds their length. Without VNNI, half of the
products in a chunk of a row are added in 16 bits. Those sums may wrap on the way, but by Cauchy and Schwarz each
ends within range, so it ends exact. `vpmaddubsw` adds two products with saturation, so two neighbouring weights
stay under 128 together.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from coding.eight_bit.instructions import KERNELS

GAIN = 24
# Steps of four values in a chunk.
MOST_STEPS = 32
LARGEST_LIMIT = 2**21


class Packed(NamedTuple):
    atoms: np.ndarray
    """(tile, chunk, 1 + step, atom, 4) bytes. A chunk's first line starts its 16-bit sums."""
    limits: np.ndarray
    """(tile, 3, atom) the offsets as the kernel starts from them, the thresholds, and the plain offsets."""


@dataclass(frozen=True)
class Rounded:
    """A row's responses are (round(GAIN * row) @ weights + offsets) * steps."""

    weights: np.ndarray
    """(value, atom) int8."""
    steps: np.ndarray
    offsets: np.ndarray
    thresholds: np.ndarray
    """(atom,) each, the last two in steps."""
    _packed: dict[str, Packed] = field(default_factory=dict, repr=False, compare=False)

    @classmethod
    def of(cls, filters: np.ndarray, offsets: np.ndarray | float = 0.0, threshold: float = 0.0) -> "Rounded":
        """From (value, atom) filters."""
        chunks = _in_chunks(filters.astype(float))
        count = 2 * chunks.shape[1]
        longest_row = min((GAIN + 0.51) * len(filters) ** 0.5, 127 * count**0.5)
        lengths = np.sqrt(np.square(chunks).sum((1, 3))).max((0, 1)) / (32767 / longest_row - 0.5 * count**0.5)
        pairs = np.abs(chunks).sum(3).max((0, 1, 2)) / 126.9
        limits = np.maximum(np.abs(offsets), threshold) * GAIN / LARGEST_LIMIT
        unit = np.maximum(np.maximum(lengths, pairs), limits).clip(1e-30)
        whole = (np.rint(part * GAIN / unit).astype(np.int32) for part in (offsets, threshold))
        return cls(np.rint(filters / unit).astype(np.int8), (unit / GAIN).astype(np.float32), *whole)

    def packed(self, name: str) -> Packed:
        """As the kernel of this name reads them."""
        if name not in self._packed:
            kernel = KERNELS[name]
            spare = -len(self.steps) % KERNELS[name].width
            chunks = _in_chunks(np.pad(self.weights, ((0, 0), (0, spare))))
            # Rows come with 128 added to each value.
            surplus = 128 * chunks.sum((1, 3), dtype=np.int64)
            starts = np.ascontiguousarray(-surplus.swapaxes(1, 2)).astype("<i2").view(np.int8)
            lines = np.concatenate([starts[:, None], chunks.reshape(*chunks.shape[:2], 4, -1).swapaxes(2, 3)], 1)
            offsets, thresholds = (np.pad(part, (0, spare)) for part in (self.offsets, self.thresholds))
            limits = np.array([offsets - kernel.fused * surplus.sum((0, 1)), thresholds, offsets], np.int32)
            atoms = np.moveaxis(lines.reshape(*lines.shape[:2], -1, kernel.width, 4), 2, 0)
            self._packed[name] = Packed(_aligned(atoms), _aligned(limits.reshape(3, -1, kernel.width).swapaxes(0, 1)))
        return self._packed[name]


def _in_chunks(filters: np.ndarray) -> np.ndarray:
    """(chunk, step, half, 2, atom), padded with zeros."""
    n_chunks = -(-len(filters) // (4 * MOST_STEPS))
    padded = np.pad(filters, ((0, -len(filters) % (4 * n_chunks)), (0, 0)))
    return padded.reshape(n_chunks, -1, 2, 2, filters.shape[1])


def _aligned(array: np.ndarray) -> np.ndarray:
    """A copy that starts on a cache line, so that no load straddles two."""
    room = np.empty(array.nbytes + 64, np.uint8)
    copy = room[-room.ctypes.data % 64 :][: array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy

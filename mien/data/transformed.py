"""Sequences after a model's transforms, worked out in pieces as they are asked for."""

import numpy as np

from mien.data.transforms import Passed, States, Transforms

PIECE_CELLS = 2**16
# With its cues, a cell takes some 350 bytes.
KEPT_CELLS = 1_200_000


class Transformed:
    """It keeps the latest pieces, and the state at the start of each, so memory does not grow with the data."""

    def __init__(self, transforms: Transforms, arrays: list[np.ndarray], covariates: list[np.ndarray]) -> None:
        self.transforms, self.arrays, self.covariates = transforms, arrays, covariates
        self.length = max(256, PIECE_CELLS // arrays[0].shape[1]) if arrays else 1
        self._starts: dict[int, list[States]] = {}
        self._kept: dict[tuple[int, int], Passed] = {}
        self._n_kept = 0

    def part(self, name: str, row: int, start: int, stop: int) -> np.ndarray:
        """A copy of a stretch of the "frames", "cues" or "log_det"."""
        if stop <= self.length:
            return getattr(self._piece(row, 0), name)[start:stop].copy()
        firsts = range(start - start % self.length, min(stop, len(self.arrays[row])), self.length)
        return np.concatenate([getattr(self._piece(row, at), name)[max(0, start - at) : stop - at] for at in firsts])

    def log_det(self, row: int) -> float:
        """What turns the network's log-density of a sequence into one in the user's units."""
        return float(self.part("log_det", row, 0, len(self.arrays[row])).sum())

    def undone(self, row: int, frames: np.ndarray) -> np.ndarray:
        """The network's (..., time, channel) frames in the user's units, each after the sequence's real past."""
        firsts = range(0, len(self.arrays[row]), self.length)
        return np.concatenate([self._piece(row, at).undo(frames[..., at : at + self.length, :]) for at in firsts], -2)

    def states_at(self, row: int, frame: int) -> States:
        """The states before a frame."""
        starts = self._starts.setdefault(row, [self.transforms.start()])
        while len(starts) <= frame // self.length:
            self._piece(row, (len(starts) - 1) * self.length)
        rest = frame % self.length
        return self._forward(row, frame - rest, frame)[1] if rest else starts[frame // self.length]

    def _forward(self, row: int, start: int, stop: int) -> tuple[Passed, States]:
        covariates = self.covariates[row]
        covariates = covariates[start:stop] if len(covariates) > 1 else covariates
        values = np.asarray(self.arrays[row][start:stop], float)
        return self.transforms.forward(values, covariates, self.states_at(row, start))

    def _piece(self, row: int, start: int) -> Passed:
        if (row, start) not in self._kept:
            passed, states = self._forward(row, start, start + self.length)
            if len(self._starts[row]) == start // self.length + 1:
                self._starts[row].append(states)
            while self._kept and self._n_kept > KEPT_CELLS:
                self._n_kept -= self._kept.pop(next(iter(self._kept))).frames.size
            self._kept[row, start] = passed
            self._n_kept += passed.frames.size
        return self._kept[row, start]

"""The part of the data that transforms are fitted to."""

from dataclasses import dataclass

import numpy as np

from mien.data.schema import Schema
from mien.data.windows import Corpus

MOST_PIECES, MOST_CELLS, FEWEST_FRAMES = 300, 200_000, 200


@dataclass(frozen=True)
class Sample:
    """The ends of evenly picked sequences."""

    schema: Schema
    values: list[np.ndarray]
    """(time, channel) in the user's units, without the constant channels."""
    covariates: list[np.ndarray]
    """Encoded (time, n)."""

    @classmethod
    def of(cls, corpus: Corpus) -> "Sample":
        active = corpus.schema.active
        spans = corpus.whole()[_picks(corpus.lengths, MOST_CELLS // int(active.sum()))]
        length = max(FEWEST_FRAMES, MOST_CELLS // int(active.sum()) // len(spans))
        spans[:, 1] = (spans[:, 2] - length).clip(0)
        values = [np.asarray(corpus.arrays[row][start:stop], float)[:, active] for row, start, stop in spans]
        return cls(corpus.schema, values, [corpus.frame_covariates(*span) for span in spans])

    @property
    def usual_length(self) -> int:
        return int(np.median(list(map(len, self.values))))

    def thinned(self, n_cells: int) -> "Sample":
        n_frames = n_cells // self.values[0].shape[1]
        rows = _picks(np.array(list(map(len, self.values))), n_frames)
        length = max(FEWEST_FRAMES, n_frames // len(rows))
        values = [self.values[row][-length:] for row in rows]
        return Sample(self.schema, values, [self.covariates[row][-length:] for row in rows])


def _picks(lengths: np.ndarray, n_frames: int) -> np.ndarray:
    """Fewer and longer pieces show long seasons, so a piece is only cut where it has thousands of frames."""
    count = min(len(lengths), MOST_PIECES, max(1, n_frames // min(int(np.median(lengths)), 5000)))
    return np.linspace(0, len(lengths) - 1, count).astype(int)

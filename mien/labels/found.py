"""A labeller's chances as labels and as bouts."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from mien.data.gaps import runs_of
from mien.data.label_parts import JOIN
from mien.data.sequences import Label
from mien.labels.frame_labeller import place_of_other


class Found(NamedTuple):
    """What was found in one sequence."""

    tracks: list[tuple[list[Label], np.ndarray]]
    """Each track's classes, and their (time, class) chances."""
    has_data: np.ndarray
    """(time,)"""

    def labels(self) -> np.ndarray:
        """(time,) with None where there is no data. Behaviours that overlap are joined by a plus."""
        classes, chances = self.tracks[0]
        names = np.array(classes, object)[chances.argmax(1)]
        is_other = chances.argmax(1) == place_of_other(classes)
        for classes, chances in self.tracks[1:]:
            best_labels = np.array(list(map(str, classes)), object)[chances.argmax(1)]
            is_on = _is_on(classes, chances)
            joined = names.astype(str).astype(object) + JOIN + best_labels
            names = np.where(is_on, np.where(is_other, best_labels, joined), names)
            is_other &= ~is_on
        if self.has_data.all() and len({type(label) for label in self.tracks[0][0]}) == 1:
            return np.array(names.tolist())
        names[~self.has_data] = None
        return names

    def chances(self, wanted: list[Label]) -> np.ndarray:
        """(time, wanted). "other" is the chance of no behaviour on any track. Without data, all are even."""
        shares = np.ones((len(self.has_data), len(wanted)))
        for classes, chances in self.tracks:
            other = place_of_other(classes)
            places = [place_of_other(wanted) if at == other else wanted.index(name) for at, name in enumerate(classes)]
            shares[:, np.array(places)] *= chances
        shares[~self.has_data] = 1 / len(wanted)
        return shares

    def bouts(self, longest_gap: int) -> pd.DataFrame:
        """Start, end, label and mean chance of each run of a label. A run goes on over a short gap in the data."""
        rows = []
        is_open = np.full(len(self.has_data), self.has_data.any())
        for start, stop in runs_of(~self.has_data):
            is_open[start:stop] &= stop - start <= longest_gap
        is_any_on = np.any([_is_on(*track) for track in self.tracks], 0)
        for number, (classes, chances) in enumerate(self.tracks):
            # "other" is listed once, where no track has a behaviour.
            is_listed = _is_on(classes, chances) | (~is_any_on & (number == 0))
            best = np.where(is_open & is_listed, chances.argmax(1), -1)
            for start, stop in pairwise([0, *np.flatnonzero(np.diff(best)) + 1, len(best)]):
                if best[start] >= 0:
                    rows.append((start, stop, classes[best[start]], chances[start:stop, best[start]].mean()))
        return pd.DataFrame(sorted(rows, key=lambda row: row[0]), columns=["start", "end", "label", "confidence"])


def _is_on(classes: list[Label], chances: np.ndarray) -> np.ndarray:
    return chances.argmax(1) != place_of_other(classes)

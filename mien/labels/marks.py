"""What the marked bouts say of time: how long each label lasts, in how many phases, and which follows which."""

from typing import NamedTuple

import numpy as np

from mien.data.windows import Corpus, Spans, label_runs, span_lengths

MOST_PHASES, MOST_STATES, CELLS_A_PHASE = 4, 64, 3
# Before any are seen, the variance of the logarithm of a label's lengths. Its own count beside two bouts of the others.
USUAL_VARIANCE, N_BORROWED = 0.5, 2
# A marked stretch may be only part of a bout, so a label's last phase leads to its first with this chance.
AGAIN = 0.1
# Any state may follow any other with about this chance, so that a bout which skips a phase is not ruled out.
LEAP = 1e-4


class Marks(NamedTuple):
    """The marked bouts, in order. A label's bouts pass through its phases, which are the states of the chain."""

    runs: Spans
    labels: np.ndarray
    """(bout,)."""
    phases: np.ndarray
    """(class,) how many each has."""

    @classmethod
    def of(cls, corpus: Corpus, n_classes: int) -> "Marks":
        """With one phase for each label."""
        runs = label_runs(corpus, corpus.whole())[0]
        labels = np.array([corpus.frame_labels(*run)[0] for run in runs], np.int64)
        return cls(runs, labels, np.ones(n_classes, np.int64))

    def in_phases(self, length: int, other: int | None) -> "Marks":
        """For cells of this `length`. A sum of k waits has a squared spread of 1 / k, so like lengths give phases."""
        logs = np.log(span_lengths(self.runs))
        counts = self._totals(None)
        squares = self._totals((logs - (self._totals(logs) / counts.clip(1))[self.labels]) ** 2)
        freedom = (counts - 1).clip(0)
        pooled = (squares.sum() + USUAL_VARIANCE) / (freedom.sum() + 1)
        alike = 1 / np.expm1((squares + N_BORROWED * pooled) / (freedom + N_BORROWED))
        most = min(MOST_PHASES, max(1, MOST_STATES // len(counts)))
        phases = np.minimum(alike, 1 / self.leaving(length) / CELLS_A_PHASE).clip(1, most)
        return self._replace(phases=np.where(np.arange(len(phases)) == other, 1, phases).astype(np.int64))

    def leaving(self, length: int) -> np.ndarray:
        """(class,) the chance that a bout ends after a cell."""
        lengths = span_lengths(self.runs)
        counts = self._totals(None)
        # A class without a mark is taken to last twice as long as a usual bout.
        usual = np.where(counts > 0, self._totals(lengths) / counts.clip(1), 2 * np.median(lengths))
        return np.minimum(0.5, length / usual)

    def successions(self) -> np.ndarray:
        """(class, class) how often each directly follows each, with one case spread over all."""
        n_classes = len(self.phases)
        touch = (self.runs[1:, :2] == self.runs[:-1, ::2]).all(1)
        counts = np.full((n_classes, n_classes), 1 / n_classes)
        np.add.at(counts, (self.labels[:-1][touch], self.labels[1:][touch]), 1)
        return counts

    def transitions(self, leaving: np.ndarray, successions: np.ndarray) -> np.ndarray:
        """(state, state), from each class's chance to end and counts like those of `successions`."""
        same = np.eye(len(leaving))
        lasts = self.phases.cumsum() - 1
        others = successions * (1 - same)
        again = AGAIN * (self.phases[:, None] > 1)
        onward = np.eye(n_states := self.phases.sum(), k=1)
        onward[lasts] = 0
        to_others = (1 - again) * others / others.sum(1)[:, None].clip(1e-12)
        onward[np.ix_(lasts, lasts + 1 - self.phases)] = to_others + again * same
        moving = np.minimum(0.5, leaving * self.phases).repeat(self.phases)
        leap = LEAP if n_states > len(leaving) else 0
        return (1 - leap) * (np.diag(1 - moving) + moving[:, None] * onward) + leap / n_states

    def at(self, row: int, times: np.ndarray) -> np.ndarray:
        """(time, 2): the bout and the state at these frames of a sequence, or -1 where it is not marked."""
        runs_of_row = np.flatnonzero(self.runs[:, 0] == row)
        if not len(runs_of_row):
            return np.full((len(times), 2), -1)
        bouts = runs_of_row[(np.searchsorted(self.runs[runs_of_row, 1], times, "right") - 1).clip(0)]
        _, starts, stops = self.runs[bouts].T
        labels = self.labels[bouts]
        firsts = self.phases.cumsum() - self.phases
        states = firsts[labels] + self.phases[labels] * (times - starts) // (stops - starts)
        return np.where(((starts <= times) & (times < stops))[:, None], np.c_[bouts, states], -1)

    def states_of(self, labels: np.ndarray) -> np.ndarray:
        """(cell,) states from the classes of consecutive cells, where each run is a whole bout. -1 stays."""
        starts = np.flatnonzero(np.diff(labels, prepend=-2))
        lengths = np.diff(starts, append=len(labels))
        shares = (np.arange(len(labels)) - starts.repeat(lengths)) / lengths.repeat(lengths)
        firsts = self.phases.cumsum() - self.phases
        return np.where(labels < 0, -1, firsts[labels] + (self.phases[labels] * shares).astype(int))

    def _totals(self, values: np.ndarray | None) -> np.ndarray:
        return np.bincount(self.labels, values, len(self.phases))

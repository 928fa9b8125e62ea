"""Surprise and alarms as users get them, from a `SequenceModel` and from a `CauseModel` alike."""

import numpy as np
import pandas as pd

from mien.data.sequences import Covariates, Labels, SequenceData
from mien.data.windows import Corpus
from mien.fitted import Fitted
from mien.io.data_frames import Given, Tables
from mien.series.alarms.ranges import FALSE_ALARMS, KINDS, episodes
from mien.series.alarms.watching import Watcher


class Watching:
    """The methods of an estimator that can give each frame's surprise."""

    fitted_: Fitted

    def surprise(
        self,
        sequences: SequenceData,
        labels: Labels = None,
        covariates: Covariates = None,
        *,
        as_frame: bool = False,
        false_alarms: float = FALSE_ALARMS,
    ) -> list[np.ndarray] | Tables:
        """Measure how unlikely each frame is, given the frames before it. Gaps are integrated out.

        Args:
            sequences, labels, covariates: As in `fit`.
            as_frame: Return DataFrames on the data's index, with the "surprise", the "channel" most to blame, and
                whether the frame is "flagged" as part of one of the `alarms`.
            false_alarms: The share of ordinary frames that may be flagged.

        Returns:
            (time,) -log p in nats for each sequence.
        """
        data, surprises = self._surprises(sequences, labels, covariates)
        if as_frame:
            return surprise_tables(self.fitted_, data, surprises, false_alarms)
        return [columns[:, 0] for columns in surprises]

    def alarms(
        self,
        sequences: SequenceData,
        labels: Labels = None,
        covariates: Covariates = None,
        *,
        false_alarms: float = FALSE_ALARMS,
    ) -> pd.DataFrame:
        """List the episodes in which something was unusual. Each frame is judged by the frames before it alone.

        Args:
            sequences, labels, covariates: As in `fit`.
            false_alarms: The share of ordinary frames that may be flagged.

        Returns:
            A row for each, with its id, start, end, channel and kind: "spike", "shift", "drift", "spread" or "stuck".
            Start and end are on the data's time axis, or else frames from 0. The end is left out.
        """
        data, surprises = self._surprises(sequences, labels, covariates)
        return alarm_table(self.fitted_, data, surprises, false_alarms)

    def _surprises(
        self, sequences: SequenceData, labels: Labels, covariates: Covariates
    ) -> tuple[Given, list[np.ndarray]]:
        """The data, and each sequence's (time, 2) surprises and blamed channels."""
        raise NotImplementedError


def surprise_tables(fitted: Fitted, data: Given, surprises: list[np.ndarray], false_alarms: float) -> Tables:
    """From each sequence's (time, 2) surprises and blamed channels. In an episode, its channel is the one named."""
    names = np.array(data.data.columns, object)
    rows = []
    for columns, its_episodes in zip(surprises, _episodes(fitted, data, surprises, false_alarms)):
        flagged = np.zeros(len(columns), bool)
        blamed = columns[:, 1].astype(int)
        is_named = np.zeros(len(columns), bool)
        for start, stop, channel, _ in its_episodes:
            flagged[start:stop] = True
            is_named[start:stop] |= columns[start:stop, 1] == channel
            blamed[start:stop] = np.where(is_named[start:stop], columns[start:stop, 1], channel)
        fields = [("surprise", float), ("channel", object), ("flagged", bool)]
        rows.append(np.rec.fromarrays([columns[:, 0], names[blamed], flagged], fields))
    return data.framed(rows, ["surprise", "channel", "flagged"])


def alarm_table(fitted: Fitted, data: Given, surprises: list[np.ndarray], false_alarms: float) -> pd.DataFrame:
    """A row for each episode."""
    by_sequence = _episodes(fitted, data, surprises, false_alarms)
    rows = np.concatenate([np.c_[np.full(len(sequence), row), sequence] for row, sequence in enumerate(by_sequence)])
    names = np.array(data.data.columns, object)
    return data.spans(rows[:, :3]).assign(kind=np.array(KINDS, object)[rows[:, 4]], channel=names[rows[:, 3]])


def _episodes(fitted: Fitted, data: Given, surprises: list[np.ndarray], false_alarms: float) -> list[np.ndarray]:
    corpus = Corpus(data.data, fitted.schema)
    by_sequence = []
    for span, values, columns in zip(corpus.whole(), corpus.arrays, surprises):
        rows = values, corpus.frame_covariates(*span), columns
        usual = fitted.network.tuning.usual_surprise
        _, kinds = Watcher.start(fitted.usual).after(fitted.schema, usual, rows, false_alarms)
        frames, channels = np.nonzero(kinds)
        by_sequence.append(episodes(frames, channels, kinds[frames, channels]))
    return by_sequence

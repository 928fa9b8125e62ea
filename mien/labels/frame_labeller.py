"""What gives each frame a label: a classifier of cells, and a chain over the labels."""

from typing import NamedTuple

import numpy as np

from mien.data.gaps import interpolated
from mien.data.label_parts import OTHER
from mien.data.names import name_key
from mien.data.schema import Schema
from mien.data.sequences import Label
from mien.io.options import listed
from mien.labels.chain import LabelChain
from mien.labels.classifier import BoutClassifier
from mien.labels.known import Known

# The logits that a strange cell adds to "other", for each factor of e by which it is too far.
STEEPNESS = 30


class FrameLabeller(NamedTuple):
    classes: list[Label]
    """The marked labels and the regimes, and "other" unless regimes fill the unmarked time."""
    classifier: BoutClassifier
    chain: LabelChain
    known: Known
    other_share: float | None = None
    """How much of the unmarked time a fit took for "other". Only the plan keeps it."""

    def chances(self, values: np.ndarray, labels: np.ndarray | None = None) -> np.ndarray:
        """(time, class) from standardised (time, channel) values. They hold to the (time,) `labels` but -1.

        In a gap they are those that the frames around it suggest.
        """
        labels = np.full(len(values), -1) if labels is None else labels
        logits = [self._logits(features) for features in self.classifier.feature_blocks(interpolated(values))]
        return self.chain.probabilities(np.concatenate(logits), self.classifier.length, labels)

    def plan_rows(self, schema: Schema) -> list[tuple[str, str, str]]:
        """The plan's entries on the unmarked time and on the channels that are left out, if there are any."""
        rows = []
        if self.other_share is not None:
            reason = 'a guess from the marks; if it is far off, mark a few stretches as what they are, or as "other"'
            rows.append(("unmarked", f'{self.other_share:.0%} is "other"', reason))
        if len(left_out := self.classifier.signals.left_out):
            names = np.array(schema.columns)[schema.active][left_out]
            rows.append(("left out", listed(names.tolist()), "noise and running totals hide regimes"))
        return rows

    def _logits(self, features: np.ndarray) -> np.ndarray:
        logits = self.classifier.head(features)
        other = place_of_other(self.classes)
        if other is not None:
            state = self.chain.phases[:other].sum()
            least = logits.max(1) + STEEPNESS * self.known.strangeness(features)
            logits[:, state] = np.maximum(logits[:, state], least)
        return logits


def place_of_other(classes: list[Label]) -> int | None:
    """A user's own label "other", in any letter case, is the same class."""
    return next((place for place, label in enumerate(classes) if name_key(label) == OTHER), None)

"""The estimator for labels by the frame, and for regimes."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.metrics import f1_score
from sklearn.utils.validation import check_is_fitted
from tqdm import tqdm

from coding.team import Team
from mien.core.families import measure
from mien.core.plan import Plan
from mien.data.randomness import Seed
from mien.data.row_record import RowRecord
from mien.data.schema import Schema
from mien.data.sequences import Label, Labels, SequenceData, frame_labels
from mien.data.summary import Summary, natural_emission
from mien.data.windows import Corpus
from mien.errors import InputError, check_count
from mien.estimators.stored import Stored, label_array, stored_parameters
from mien.io.data_frames import Given, Tables, as_read_by, given
from mien.io.options import listed
from mien.labels import segments
from mien.labels.arena import share_an_arena, with_distances, without_distances
from mien.labels.found import Found
from mien.labels.frame_labeller import FrameLabeller, place_of_other
from mien.labels.regimes import count_regimes, labeller_of, with_regimes
from mien.labels.tracks import on_track, tracks_of
from mien.storage.labellers import pack_labeller, unpack_labeller
from mien.storage.model_file import Arrays, prefixed, under
from mien.storage.schemas import pack_schema, unpack_schema


@dataclass(repr=False, eq=False)
class Labeller(Stored):
    """Labels each frame of long recordings, from a few marked bouts or from none.

    Mark only what you care about. Unmarked time may hold the marked behaviours or anything else, and what is none of
    them is labelled "other". A mark "other" corrects a false find. Behaviours that overlap are joined by a plus, as
    in "walk+talk", and each is found on its own. Data is given as to `SequenceModel`.

    Args:
        n_regimes: Find this many kinds of behaviour in the unmarked time, in place of "other". "auto" chooses how many.
        random_state: The same seed gives the same model.
        progress: Whether to show a progress bar.

    Attributes:
        classes_: (class,) the marked labels, and "other" or the regimes.
        layout_: What the channels are.
        plan_: What was chosen, and why.
    """

    _kind = "labeller"

    n_regimes: int | str = 0
    random_state: Seed = None
    progress: bool = True

    def fit(self, sequences: SequenceData, labels: Labels = None) -> Self:
        """Learn from the marks, and from the time around them.

        Args:
            sequences: (time, channel) each, with NaN in gaps.
            labels: For each sequence, one label or one for each frame. None is unmarked.

        Returns:
            The labeller.
        """
        data = replace(as_read_by(None, sequences, labels), covariates=None)
        seed = Team().seed(self.random_state)
        training_rows = RowRecord.of(data)
        if share_an_arena(data):
            data = with_distances(data)
        summary = Summary(data)
        schema = measure(data, summary, natural_emission(summary, data.layout.kind), True)
        if self.n_regimes == "auto":
            n_regimes = count_regimes(Corpus(data, schema))
        else:
            n_regimes = check_count("n_regimes", self.n_regimes or 0, 0)
        if not n_regimes and not data.classes:
            raise InputError('there is no mark to learn from; give labels, or look for regimes with n_regimes="auto"')
        tracks = tracks_of(data.classes)
        parts = [on_track(data, track) for track in tracks] if len(tracks) > 1 and not n_regimes else [data]
        labellers = []
        for part in tqdm(parts, desc="learning the labels", unit="track", disable=not self.progress):
            corpus = Corpus(part, with_regimes(replace(schema, classes=part.classes), n_regimes))
            labellers.append(labeller_of(corpus, n_regimes, seed)[0])
        self._adopt(schema, labellers, training_rows)
        self.plan_ = self._plan(n_regimes)
        return self

    def segment(
        self, sequences: SequenceData, *, as_frame: bool = False, as_spans: bool = False
    ) -> list[np.ndarray] | Tables:
        """Label each frame. One without any data gets None.

        Args:
            sequences: As in `fit`.
            as_frame: Return DataFrames on the data's index, with the column "label".
            as_spans: Return one DataFrame with a row for each bout: its id, start, end, label and confidence.
                Start and end are on the data's time axis, or else frames from 0. The end is left out.

        Returns:
            (time,) labels for each sequence.
        """
        return segments.segment(*self._found(sequences), self.labellers_[0], as_frame, as_spans)

    def segment_proba(self, sequences: SequenceData, *, as_frame: bool = False) -> list[np.ndarray] | Tables:
        """Give the chance of each label in each frame. They add up to 1, unless behaviours overlap.

        Args:
            sequences: As in `fit`.
            as_frame: Return DataFrames on the data's index, with a column for each label.

        Returns:
            (time, class) probabilities for each sequence, in the order of `classes_`.
        """
        data, results = self._found(sequences)
        chances = [result.chances(self.classes_.tolist()) for result in results]
        return data.framed(chances, list(self.classes_)) if as_frame else chances

    def predict_proba(self, sequences: SequenceData) -> np.ndarray:
        """Give each label's expected share of each sequence's frames.

        Args:
            sequences: As in `fit`.

        Returns:
            (sequence, class) shares, in the order of `classes_`.
        """
        return np.array([result.chances(self.classes_.tolist()).mean(0) for result in self._found(sequences)[1]])

    def suggest(self, sequences: SequenceData, n: int = 10, labels: Labels = None) -> pd.DataFrame:
        """Find the unmarked stretches that are most worth checking: likely new bouts, or doubtful ones.

        Args:
            sequences, labels: As in `fit`. Marked frames are not suggested.
            n: How many stretches.

        Returns:
            Their id, start and end, an empty label to fill in, and the labeller's own "guess".
        """
        check_is_fitted(self)
        return segments.suggest(given(sequences, labels, None, self.layout_), self.schema_, self.labellers_, n)

    def score(self, sequences: SequenceData, labels: Labels = None) -> float:
        """Score the labeller on marked frames; higher is better.

        Args:
            sequences, labels: As in `fit`. A label that the labeller does not know counts as "other".

        Returns:
            The mean F1 of its own labels that the frames have, other than "other".
        """
        check_is_fitted(self)
        data = as_read_by(self.layout_, sequences, labels)
        truth = frame_labels(data)
        is_marked = pd.notna(truth)
        true = pd.Series(truth[is_marked]).astype(str).str.get_dummies("+")
        guessed = pd.Series(np.concatenate(self.segment(data))[is_marked]).astype(str).str.get_dummies("+")
        names = true.columns.intersection([str(label) for label in self.classes_ if place_of_other([label]) is None])
        if names.empty:
            raise InputError(f"no frame is marked with one of the labels {listed(list(self.classes_))}")
        guessed = guessed.reindex(columns=names, fill_value=0)
        return float(np.mean([f1_score(true[name], guessed[name]) for name in names]))

    def _pack(self) -> tuple[dict[str, Any], Arrays]:
        document, arrays = pack_schema(self.schema_)
        document |= {"parameters": self.get_params(), "emission": self.schema_.emission, "plan": self.plan_.entries}
        arrays |= prefixed("training_rows.", self.training_rows_._asdict())
        for number, labeller in enumerate(self.labellers_):
            record, labeller_arrays = pack_labeller(labeller)
            document.setdefault("labellers", []).append(record)
            arrays |= prefixed(f"labellers.{number}.", labeller_arrays)
        return document, arrays

    @classmethod
    def _restore(cls, document: dict[str, Any], arrays: Arrays, device: str) -> Self:
        model = cls(**stored_parameters(document))
        schema = unpack_schema(document, arrays, document["emission"])
        labellers = [
            unpack_labeller(record, under(f"labellers.{number}.", arrays), schema)
            for number, record in enumerate(document["labellers"])
        ]
        model._adopt(schema, labellers, RowRecord(**under("training_rows.", arrays)))
        model.plan_ = Plan.of(document["plan"])
        return model

    def _adopt(self, schema: Schema, labellers: list[FrameLabeller], training_rows: RowRecord) -> None:
        self.schema_ = schema
        self.layout_ = without_distances(schema.layout)
        self.labellers_, self.training_rows_ = labellers, training_rows
        classes: list[Label] = list(labellers[0].classes)
        for labeller in labellers[1:]:
            classes += [label for label in labeller.classes if place_of_other([label]) is None]
        self.classes_ = label_array(classes)

    def _plan(self, n_regimes: int) -> Plan:
        classifier = self.labellers_[0].classifier
        n_tracks = len(self.labellers_)
        rows = [("job", "label frames", "regimes were asked for" if n_regimes else "there are marks by the frame")]
        if n_regimes:
            rows.append(("n_regimes", str(n_regimes), "so many stand out" if self.n_regimes == "auto" else "as asked"))
        reason = "regimes fill the unmarked time" if n_regimes else '"other" is what is none of the marked ones'
        rows.append(("labels", listed(list(self.classes_)), reason))
        if n_tracks > 1:
            rows.append(("tracks", str(n_tracks), "some behaviours were marked at the same time"))
        for labeller in self.labellers_:
            rows += labeller.plan_rows(self.schema_)
        if classifier.signals.has_points:
            rows.append(("reads", "speeds and distances", "the columns are tracked points"))
        if self.layout_.columns != self.schema_.layout.columns:
            rows.append(("also reads", "distances to the nearest animal", "a video has several tracks"))
        rows.append(("scale", f"{float(classifier.array('bout')):g} frames", "the usual bout"))
        return Plan.of(rows)

    def _found(self, sequences: SequenceData) -> tuple[Given, list[Found]]:
        check_is_fitted(self)
        data = given(sequences, None, None, self.layout_)
        return data, segments.found_in(data.data, self.schema_, self.labellers_)

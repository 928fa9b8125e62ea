"""Whole series to labels."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin, clone
from sklearn.utils.metadata_routing import UNUSED
from sklearn.utils.validation import check_is_fitted

from coding.ridge import fit_ridge_classifier
from mien.data.sequences import Labels, SequenceData, Sequences
from mien.errors import InputError
from mien.estimators.codes.labels import accuracy, check_two_classes, class_indices
from mien.estimators.codes.linear_svm import LinearSVM
from mien.estimators.codes.series_coder import SeriesCoder, as_series
from mien.estimators.stored import Stored


@dataclass(repr=False, eq=False)
class SeriesClassifier(ClassifierMixin, Stored):
    """A `SeriesCoder` and a ridge classifier. Series whose label is None help both.

    Args:
        coder: The unfitted coder, if not the default one.
    """

    _kind = "series_classifier"
    _values = ("classes",)
    _parts: ClassVar[dict[str, type[Stored]]] = {"coder": SeriesCoder, "linear": LinearSVM}
    __metadata_request__fit = __metadata_request__score = dict.fromkeys(("series", "labels"), UNUSED)
    __metadata_request__predict = __metadata_request__predict_proba = dict.fromkeys(("series",), UNUSED)

    coder: SeriesCoder | None = None

    def fit(self, series: SequenceData, labels: Labels = None) -> Self:
        """Learn from `series`, in a form that `SeriesCoder` takes, and one of `labels` or None for each."""
        data = _labelled(series, labels)
        self.classes_, indices = class_indices(data.labels, len(data))
        check_two_classes(self.classes_)
        self.coder_ = clone(self.coder or SeriesCoder())
        rows = np.asarray(self.coder_.fit_transform(data, data.labels))
        linear = fit_ridge_classifier(rows, indices, len(self.classes_))[0]
        self.linear_ = LinearSVM()._adopt(linear, self.classes_)
        return self

    def predict_proba(self, series: SequenceData) -> np.ndarray:
        """(case, class) probabilities of `series`, in the order of `classes_`."""
        check_is_fitted(self)
        data = as_series(series)
        parts = (self.coder_.transform(data[start : start + 2048]) for start in range(0, len(data), 2048))
        return np.concatenate([self.linear_.predict_proba(np.asarray(part)) for part in parts])

    def predict(self, series: SequenceData) -> np.ndarray:
        """A label for each of `series`."""
        best = self.predict_proba(series).argmax(1)
        return self.classes_[best]

    def score(self, series: SequenceData, labels: Labels = None, sample_weight: ArrayLike | None = None) -> float:
        """The accuracy on those of `series` whose `labels` are known, each with any `sample_weight`."""
        data = _labelled(series, labels)
        predicted = self.predict(data)
        if sample_weight is None:
            return accuracy(predicted, data.labels)
        known = [row for row, label in enumerate(data.labels) if label is not None]
        each = [accuracy(predicted[[row]], [data.labels[row]]) for row in known]
        return float(np.average(each, weights=np.asarray(sample_weight)[known]))

    def _check_restored(self) -> None:
        self.coder = clone(self.coder_)


def _labelled(series: SequenceData, labels: Labels) -> Sequences:
    data = as_series(series, labels)
    if any(isinstance(entry, np.ndarray) for entry in data.labels):
        raise InputError("codes of series take one label for each series; for labels that change, use SequenceModel")
    return data

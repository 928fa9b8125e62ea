"""The linear classifier that reads codes."""

import warnings
from dataclasses import KW_ONLY, dataclass
from typing import Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from coding.svm import Linear, fit_svm
from coding.team import Team
from mien.data.randomness import Seed
from mien.errors import InputError, check_limit
from mien.estimators.checks import check_device
from mien.estimators.codes.labels import check_two_classes, held_out_rows
from mien.estimators.stored import Stored


@dataclass(repr=False, eq=False)
class LinearSVM(ClassifierMixin, Stored):
    """One-vs-all squared hinge: the mean loss plus `penalty` times |w|^2. Float32 features are not copied.

    Args:
        penalty: "auto" chooses it on a fifth of the training rows, which also calibrate `predict_proba`.
        tolerance: Training stops when four iterations lower the objective by less than this share.
        random_state: Picks the rows that are held out.
        device: "cpu" or "cuda".
    """

    _kind = "svm"
    _arrays = "coef", "intercept"
    _values = "classes", "penalty", "sharpness", "n_features_in"

    penalty: float | str = "auto"
    _: KW_ONLY
    tolerance: float = 1e-4
    random_state: Seed = 0
    device: str = "cpu"

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Learn the weights.

        Args:
            X: (row, feature) values.
            y: (row,) labels.
            groups: (row,) values. Rows that share one, such as an image and its mirror, are held out together.

        Returns:
            The classifier.
        """
        if self.penalty != "auto" and (isinstance(self.penalty, str) or not 0 < self.penalty < np.inf):
            raise InputError(f"penalty must be 'auto' or above zero, not {self.penalty!r}")
        check_device(self.device)
        rows, y = validate_data(self, X, y, dtype=np.float32)
        check_classification_targets(y)
        classes, labels = np.unique(y, return_inverse=True)
        check_two_classes(classes)
        check_limit("classes", len(classes))
        team = Team.current()
        held_out = held_out_rows(len(rows), 0.2, groups, np.random.default_rng(team.seed(self.random_state)))
        mine = team.share(len(rows))
        return self._fit_share(rows[mine], labels[mine], held_out[mine], classes, team)

    def _fit_share(
        self,
        features: np.ndarray | torch.Tensor,
        labels: np.ndarray,
        held_out: np.ndarray,
        classes: np.ndarray,
        team: Team,
    ) -> Self:
        if isinstance(features, np.ndarray) and min(features.strides) < 0:
            features = features.copy()
        # The solver only reads the features, so torch's warning about read-only arrays does not apply.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            rows = torch.as_tensor(features, device=self.device)
        targets = torch.tensor(labels, device=self.device).long()
        spare = torch.tensor(held_out, device=self.device)
        penalty = None if self.penalty == "auto" else float(self.penalty)
        return self._adopt(fit_svm(rows, targets, len(classes), spare, penalty, self.tolerance, team), classes)

    def _adopt(self, linear: Linear, classes: np.ndarray) -> Self:
        self.coef_ = np.ascontiguousarray(linear.weights.T)
        self.intercept_ = linear.bias
        self.classes_ = classes
        self.penalty_ = linear.penalty
        self.sharpness_ = linear.sharpness
        self.n_features_in_ = len(linear.weights)
        return self

    def _scores(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        return validate_data(self, X, dtype=np.float32, reset=False) @ self.coef_.T + self.intercept_

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """Score each class.

        Args:
            X: (row, feature) values.

        Returns:
            (row, class) scores, or (row,) for the second of two classes.
        """
        scores = self._scores(X)
        return (scores[:, 1] - scores[:, 0]) / 2 if len(self.classes_) == 2 else scores

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Label rows.

        Args:
            X: (row, feature) values.

        Returns:
            (row,) labels.
        """
        best = self._scores(X).argmax(1)
        return self.classes_[best]

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Give the chance of each label.

        Args:
            X: (row, feature) values.

        Returns:
            (row, class) probabilities, in the order of `classes_`.
        """
        return softmax(self._scores(X).astype(np.float64) * self.sharpness_, axis=1)

    def _check_restored(self) -> None:
        n_classes = len(self.classes_)
        if self.coef_.shape != (n_classes, self.n_features_in_) or self.intercept_.shape != (n_classes,):
            raise ValueError("its weights do not match its classes")

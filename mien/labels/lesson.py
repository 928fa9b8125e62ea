"""Marked cells, and the head that is taught by them."""

import warnings
from typing import NamedTuple

import numpy as np
from sklearn.linear_model import LogisticRegression

from mien.labels.classifier import Head
from mien.labels.layer import fit_layer

SOFTMAX_C, MOST_TAUGHT = 3.0, 12_000
# A phase has few cells to learn from, so the logit of its whole label counts for this share of its own.
LABEL_SHARE = 0.4
NEVER = -20


class Lesson(NamedTuple):
    rows: np.ndarray
    """(cell, feature)."""
    bouts: np.ndarray
    states: np.ndarray
    """(cell,) each."""
    phases: np.ndarray
    """(class,) the number of states of each."""
    other: int | None
    """The class of what is none of the others."""

    def of(self, cells: np.ndarray) -> "Lesson":
        return Lesson(self.rows[cells], self.bouts[cells], self.states[cells], self.phases, self.other)

    def head(self, rng: np.random.Generator | None, step: int = 1) -> Head:
        """Logits of the states from a softmax, and given `rng` from a layer beside it. One cell stands for `step`."""
        members = [np.flatnonzero(self.states == state) for state in np.unique(self.states)]
        taught = np.concatenate([rows[:: 1 + len(rows) * len(members) // MOST_TAUGHT][::step] for rows in members])
        rows = self.rows[taught]
        states = self.states[taught]
        owners = np.arange(len(self.phases)).repeat(self.phases)
        trust = step * trust_in(owners[states], self.other)
        weights = softmax_weights(rows, owners[states], len(self.phases), trust)[owners]
        if len(owners) > len(self.phases):
            weights = LABEL_SHARE * weights + (1 - LABEL_SHARE) * softmax_weights(rows, states, len(owners), trust)
        layer = fit_layer(rows, states, len(owners), rng) if rng and len(members) > 1 else (rows[:0, 0],) * 2
        return Head(np.ascontiguousarray(weights[:, :-1]), weights[:, -1].copy(), *layer)


def softmax_weights(rows: np.ndarray, labels: np.ndarray, n_classes: int, weight: float) -> np.ndarray:
    """(class, feature + 1) weights and biases. Every class counts alike, and one without a row is never chosen."""
    weights = np.zeros((n_classes, rows.shape[1] + 1), np.float32)
    present = np.unique(labels)
    weights[:, -1] = np.where(np.isin(np.arange(n_classes), present), 0, NEVER)
    if len(present) > 1:
        with warnings.catch_warnings(action="ignore"):
            fit = LogisticRegression(C=weight * SOFTMAX_C, class_weight="balanced", tol=1e-3).fit(rows, labels)
        # With two classes it gives only the second's weights.
        weights[present[-len(fit.coef_) :]] = np.c_[fit.coef_, fit.intercept_]
    return weights


def trust_in(labels: np.ndarray, other: int | None) -> float:
    """What a cell counts for, so that "other" weighs as much as a usual label, however many cells it has."""
    counts = np.bincount(labels[labels != other])
    return float(counts[counts > 0].mean() * len(np.unique(labels)) / len(labels)) if counts.any() else 1.0

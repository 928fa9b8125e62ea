"""Labels as class indices, and the rows that are held out to choose settings."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mien.data.names import name_key
from mien.data.sequences import as_label
from mien.errors import InputError, check_limit
from mien.estimators.stored import label_array

HELD_OUT_ROWS = 10_000


def class_indices(labels: Any, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes, and each row's index among them or -1 for None."""
    labels = labels.tolist() if hasattr(labels, "tolist") else list(labels)
    if len(labels) != n_rows:
        raise InputError(f"there are {len(labels):,} labels for {n_rows:,} rows")
    plain = {label: as_label(label) for label in set(labels)}
    classes = sorted(set(plain.values()) - {None}, key=lambda label: (isinstance(label, str), label))
    check_limit("classes", len(classes))
    index = {label: position for position, label in enumerate(classes)}
    return label_array(classes), np.array([index.get(plain[label], -1) for label in labels], np.int32)


def check_two_classes(classes: np.ndarray) -> None:
    if len(classes) < 2:
        raise InputError(f"a classifier needs at least 2 classes, but the labels have {len(classes)} class(es)")


def held_out_rows(n_rows: int, share: float, groups: ArrayLike | None, rng: np.random.Generator) -> np.ndarray:
    """A mask of about `share` of the rows, at most 10,000. Rows of one group stay together."""
    members = np.arange(n_rows) if groups is None else np.unique(groups, return_inverse=True)[1]
    n_groups = int(members.max()) + 1
    count = min(int(share * n_groups), -(-HELD_OUT_ROWS * n_groups // n_rows))
    return (rng.permutation(n_groups) < count)[members]


def accuracy(predicted: Any, truth: Any) -> float:
    """The share of known labels that are matched."""
    if len(predicted) != len(truth):
        raise InputError(f"there are {len(truth):,} labels for {len(predicted):,} rows")
    matches = [
        name_key(guess) == name_key(label) for guess, label in zip(predicted, map(as_label, truth)) if label is not None
    ]
    if not matches:
        raise InputError("the data has no labels to score against")
    return float(np.mean(matches))

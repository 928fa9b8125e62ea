"""Styles, blends and schedules as label weights for each frame."""

from collections.abc import Mapping, Sequence
from numbers import Real

import numpy as np

from mien.data.label_parts import JOIN, as_sum, split_labels
from mien.data.names import name_key
from mien.data.schema import Schema
from mien.data.sequences import Label
from mien.errors import InputError

Blend = Label | Mapping[Label, float] | None
Style = Blend | Sequence[tuple[float, Blend]]
"""A label, a blend such as {"cat": 0.7, "drunk": 0.3}, or a schedule such as [(0, "cat"), (300, "drunk")]."""


def style_weights(schema: Schema, style: Style, n_frames: int, ramp: float) -> np.ndarray:
    """(time, class). A schedule's entry (frame, style) starts an S-shaped ramp of `ramp` frames there."""
    schedule: list = list(style) if isinstance(style, list | tuple) else [(0, style)]
    are_pairs = all(isinstance(entry, list | tuple) and len(entry) == 2 for entry in schedule)
    if not (schedule and are_pairs and all(isinstance(start, Real) for start, _ in schedule)):
        raise InputError(
            f'a schedule is a list of (frame, style) pairs, such as [(0, "cat"), (300, "drunk")]; found {style!r}'
        )
    schedule = sorted(schedule, key=lambda entry: entry[0])
    named = dict[int, str]()
    weights = np.tile(_blend(schema, schedule[0][1], named), (n_frames, 1))
    for start, entry in schedule[1:]:
        progress = np.clip((np.arange(n_frames) + 1 - start) / max(ramp, 1), 0, 1)[:, None]
        weights += progress**2 * (3 - 2 * progress) * (_blend(schema, entry, named) - weights)
    return weights


def _blend(schema: Schema, style: Blend, named: dict[int, str]) -> np.ndarray:
    weights = np.zeros(len(schema.classes))
    if style is None and not schema.classes:
        return weights
    for label, weight in style.items() if isinstance(style, Mapping) else [(style, 1.0)]:
        if label is None or not isinstance(weight, Real) or not 0 <= float(weight) < np.inf:
            raise InputError(f"a blend takes labels with weights of zero or more; found {label!r}: {weight!r}")
        weights += float(weight) * _label(schema, label, named)
    if not weights.sum():
        raise InputError("a blend needs a weight above zero")
    return weights / weights.sum()


def _label(schema: Schema, label: Label, named: dict[int, str]) -> np.ndarray:
    """Of labels with parts, a column that is left out keeps the value last `named`, or else takes all equally."""
    parts = split_labels(schema.classes)
    if not parts:
        return (np.arange(len(schema.classes)) == schema.class_index(label)).astype(float)
    words = str(label).split(JOIN)
    for place, word in enumerate(words):
        matches = {entry for label in parts for entry in enumerate(label) if name_key(entry[1]) == name_key(word)}
        if not matches:
            columns = "; ".join(", ".join(sorted(set(column))) for column in zip(*parts))
            raise InputError(f"unknown style or label {word!r}; the model knows {columns}")
        named.update([min(matches, key=lambda entry: (abs(entry[0] - place), entry[1] != word))])
    fits = np.array([all(label[column] == value for column, value in named.items()) for label in parts])
    if fits.any():
        return fits / fits.sum()
    return as_sum(parts, [[named.get(column, value) for column, value in enumerate(label)] for label in parts]).mean(0)

"""Labels from several columns, such as run+elderly."""

from collections.abc import Sequence

import numpy as np

JOIN = "+"
OTHER = "other"
"""The label of what is none of the marked behaviours."""


def split_labels(classes: Sequence[object]) -> list[list[str]]:
    """Each class's parts, if all have the same number and that is over one. Otherwise nothing."""
    parts = [str(label).split(JOIN) for label in classes]
    return parts if len({len(label) for label in parts}) == 1 and len(parts[0]) > 1 and all(map(all, parts)) else []


def indicators(parts: list[list[str]], wanted: list[list[str]]) -> np.ndarray:
    """(wanted, value): for each column's values among `parts`, whether a wanted label has it."""
    values = sorted({entry for label in parts for entry in enumerate(label)})
    return np.array([[label[column] == value for column, value in values] for label in wanted], float)


def as_sum(parts: list[list[str]], wanted: list[list[str]]) -> np.ndarray:
    """(wanted, class) weights under which weights that add up over columns give the wanted labels."""
    return indicators(parts, wanted) @ np.linalg.pinv(indicators(parts, parts))

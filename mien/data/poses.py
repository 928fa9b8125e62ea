"""Tracked points, as DeepLabCut and SLEAP name them: nose_x and nose_y, perhaps with nose_likelihood."""

import re
from collections.abc import Sequence

FEWEST_POINTS = 3
# DeepLabCut's own cut-off. SLEAP's scores run lower, and it leaves out the points that it doubts.
LEAST = {"likelihood": 0.6, "score": 0.2}


def points_of(columns: Sequence[str]) -> list[dict[str, int]]:
    """For each point, the places of its "x", its "y" and any key of `LEAST`. Axes with a z are a sensor's."""
    return list(_points(columns).values())


def animals_of(columns: Sequence[str]) -> list[int]:
    """For each point, the number of its animal. Animals have the same parts after names of their own."""
    split = [name.rpartition(" ") if " " in name else name.partition("_") for name in _points(columns)]
    parts: dict[str, list[str]] = {}
    for animal, _, part in split:
        parts.setdefault(animal, []).append(part)
    first = next(iter(parts.values()), [])
    are_alike = len(first) >= FEWEST_POINTS and all(group == first for group in parts.values())
    return [list(parts).index(animal) if are_alike else 0 for animal, _, _ in split]


def _points(columns: Sequence[str]) -> dict[str, dict[str, int]]:
    found: dict[str, dict[str, int]] = {}
    for place, name in enumerate(columns):
        if match := re.fullmatch(r"(.+)[ _.](x|y|z|likelihood|score)", name, re.IGNORECASE):
            found.setdefault(match[1], {})[match[2].lower()] = place
    points = {name: point for name, point in found.items() if {"x", "y"} <= point.keys() and "z" not in point}
    return points if len(points) >= FEWEST_POINTS else {}

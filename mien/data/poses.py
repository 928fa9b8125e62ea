"""Tracked points, as DeepLabCut and SLEAP name them: nose_x and nose_y, perhaps with nose_likelihood."""

import re
from collections.abc import Sequence

FEWEST_POINTS = 3
# DeepLabCut's own cut-off. SLEAP's scores run lower, and it leaves out the points that it doubts.
LEAST = {"likelihood": 0.6, "score": 0.2}


def points_of(columns: Sequence[str]) -> list[dict[str, int]]:
    """For each point, the places of its "x", its "y" and any key of `LEAST`. Axes with a z are a sensor's."""
    found: dict[str, dict[str, int]] = {}
    for place, name in enumerate(columns):
        if match := re.fullmatch(r"(.+)[ _.](x|y|z|likelihood|score)", name, re.IGNORECASE):
            found.setdefault(match[1], {})[match[2].lower()] = place
    points = [point for point in found.values() if {"x", "y"} <= point.keys() and "z" not in point]
    return points if len(points) >= FEWEST_POINTS else []

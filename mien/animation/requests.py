"""What is asked of a figure, checked and in a frame's units, and what a run gives back."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mien.data.names import name_key
from mien.data.sequences import Layout
from mien.errors import InputError
from mien.motion.features import Rig
from mien.motion.gait import Gait
from mien.motion.routes import flat
from mien.motion.skeleton import AXES

# Seconds in which live motion takes up most of a new style.
EASING = 0.3
ROAM = "roam"


@dataclass(frozen=True)
class Steering:
    """Speeds and turns are (time or 1,), for one frame. None is the style's usual speed, and straight on."""

    speed: np.ndarray | None = None
    turn: np.ndarray | None = None
    path: np.ndarray | None = None
    """Points on the ground."""
    roams: bool = False
    loop: bool = False
    in_place: bool = False
    plant: bool = True


class Request(NamedTuple):
    """A wish for each frame of a run, with its margins."""

    times: np.ndarray
    """The user's frame that each stands for."""
    weights: np.ndarray
    """(time, class)"""
    speeds: np.ndarray
    turns: np.ndarray
    roaming: np.ndarray
    """Random turns like those of the clips."""
    is_free: bool
    """Whether the user set no speed, turn or path."""

    @classmethod
    def free(cls, weights: np.ndarray) -> "Request":
        """For (time, class) weights, and nothing else."""
        still = np.zeros(len(weights))
        return cls(np.arange(len(weights)), weights, still, still, still, True)


class Made(NamedTuple):
    frames: np.ndarray
    """(time, feature)"""
    standing: np.ndarray | None = None
    """(time, leg, point), where the frames come from real moments. Other frames shake, and have no contacts."""


Make = Callable[[Request], Made]


def with_a_class(weights: np.ndarray) -> np.ndarray:
    """(..., class) weights for a gait, which has one class where the model has none."""
    return weights if weights.shape[-1] else np.ones((*weights.shape[:-1], 1))


def steering_of(
    layout: Layout,
    gait: Gait | None,
    speed: ArrayLike | None = None,
    turn: ArrayLike | None = None,
    path: ArrayLike | pd.DataFrame | None = None,
    loop: bool = False,
    in_place: bool = False,
    plant: bool = True,
) -> Steering | None:
    """None for a model that is not of a travelling figure."""
    asked = {
        "speed": speed is not None,
        "turn": turn is not None,
        "path": path is not None,
        "loop": loop,
        "in_place": in_place,
    }
    if not gait or not layout.frame_rate:
        if any(asked.values()):
            name = max(asked, key=lambda name: asked[name])
            raise InputError(
                f"{name} is for a figure that can travel; this model is not of one, or you must fit it again"
            )
        return None
    roams = isinstance(turn, str) and turn.lower() == ROAM
    if path is not None and (turn is not None or loop):
        raise InputError("a path sets the turns and has two ends, so it goes with neither turn nor loop")
    speeds = None if speed is None else _numbers("speed", speed) / layout.frame_rate
    turns = None if turn is None or roams else np.radians(_numbers("turn", turn)) / layout.frame_rate
    if speeds is not None and speeds.min() < 0:
        raise InputError("speed must be zero or more; a style that walks backwards needs clips of it")
    if loop and (roams or any(part is not None and np.ptp(part) for part in (speeds, turns))):
        raise InputError("a loop has one speed and one turn")
    points = None if path is None else _points(path, Rig.from_layout(layout))
    return Steering(speeds, turns, points, roams, loop, in_place, plant)


def _numbers(name: str, given: ArrayLike) -> np.ndarray:
    try:
        values = np.atleast_1d(np.asarray(given, float))
    except (TypeError, ValueError):
        values = np.array([np.nan])
    if values.ndim != 1 or not len(values) or not np.isfinite(values).all():
        raise InputError(f"{name} must be a number, or one for each frame; found {str(given)[:40]}")
    return values


def _points(path: ArrayLike | pd.DataFrame, rig: Rig) -> np.ndarray:
    names = [AXES[axis].lower() for axis in rig.ground]
    wanted = f"a path has the columns {' and '.join(names)}, since {AXES[rig.up]} is up"
    if isinstance(path, pd.DataFrame) and not isinstance(path.columns, pd.RangeIndex):
        columns = {name_key(str(column).split("(")[0].split("[")[0]): column for column in path.columns}
        if not set(names) <= set(columns):
            raise InputError(f"{wanted}; found {', '.join(map(str, path.columns))}")
        path = path[[columns[name] for name in names]]
    try:
        points = np.asarray(path, float)
    except (TypeError, ValueError) as error:
        raise InputError(f"a path is (point, 2) numbers: {error}") from error
    if points.ndim != 2 or points.shape[1] not in (2, 3):
        raise InputError(f"{wanted}; found an array of shape {points.shape}")
    corners = flat(rig, points if points.shape[1] == 3 else np.insert(points, rig.up, 0, 1))
    if not np.isfinite(corners).all():
        raise InputError(f"point {np.argmin(np.isfinite(corners)) + 1} of the path lacks a number")
    corners = corners[np.diff(corners, prepend=np.inf) != 0]
    if len(corners) < 2:
        raise InputError("a path needs at least two different points")
    return corners

"""A user's speed, turn and path, checked and put in a frame's units."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mien.animation.requests import Steering
from mien.data.names import name_key
from mien.errors import InputError
from mien.fitted import Fitted
from mien.motion.features import Rig
from mien.motion.routes import flat
from mien.motion.skeleton import AXES

ROAM = "roam"


def steering_of(
    fitted: Fitted,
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
    layout = fitted.schema.layout
    if not fitted.gait or not layout.frame_rate:
        if any(asked.values()):
            is_old = layout.kind == "motion" and Rig.from_layout(layout).carrier >= 0
            cause = "this model does not know its clips' gait; fit it again" if is_old else "this model is not of one"
            raise InputError(f"{max(asked, key=lambda name: asked[name])} is for a figure that can travel, and {cause}")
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
    found = flat(rig, points if points.shape[1] == 3 else np.insert(points, rig.up, 0, 1))
    if not np.isfinite(found).all():
        raise InputError(f"point {np.argmin(np.isfinite(found)) + 1} of the path lacks a number")
    found = found[np.diff(found, prepend=np.inf) != 0]
    if len(found) < 2:
        raise InputError("a path needs at least two different points")
    return found

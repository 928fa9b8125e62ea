"""Kinematics of one frame, compiled for a game loop. `Clip.in_world` and `reaching.reach` are the plain twins."""

import numpy as np

from coding.jit import inner, kernel
from mien.motion.reaching import NEARLY_STRAIGHT

Vector = tuple[float, float, float]
Quaternion = tuple[float, float, float, float]


@kernel
def chained(parents: np.ndarray, translations: np.ndarray, rotations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(joint, 3) places and (joint, 4) quaternions in the world, from local ones."""
    places = translations.copy()
    turns = rotations.copy()
    for joint, parent in enumerate(parents):
        if parent >= 0:
            above = _quaternion(turns[parent])
            for axis, value in enumerate(_turned(above, _vector(translations[joint]))):
                places[joint, axis] = places[parent, axis] + value
            _store(turns[joint], _product(above, _quaternion(rotations[joint])))
    return places, turns


@kernel
def reached(
    parents: np.ndarray,
    places: np.ndarray,
    turns: np.ndarray,
    legs: np.ndarray,
    hinges: np.ndarray,
    targets: np.ndarray,
) -> np.ndarray:
    """(leg, 3, 4) local quaternions of hips, knees and ankles that bring the ankles to (leg, 3) `targets`."""
    quaternions = np.empty((len(legs), 3, 4))
    for leg in range(len(legs)):
        hip = legs[leg, 0]
        knee = legs[leg, 1]
        ankle = legs[leg, 2]
        thigh = _between(places[hip], places[knee])
        shin = _between(places[knee], places[ankle])
        axis = _turned(_quaternion(turns[knee]), _vector(hinges[leg]))
        wanted = _between(places[hip], targets[leg])
        level = _dot(thigh, axis) * _dot(shin, axis)
        cosine = _dot(thigh, shin) - level
        sine = _dot(axis, _cross(thigh, shin))
        size = np.hypot(cosine, sine) + 1e-12
        slack = 1 - (_dot(wanted, wanted) - _dot(thigh, thigh) - _dot(shin, shin) - 2 * level) / (2 * size)
        half = (_eased(slack) - _eased(1 - cosine / size)) / 2
        bent = np.sin(half) * axis[0], np.sin(half) * axis[1], np.sin(half) * axis[2], np.cos(half)
        lower = _turned(bent, shin)
        whole = thigh[0] + lower[0], thigh[1] + lower[1], thigh[2] + lower[2]
        x, y, z = normal = _cross(whole, wanted)
        w = np.sqrt(_dot(whole, whole) * _dot(wanted, wanted)) + _dot(whole, wanted) + 1e-12
        length = np.sqrt(_dot(normal, normal) + w * w)
        swung = x / length, y / length, z / length, w / length
        for at, change in enumerate((swung, bent, _inverse(_product(swung, bent)))):
            world_turn = _quaternion(turns[legs[leg, at]])
            above = _quaternion(turns[parents[legs[leg, at]]])
            _store(quaternions[leg, at], _product(_inverse(above), _product(change, world_turn)))
    return quaternions


@inner
def _eased(slack: float) -> float:
    least = 1 - np.cos(NEARLY_STRAIGHT)
    if slack > least:
        return np.arccos(1 - min(slack, 2.0))
    return NEARLY_STRAIGHT * np.exp((slack - least) / (NEARLY_STRAIGHT * np.sin(NEARLY_STRAIGHT)))


@inner
def _vector(row: np.ndarray) -> Vector:
    return row[0], row[1], row[2]


@inner
def _quaternion(row: np.ndarray) -> Quaternion:
    return row[0], row[1], row[2], row[3]


@inner
def _store(row: np.ndarray, values: Quaternion) -> None:
    row[0], row[1], row[2], row[3] = values


@inner
def _between(start: np.ndarray, end: np.ndarray) -> Vector:
    return end[0] - start[0], end[1] - start[1], end[2] - start[2]


@inner
def _dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inner
def _cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inner
def _inverse(q: Quaternion) -> Quaternion:
    return -q[0], -q[1], -q[2], q[3]


@inner
def _product(a: Quaternion, b: Quaternion) -> Quaternion:
    x, y, z = _cross(a[:3], b[:3])
    w = a[3] * b[3] - _dot(a[:3], b[:3])
    return x + a[3] * b[0] + b[3] * a[0], y + a[3] * b[1] + b[3] * a[1], z + a[3] * b[2] + b[3] * a[2], w


@inner
def _turned(q: Quaternion, v: Vector) -> Vector:
    return _product(_product(q, (v[0], v[1], v[2], 0.0)), _inverse(q))[:3]

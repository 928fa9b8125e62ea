"""Where a figure goes. A point on the ground is a complex number, and a left turn multiplies it by exp(i angle)."""

from typing import Any, NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d

from mien.motion.features import Rig

# Seconds. Changes slower than this belong to the route, and quicker ones to the stride.
SLOW = 0.6
# Corners are rounded over at most this share of a path.
ROUNDED_SHARE = 0.06


class Route(NamedTuple):
    places: np.ndarray
    """(time,) complex."""
    headings: np.ndarray
    """(time,) radians."""

    def take(self, frames: Any) -> "Route":
        return Route(self.places[frames], self.headings[frames])


class Placed(np.ndarray):
    """(time, feature) motion that also knows its `route` in the world, which the features leave out.

    A copy or a slice of frames keeps the route. Arithmetic gives plain arrays.
    """

    route: Route | None = None

    def __getitem__(self, index: Any) -> Any:
        part = self.view(np.ndarray)[index]
        return placed(part, self.route.take(index)) if self.route and isinstance(index, slice) else part

    def copy(self, order: Any = "C") -> Any:
        return placed(self.view(np.ndarray).copy(order), self.route)

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else array.view(np.ndarray)


def placed(features: np.ndarray, route: Route | None) -> np.ndarray:
    if route is None:
        return features
    view = features.view(Placed)
    view.route = route
    return view


def known_route(features: np.ndarray) -> Route | None:
    return features.route if isinstance(features, Placed) else None


def flat(rig: Rig, points: np.ndarray) -> np.ndarray:
    """(..., 3) points as (...) points on the ground."""
    return points[..., (rig.up + 1) % 3] + 1j * points[..., (rig.up + 2) % 3]


def solid(rig: Rig, points: np.ndarray, heights: np.ndarray | float = 0.0) -> np.ndarray:
    """The inverse of `flat`."""
    places = np.empty((*np.broadcast(points, heights).shape, 3))
    places[..., rig.up] = heights
    places[..., (rig.up + 1) % 3] = points.real
    places[..., (rig.up + 2) % 3] = points.imag
    return places


def moves(rig: Rig, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each frame's step, as the figure faces, and its turn."""
    steps, turns = (features[:, rig.channels(rig.carrier, kind)] for kind in ("position", "rotation"))
    return flat(rig, steps), turns[:, rig.up]


def with_moves(rig: Rig, features: np.ndarray, steps: np.ndarray, turns: np.ndarray) -> np.ndarray:
    features = np.array(features, float)
    position = rig.channels(rig.carrier, "position")
    features[:, position] = solid(rig, steps, features[:, position[rig.up]])
    features[:, rig.channels(rig.carrier, "rotation")[rig.up]] = turns
    return features


def travelled(steps: np.ndarray, turns: np.ndarray, place: Any = 0, heading: Any = 0.0) -> Route:
    """The route whose first frame is at `place` and `heading`."""
    headings = heading + turns.cumsum() - turns[0]
    strides = steps * np.exp(1j * headings)
    return Route(place + strides.cumsum() - strides[0], headings)


def route_of(rig: Rig, features: np.ndarray) -> Route:
    """From the features' known start, or else from the origin."""
    known = known_route(features)
    return travelled(*moves(rig, features), *(known.take(0) if known else ()))


def along(rig: Rig, features: np.ndarray, route: Route) -> np.ndarray:
    """The same poses on another route."""
    steps = np.diff(route.places) * np.exp(-1j * route.headings[1:])
    turns = np.diff(route.headings)
    if len(steps):
        features = with_moves(rig, features, np.r_[steps[:1], steps], np.r_[turns[:1], turns])
    return placed(features, route)


def slow(values: np.ndarray, rate: float, seconds: float = SLOW) -> np.ndarray:
    return gaussian_filter1d(values, seconds * rate, axis=0, mode="reflect")


def slow_drift(values: np.ndarray, rate: float, seconds: float = SLOW) -> np.ndarray:
    """`slow` for values that keep rising, which it must not flatten at the ends."""
    drift = slow(np.gradient(values) if len(values) > 1 else 0 * values, rate, seconds)
    line = drift.cumsum() - drift / 2
    return line + np.mean(values - line)


def steered(route: Route, wanted: Route, rate: float, seconds: float = SLOW) -> Route:
    """The stride's own sway, around the wanted route. Errors cannot add up, since they are taken out as they arise."""
    headings = route.headings - slow_drift(route.headings - wanted.headings, rate, seconds)
    strides = np.diff(route.places, prepend=route.places[0]) * np.exp(1j * (headings - route.headings))
    strides[0] = strides[min(1, len(strides) - 1)]
    places = strides.cumsum()
    return Route(places - slow_drift(places - wanted.places, rate, seconds), headings)


def path_length(points: np.ndarray) -> np.ndarray:
    """The distance to each of the points along them."""
    return np.r_[0, np.abs(np.diff(points)).cumsum()]


def following(points: np.ndarray, distances: np.ndarray, rate: float) -> Route:
    """The places at these distances along a path, with its corners rounded, and the direction of travel.

    Before its start and past its end the path goes straight on.
    """
    marks = path_length(points)
    beyond = np.abs(distances).max() + 1
    first, last = (step / abs(step) for step in np.diff(points)[[0, -1]])
    marks = np.r_[-beyond, marks, marks[-1] + beyond]
    points = np.r_[points[0] - beyond * first, points, points[-1] + beyond * last]
    directions = np.unwrap(np.angle(np.diff(points)))[np.searchsorted(marks, distances, "right") - 1]
    places = np.interp(distances, marks, points)
    width = int(4 * SLOW * rate) + 1
    pace = rate * np.ptp(distances) / len(distances) + 1e-12
    seconds = np.clip(ROUNDED_SHARE * marks[-2] / pace, 0.1, SLOW * 2 / 3)
    once = slow(np.pad(places, width, "reflect", reflect_type="odd"), rate, seconds)
    # Smoothing pulls a curve inwards, and smoothing again shows by how much.
    return Route((2 * once - slow(once, rate, seconds))[width:-width], slow(directions, rate, seconds))

"""Motion for a scene: a free run that is steered along a route, with its feet planted."""

import warnings
from collections.abc import Callable

import numpy as np
from scipy.ndimage import find_objects, label

from mien.animation.requests import Made, Make, Request, Steering
from mien.data.schema import Schema
from mien.errors import InputError
from mien.motion import contacts, loops, planting, routes
from mien.motion.features import Rig
from mien.motion.gait import Gait
from mien.motion.routes import Route

# Seconds made before and after the frames that are wanted, so that nothing is smoothed or planted at an edge.
MARGIN = 2.0
# Seconds in which the corrections come in after a real clip.
HANDOVER = 0.4
# Outside the clips' speeds or turns by this factor, a request gets a warning.
FAR = 1.25
LOOP_SEARCH = 30.0
# Seconds in which a figure is brought back to a path. A stride's own sway is quicker, and stays.
ON_PATH = 0.3
# A figure that has turned by more than this on the spot sets off the way that it then faces.
LARGEST_SWAY = np.radians(45)


class Animator:
    def __init__(self, schema: Schema, gait: Gait) -> None:
        assert schema.layout.frame_rate
        self.gait = gait
        self.rig = Rig.from_layout(schema.layout)
        self.rate = schema.layout.frame_rate
        self.scale = schema.scale

    def speeds(self, weights: np.ndarray, steering: Steering) -> np.ndarray:
        """(time,) under (time, class) weights."""
        usual = np.abs(self.gait.velocity(weights))
        return usual if steering.speed is None else _fitted_to(steering.speed, len(usual))

    def path_frames(self, weights: Callable[[int], np.ndarray], steering: Steering) -> int:
        """The frames that the path takes. `weights` gives the label weights of so many frames."""
        assert steering.path is not None
        length = routes.path_length(steering.path)[-1]
        count = 1024
        while (covered := self.speeds(weights(count), steering).cumsum())[-1] < length:
            if covered[-1] * 1e7 < length * count or count > 1e7:
                raise InputError("at this speed the figure never ends the path; check the speed and the path's units")
            count *= 4
        return int(np.abs(covered - length).argmin()) + 2

    def animate(
        self,
        make: Make,
        weights: np.ndarray,
        steering: Steering,
        rng: np.random.Generator,
        prime: np.ndarray | None = None,
    ) -> np.ndarray:
        """(time, feature) frames under (time, class) weights, going on from the frames of `prime` if there is one."""
        n_frames = len(weights)
        margin = round(MARGIN * self.rate)
        if steering.loop:
            return self._loop(make, weights, steering)
        lead = margin if prime is None else min(margin, len(prime))
        times = np.arange(-lead, n_frames + margin).clip(0, n_frames - 1)
        speeds = self.speeds(weights, steering)[times]
        weights = weights[times]
        turns = np.zeros(len(times)) if steering.turn is None else _fitted_to(steering.turn, n_frames)[times]
        noise = routes.slow(rng.standard_normal(len(times)), self.rate) * (3.5 * routes.SLOW * self.rate) ** 0.5
        roaming = noise * (weights @ self.gait.turns[:, 0])
        is_free = steering.speed is None and steering.turn is None and steering.path is None
        turns = roaming if steering.roams else turns
        if prime is not None:
            steps, made_turns = routes.moves(self.rig, prime[-lead:])
            easing = np.exp(-(np.arange(len(times)) - lead).clip(0) / (routes.SLOW * self.rate))
            speeds = speeds + easing * (abs(steps[-lead // 2 :].mean()) - speeds)
            turns = turns + easing * (made_turns[-lead // 2 :].mean() - turns) / 2
        asked = self._wanted(weights, speeds, turns, steering.path, lead)
        turns = np.gradient(asked.headings)
        self._warn(weights, speeds[lead:] if prime is None else self.speeds(weights, steering), turns[lead:], steering)
        made = slice(0 if prime is None else lead, None)
        wishes = times, weights, speeds, turns, np.zeros_like(roaming) if steering.roams else roaming
        frames, standing = make(Request._make([*(part[made] for part in wishes), is_free]))
        freedom = np.ones(len(times))
        if prime is not None:
            frames = np.r_[prime[-lead:], self.with_still_channels(frames, prime[-1])]
            standing = None if standing is None else np.r_[self.standing(prime[-lead:], weights[:lead]), standing]
            freedom = ((np.arange(len(times)) - lead + 1) / (HANDOVER * self.rate)).clip(0, 1)
        wanted: Route | None = asked
        if is_free and standing is None:
            freedom *= self.travelling(weights)
        elif standing is not None and steering.speed is None and steering.path is None:
            if is_free and steering.plant and len(self.gait.joints):
                steps, made_turns = routes.moves(self.rig, frames)
                unwinding = planting.turned_by_feet(self.rig, frames, self.gait.legs, standing, self.rate)
                staying = freedom * (1 - self.travelling(weights))
                frames = routes.with_moves(self.rig, frames, steps, made_turns + staying * unwinding)
            wanted = self._at_own_speed(frames, weights, asked, is_free and not steering.roams)
        seconds = routes.SLOW if steering.path is None else ON_PATH
        frames = self.finished(Made(frames, standing), weights, wanted, freedom, steering.plant, seconds)
        route = routes.route_of(self.rig, frames)
        if steering.path is not None:
            route = route._replace(places=route.places - route.places[lead] + steering.path[0])
            route = self._arriving(route, steering.path[-1], slice(lead, lead + n_frames), speeds[lead + n_frames - 1])
            frames = routes.along(self.rig, frames, route)
        elif prime is None:
            route = route._replace(places=route.places - route.places[lead])
        else:
            end = routes.route_of(self.rig, prime).take(-1)
            steps_and_turns = routes.moves(self.rig, frames[lead - 1 :])
            route = routes.travelled(*steps_and_turns, *end).take((np.arange(len(times)) - lead + 1).clip(0))
        frames = routes.placed(np.asarray(frames), route)
        if steering.in_place:
            frames = loops.on_the_spot(self.rig, frames, Route(*(routes.slow_drift(part, self.rate) for part in route)))
        return frames[lead : lead + n_frames]

    def finished(
        self,
        made: Made,
        weights: np.ndarray,
        wanted: Route | None,
        freedom: np.ndarray,
        plant: bool,
        seconds: float = routes.SLOW,
    ) -> np.ndarray:
        """Steadied, steered and planted, as far as (time,) `freedom` lets each frame change."""
        frames, known = made
        if not freedom.any():
            return frames
        plant = plant and len(self.gait.joints) > 0 and len(frames) > 2
        if known is None:
            frames = frames + plant * freedom[:, None] * (planting.steadied(frames, self.rate) - frames)
        route = routes.route_of(self.rig, frames)
        floors = np.tensordot(weights, self.gait.floors, 1)
        if plant:
            route, standing = planting.carried_by_feet(self.rig, frames, self.gait.legs, floors, self.rate, known)
        route = routes.steered(route, wanted, self.rate, seconds) if wanted else route
        moved = np.asarray(routes.along(self.rig, frames, route))
        frames = routes.placed(frames + freedom[:, None] * (moved - frames), route)
        if not plant:
            return frames
        hold = planting.GUESSED if known is None else planting.KNOWN
        return planting.planted(self.rig, frames, self.gait.legs, floors, standing, self.rate, freedom, hold)

    def on_route_of(self, source: np.ndarray, frames: np.ndarray, weights: np.ndarray, plant: bool) -> np.ndarray:
        """Restyled frames that start and turn as the source does, and go as far as their own strides take them."""
        rig = self.rig
        frames = self.with_still_channels(frames, source)
        steps, turns = routes.moves(rig, frames)
        source_steps, source_turns = routes.moves(rig, source)
        frames = routes.with_moves(rig, frames, steps, turns + routes.slow(source_turns - turns, self.rate))
        frames = self.finished(Made(frames), weights, None, self.travelling(weights), plant)
        if contacts.treadmill(rig, source, self.rate):
            frames = routes.with_moves(rig, frames, source_steps, source_turns)
        start = routes.route_of(rig, source).take(0)
        return routes.placed(np.asarray(frames), routes.travelled(*routes.moves(rig, frames), *start))

    def travelling(self, weights: np.ndarray) -> np.ndarray:
        """(time,) the share of the (time, class) weights that is on styles which get somewhere."""
        return (np.abs(weights) @ self.gait.velocities.any(1)).clip(0, 1)

    def standing(self, frames: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """(time, leg, point) contacts of real frames."""
        floors = np.tensordot(weights, self.gait.floors, 1)
        return contacts.standing_in(self.rig, np.asarray(frames), self.gait.legs, floors, self.rate)

    def _arriving(self, route: Route, end: complex, shown: slice, speed: float) -> Route:
        """A route whose last shown frame is within a stride's sway of the path's end is stretched to meet it."""
        miss = end - route.places[shown][-1]
        if abs(miss) > speed * ON_PATH * self.rate:
            return route
        shares = np.interp(np.arange(len(route.places)), [shown.start, shown.stop - 1], [0, 1])
        return route._replace(places=route.places + shares * miss)

    def _at_own_speed(self, frames: np.ndarray, weights: np.ndarray, wanted: Route, may_turn: bool) -> Route | None:
        """Real moments keep their own speeds. A style that gets nowhere keeps its steps, and perhaps its turns."""
        steps, turns = routes.moves(self.rig, frames)
        share = self.travelling(weights)
        if may_turn and not share.any():
            return None
        bearing = np.exp(1j * np.angle(self.gait.velocity(weights)))
        steps = steps + share * ((steps / bearing).real * bearing - steps)
        headings = wanted.headings + (_kept_turns(turns, 1 - share).cumsum() if may_turn else 0)
        return Route((steps * np.exp(1j * headings)).cumsum(), headings)

    def _wanted(
        self, weights: np.ndarray, speeds: np.ndarray, turns: np.ndarray, path: np.ndarray | None, first: int
    ) -> Route:
        bearing = np.unwrap(np.angle(self.gait.velocity(weights)))
        if path is None:
            return routes.travelled(speeds * np.exp(1j * bearing), turns, 0, turns[0] - turns[: first + 1].sum())
        route = routes.following(path, speeds.cumsum() - speeds[: first + 1].sum(), self.rate)
        return route._replace(headings=route.headings - bearing)

    def with_still_channels(self, frames: np.ndarray, real: np.ndarray) -> np.ndarray:
        """Channels that never moved in training may stand elsewhere in a `real` frame or clip, and stay there."""
        return routes.with_moves(self.rig, np.where(self.scale > 0, frames, real), *routes.moves(self.rig, frames))

    def _loop(self, make: Make, weights: np.ndarray, steering: Steering) -> np.ndarray:
        """A cycle is repeated, finished as one run and cut out again, so its seam is finished like any frame."""
        n_frames = len(weights)
        count = 2 * len(weights) + round(LOOP_SEARCH * self.rate)
        speed = self.speeds(weights[:1], steering)
        turn = np.zeros(1) if steering.turn is None else steering.turn[:1]
        self._warn(weights, speed, turn, steering)
        steady = [np.repeat(part, count, 0) for part in (np.zeros(1, int), weights[:1], speed, turn)]
        frames, standing = make(Request._make([*steady, 0 * steady[3], False]))
        both = frames if standing is None else np.c_[frames, standing.reshape(count, -1)]
        loop = loops.cut_loop(both, np.pad(self.scale, (0, both.shape[1] - len(self.scale))), n_frames, self.rate)
        lead = -(-round(2 * MARGIN * self.rate) // len(loop)) * len(loop)
        rows = np.arange(2 * lead + len(loop))
        weights, speeds, turns = (part[0 * rows] for part in steady[1:])
        wanted = self._wanted(weights, speeds, turns, None, lead)
        frames, feet = np.split(loop[rows % len(loop)], [len(self.scale)], 1)
        made = Made(frames, None if standing is None else feet.reshape(len(rows), *standing.shape[1:]))
        frames = self.finished(made, weights, wanted, np.full(len(rows), float(speed[0] > 0)), steering.plant)
        if steering.in_place:
            frames = loops.on_the_spot(self.rig, frames, wanted)
        route = routes.route_of(self.rig, frames).take(slice(lead, lead + len(loop)))
        from_origin = route._replace(places=route.places - route.places[0])
        return routes.placed(np.asarray(frames)[lead : lead + len(loop)], from_origin)

    def _warn(self, weights: np.ndarray, speeds: np.ndarray, turns: np.ndarray, steering: Steering) -> None:
        used = np.abs(weights).max(0) > 0.05
        lowest = self.gait.speeds[used, 0].min() * self.rate
        highest = self.gait.speeds[used, 1].max() * self.rate
        asked = speeds * self.rate
        sharpest = np.degrees(self.gait.turns[used, 1].max() * self.rate)
        if steering.speed is not None and (asked.max() > FAR * highest or asked.min() < lowest / FAR):
            worst = asked.max() if asked.max() > FAR * highest else asked.min()
            reach = f"which go from {lowest:.3g} to {highest:.3g}"
            _say(f"a speed of {worst:.3g} is far outside this style's clips, {reach}")
        turn = np.degrees(np.abs(turns).max() * self.rate)
        if not steering.roams and turn > max(FAR * sharpest, sharpest + 30):
            _say(f"a turn of {turn:.0f} degrees a second is far outside this style's clips, which reach {sharpest:.0f}")


def _kept_turns(turns: np.ndarray, staying: np.ndarray) -> np.ndarray:
    """The (time,) turns of a figure as far as it is `staying`. A mere sway is undone before it sets off."""
    kept = staying * turns
    for (stay,) in find_objects(label(staying > 0)[0]):
        if stay.stop < len(turns) and abs(kept[stay].sum()) < LARGEST_SWAY:
            kept[stay] -= kept[stay].sum() * staying[stay] / staying[stay].sum()
    return kept


def _say(text: str) -> None:
    warnings.warn(text, UserWarning, stacklevel=6)


def _fitted_to(values: np.ndarray, n_frames: int) -> np.ndarray:
    return values[np.arange(n_frames).clip(max=len(values) - 1)]

"""When feet stand on the ground, and how fast the standing feet of a cycle in place would carry it."""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from mien.motion.features import Rig
from mien.motion.hips import descendants
from mien.motion.legs import LEAST_SHARE, Legs, leg_lengths, low_tips
from mien.motion.names import middles
from mien.motion.routes import flat, moves, route_of, slow, with_moves

# A point stands if it moves at under this share of the feet's mean speed, and is under this share of a leg high.
STILL, LOW = 0.55, 0.09
# Legs' lengths a second. Where all feet rest, their mean speed is noise, and counts as this.
LEAST_SPEED = 0.3
# A treadmill runs at more than this many hips' heights a second, under at least this share of the standing feet.
SLOWEST_TREADMILL, AGREEING = 0.2, 0.7
# There a foot is down in this lowest share of its lift.
DOWN = 0.12
# Legs' lengths. A foot that is this near after a gap to where it was before has not moved.
UNMOVED = 0.04


def lowness(rig: Rig, places: np.ndarray, legs: Legs, floors: np.ndarray) -> np.ndarray:
    """(time, leg, 1): 1 for a foot on the floor, and 0 well above it. `places` is (time, joint, 3)."""
    heights = (places[:, legs.feet, rig.up] - floors).min(2, keepdims=True).clip(0)
    return np.exp(-((heights / (LOW * leg_lengths(places, legs).mean())) ** 4))


def stillness(steps: np.ndarray, usual: np.ndarray, rate: float) -> np.ndarray:
    """From the feet's complex (time, leg, point) steps and their (time, 1, 1) usual size, how still each point is."""
    speeds = np.abs(gaussian_filter1d(steps, rate / 45, axis=0)) / usual
    slowest = speeds.min(2, keepdims=True)
    # Of a foot's points the slowest leads, since the others roll around it.
    shares = np.exp(-30 * (speeds - slowest))
    return np.exp(-((slowest / STILL) ** 4)) * shares / shares.sum(2, keepdims=True)


def foot_steps(rig: Rig, places: np.ndarray, legs: Legs) -> np.ndarray:
    """Complex (time, leg, point) moves over the ground, on the way into each frame."""
    feet = flat(rig, places[:, legs.feet])
    return np.diff(feet, axis=0, prepend=2 * feet[:1] - feet[1:2] if len(feet) > 1 else feet)


def standing_in(rig: Rig, features: np.ndarray, legs: Legs, floors: np.ndarray, rate: float) -> np.ndarray:
    """(time, leg, point): how firmly each point of a real clip stands. A leg's points sum to at most 1."""
    if not len(legs.joints):
        return np.zeros((len(features), *legs.feet.shape))
    places = rig.clip(features, rate).positions()
    steps = foot_steps(rig, places, legs)
    usual = slow(np.abs(steps).mean((1, 2)), rate).clip(LEAST_SPEED * leg_lengths(places, legs).mean() / rate)
    return lowness(rig, places, legs, floors) * stillness(steps, usual[:, None, None], rate)


def contacts_across(places: np.ndarray, legs: Legs, standing: np.ndarray, gap: slice) -> np.ndarray:
    """(time, leg, point) `standing` with the soft guesses in a gap made firm, by where the feet are at its ends."""
    ends = [max(gap.start - 1, 0), min(gap.stop, len(places) - 1)]
    standing = standing.copy()
    moved = np.linalg.norm(np.diff(places[ends][:, legs.feet], axis=0)[0], axis=2).min(1) / leg_lengths(places, legs)
    guessed = standing[gap]
    firm = gaussian_filter1d(standing.sum(2), len(guessed) / 15, axis=0)[gap]
    # A foot that is back where it was has most likely stayed, and one that is not has stepped at some time.
    stays = moved < UNMOVED
    is_down = stays | ((firm > 0.5) & (firm > np.percentile(firm, 30, axis=0)))
    if not stays.any():
        is_down |= (firm == firm.max(1, keepdims=True)) & (firm > 0.15)
    shares = gaussian_filter1d(guessed + 1e-3, 2, axis=0)
    standing[gap] = gaussian_filter1d(is_down * 1.0, 0.8, axis=0)[..., None] * shares / shares.sum(2, keepdims=True)
    return standing


def treadmill(rig: Rig, features: np.ndarray, rate: float) -> complex:
    """The step, as the figure faces, that would keep its standing feet still. It is 0 unless it walks in place."""
    if len(features) < 4:
        return 0j
    places = rig.clip(features, rate).positions()
    route = route_of(rig, np.asarray(features))
    heights = places[..., rig.up]
    size = np.median(heights[:, rig.carrier] - heights[:, descendants(rig.skeleton, rig.carrier)].min(1))
    tips = _without_hands(rig, places, low_tips(rig, places))
    if not tips or np.abs(route.places - route.places.mean()).max() > size:
        return 0j
    if abs(heights[0, rig.carrier] - heights[-1, rig.carrier]) > size / 3:
        # The feet of a figure that falls or gets up slide too.
        return 0j
    slips = np.diff(flat(rig, places[:, tips]), axis=0) * np.exp(-1j * route.headings[1:, None])
    above = (heights[1:, tips] + heights[:-1, tips]) / 2 - heights[:, tips].min(0)
    down = above <= above.min(0) + DOWN * np.ptp(above, axis=0)
    step = -complex(np.median(slips[down].real), np.median(slips[down].imag))
    if abs(step) * min(rate, len(features) / 4) <= SLOWEST_TREADMILL * size:
        return 0j
    # One foot that slides is no treadmill, and nor is one deep moment.
    goes_back = (-slips / step).real > 0.3
    # A swinging foot of a stylised run may brush the floor, so each foot only needs most of its moments.
    carries = (goes_back.mean(0, where=down) > 0.5) & (down.mean(0) > LEAST_SHARE)
    return step if min(carries.mean(), goes_back[down].mean()) > AGREEING else 0j


def _without_hands(rig: Rig, places: np.ndarray, tips: list[int]) -> list[int]:
    """The long arms of an upright figure may hang as low as its feet, and carry nothing."""
    pairs = middles(rig.skeleton, [joint.name for joint in rig.skeleton])
    if len(pairs) < 2:
        return tips
    hips, shoulders = (places[:, [rig.skeleton[joint].parent for joint in pair]].mean((0, 1)) for pair in pairs)
    is_upright = (shoulders - hips)[rig.up] > 0.7 * np.linalg.norm(shoulders - hips)
    arms = pairs[1] if is_upright else ()
    return [tip for tip in tips if not any(tip in descendants(rig.skeleton, arm) for arm in arms)]


def with_travel(rig: Rig, features: np.ndarray, rate: float) -> np.ndarray:
    """A walk in place as a walk over the ground. Any other clip comes back as it is."""
    if not (step := treadmill(rig, features, rate)):
        return features
    steps, turns = moves(rig, np.asarray(features))
    return with_moves(rig, features, steps + step, turns)

"""Keeping standing feet still and above the ground."""

from typing import NamedTuple

import numpy as np
from scipy import linalg, signal
from scipy.ndimage import gaussian_filter1d, maximum_filter1d

from mien.motion.contacts import foot_steps, lowness, stillness
from mien.motion.features import Rig
from mien.motion.legs import Legs, leg_lengths
from mien.motion.reaching import reach
from mien.motion.routes import Route, flat, placed, route_of, slow, solid

# How much harder a standing foot holds its place than a swinging one its path, and the pull back to that path.
GRIP, LEASH = 200.0, 0.02
# Shares of a leg's length.
FARTHEST, LARGEST_DROP = 0.3, 0.05


class Hold(NamedTuple):
    firmness: float = 0.0
    """The further grip of a foot that is known to have been quite still."""
    farthest: float = FARTHEST
    """How far a foot may be moved, in legs' lengths."""
    arc: float = 0.0
    """How high a foot is lifted to be moved, for each unit that it is moved in a second."""


# For contacts that are guessed from the frames; that come from real moments; and in a gap, whose far end is fixed.
GUESSED = Hold()
KNOWN = Hold(1e5)
IN_A_GAP = Hold(1e5, 1.0, 0.04)


def steadied(features: np.ndarray, rate: float) -> np.ndarray:
    """Without the shake of noise that is new in each frame. A cubic over 0.2 s keeps the stride's peaks."""
    window = int(0.1 * rate) * 2 + 1
    if not 4 < window <= len(features):
        return features
    return gaussian_filter1d(signal.savgol_filter(features, window, 3, axis=0), rate / 50, axis=0, mode="nearest")


def twist(points: np.ndarray, moves: np.ndarray, weights: np.ndarray, length: float) -> np.ndarray:
    """(...) radians that best explain the complex (..., n) moves of weighted points. One foot alone explains little."""
    arms = points - (weights * points).sum(-1, keepdims=True) / (weights.sum(-1, keepdims=True) + 1e-9)
    inertia = (weights * np.abs(arms) ** 2).sum(-1) + (0.05 * length) ** 2
    return (weights * (arms.conj() * moves).imag).sum(-1) / inertia


def turned_by_feet(rig: Rig, features: np.ndarray, legs: Legs, standing: np.ndarray, rate: float) -> np.ndarray:
    """(time,) turns that keep standing feet from circling. Without them, an idle would wind itself up."""
    places = rig.clip(features, rate).positions()
    flatten = len(features), -1
    points = flat(rig, places[:, legs.feet]).reshape(flatten)
    steps = foot_steps(rig, places, legs).reshape(flatten)
    twists = twist(points, steps, standing.reshape(flatten) ** 2, leg_lengths(places, legs).mean())
    return -gaussian_filter1d(twists, rate / 10)


def carried_by_feet(
    rig: Rig, features: np.ndarray, legs: Legs, floors: np.ndarray, rate: float, known: np.ndarray | None = None
) -> tuple[Route, np.ndarray]:
    """The route that the standing feet imply, and (time, leg, point) how firmly each stands on the way into a frame.

    `floors` is (time, leg, point). Without `known` contacts of that shape, they are found from the frames.
    """
    places = rig.clip(features, rate).positions()
    route = route_of(rig, np.asarray(features))
    steps = foot_steps(rig, places, legs)
    low = lowness(rig, places, legs, floors)
    usual = slow(np.abs(steps).mean((1, 2)), rate)[:, None, None] + 1e-9
    drift = np.zeros(len(steps), complex)
    for _ in range(3 if known is None else 1):
        standing = low * (stillness(steps - drift[:, None, None], usual, rate) if known is None else known)
        total, weight = (gaussian_filter1d(x.sum((1, 2)), rate / 20) for x in (standing * steps, standing))
        drift = total / (weight + 0.05)
    return Route(route.places - drift.cumsum() + drift[0], route.headings), standing


def planted(
    rig: Rig,
    features: np.ndarray,
    legs: Legs,
    floors: np.ndarray,
    standing: np.ndarray,
    rate: float,
    freedom: np.ndarray,
    hold: Hold = GUESSED,
) -> np.ndarray:
    """Bend the legs to hold the standing points. Where (time,) `freedom` is 0, nothing changes."""
    route = route_of(rig, features)
    features = np.array(features)
    clip = rig.clip(features, rate)
    places = clip.positions()
    freedom = freedom[:, None]
    feet = places[:, legs.feet]
    length = leg_lengths(places, legs).mean()
    slips = (standing * np.diff(flat(rig, feet), axis=0, prepend=flat(rig, feet[:1]))).sum(2)
    shifts = np.stack([_undone(*pair, freedom[:, 0], hold.firmness) for pair in zip(slips.T, standing.sum(2).T)], 1)
    shifts /= (1 + (np.abs(shifts) / (hold.farthest * length)) ** 4) ** 0.25
    sunk = (floors - feet[..., rig.up]).max(2)
    settling = gaussian_filter1d(sunk * standing.sum(2) ** 2, rate / 15, axis=0)
    lifts = settling + _covering((sunk - settling).clip(0), rate)
    if hold.arc:
        hurry = np.abs(np.gradient(shifts, axis=0)) * rate * (1 - standing.sum(2)).clip(0)
        lifts += gaussian_filter1d((hold.arc * hurry).clip(max=2 * LARGEST_DROP * length), rate / 30, axis=0)
    targets = feet[:, :, 0] + solid(rig, shifts, lifts) * freedom[..., None]
    # Where a leg would have to grow, the hips come down.
    hips = places[:, legs.joints[:, 0]]
    now = feet[:, :, 0]
    allowed = np.maximum(np.linalg.norm(now - hips, axis=2), 0.985 * leg_lengths(places, legs))
    short = (np.linalg.norm(targets - hips, axis=2) - allowed).clip(0, LARGEST_DROP * length) * standing.sum(2)
    features[:, rig.channels(rig.carrier, "position")[rig.up]] -= _covering(short.max(1), 2 * rate) * freedom[:, 0]
    clip = rig.clip(features, rate)
    world = clip.in_world()
    for leg, (joints, hinge) in enumerate(zip(*legs)):
        reach(clip, world, joints, hinge, targets[:, leg])
    bent = np.concatenate([rig.channels(joint, "rotation") for joint in legs.joints[:, :3].ravel()])
    features[:, bent] = np.where(freedom > 0, rig.features(clip)[:, bent], features[:, bent])
    return placed(features, route)


def _covering(values: np.ndarray, rate: float) -> np.ndarray:
    """A smooth curve that is hardly ever below the values."""
    return gaussian_filter1d(maximum_filter1d(values, int(rate / 15) * 2 + 1, 0), rate / 25, axis=0)


def _undone(slips: np.ndarray, standing: np.ndarray, freedom: np.ndarray, firmness: float) -> np.ndarray:
    """The least (time,) shifts of a foot whose changes cancel its slips. Its swings take up the difference."""
    grips = 1 + GRIP * standing[1:] ** 4 + firmness * standing[1:].clip(max=1) ** 64
    band = np.zeros((2, len(slips)))
    pulls = np.zeros(len(slips), complex)
    band[0] = LEASH + np.r_[grips, 0] + np.r_[0, grips] + 1e6 * (freedom == 0)
    band[1, :-1] = -grips
    pulls[1:] -= grips * slips[1:]
    pulls[:-1] += grips * slips[1:]
    return linalg.solveh_banded(band, pulls, lower=True)

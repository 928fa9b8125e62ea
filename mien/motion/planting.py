"""Keeping standing feet still and above the ground."""

import numpy as np
from scipy import linalg, signal
from scipy.ndimage import gaussian_filter1d, maximum_filter1d

from mien.motion.features import Rig
from mien.motion.legs import Legs
from mien.motion.reaching import reach
from mien.motion.routes import Route, flat, placed, route_of, slow, solid

# A point stands if it moves at under this share of the feet's mean speed, and is under this share of a leg high.
STILL, LOW = 0.55, 0.09
# How much harder a standing foot holds its place than a swinging one its path, and the pull back to that path.
GRIP, LEASH = 200.0, 0.02
# Shares of a leg's length.
FARTHEST, LARGEST_DROP = 0.3, 0.05


def steadied(features: np.ndarray, rate: float) -> np.ndarray:
    """Without the shake of noise that is new in each frame. A cubic over 0.2 s keeps the stride's peaks."""
    window = int(0.1 * rate) * 2 + 1
    if not 4 < window <= len(features):
        return features
    return gaussian_filter1d(signal.savgol_filter(features, window, 3, axis=0), rate / 50, axis=0, mode="nearest")


def carried_by_feet(
    rig: Rig, features: np.ndarray, legs: Legs, floors: np.ndarray, rate: float
) -> tuple[Route, np.ndarray]:
    """The route that the standing feet imply, and (time, leg, point) how firmly each stands on the way into a frame.

    `floors` is (time, leg, point).
    """
    places, route = rig.clip(features, rate).positions(), route_of(rig, np.asarray(features))
    feet = flat(rig, places[:, legs.feet])
    steps, drift = np.diff(feet, axis=0, prepend=2 * feet[:1] - feet[1:2]), np.zeros(len(feet), complex)
    heights = (places[:, legs.feet, rig.up] - floors).min(2, keepdims=True).clip(0)
    low = np.exp(-((heights / (LOW * _leg_length(places, legs))) ** 4))
    usual = slow(np.abs(steps).mean((1, 2)), rate)[:, None, None] + 1e-9
    for _ in range(3):
        speeds = np.abs(gaussian_filter1d(steps - drift[:, None, None], rate / 45, axis=0)) / usual
        # Of a foot's points the slowest leads, since the others roll around it.
        shares = np.exp(-30 * (speeds - speeds.min(2, keepdims=True)))
        standing = low * np.exp(-((speeds.min(2, keepdims=True) / STILL) ** 4)) * shares / shares.sum(2, keepdims=True)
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
) -> np.ndarray:
    """Bend the legs to hold the standing points. Where (time,) `freedom` is 0, nothing changes."""
    features, route = np.array(features), route_of(rig, features)
    clip = rig.clip(features, rate)
    places, freedom = clip.positions(), freedom[:, None]
    feet, length = places[:, legs.feet], _leg_length(places, legs)
    slips = (standing * np.diff(flat(rig, feet), axis=0, prepend=flat(rig, feet[:1]))).sum(2)
    shifts = np.stack([_undone(*pair, freedom[:, 0]) for pair in zip(slips.T, standing.sum(2).T)], 1)
    shifts /= (1 + (np.abs(shifts) / (FARTHEST * length)) ** 4) ** 0.25
    sunk = (floors - feet[..., rig.up]).max(2)
    settling = gaussian_filter1d(sunk * standing.sum(2) ** 2, rate / 15, axis=0)
    lifts = settling + _covering((sunk - settling).clip(0), rate)
    targets = feet[:, :, 0] + solid(rig, shifts, lifts) * freedom[..., None]
    # Where a leg would have to grow, the hips come down.
    hips, now = places[:, legs.joints[:, 0]], feet[:, :, 0]
    allowed = np.maximum(np.linalg.norm(now - hips, axis=2), 0.985 * _leg_length(places, legs, each=True))
    short = (np.linalg.norm(targets - hips, axis=2) - allowed).clip(0, LARGEST_DROP * length) * standing.sum(2)
    features[:, rig.channels(rig.carrier, "position")[rig.up]] -= _covering(short.max(1), 2 * rate) * freedom[:, 0]
    clip = rig.clip(features, rate)
    world = clip.in_world()
    for leg, (joints, hinge) in enumerate(zip(*legs)):
        reach(clip, world, joints, hinge, targets[:, leg])
    bent = np.concatenate([rig.channels(joint, "rotation") for joint in legs.joints[:, :3].ravel()])
    features[:, bent] = np.where(freedom > 0, rig.features(clip)[:, bent], features[:, bent])
    return placed(features, route)


def _leg_length(places: np.ndarray, legs: Legs, each: bool = False) -> np.ndarray:
    lengths = np.linalg.norm(np.diff(places[0, legs.joints[:, :3]], axis=1), axis=2).sum(1)
    return lengths if each else lengths.mean()


def _covering(values: np.ndarray, rate: float) -> np.ndarray:
    """A smooth curve that is hardly ever below the values."""
    return gaussian_filter1d(maximum_filter1d(values, int(rate / 15) * 2 + 1, 0), rate / 25, axis=0)


def _undone(slips: np.ndarray, standing: np.ndarray, freedom: np.ndarray) -> np.ndarray:
    """The least (time,) shifts of a foot whose changes cancel its slips. Its swings take up the difference."""
    grips = 1 + GRIP * standing[1:] ** 4
    band, pulls = np.zeros((2, len(slips))), np.zeros(len(slips), complex)
    band[0] = LEASH + np.r_[grips, 0] + np.r_[0, grips] + 1e6 * (freedom == 0)
    band[1, :-1] = -grips
    pulls[1:] -= grips * slips[1:]
    pulls[:-1] += grips * slips[1:]
    return linalg.solveh_banded(band, pulls, lower=True)

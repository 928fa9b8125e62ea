"""Cutting a cycle out of a longer run."""

import numpy as np

from mien.motion.features import Rig
from mien.motion.routes import Route, along, route_of

# Seconds over which poses are compared and the seam is faded.
SEAM = 0.25
# A loop may differ from the length asked by this many seconds, which is over half of a slow stride.
LEEWAY = 0.9


def cut_loop(frames: np.ndarray, scale: np.ndarray, n_frames: int, rate: float) -> np.ndarray:
    """About `n_frames` of (time, feature) frames, whose first follows its last. `scale` is each feature's size."""
    seam = max(2, round(SEAM * rate))
    leeway = round(LEEWAY * rate)
    poses = frames[:, scale > 0] / scale[scale > 0]
    lengths = np.arange(max(n_frames - leeway, round(0.5 * rate), seam), max(n_frames, seam) + leeway + 1)
    best = []
    for length in lengths:
        apart = np.convolve(((poses[length:] - poses[:-length]) ** 2).sum(1), np.ones(seam), "valid")
        best.append((apart.min() * (1 + ((length - n_frames) / leeway) ** 2), length, apart.argmin()))
    _, length, start = min(best)
    loop = frames[start : start + length].copy()
    share = np.linspace(0, 1, seam + 2)[1:-1, None]
    loop[:seam] += (1 - share**2 * (3 - 2 * share)) * (frames[start + length :][:seam] - loop[:seam])
    return loop


def on_the_spot(rig: Rig, frames: np.ndarray, wanted: Route) -> np.ndarray:
    """The frames with the travel along `wanted` taken out, and the sway around it left in."""
    route = route_of(rig, frames)
    turned = wanted.headings - wanted.headings[0]
    places = (route.places - wanted.places) * np.exp(-1j * turned)
    return along(rig, frames, Route(places - places.mean(), route.headings - turned))

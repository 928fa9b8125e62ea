"""A long gap in motion, filled from the stretches of real moments that best meet both of its ends."""

import numpy as np
from scipy.interpolate import make_interp_spline
from scipy.ndimage import gaussian_filter1d, minimum_filter1d
from scipy.special import softmax

from mien.animation.moments.performer import Performer, played
from mien.animation.moments.stage import Stage
from mien.animation.requests import Made, Request
from mien.motion.features import Rig

# Seconds on each side that are compared.
MATCHED = 0.15
PACES = np.geomspace(0.7, 1.4, 15)
# Seconds in which a miss in velocity at an end fades.
COASTING = 0.2
# A stretch that is a second too long or short costs this many times more: it may have a step too many or too few.
# One that costs this share more than the best counts 1 / e.
HURRY, SHARPNESS = 8.0, 0.3
N_AVERAGED = 12
# A gap of over these seconds may need jumps between moments, so free runs are tried too.
LONG, N_RUNS = 1.2, 16


def bridged(
    stage: Stage,
    frames: np.ndarray,
    gap: slice,
    weights: np.ndarray,
    rng: np.random.Generator | None,
) -> Made:
    """The gap's frames and contacts. `frames` has them roughly filled, and `weights` is (time, class).

    With `rng` it is one draw, and otherwise a mean.
    """
    moments = stage.moments
    rate = stage.rate
    count = gap.stop - gap.start
    width = max(2, round(MATCHED * rate))
    before = frames[max(0, gap.start - width - 2) : gap.start]
    after = frames[gap.stop : gap.stop + width]
    parts = [(moments.frames, moments.standing, moments.keys, moments.stops)]
    if count > min(LONG * rate, moments.lengths.max() / 2) or np.ptp(weights[gap], axis=0).any():
        length = int(count * PACES.max()) + 2 * width
        wishes = weights[np.arange(gap.start, gap.start + length).clip(max=len(weights) - 1)]
        wishes = gaussian_filter1d(wishes, count / 6, axis=0, mode="nearest")
        parts += _runs(stage, before, wishes, rng or np.random.default_rng(0))
    library, standing, keys, stops = map(np.concatenate, zip(*parts))
    opening = _misses(keys[::-1], stage.keys_of(before)[::-1][:width])[::-1]
    closing = _misses(keys, stage.keys_of(after))
    firsts = np.arange(len(keys))
    spans = np.unique(np.round((count + 1) * PACES)).astype(int)
    lasts = firsts + spans[:, None]
    costs = opening + closing[lasts.clip(max=len(keys) - 1)] + 1e-12
    costs *= 1 + HURRY * ((spans[:, None] - count - 1) / rate) ** 2
    costs[lasts >= stops] = np.inf
    best = costs.min(0)
    # Neighbours of a good stretch are the same stretch.
    chosen = np.flatnonzero((best == minimum_filter1d(best, width)) & np.isfinite(best))
    chosen = chosen[np.argsort(best[chosen])[:N_AVERAGED]]
    shares = softmax(-best[chosen] / best[chosen[0]] / SHARPNESS)
    runs = []
    feet = []
    are_moves = np.zeros(frames.shape[1], bool)
    if stage.gait:
        are_moves[Rig.from_layout(stage.schema.layout).moves] = True
    for first, span in zip(chosen, spans[costs[:, chosen].argmin(0)]):
        times = np.linspace(0, span, count + 2)
        run = make_interp_spline(np.arange(span + 1), library[first : first + span + 1], min(3, span))(times)
        runs.append(_met(run, before, after, are_moves, rate))
        feet.append(standing[first + times[1:-1].round().astype(int)])
    # Stretches that took another number of steps would average to a glide.
    apart = np.array([stage.keys_of(run) for run in runs])
    moved = np.mean((apart[0] - apart[0].mean(0)) ** 2) + 1e-12
    if stage.gait and stage.gait.velocity(weights[gap]).any():
        shares *= ((apart - apart[0]) ** 2).mean((1, 2)) < 0.5 * moved
    shares = shares / shares.sum() if rng is None else rng.multinomial(1, shares / shares.sum())
    return Made(np.tensordot(shares, runs, 1), np.tensordot(shares, np.array(feet, float), 1))


def _runs(stage: Stage, before: np.ndarray, weights: np.ndarray, rng: np.random.Generator) -> list[tuple]:
    """Free runs from `before`, each as a further clip of the library."""
    request = Request.free(weights)
    stop = len(stage.moments)
    clips = []
    covariates = np.full((1, stage.schema.n_covariates), np.nan)
    for _ in range(N_RUNS):
        frames, standing = played(Performer(stage, rng, before if len(before) else None), covariates, 1.0, request)
        assert standing is not None
        frames = np.r_[before, frames]
        standing = np.r_[standing[:1].repeat(len(before), 0), standing]
        stop += len(frames)
        clips.append((frames, standing, stage.keys_of(frames), np.full(len(frames), stop)))
    return clips


def _misses(keys: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """(moment,) how far the keys from each moment on are from the (time, k) ones that are wanted."""
    rows = np.arange(len(keys))
    total = np.zeros(len(keys))
    for lag, key in enumerate(wanted):
        total += ((keys - key) ** 2).sum(1)[(rows + lag).clip(max=len(keys) - 1)]
    return total


def _met(run: np.ndarray, before: np.ndarray, after: np.ndarray, are_moves: np.ndarray, rate: float) -> np.ndarray:
    """A run without its two end frames, shifted so that those would be the real ones, with their velocities.

    Steps and turns, which `are_moves`, are velocities already.
    """
    time = np.arange(len(run), dtype=float)[:, None]
    filled = run.copy()
    sides = (before[::-1], run, time), (after, run[::-1], time[::-1])
    ends = [side for side in sides if len(side[0])]
    for real, made, at in ends:
        share = 1 - at / (len(run) - 1)
        coasting = np.exp(-at / (COASTING * rate)) * share**2
        filled += (real[0] - made[0]) * np.where(are_moves, coasting**2, share**2 * (3 - 2 * share))
        if len(real) > 1:
            filled += (real[0] - real[1] - made[1] + made[0]) * at * coasting * ~are_moves
    return filled[1:-1]

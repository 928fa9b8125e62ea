"""A long gap in a walk, filled by the free runs from its start that best meet its end."""

import copy
from collections.abc import Callable

import numpy as np
from scipy.interpolate import CubicSpline

from mien.animation.animator import Animator
from mien.animation.controls import label_weights
from mien.animation.mending import Gap
from mien.animation.running import onward
from mien.core import generation
from mien.core.network import Network
from mien.data.windows import Corpus
from mien.motion import planting, routes

N_CHAINS, N_AVERAGED, MOST_CELLS = 200, 6, 20_000_000
PACES = np.linspace(0.8, 1.25, 19)
# Seconds after a gap that a run must match, and in which a miss at its edge fades.
MATCHED, FADING = 0.3, 0.3


def run_across(animator: Animator, sampler: Network, as_read: Callable[[Corpus], Corpus], long_gap: Gap) -> np.ndarray:
    """(gap, feature) frames. `as_read` gives a corpus as the sampler reads it."""
    corpus, row, frames, gap, ends, _, rng, generator = long_gap
    rig = animator.rig
    rate = animator.rate
    schema = sampler.schema
    count = gap.stop - gap.start
    after = np.asarray(corpus.arrays[row][gap.stop : gap.stop + round(MATCHED * rate)])
    n_steps = int((count + len(after)) * PACES.max()) + 3
    steps, turns = routes.moves(rig, np.asarray(corpus.arrays[row]))
    near = np.r_[max(0, gap.start - round(rate)) : gap.start, gap.stop : min(len(frames), gap.stop + round(rate))]
    near = near[~np.isnan(steps[near] + turns[near])]
    weights = label_weights(corpus, row)[np.minimum(gap.start + np.arange(n_steps), len(frames) - 1)]
    speed = abs(steps[near].mean()) if len(near) else np.abs(animator.gait.velocity(weights[0]))
    turn = np.angle(np.exp(1j * np.diff(ends.headings)[0])) / count if ends else 0.0
    own = copy.copy(corpus)
    steady = routes.with_moves(
        rig,
        frames,
        *(
            np.where(np.isnan(part), usual, part)
            for part, usual in (
                (steps, speed * np.exp(1j * np.angle(animator.gait.velocity(weights[0])))),
                (turns, turn),
            )
        ),
    )
    own.arrays = [steady if index == row else array for index, array in enumerate(corpus.arrays)]
    own = as_read(own.cut(corpus.whole()[row : row + 1]))
    given = own.covariates[0][np.minimum(gap.start + np.arange(n_steps), gap.stop - 1)]
    side = generation.side_of(sampler.pair.model, weights[:, : len(schema.classes)], given)
    side = side.expand(int(np.clip(MOST_CELLS // (n_steps * frames.shape[1]), 2, N_CHAINS)), -1, -1)
    if gap.start:
        runs = onward(sampler, own, (0, gap.start), side, 0.0, generator)
    else:
        runs = generation.frames_from_scratch(sampler, side, 0.0, generator)
    spline = CubicSpline(np.arange(1, n_steps + 1), runs, 1)
    times = np.arange(1, count + len(after) + 1)
    costs = np.array([np.nansum((spline(pace * times[count:]) - schema.encode(after)) ** 2, (1, 2)) for pace in PACES])
    costs = (costs + 1e-9) * (1 + 5 * (PACES[:, None] - 1) ** 2)
    chains = np.argsort(costs.min(0))[:N_AVERAGED]
    found = np.array([CubicSpline(spline.x, runs[chain])(PACES[costs[:, chain].argmin()] * times) for chain in chains])
    # Runs that took another number of steps would average to a glide.
    apart = ((found - found[0]) ** 2).mean((1, 2))
    alike = (apart < 0.5 * found[0].var(0).mean()) if rng is None else np.arange(len(found)) == 0
    run = planting.steadied(schema.decode(found[alike | (apart == 0)].mean(0)), rate)
    return _meeting(run, frames, gap, rate)


def _meeting(run: np.ndarray, frames: np.ndarray, gap: slice, rate: float) -> np.ndarray:
    """The run's first frames, shifted near each end to meet the real frames there."""
    count = gap.stop - gap.start
    share = (np.arange(1, count + 1) / (count + 1))[:, None]
    filled = run[:count].copy()
    if gap.start:
        miss = frames[gap.start - 1] + (frames[gap.start - 1] - frames[max(0, gap.start - 2)]) - run[0]
        filled += miss * (1 - share) * np.exp(-np.arange(count)[:, None] / (FADING * rate))
    if len(run) > count:
        filled += (frames[gap.stop] - run[count]) * share * np.exp(-np.arange(count)[::-1, None] / (FADING * rate))
    return filled

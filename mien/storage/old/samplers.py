"""The generator of model files up to version 4, whose second network runs free and keeps no moments."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from scipy.interpolate import CubicSpline
from torch import Generator, Tensor

from guides import Pair
from mien.animation.animator import Animator
from mien.animation.controls import label_weights
from mien.animation.figure import Figure
from mien.animation.mending import Gap
from mien.animation.requests import Made
from mien.core import generation
from mien.core.free_runs import Occasion
from mien.core.generation import Origin, side_of
from mien.core.network import Network
from mien.data.sequences import Sequences
from mien.data.windows import Corpus
from mien.motion import planting, routes
from ppl_models.sampling import Past
from ppl_models.site import uniform

N_CHAINS, N_AVERAGED, MOST_CELLS = 200, 6, 20_000_000
PACES = np.linspace(0.8, 1.25, 19)
# Seconds after a gap that a run must match, and in which a miss at its edge fades.
MATCHED, FADING = 0.3, 0.3


@dataclass(frozen=True)
class StoredSampler(Figure):
    second: Network

    @property
    def sampler(self) -> Network:
        return self.second

    def sample(self, weights: np.ndarray, occasion: Occasion) -> np.ndarray:
        """Straight on, at each style's usual speed."""
        n_lacking = self.second.pair.shape.n_covariates - occasion.covariates.shape[1]
        side = side_of(self.second.pair.model, weights, np.pad(occasion.covariates, ((0, 0), (0, n_lacking))))
        if not (prime := occasion.prime):
            return self._from_scratch(side, occasion)
        frames = onward(self.second, prime, (0, prime.lengths[0]), side, occasion.temperature, occasion.generator)
        return self.second.schema.decode(frames)

    def live(self, weights: np.ndarray, occasion: Occasion, origin: Origin, recent: Sequences | None) -> Any:
        if recent:
            clip = self._as_read(Corpus(recent, self.network.schema))
            side = side_of(self.second.pair.model, weights, clip.covariates[0][None, -1:])
            history = history_at(self.second.pair, clip, (0, clip.lengths[0]), side, occasion.generator)
            origin = origin._replace(history=history)
        # The second network has no transforms of its own.
        plain = Figure(replace(self.second, schema=self.network.schema), self.gait)
        return plain.live(weights, occasion, origin, recent)

    def _across(self, gap: Gap) -> Made | None:
        return Made(run_across(self.animator, self.second, self._as_read, gap)) if gap.travels else None


def onward(
    sampler: Network, corpus: Corpus, end: tuple[int, int], side: Tensor, temperature: float, generator: Generator
) -> np.ndarray:
    """Encoded (chain, time, channel) frames that follow a clip's first frames; `end` has its row and their number."""
    history = history_at(sampler.pair, corpus, end, side, generator)
    return generation.frames_after(sampler, history, side, temperature, generator)


@torch.no_grad()
def history_at(pair: Pair, corpus: Corpus, end: tuple[int, int], side: Tensor, generator: Generator) -> Past:
    """Where chains stand after those frames. Unknown labels are those that `side` starts with."""
    row, length = end
    batch = corpus.batch(pair.model, np.array([[row, max(0, length - generation.TAIL), length]]))
    batch = replace(batch, side=pair.under(batch, side[:, :1, 1 : 1 + pair.shape.n_classes]))
    hidden = pair.guide.draw(batch, uniform((*batch.shape, pair.shape.n_units), side, generator))[:, 0]
    return generation.history_after(pair.model, batch.frames, hidden, length == 1)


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
    one_clip = copy.copy(corpus)
    usual_step = speed * np.exp(1j * np.angle(animator.gait.velocity(weights[0])))
    steps = np.where(np.isnan(steps), usual_step, steps)
    steady = routes.with_moves(rig, frames, steps, np.where(np.isnan(turns), turn, turns))
    one_clip.arrays = [steady if index == row else array for index, array in enumerate(corpus.arrays)]
    one_clip = as_read(one_clip.cut(corpus.whole()[row : row + 1]))
    given = one_clip.covariates[0][np.minimum(gap.start + np.arange(n_steps), gap.stop - 1)]
    side = generation.side_of(sampler.pair.model, weights[:, : len(schema.classes)], given)
    side = side.expand(int(np.clip(MOST_CELLS // (n_steps * frames.shape[1]), 2, N_CHAINS)), -1, -1)
    if gap.start:
        runs = onward(sampler, one_clip, (0, gap.start), side, 0.0, generator)
    else:
        runs = generation.frames_from_scratch(sampler, side, 0.0, generator)
    spline = CubicSpline(np.arange(1, n_steps + 1), runs, 1)
    times = np.arange(1, count + len(after) + 1)
    costs = np.array([np.nansum((spline(pace * times[count:]) - schema.encode(after)) ** 2, (1, 2)) for pace in PACES])
    costs = (costs + 1e-9) * (1 + 5 * (PACES[:, None] - 1) ** 2)
    chains = np.argsort(costs.min(0))[:N_AVERAGED]
    chosen = np.array([CubicSpline(spline.x, runs[chain])(PACES[costs[:, chain].argmin()] * times) for chain in chains])
    # Runs that took another number of steps would average to a glide.
    apart = ((chosen - chosen[0]) ** 2).mean((1, 2))
    alike = (apart < 0.5 * chosen[0].var(0).mean()) if rng is None else np.arange(len(chosen)) == 0
    run = planting.steadied(schema.decode(chosen[alike | (apart == 0)].mean(0)), rate)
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

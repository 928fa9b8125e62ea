"""Steering a network's free run, and going on from a real clip."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
from scipy.interpolate import CubicSpline
from torch import Generator, Tensor

from guides import Pair
from mien.animation.animator import Animator
from mien.animation.requests import Made, Request
from mien.core import generation
from mien.core.network import Network
from mien.data.windows import Corpus
from mien.motion import routes
from ppl_models.sampling import Past
from ppl_models.site import uniform

# Told the very same turn all the time, the network keeps to the few real moments that had it, and moves too little.
# So in an unsteered run its turn wavers by this share of the clips' own, which is then taken out of the root.
WAVERING = 0.8
Run = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""From the (time,) frame of the request that each stands for, and (time, 2) controls, to (time, feature) frames."""


def paced(animator: Animator, run: Run, request: Request) -> Made:
    """The network is asked only for what its style's clips did.

    Half of any further speed comes from the pace of the steps, and any further turn is added to the root.
    """
    gait, rig = animator.gait, animator.rig
    times, weights, speeds, turns, roaming, is_free = request
    usual = np.abs(gait.velocity(weights))
    known, asked = gait.within_reach(weights, speeds, turns + is_free * WAVERING * roaming)
    controls = gait.controls(weights, known, asked)
    pace = np.where(usual > 0, np.sqrt((speeds + 1e-9) / (known + 1e-9)).clip(0.3, 2), 1)
    if np.allclose(pace, 1):
        frames = run(times, controls)
    else:
        clock = pace.cumsum() - pace[0]
        rows = np.searchsorted(clock, np.arange(int(clock[-1]) + 2)).clip(max=len(clock) - 1)
        frames = CubicSpline(np.arange(len(rows)), run(times[rows], controls[rows]))(clock)
    steps, own = (pace * part for part in routes.moves(rig, frames))
    return Made(routes.with_moves(rig, frames, steps, own + turns - pace * asked))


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

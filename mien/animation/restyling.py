"""The same performance in another style: one style's hidden units under another's emission."""

import numpy as np
import torch
from scipy.ndimage import gaussian_filter1d
from torch import Tensor

from mien.animation.animator import Animator
from mien.animation.controls import with_controls
from mien.animation.requests import Made
from mien.core import scoring
from mien.core.families.base import batch_of, unit_means
from mien.core.fitted import Fitted
from mien.core.generation import side_of
from mien.data.windows import Corpus
from mien.moments.detail import detail_for
from mien.moments.library import STEADYING
from mien.motion import routes
from mien.motion.contacts import treadmill
from ppl_models import TSBN
from ppl_models.layers import pushed


@torch.no_grad()
def restyle(fitted: Fitted, corpus: Corpus, weights: list[np.ndarray], plant: bool) -> list[np.ndarray]:
    """Each sequence under its (time, class) `weights`, in the user's units. The corpus has no gaps."""
    corpus, sampler = scoring.with_likely_labels(fitted, corpus), fitted.sampler or fitted
    if fitted.openings.size:
        return [_on_opening(fitted, corpus, row, target) for row, target in enumerate(weights)]
    own, model, found = with_controls(fitted, corpus), sampler.pair.model, []
    for row, (means, target) in enumerate(zip(scoring.unit_means(sampler, own), weights)):
        batch = own.batch(model, np.array([[row, 0, 1]]))
        side, hidden = side_of(model, target, own.covariates[row])[None], model.emission.tensor(means)[None]
        if sampler.moments:
            frames = _from_moments(fitted, own, row, means, target)
            found.append(
                _on_route(Animator(fitted), corpus.arrays[row], frames, target, plant) if fitted.gait else frames
            )
            continue
        history = model.emission.remembered(batch.frames).repeat(1, 1, model.shape.order)
        if len(centres := sampler.pair.guide.centres):
            history = history + (side[:, :1] - batch.side) @ centres[:, model.shape.n_channels :]
        # The new style may never have met these states of the units. Reading the result once more, as that style,
        # finds the nearest ones that it knows.
        draft = _emitted(model, hidden, side, history)
        frames = _emitted(model, unit_means(sampler, batch_of(sampler, draft, side)), side, history)
        frames = corpus.transformed.undone(row, frames)
        found.append(_on_route(Animator(fitted), corpus.arrays[row], frames, target, plant) if fitted.gait else frames)
    return found


def _from_moments(fitted: Fitted, corpus: Corpus, row: int, means: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The network's frames from (time, unit) `means`, with the detail of the moments that are most like them."""
    assert fitted.sampler and fitted.sampler.moments
    sampler, stage, moments = fitted.sampler, fitted.sampler.stage, fitted.sampler.moments
    side = side_of(sampler.pair.model, weights, corpus.covariates[row])[None]
    sides = side[0].numpy(force=True)

    def emitted(means: np.ndarray) -> np.ndarray:
        units = gaussian_filter1d(means[:, : moments.units.shape[1]], STEADYING * stage.rate, axis=0)
        return stage.emitted(np.c_[units - units.mean(0), np.ones(len(units))], sides)

    # The new style may never have met these states of the units. Reading the result once more, as that style,
    # finds the nearest ones that it knows.
    draft = sampler.schema.encode(emitted(means))
    frames = emitted(unit_means(sampler, batch_of(sampler, draft, side))[0].numpy(force=True))
    return frames + detail_for(stage, fitted.keys_of(frames), weights)


def _on_opening(fitted: Fitted, corpus: Corpus, row: int, weights: np.ndarray) -> np.ndarray:
    """Around a local level, a style is a level and a season. The sequence's own errors are played on those of each."""
    frames, transforms = corpus.values(row, 0, len(weights)), fitted.schema.transforms
    frames[0] = 0
    styles = np.flatnonzero(weights.any(0))
    runs = [transforms.inverse(frames[None], corpus.covariates[row], fitted.opening_states[i])[0][0] for i in styles]
    return np.einsum("tc,ctm->tm", weights[:, styles], runs)


def _emitted(model: TSBN, hidden: Tensor, side: Tensor, history: Tensor) -> np.ndarray:
    """(time, channel) frames without noise, from (1, time, unit) states."""
    emission, steps = model.emission, []
    middle = history.new_full((1, 1, model.shape.n_channels), 0.5)
    for units, now in zip(model.lowest(hidden).split(1, 1), side.split(1, 1)):
        steps.append(emission.draw(units, emission.following(history), now, middle))
        history = pushed(history, emission.features(steps[-1]))
    return torch.cat(steps, 1)[0].numpy(force=True)


def _on_route(
    animator: Animator, source: np.ndarray, frames: np.ndarray, weights: np.ndarray, plant: bool
) -> np.ndarray:
    """It starts and turns as the source does, and goes as far as its own strides take it."""
    rig, rate, route = animator.rig, animator.rate, routes.route_of(animator.rig, source)
    frames = animator.with_still_channels(frames, source)
    (steps, turns), own = routes.moves(rig, frames), routes.moves(rig, source)[1]
    frames = routes.with_moves(rig, frames, steps, turns + routes.slow(own - turns, rate))
    frames = animator.finished(Made(frames), weights, None, animator.travelling(weights), plant)
    if treadmill(rig, source, rate):
        frames = routes.with_moves(rig, frames, *routes.moves(rig, source))
    return routes.placed(np.asarray(frames), routes.travelled(*routes.moves(rig, frames), *route.take(0)))

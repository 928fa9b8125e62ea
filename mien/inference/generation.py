"""Free runs: samples and forecasts, and the damping that keeps them near the data."""

import copy
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Generator, Tensor

from guides import Pair
from mien.data.memory import Memory
from mien.data.windows import Corpus
from mien.fitted import Fitted
from mien.linear.ridge import interpolated
from mien.motion.features import Rig
from mien.motion.gait import Gait, speed_and_turn
from ppl_models import TSBN, generate
from ppl_models.batch import Frames
from ppl_models.layers import CENTRE, pushed
from ppl_models.sampling import Past
from ppl_models.site import uniform

# Noise that is independent from frame to frame shows as shaking.
DAMPED_TEMPERATURE = 0.7
TAIL = 64
UNDAMPED_STEPS = 16
LARGEST_ROOT = 0.998
DAMPINGS = (1.0, 0.995, 0.99, 0.98, 0.96, 0.93, 0.9, 0.85, 0.8, 0.7, 0.6, 0.4, 0.2, 0.0)


def side_of(model: TSBN, weights: np.ndarray, covariates: np.ndarray) -> Tensor:
    """(..., n_side) from label weights and covariates whose leading shapes broadcast."""
    parts = [np.ones(1), weights, covariates]
    leading = np.broadcast_shapes(*(part.shape[:-1] for part in parts))
    return model.emission.tensor(np.concatenate([np.broadcast_to(p, (*leading, p.shape[-1])) for p in parts], -1))


def usual_temperature(fitted: Fitted) -> float:
    return DAMPED_TEMPERATURE if fitted.pair.shape.past.runs_free else 1.0


def from_scratch(fitted: Fitted, side: Tensor, temperature: float, generator: Generator) -> np.ndarray:
    """Encoded (chain, time, channel) frames. Real-valued chains first run unseen, to leave the mean pose."""
    model = fitted.pair.model
    skipped = model.emission.burn_in
    side = torch.cat([side[:, :1].expand(-1, skipped, -1), side], 1)
    frames = generate(model, side, temperature=temperature, damping=fitted.tuning.damping, generator=generator)
    found, memory = frames[:, skipped:].numpy(force=True), fitted.schema.memory
    return remembering(memory.settled, found[:1, :0], found, side[:, skipped:]) if memory else found


def remembering(memory: Memory, past: np.ndarray, residuals: np.ndarray, side: Tensor) -> np.ndarray:
    """Encoded (chain, time, channel) frames from the network's, after the levels in `past`."""
    covariates = side[..., side.shape[-1] - len(memory.effects) :].numpy(force=True)
    return memory.to_values(memory.run(past, residuals), covariates)


@torch.no_grad()
def onward(
    fitted: Fitted,
    corpus: Corpus,
    end: tuple[int, int],
    side: Tensor,
    temperature: float,
    generator: Generator,
    mirrored: bool = False,
) -> np.ndarray:
    """Encoded (chain, time, channel) frames that follow a sequence's first frames; `end` has its row and their number.

    Its unknown labels are those that `side` starts with.
    """
    levels = corpus.recalled(*end).levels if fitted.schema.memory else None
    past = past_at(fitted.pair, corpus, end, side[:1] if fitted.is_linear else side, generator)
    return run_on(fitted, past, levels, side, temperature, generator, mirrored)


@torch.no_grad()
def past_at(pair: Pair, corpus: Corpus, end: tuple[int, int], side: Tensor, generator: Generator) -> Past:
    row, length = end
    batch = corpus.batch(pair.model, np.array([[row, max(0, length - TAIL), length]]))
    batch = replace(batch, side=pair.under(batch, side[:, :1, 1 : 1 + pair.shape.n_classes]))
    hidden = pair.guide.draw(batch, uniform((*batch.shape, pair.shape.n_units), side, generator))[:, 0]
    return past_after(pair.model, batch.frames, hidden, length == 1)


def past_after(model: TSBN, frames: Frames, hidden: Tensor, is_first: bool) -> Past:
    """Where chains stand after one sequence's `frames`, and their (chain, time, unit) `hidden` states."""
    shape, last = model.shape, model.emission.remembered(frames)[:, -1]
    recent = torch.nn.functional.pad(hidden - CENTRE, (0, 0, shape.order, 0))[:, -shape.order :]
    history = last.repeat(1, shape.order) if is_first and shape.is_real else pushed(frames.history[:, -1], last)
    return Past(history.expand(len(hidden), -1), tuple(part.flatten(1) for part in recent.split(shape.n_hidden, -1)))


def run_on(
    fitted: Fitted,
    past: Past,
    levels: np.ndarray | None,
    side: Tensor,
    temperature: float,
    generator: Generator,
    mirrored: bool,
) -> np.ndarray:
    """Encoded (chain, time, channel) frames from the network's `past` and the long memory's `levels`."""
    model, memory, damping = fitted.pair.model, fitted.schema.memory, fitted.tuning.damping
    temperature *= float(memory.widening) if memory else 1
    options: dict[str, Any] = {
        "temperature": temperature,
        "damping": damping,
        "grace": UNDAMPED_STEPS,
        "mirrored": mirrored,
    }
    frames = generate(model, side, past, generator=generator, linear=fitted.is_linear, **options).numpy(force=True)
    return frames if memory is None or levels is None else remembering(memory, levels[None], frames, side)


def draw_labels(chances: np.ndarray, n_draws: int, rng: np.random.Generator) -> np.ndarray:
    """One-hot (draw, 1, class) labels."""
    return rng.multinomial(1, chances / chances.sum(), (n_draws, 1)) if len(chances) else np.zeros((n_draws, 1, 0))


@torch.no_grad()
def find_damping(model: TSBN, peak: float) -> float:
    """The least damping under which the autoregression is stable and free runs keep the data's size.

    Hidden units and variances are bounded, so a stable autoregression cannot diverge. `peak` is the
    largest standardised value in the data.
    """
    shape = model.shape
    if not shape.is_real or not shape.learns_from_history:
        return 1.0
    labels = np.eye(shape.n_classes)[:: 1 + shape.n_classes // 16] if shape.n_classes else np.zeros((1, 0))
    side = side_of(model, labels[:, None], np.zeros(shape.n_covariates))
    most = min(1.0, LARGEST_ROOT / _largest_root(model, side if shape.past.by_style else side[:1]))
    side = side.expand(-1, max(600, 3000 // len(side)), -1)
    for damping in (most, *(value for value in DAMPINGS if value < most)):
        frames = generate(model, side, damping=damping, generator=Generator().manual_seed(0))
        if frames.square().mean().sqrt() < 1.3 and frames.abs().max() < max(6.0, 1.25 * peak):
            break
    return damping


def _largest_root(model: TSBN, side: Tensor) -> float:
    """The growth per frame of the emission's linear part, by power iteration."""
    shape, emission = model.shape, model.emission
    units = side.new_zeros(len(side), 1, shape.n_hidden[0])
    history = uniform((len(side), 1, shape.order * shape.n_channels), side, Generator().manual_seed(0))
    rest = emission.mean(units, emission.following(0 * history), side, units)
    growth = side.new_zeros(len(side), 1, 1)
    for step in range(1500):
        history = pushed(history, emission.mean(units, emission.following(history), side, units) - rest)
        size = history.norm(dim=-1, keepdim=True).clamp(min=1e-20)
        history = history / size
        growth += size.log() * (step >= 500) / 1000
    return max(float(growth.max().exp()), 1e-3)


def label_weights(corpus: Corpus, row: int) -> np.ndarray:
    """(time, class) one-hot known labels, with one class for a model that has none."""
    return np.eye(max(1, len(corpus.schema.classes)))[corpus.frame_labels(row, 0, corpus.lengths[row])]


def with_controls(fitted: Fitted, corpus: Corpus) -> Corpus:
    """A labelled corpus as the sampler reads it: for motion, with the clips' own speed and turn as covariates.

    These are smoothed over later frames too, so only the sampler, which scores nothing, ever sees them.
    """
    sampler = fitted.sampler or fitted
    if not fitted.gait or sampler.pair.shape.n_covariates == fitted.pair.shape.n_covariates:
        return corpus
    return controlled(corpus, fitted.gait)


def controlled(corpus: Corpus, gait: Gait) -> Corpus:
    steered, schema = copy.copy(corpus), corpus.schema
    rig, steered.covariates = Rig.from_layout(schema.layout), []
    for row, array in enumerate(corpus.arrays):
        controls = gait.controls(
            label_weights(corpus, row),
            *speed_and_turn(rig, interpolated(np.asarray(array)), schema.layout.frame_rate or 1),
        )
        steered.covariates.append(np.c_[corpus.frame_covariates(row, 0, len(array)), controls])
    steered.schema = replace(
        schema,
        covariate_centre=np.r_[schema.covariate_centre, 0, 0],
        covariate_scale=np.r_[schema.covariate_scale, 1, 1],
    )
    return steered

"""Free runs: samples and forecasts, and the damping that keeps them near the data."""

from dataclasses import replace

import numpy as np
import torch
from torch import Generator, Tensor

from mien.data.windows import Corpus
from mien.fitted import Fitted
from mien.inference import sweep
from mien.inference.scoring import beliefs
from ppl_models import TSBN, generate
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
    return frames[:, skipped:].numpy(force=True)


@torch.no_grad()
def onward(
    fitted: Fitted, corpus: Corpus, row: int, side: Tensor, temperature: float, generator: Generator
) -> np.ndarray:
    """Encoded (chain, time, channel) frames after a sequence. Its unknown labels are those that `side` starts with."""
    pair, length = fitted.pair, corpus.lengths[row]
    shape, emission = pair.shape, pair.model.emission
    batch = corpus.batch(pair.model, np.array([[row, max(0, length - TAIL), length]]))
    batch = replace(batch, side=pair.under(batch, side[:, :1, 1 : 1 + shape.n_classes]))
    hidden = pair.guide.draw(batch, uniform((*batch.shape, shape.n_units), side, generator))[:, 0] - CENTRE
    recent = torch.nn.functional.pad(hidden, (0, 0, shape.order, 0))[:, -shape.order :]
    frames = batch.frames
    last = emission.remembered(frames)[:, -1]
    history = last.repeat(1, shape.order) if length == 1 and shape.is_real else pushed(frames.history[:, -1], last)
    past = Past(history.expand(len(side), -1), tuple(part.flatten(1) for part in recent.split(shape.n_hidden, -1)))
    options = {"temperature": temperature, "damping": fitted.tuning.damping}
    return generate(pair.model, side, past, grace=UNDAMPED_STEPS, generator=generator, **options).numpy(force=True)  # type: ignore[arg-type]


def last_labels(fitted: Fitted, corpus: Corpus) -> np.ndarray:
    """(sequence, class): the chance of each label in the frame after each sequence."""
    n_classes = fitted.pair.shape.n_classes
    chances = np.array([labels[-1] for labels in corpus.labels])[:, None] == np.arange(n_classes)
    if chances.any(1).all() or not n_classes:
        return chances.astype(float)
    found = sweep.sweep(fitted.pair, corpus, sweep.evidence, 2)
    return np.array(
        [known if known.any() else beliefs(fitted, terms)[-1] for known, (terms,) in zip(chances, found)], float
    )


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

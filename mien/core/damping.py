"""The damping that keeps free runs near the data, where no local level does."""

import numpy as np
import torch
from torch import Generator, Tensor

from mien.core.generation import side_of
from mien.data.windows import Corpus, even_pieces
from ppl_models import TSBN, generate
from ppl_models.layers import pushed
from ppl_models.site import uniform

LARGEST_ROOT, FULL_TRIALS = 0.998, 1000
DAMPINGS = (1.0, 0.995, 0.99, 0.98, 0.96, 0.93, 0.9, 0.85, 0.8, 0.7, 0.6, 0.4, 0.2, 0.0)


@torch.no_grad()
def find_damping(model: TSBN, corpus: Corpus) -> float:
    """The least damping under which the autoregression is stable and free runs keep the data's size.

    Hidden units and variances are bounded, so a stable autoregression cannot diverge.
    """
    shape = model.shape
    if not shape.is_real or not shape.past.learned:
        return 1.0
    peak = max(float(np.abs(np.nan_to_num(piece)).max()) for piece in even_pieces(corpus, corpus.whole()))
    labels = np.eye(shape.n_classes)[:: 1 + shape.n_classes // 16] if shape.n_classes else np.zeros((1, 0))
    side = side_of(model, labels[:, None], np.zeros(shape.n_covariates))
    # A frame's work grows with the square of the channels, so the widest models get shorter trials.
    effort = min(1.0, (FULL_TRIALS / shape.n_channels) ** 2)
    most = min(1.0, LARGEST_ROOT / _largest_root(model, side if shape.past.by_style else side[:1], round(500 * effort)))
    side = side.expand(-1, round(effort * max(600, 3000 // len(side))), -1)
    for damping in (most, *(value for value in DAMPINGS if value < most)):
        frames = generate(model, side, damping=damping, generator=Generator().manual_seed(0))
        if frames.square().mean().sqrt() < 1.3 and frames.abs().max() < max(6.0, 1.25 * peak):
            break
    return damping


def _largest_root(model: TSBN, side: Tensor, n_unseen: int) -> float:
    """The growth per frame of the emission's linear part, by power iteration."""
    shape, emission = model.shape, model.emission
    units = side.new_zeros(len(side), 1, shape.n_hidden[0])
    history = uniform((len(side), 1, shape.order * shape.n_channels), side, Generator().manual_seed(0))
    rest = emission.mean(units, emission.following(0 * history), side, units)
    growth = side.new_zeros(len(side), 1, 1)
    for step in range(3 * n_unseen):
        history = pushed(history, emission.mean(units, emission.following(history), side, units) - rest)
        size = history.norm(dim=-1, keepdim=True).clamp(min=1e-20)
        history = history / size
        if step >= n_unseen:
            growth += size.log() / (2 * n_unseen)
    return max(float(growth.max().exp()), 1e-3)

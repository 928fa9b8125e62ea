"""Whether a fit keeps its hidden units. They are judged on held-out frames, after the first steps of training."""

import copy
from dataclasses import replace

import numpy as np
import torch

from guides import Pair
from mien.core.jobs import Start, silence
from mien.core.plan import ASKED
from mien.core.scoring import without_units
from mien.core.surprise import held_out_surprises
from mien.core.trainer import Trainer
from mien.data.windows import tiles

# In nats a frame: what the units must add for each channel, and what is enough for any number of channels.
GAIN_A_CHANNEL = 0.002
ENOUGH_GAIN = 0.03
# The units' means are taken over so many held-out frames.
MEAN_FRAMES = 500

KEPT = "held-out frames are likelier with them"
LEFT_OUT = "100 units added nothing on held-out frames, so one stays idle"


def why_untried(start: Start, trainer: Trainer) -> str | None:
    """Why the units need no trial, or None if they get one."""
    shape = start.network.pair.shape
    if start.job.choices.n_hidden != "auto":
        return ASKED
    if start.has_idle_unit:
        return "around its own level a single series has nothing to share, so one stays idle"
    if start.job.needs_units or not shape.past.learned:
        return "samples are made from them"
    if trainer.settings.max_steps <= trainer.settings.check_every or not len(start.held_out[1]):
        return "the usual, with too little training or data to judge them"
    return None


def after_trial(start: Start, trainer: Trainer) -> Start:
    """Train up to the first check. Gives `start` itself if its units add enough, and otherwise one without them."""
    untrained = copy.deepcopy(start.network.pair)
    trainer.run(lambda _: None, trainer.settings.check_every)
    needed = min(ENOUGH_GAIN, GAIN_A_CHANNEL * untrained.shape.n_channels)
    if _gain(start, trainer) >= needed:
        return start
    pair = _with_one_unit(untrained, trainer.settings.seed)
    return replace(start, network=replace(start.network, pair=pair), has_idle_unit=True)


def _gain(start: Start, trainer: Trainer) -> float:
    """The nats that a held-out frame loses, by the filter, when each unit is held at its mean.

    One standard error is taken off, so that chance alone seldom keeps the units.
    """
    corpus, spans = start.held_out
    trained = replace(start.network, pair=trainer.averaged)
    held = without_units(trained, corpus.cut(tiles(spans, MEAN_FRAMES // 4, MEAN_FRAMES)))
    losses = held_out_surprises(held, corpus, spans) - held_out_surprises(trained, corpus, spans)
    # Every process must come to the same decision.
    total, squares, count = trainer.team.total(np.array([losses.sum(), losses @ losses, len(losses)]))
    count = max(1, count)
    error = np.sqrt(max(0, squares - total**2 / count))
    return float((total - error) / count)


def _with_one_unit(pair: Pair, seed: int) -> Pair:
    """A pair with all of this one's weights that do not depend on the number of units."""
    small = Pair(replace(pair.shape, n_hidden=(1,)), torch.Generator().manual_seed(seed))
    small.to(pair.model.label_log_prior.device)
    for name in ("model", "guide"):
        part = small.get_submodule(name)
        sizes = {key: tensor.shape for key, tensor in part.state_dict().items()}
        weights = pair.get_submodule(name).state_dict()
        part.load_state_dict({key: tensor for key, tensor in weights.items() if tensor.shape == sizes[key]}, False)
    silence(small)
    small.classifier = pair.classifier
    return small

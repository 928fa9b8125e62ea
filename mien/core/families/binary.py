"""Zeros and ones: started from their rates, and filled by mean field."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from mien.core.families.base import Family, batch_of, half_length, unit_means
from mien.core.network import Network
from mien.data.windows import Corpus
from ppl_models import Architecture
from ppl_models.batch import lagged
from ppl_models.emissions import BY_NAME

# Below this many frames, dense weights on a longer history overfit.
MANY_FRAMES = 30_000


class Binary(Family):
    autoregression = "styled"

    def orders(self, shape: Architecture, corpus: Corpus) -> list[int]:
        usual = BY_NAME[shape.emission].usual_order or (2 if corpus.lengths.sum() < MANY_FRAMES else 4)
        return [min(half_length(corpus), usual)]

    def settings(self, shape: Architecture, n_frames: int) -> dict[str, float]:
        settings = {
            "learning_rate": 1e-2,
            "weight_decay": min(0.02, 300 / n_frames),
            "patience": 8,
            "is_pathwise": True,
        }
        if shape.emission == "keyboard":
            # Its dense map learns pieces by heart unless held back. About 50 passes, or ten minutes, are enough.
            settings["weight_decay"] = min(0.5, 5000 / n_frames)
            settings["max_steps"] = int(np.clip(n_frames // 10, 600, 3000))
            # With few frames the units have little to add, and at the full rate the noise of their gradients costs.
            settings["unit_gain"] = 0.1 if n_frames < MANY_FRAMES else 1.0
        return settings

    def fill(self, network: Network, values: np.ndarray, side: Tensor, rng: np.random.Generator | None) -> np.ndarray:
        """Mean field: a cell's logit is the slope of the log-joint in that cell, later frames included."""
        model = network.pair.model
        missing = np.isnan(values)
        emission = model.emission
        batch = batch_of(network, values, side)
        gaps = emission.tensor(missing).bool()[None]
        guess = torch.where(gaps, getattr(emission, "centre", 0.5), batch.frames.values)
        before = guess.new_zeros(model.shape.order, model.shape.n_channels)
        for _ in range(12):
            guess = guess.detach().requires_grad_()
            current = emission.features(guess)
            frames = replace(
                batch.frames, values=guess, observed=None, current=current, history=lagged(current, before)
            )
            batch = replace(batch, frames=frames)
            (slope,) = torch.autograd.grad(model.log_joint(unit_means(network, batch), batch).sum(), guess)
            guess = torch.where(gaps, guess.lerp(slope.sigmoid(), 0.5), guess)
        chances = guess[0].numpy(force=True)
        return np.where(missing, chances if rng is None else rng.random(chances.shape) < chances, values)

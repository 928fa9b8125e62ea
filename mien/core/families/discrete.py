"""Values that are not scaled. Their models start from the channels' rates."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from mien.core.families.base import Family, batch_of, half_length, unit_means
from mien.core.network import Network
from mien.data.summary import Summary
from mien.data.windows import Corpus
from mien.errors import InputError
from ppl_models import Architecture
from ppl_models.batch import lagged
from ppl_models.emissions import BY_NAME

# Below this many frames, dense weights on a longer history overfit.
MANY_FRAMES = 30_000


class Binary(Family):
    """Zeros and ones, whose gaps are filled by mean field."""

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
            history = lagged(current, before)
            frames = replace(batch.frames, values=guess, observed=None, current=current, history=history)
            batch = replace(batch, frames=frames)
            (slope,) = torch.autograd.grad(model.log_joint(unit_means(network, batch), batch).sum(), guess)
            guess = torch.where(gaps, guess.lerp(slope.sigmoid(), 0.5), guess)
        chances = guess[0].numpy(force=True)
        return np.where(missing, chances if rng is None else rng.random(chances.shape) < chances, values)


class Counts(Family):
    """Shares of a total, such as words in a document."""

    autoregression = "none"

    def scaling(self, summary: Summary) -> tuple[np.ndarray, np.ndarray]:
        if len(summary.mean) == 1:
            raise InputError(
                "the count emission models each channel's share of a frame's total, and one channel has it all; "
                "for counts such as sales, use negative_binomial"
            )
        return super().scaling(summary)

    @torch.no_grad()
    def fill(self, network: Network, values: np.ndarray, side: Tensor, rng: np.random.Generator | None) -> np.ndarray:
        """A missing count is its expected share of the total that the frame's other counts imply."""
        model = network.pair.model
        missing = np.isnan(values)
        batch = batch_of(network, values, side)
        units = model.lowest(unit_means(network, batch))
        expected = model.emission.mean(units, batch.frames, side, units)[0].double().numpy(force=True)
        seen = (expected * ~missing).sum(1, keepdims=True)
        expected *= np.divide(np.nansum(values, 1, keepdims=True), seen, out=np.ones_like(seen), where=seen > 0)
        return np.where(missing, expected if rng is None else rng.poisson(expected), values)


class Tally(Family):
    """Counts of one thing in each channel, such as sales."""

    autoregression = "shared"

    def settings(self, shape: Architecture, n_frames: int) -> dict[str, float]:
        return {"weight_decay": min(1.0, 5000 / n_frames), "patience": 3, "is_pathwise": True}

    @torch.no_grad()
    def fill(self, network: Network, values: np.ndarray, side: Tensor, rng: np.random.Generator | None) -> np.ndarray:
        model = network.pair.model
        batch = batch_of(network, values, side)
        units = model.lowest(unit_means(network, batch))
        noise = model.emission.tensor((rng or np.random.default_rng(0)).random(values.shape))
        guess = (model.emission.draw if rng else model.emission.mean)(units, batch.frames, side, noise)
        return np.where(np.isnan(values), guess[0].round().numpy(force=True), values)

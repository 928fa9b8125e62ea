"""Counts of one thing in each channel, such as sales."""

import numpy as np
import torch
from torch import Tensor

from mien.core.families.base import Family, batch_of, unit_means
from mien.core.network import Network
from ppl_models import Architecture


class Tally(Family):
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

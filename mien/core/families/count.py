"""Counts, such as words in a document."""

import numpy as np
import torch
from torch import Tensor

from mien.core.families.base import Family, batch_of, unit_means
from mien.core.network import Network
from mien.data.summary import Summary
from mien.errors import InputError


class Counts(Family):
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

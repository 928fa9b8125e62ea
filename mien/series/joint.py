"""Noise under which separate series are drawn as correlated as they have been.

Each series' noise is one shared set of random weights, applied to its own recent changes. Two series then correlate as
those changes did, at a cost that is linear in the series, and no series' draws depend on which others there are.
"""

import zlib

import numpy as np
from scipy.special import ndtr, ndtri
from scipy.stats import rankdata

from mien.core.network import Network
from mien.data.sequences import Sequences
from mien.series.transforms.level import level_of

N_CHANGES, FEWEST_CHANGES, MOST_WEIGHTS = 48, 4, 30_000_000
LARGEST_UNIFORM = 1 - 2**-24


class JointNoise:
    """For forecasts of `size`: draws, steps and channels. Changes over a `period` leave the season out."""

    def __init__(self, size: tuple[int, int, int], n_units: int, period: int, rng: np.random.Generator) -> None:
        self.n_units = n_units
        self.period = period
        self.seed = int(rng.integers(2**62))
        self.n_draws, n_steps, width = size
        n_changes = int(np.clip(MOST_WEIGHTS // np.prod(size), 1, N_CHANGES))
        self.weights = rng.standard_normal((width, (self.n_draws + 1) // 2, n_steps, n_changes), np.float32)

    def of(self, name: str, values: np.ndarray) -> tuple[np.ndarray, np.random.Generator]:
        """From a series' id and (time, channel) past: uniform (draw, step, unit + channel) noise, and its generator.

        Each second draw has the opposite noise of the one before, which steadies their mean.
        """
        rng = np.random.default_rng([self.seed, zlib.crc32(name.encode())])
        size = self.weights.shape[1:3]
        changes = self._changes(values)
        normal = np.stack([weights @ channel_changes for weights, channel_changes in zip(self.weights, changes.T)], -1)
        is_alone = ~changes.any(0)
        normal[..., is_alone] = rng.standard_normal((*size, is_alone.sum()))
        half = np.concatenate([rng.random((*size, self.n_units), np.float32), ndtr(normal)], -1)
        noise = np.stack([half, 1 - half], 1).reshape(-1, *half.shape[1:])[: self.n_draws]
        return noise.clip(1 - LARGEST_UNIFORM, LARGEST_UNIFORM), rng

    def _changes(self, values: np.ndarray) -> np.ndarray:
        """(change, channel) normal scores of unit length, latest first. They are zero where too few are known."""
        n_changes = self.weights.shape[-1]
        lag = self.period if len(values) >= self.period + N_CHANGES // 4 else 1
        recent = values[::-1][: n_changes + lag]
        changes = np.full((n_changes, values.shape[1]), np.nan)
        changes[: max(0, len(recent) - lag)] = recent[:-lag] - recent[lag:]
        counts = np.isfinite(changes).sum(0)
        scores = np.nan_to_num(ndtri(rankdata(changes, axis=0, nan_policy="omit") / (counts + 1)))
        lengths = np.linalg.norm(scores, axis=0)
        is_known = (counts >= min(FEWEST_CHANGES, n_changes)) & (lengths > 1e-6)
        return np.where(is_known, scores / lengths.clip(1e-6), 0).astype(np.float32)


def has_ids(network: Network, sequences: Sequences) -> bool:
    """Whether the sequences are series of a panel, whose forecasts may be added up. One of them alone still is."""
    is_panel = len(sequences) > 1 or bool(sequences.layout.roles.get("id"))
    return is_panel and level_of(network.schema) is not None

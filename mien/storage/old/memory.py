"""The long memory of model files up to version 3, as a transform. New models get a `LocalLevel` in its place."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mien.core.network import Network
from mien.data.transforms import Passed, State, Transform, require
from mien.data.windows import Corpus
from mien.errors import LIMITS
from mien.linear.ridge import Autoregression
from mien.series.imputation import FILLS, smoothed_gaps
from mien.series.transforms.memory import Memory, steady_taps

# In a settled run, residuals with a mean of 1 shift the level by at most this much. Theirs is never quite 0.
LARGEST_GAIN = 10.0


@dataclass(frozen=True)
class StoredMemory(Transform):
    """A level is a standardised value, warped, less the covariates' effect. A frame is what the taps leave of it."""

    taps: np.ndarray
    slope: np.ndarray
    scale: np.ndarray
    """As in `Memory`."""
    reach: np.ndarray
    """The steps for which a run follows trends. After them it returns to the training data's range."""
    warp: np.ndarray
    """(4, channel) offset, knee, centre and spread of (asinh((value + offset) / knee) - centre) / spread.

    A knee of 0 leaves the channel as it is.
    """
    effects: np.ndarray
    """(covariate, channel)"""

    @cached_property
    def memory(self) -> Memory:
        return Memory(self.taps, self.slope, self.scale)

    @cached_property
    def settled(self) -> Memory:
        """The memory damped until its free runs vary no more than the data."""
        scales = self.scale if len(self.taps) > 1 else [np.median(self.scale)]
        taps = [steady_taps(row, 1.2 / scale**2, scale / LARGEST_GAIN)[0] for row, scale in zip(self.taps, scales)]
        return Memory(np.array(taps), 0 * self.slope, self.scale)

    def to_levels(self, values: np.ndarray, covariates: np.ndarray) -> np.ndarray:
        offset, knee, centre, spread = self.warp
        if knee.any():
            bent = np.arcsinh((values + offset) / (knee + (knee == 0)))
            values = np.where(knee > 0, (bent - centre) / spread, values)
        return values - covariates @ self.effects

    def to_values(self, levels: np.ndarray, covariates: np.ndarray) -> np.ndarray:
        offset, knee, centre, spread = self.warp
        levels = levels + covariates @ self.effects
        return np.where(knee > 0, knee * np.sinh((levels * spread + centre).clip(-200, 200)) - offset, levels)

    def start(self) -> State:
        """The latest levels, and the doubt of those that were gaps."""
        return (np.zeros((1, 0, len(self.scale))),) * 2

    def forward(self, values: np.ndarray, covariates: np.ndarray, state: State) -> Passed:
        levels = self.to_levels(values, covariates)
        recalled = self.memory.recall(levels, (state[0][0], state[1][0]))
        offset, knee, _, spread = self.warp
        stretch = recalled.stretch * np.where(knee > 0, spread * np.hypot(knee, values + offset), 1)
        return Passed(
            (levels - recalled.expected) / recalled.stretch,
            -np.where(np.isnan(values), 0, np.log(stretch)).sum(1),
            tuple(part[None, -self.memory.length :] for part in (recalled.levels, recalled.doubt)),
            lambda frames: self.to_values(recalled.expected + recalled.stretch * frames, covariates),
        )

    def inverse(
        self, frames: np.ndarray, covariates: np.ndarray, state: State, done: float
    ) -> tuple[np.ndarray, State]:
        turn = int(np.clip(self.reach - done, 0, frames.shape[1]))
        levels = self.memory.run(state[0], frames[:, :turn])
        if turn < frames.shape[1]:
            later = self.settled.run(np.concatenate([state[0], levels], 1), frames[:, turn:])
            levels = np.concatenate([levels, later], 1)
        latest = np.concatenate([state[0], levels], 1)[:, -self.memory.length :]
        return self.to_values(levels, covariates), (latest, np.zeros_like(latest))

    def check(self, width: int) -> int:
        """The kernels do not check their indices."""
        fits = self.slope.shape == self.scale.shape == self.warp.shape[1:] == (width,) and len(self.taps) in (1, width)
        require(fits and 0 < self.taps.shape[1] <= LIMITS["frames of history"], "memory")
        return width


def _filled(network: Network, corpus: Corpus, rng: np.random.Generator | None) -> np.ndarray:
    """By the linear parts alone, as when the model was stored."""
    stored, leading = network.schema.transforms.last, network.schema.transforms.leading
    assert isinstance(stored, StoredMemory)
    passed, _ = leading.forward(np.asarray(corpus.arrays[0], float), corpus.covariates[0], leading.start())
    dynamics = network.pair.model.emission.get_submodule("dynamics").state_dict()
    short = Autoregression(**{name: tensor.double().numpy(force=True) for name, tensor in dynamics.items()})
    levels = smoothed_gaps(stored.to_levels(passed.frames, corpus.covariates[0]), stored.memory, short, rng)
    return passed.undo(stored.to_values(levels, corpus.covariates[0]))


FILLS[StoredMemory] = _filled

"""Taking values through the transforms, while keeping a lone spike out of the past."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from mien.core.network import Network
from mien.data.transforms import States
from ppl_models.batch import Frames

# Standard errors from the linear prediction. A cell further off may be a spike.
SPIKE = 6.0
# Frames after a spike in which the series may yet return to its old course.
LONGEST_BURST = 32
# A gap in the history is filled from the frames before it, up to this far back.
LONGEST_GAP = 128


class Before(NamedTuple):
    """What came before the next frame."""

    rows: np.ndarray
    """The latest (time, channel) frames as the network reads them, with NaN in gaps."""
    states: States


class Burst(NamedTuple):
    """Other accounts of the past after a possible spike, for which the reader's own past has a gap."""

    undoubted: Before
    """With the value, as for a lasting change."""
    course: Before
    """With gaps in the `channels` ever since the first spike."""
    channels: np.ndarray
    frames_left: int


class Seen(NamedTuple):
    """Some frames, prepared for the network."""

    frames: Frames
    log_det: np.ndarray
    errors: np.ndarray
    """(time, channel) standard errors from the linear prediction; zero in gaps and for discrete values."""
    blamed: np.ndarray | None
    """As in `Passed`."""
    after: Before

    @property
    def misfit(self) -> float:
        """Twice the negative log-density under the linear prediction, but for a constant."""
        log_spread = 0 if self.frames.spread is None else float(self.frames.spread.log().sum())
        return float((self.errors**2).sum() - 2 * self.log_det.sum() + 2 * log_spread)


@dataclass(frozen=True)
class Reader:
    """It takes (time, channel) values in the user's units, with encoded (time, n) covariates."""

    network: Network
    before: Before
    skips_spikes: bool
    burst: Burst | None = None

    @classmethod
    def start(cls, network: Network, skips_spikes: bool = True) -> "Reader":
        """A local level deals with spikes itself."""
        shape = network.pair.shape
        before = Before(np.zeros((0, shape.n_channels)), network.schema.transforms.start())
        return cls(network, before, skips_spikes and not shape.clipped)

    def trusting(self, values: np.ndarray, covariates: np.ndarray) -> "Reader":
        """After values that are taken as they are."""
        before = self.before
        step = max(1, 2**16 // values.shape[1])
        for at in range(0, len(values), step):
            part = np.asarray(values[at : at + step], float)
            passed, states = self.network.schema.transforms.forward(part, covariates[at : at + step], before.states)
            before = Before(self._latest(np.concatenate([before.rows, passed.frames])), states)
        return replace(self, before=before, burst=None) if len(values) else self

    def read(self, values: np.ndarray, covariates: np.ndarray) -> tuple["Reader", Seen]:
        """Take the values up to the first possible spike, after the past that explains them best."""
        old, before = self.burst, self.before
        values = values[:1] if old else values
        seen = self._see(before, values, covariates)
        for past in (old.undoubted, old.course) if old else ():
            # Another account is only needed while the frame is far off.
            if (np.abs(seen.errors) > SPIKE / 2).any():
                other = self._see(past, values, covariates)
                seen, before = (other, past) if other.misfit < seen.misfit else (seen, before)
        spikes = np.zeros(values.shape, bool)
        spikes[:, self.network.schema.active] = (np.abs(seen.errors) > SPIKE) & self.skips_spikes
        if not spikes.any() and not (old and old.frames_left):
            return replace(self, before=seen.after, burst=None), seen
        count = int(spikes.any(1).argmax()) + 1

        def without(cells: np.ndarray, past: Before) -> Before:
            return self._see(past, np.where(cells, np.nan, values)[:count], covariates).after

        seen = seen if count == len(values) else self._see(before, values[:count], covariates)
        after = without(spikes, before) if spikes.any() else seen.after
        if old and old.frames_left:
            channels = old.channels | spikes[0]
            burst = Burst(seen.after, without(channels, old.course), channels, old.frames_left - 1)
        else:
            burst = Burst(seen.after, after, spikes[count - 1], LONGEST_BURST)
        return replace(self, before=after, burst=burst), seen

    def _see(self, before: Before, values: np.ndarray, covariates: np.ndarray) -> Seen:
        model = self.network.pair.model
        passed, states = self.network.schema.transforms.forward(values, covariates[: len(values)], before.states)
        joined = np.concatenate([before.rows, passed.frames])
        frames = model.batch(joined[None]).frames.between(len(before.rows))
        if passed.cues is not None:
            frames = replace(frames, cues=model.emission.tensor(passed.cues[None]))
        errors = np.zeros(passed.frames.shape)
        if frames.expected is not None and frames.spread is not None:
            expected = frames.expected[0].numpy(force=True)
            spread = frames.spread[0].numpy(force=True)
            errors = np.where(np.isnan(passed.frames), 0, (passed.frames - expected) / spread)
        return Seen(frames, passed.log_det, errors, passed.blamed, Before(self._latest(joined), states))

    def _latest(self, rows: np.ndarray) -> np.ndarray:
        """The rows since the last whole history without a gap."""
        order = self.network.pair.shape.order
        rows = rows[-2 * order - LONGEST_GAP :]
        start = len(rows) - 2 * order
        for gap in np.flatnonzero(np.isnan(rows).any(1))[::-1]:
            if gap >= start:
                start = min(start, gap - order)
        return rows[max(0, start) :]

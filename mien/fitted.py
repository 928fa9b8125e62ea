"""A trained sequence model: the networks, and what was measured around them."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from guides import Pair
from guides.bouts import BoutClassifier
from mien.data.row_record import RowRecord
from mien.data.schema import Schema
from mien.data.time_axis import Times
from mien.linear.label_chain import LabelChain
from mien.linear.stored_bouts import StoredBouts
from mien.moments.keys import described
from mien.moments.library import Moments
from mien.moments.player import Stage
from mien.motion.gait import Gait
from mien.transforms.chain import States


@dataclass
class Tuning:
    """Numbers that are measured after training."""

    damping: float = 1.0
    """What keeps a free run near the data; see `ppl_models.generate`."""
    classifier_weight: float = 1.0
    evidence_weight: float = 0.0
    """How far q(y | v) and the ELBO per frame count towards a label."""
    switch_rate: float = 0.0
    """The chance that the label changes from one frame to the next."""
    linear_forecasts: bool = False
    """Whether forecasts leave the trained network out. Only files up to version 3 have it set."""
    widening: float = 1.0
    """What the noise after a past is multiplied by. Only a stored memory sets it."""
    usual_surprise: list[float] = field(default_factory=list)
    """The surprise of held-out frames at 101 evenly spaced ranks."""
    n_particles: int = 32
    block: int = 4
    """The filter's particles for each label, and the frames between its resamplings."""
    robust_gaps: bool = False
    """Whether gaps are filled with heavy tails and around the clip's own level. In files of version 1 they are not."""


@dataclass
class Fitted:
    pair: Pair
    schema: Schema
    tuning: Tuning = field(default_factory=Tuning)
    means: np.ndarray = field(default_factory=lambda: np.zeros((0, 0), np.float32))
    """(class or 1, channel): each class's mean frame."""
    spread: np.ndarray = field(default_factory=lambda: np.zeros((0, 0, 0), np.float32))
    """(class or 1, channel, channel): the covariance of its frames. Empty unless Gaussian and coupled."""
    history: list[dict[str, float]] = field(default_factory=list)
    sampler: "Fitted | None" = None
    """A second network that does the sampling, where the one that predicts best runs free badly."""
    moments: Moments | None = None
    """The training frames that a sampler keeps. Those of model files up to version 4 have none."""
    gait: Gait | None = None
    """For a figure that can travel."""
    chain: LabelChain | None = None
    """Where training had labels by the frame, or regimes. It then gives all labels, from the logits of `bouts`."""
    stored_bouts: StoredBouts | None = None
    openings: np.ndarray = field(default_factory=lambda: np.zeros((0, 0, 0)))
    """(class or example, time, channel): for a local level, simulated series like those of training.

    Samples go on from them. They are padded in front with NaN, and hold no effect of covariates.
    """

    opening_ends: np.ndarray = field(default_factory=lambda: np.zeros(0, "datetime64[us]"))
    """The local time of each opening's last frame, if the data had dates."""
    training_rows: RowRecord = field(default_factory=lambda: RowRecord(*np.zeros((3, 0), np.uint64)))

    def starting_at(self, start: np.ndarray) -> "Fitted":
        """With each opening cut to end where the seasons stand before the (1,) local time `start`."""
        if not self.opening_ends.size:
            return self
        axis, openings = self.schema.local_axis, np.full_like(self.openings, np.nan)
        for cut, values, end in zip(openings, self.openings, self.opening_ends):
            n_steps = round(axis.positions(Times(np.r_[start, [end]]))[1] / axis.step) + 1
            extra = min(n_steps % self.schema.transforms.last.period, len(values) - 1)
            cut[extra:] = values[: len(values) - extra]
        return replace(self, openings=openings)

    @cached_property
    def opening_states(self) -> list[States]:
        transforms, covariates = self.schema.transforms, np.zeros((1, self.schema.n_covariates))
        return [transforms.forward(values, covariates, transforms.start())[1] for values in self.openings]

    @property
    def bouts(self) -> BoutClassifier:
        """The classifier under the `chain`. It is the guide's, except in some stored models."""
        classifier = self.stored_bouts or self.pair.classifier
        assert isinstance(classifier, BoutClassifier)
        return classifier

    @property
    def has_moments(self) -> bool:
        return bool(self.sampler and self.sampler.moments)

    def keys_of(self, frames: np.ndarray) -> np.ndarray:
        """(time, k) keys of (time, channel) frames, like those of its sampler's moments."""
        assert self.sampler and self.sampler.moments
        projection = self.sampler.moments.projection
        return described(self.schema, self.gait, frames) @ projection if len(frames) else projection[:0]

    @cached_property
    def stage(self) -> Stage:
        """Of a sampler that has moments."""
        assert self.moments
        emission, n_labels = self.pair.model.emission, 1 + self.pair.shape.n_classes
        weights = emission.get_parameter("location.links.units.weight").numpy(force=True).swapaxes(1, 2)
        effects = emission.get_parameter("location.bias").numpy(force=True)[n_labels:]
        spreads = emission.get_buffer("dynamics.scale")[-1].numpy(force=True)
        sizes = np.eye(len(self.schema.scale))[self.schema.active] * self.schema.scale * spreads[:, None]
        weights = np.insert(weights, [1] * (n_labels == 1), 0, 0)
        return Stage(
            self.moments, (weights @ sizes).swapaxes(1, 2), effects @ sizes, self.schema.layout.frame_rate or 30
        )

    @property
    def log_prior(self) -> np.ndarray:
        return self.pair.model.label_log_prior.double().numpy(force=True)

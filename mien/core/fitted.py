"""A trained sequence model: the networks, and what was measured around them."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import torch

from guides import Pair
from mien.alarms.ranges import Usual
from mien.core.plan import Plan
from mien.data.row_record import RowRecord
from mien.data.schema import Schema
from mien.data.time_axis import Times
from mien.errors import check_limit
from mien.labels.frame_labeller import FrameLabeller
from mien.moments.keys import described
from mien.moments.library import Moments
from mien.moments.player import Stage
from mien.motion.gait import Gait
from mien.transforms.chain import States
from ppl_models import Architecture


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
    temperature: float = 1.0
    """What scales the noise of samples, unless the user says."""
    linear_forecasts: bool = False
    """Whether forecasts leave the trained network out."""
    widening: float = 1.0
    """What the noise after a past is multiplied by."""
    usual_surprise: list[float] = field(default_factory=list)
    """The surprise of held-out frames at 101 evenly spaced ranks."""
    usual_sizes: list[list[float]] = field(default_factory=list)
    """The least and the most `votes.sizes` of the training series, where whole series have labels."""
    n_particles: int = 32
    block: int = 4
    """The filter's particles for each label, and the frames between its resamplings."""
    robust_gaps: bool = True
    """Whether gaps are filled with heavy tails and around the clip's own level."""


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
    """The training frames that a sampler keeps."""
    gait: Gait | None = None
    """For a figure that can travel."""
    labeller: FrameLabeller | None = None
    """Where training had labels by the frame, or regimes. It then gives all labels."""
    openings: np.ndarray = field(default_factory=lambda: np.zeros((0, 0, 0)))
    """(class or example, time, channel): for a local level, simulated series like those of training.

    Samples go on from them. They are padded in front with NaN, and hold no effect of covariates.
    """

    opening_ends: np.ndarray = field(default_factory=lambda: np.zeros(0, "datetime64[us]"))
    """The local time of each opening's last frame, if the data had dates."""
    usual: Usual = field(default_factory=lambda: Usual.unknown(0))
    """The ranges that alarms start from."""
    plan: Plan = field(default_factory=lambda: Plan(()))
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


def check_size(shape: Architecture, n_atoms: int) -> Pair:
    """Refuse a model past the limits. Returns its outline, which takes no memory."""
    check_limit("hidden units", shape.n_units)
    check_limit("layers", len(shape.n_hidden))
    check_limit("frames of history", shape.order)
    with torch.device("meta"):
        outline = Pair(shape, None, n_atoms)
    check_limit("weights", sum(tensor.numel() for tensor in outline.state_dict().values()))
    return outline

"""A trained sequence model: the networks, and what was measured around them."""

from dataclasses import dataclass, field, replace

import numpy as np

from guides import Pair
from mien.data.schema import Schema
from mien.linear.series import SeriesVote
from mien.motion.gait import Gait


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
    """Whether forecasts leave the trained network out, since it did not improve them on held-out data."""
    usual_surprise: list[float] = field(default_factory=list)
    """The surprise of held-out frames at 101 evenly spaced ranks."""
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
    series: SeriesVote | None = None
    gait: Gait | None = None
    """For a figure that can travel."""
    is_linear: bool = False
    """Whether free runs of real values leave out what training added to the linear start."""

    @property
    def linear(self) -> "Fitted":
        return replace(self, is_linear=True)

    @property
    def forecaster(self) -> "Fitted":
        return self.linear if self.tuning.linear_forecasts else self

    @property
    def log_prior(self) -> np.ndarray:
        return self.pair.model.label_log_prior.double().numpy(force=True)

"""A trained network, with what was measured around it."""

from dataclasses import dataclass, field

import numpy as np
import torch

from guides import Pair
from mien.data.schema import Schema
from mien.errors import check_limit
from mien.labels.frame_labeller import FrameLabeller
from ppl_models import TSBN, Architecture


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
    usual_surprise: list[float] = field(default_factory=list)
    """The surprise of held-out frames at 101 evenly spaced ranks."""
    usual_sizes: list[list[float]] = field(default_factory=list)
    """The least and the most `votes.sizes` of the training series, where whole series have labels."""
    n_particles: int = 32
    block: int = 4
    """The filter's particles for each label, and the frames between its resamplings."""

    def after_a_past(self, model: TSBN, is_forecast: bool) -> tuple[TSBN, float]:
        """The model that runs on from real frames, and a factor on its noise."""
        return model, 1.0

    @property
    def gap_priors(self) -> tuple[float, float]:
        """The degrees of freedom of errors around a gap, and the frames that show a clip's own level."""
        return 3, 5


@dataclass
class Network:
    """A Pyro pair, and the maps between the user's values and its own. It predicts, scores and labels."""

    pair: Pair
    schema: Schema
    tuning: Tuning = field(default_factory=Tuning)
    means: np.ndarray = field(default_factory=lambda: np.zeros((0, 0), np.float32))
    """(class or 1, channel): each class's mean frame."""
    spread: np.ndarray = field(default_factory=lambda: np.zeros((0, 0, 0), np.float32))
    """(class or 1, channel, channel): the covariance of its frames. Empty unless Gaussian and coupled."""
    history: list[dict[str, float]] = field(default_factory=list)
    labeller: FrameLabeller | None = None
    """Where training had labels by the frame, or regimes. It then gives all labels."""

    @property
    def reads_units(self) -> bool:
        """False where the plan left the units out, so that no filter needs to follow them."""
        links = self.pair.model.emission.unit_links()
        return not links or not all(link.is_clear for link in links)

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

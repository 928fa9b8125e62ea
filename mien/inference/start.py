"""Where training starts: the linear autoregression, the channels' rates and the label prior."""

import numpy as np
import torch

from mien.data.windows import Corpus, Spans, tiles
from mien.inference.ridge import Autoregression, fit_filter, fit_ridge
from ppl_models import TSBN
from ppl_models.emissions import DiscreteEmission, Gaussian

SAMPLE_CELLS = 2_000_000
SAMPLE_FRAMES = 30_000
# The damped variant's filter. At 30 frames a second it passes a stride and stops frame-to-frame shake.
FILTER_POLES = (0.5, 0.5)


def sample_pieces(corpus: Corpus, spans: Spans) -> list[np.ndarray]:
    """An even sample of the data of bounded size, as encoded (time, channel) arrays."""
    n_frames = min(SAMPLE_FRAMES, SAMPLE_CELLS // len(corpus.schema.scale))
    return [corpus.values(*span) for span in tiles(spans, 2048, n_frames)]


def fit_dynamics(pieces: list[np.ndarray], autoregression: str, orders: list[int], seed: int) -> Autoregression:
    if autoregression in ("none", "damped"):
        return fit_filter(pieces, orders[0], FILTER_POLES if autoregression == "damped" else ())
    return fit_ridge(pieces, orders, np.random.default_rng(seed))


def set_dynamics(model: TSBN, fit: Autoregression) -> None:
    assert isinstance(model.emission, Gaussian)
    model.emission.dynamics.load_state_dict({name: torch.as_tensor(array) for name, array in fit._asdict().items()})


def set_rates(model: TSBN, pieces: list[np.ndarray]) -> None:
    assert isinstance(model.emission, DiscreteEmission)
    model.emission.start_from(model.emission.tensor(np.concatenate(pieces)))

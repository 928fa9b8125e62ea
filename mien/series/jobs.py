"""The fit of series that a local level follows. The network models what the level leaves."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from scipy.stats import nbinom

from mien.core.families.base import Family
from mien.core.jobs import BRIEF_STEPS, FEWEST_STEPS, Job, Start
from mien.core.network import Network
from mien.core.trainer import Trainer
from mien.data.windows import LONGEST_PIECE, Corpus, Spans, frame_budget, tiles
from mien.series.errors import Errors
from mien.series.level_runs import LevelRuns
from mien.series.openings import simulated_openings
from mien.series.restraint import best_share, restrain
from ppl_models import Architecture
from ppl_models.emissions import NegativeBinomial

# The values in a step, a step for so many values in the data, and the most steps.
CELLS_A_STEP, CELLS_FOR_A_STEP, MOST_STEPS = 1536, 6, 1600
# After the early stop, training goes on over all the data for this share of its steps, at this share of its rate.
LAST_STEPS, LAST_RATE = 0.3, 0.4
# A level knows little of its series in the first frames.
UNSETTLED = 4
LOG_DISPERSIONS = np.linspace(-6.5, 2.5, 19)


@dataclass(frozen=True)
class LevelJob(Job):
    @property
    def family(self) -> Family:
        return Errors() if self.schema.support == "real" else super().family

    def outline(self) -> Architecture:
        shape = super().outline()
        if self.choices.n_hidden == "auto" and shape.n_channels == 1:
            # Units stand for what channels or styles share. Around its own level, a single series has nothing to share.
            shape = replace(shape, n_hidden=(1,))
        return replace(shape, n_cues=self.schema.transforms.last.n_cues, sees_size=shape.is_real, clipped=shape.is_real)

    def adjust(self, start: Start) -> None:
        if isinstance(emission := start.network.pair.model.emission, NegativeBinomial):
            _set_dispersion(emission, start.corpus, start.spans)

    def own_settings(self, start: Start) -> dict[str, Any]:
        """The cues hold the long past, so many short windows teach more than a few long ones."""
        shape = start.network.pair.shape
        window = 8 if shape.n_channels <= 64 else 4
        n_cells = int(start.taught.lengths.sum()) * shape.n_channels
        most_windows, most_steps = (48, MOST_STEPS) if shape.n_cues else (16, BRIEF_STEPS)
        n_steps = int(np.clip(n_cells // CELLS_FOR_A_STEP, FEWEST_STEPS, most_steps))
        # With no units, context, labels or covariates, training could only refit the closed forms to noise.
        has_nothing_to_learn = shape.n_units == 1 and not (shape.n_cues or shape.n_classes or self.schema.n_given)
        return {
            "window": window,
            "batch_size": int(np.clip(CELLS_A_STEP // (window * shape.n_channels), 4, most_windows)) // 4 * 4,
            "max_steps": 0 if has_nothing_to_learn else n_steps,
            "check_every": min(200, n_steps // 3),
            "learning_rate": 2.5e-3,
            # A prior of fixed strength on the weights counts for less a step the more data there is.
            "weight_decay": min(10.0, 40_000 / n_cells),
            "patience": 4,
            "is_pathwise": True,
            "held_out_window": 128 if shape.is_real else 0,
            "shares_generator": shape.n_cues > 0,
        }

    def take_in_held_out(self, network: Network, start: Start, trainer: Trainer) -> None:
        """The end that was held out says most about what comes next, so the network learns from it too."""
        pair, n_steps = network.pair, trainer.progress.best_step
        share = best_share(network, *start.held_out) if pair.shape.n_cues and pair.shape.is_real and n_steps else 1
        super().take_in_held_out(network, start, trainer)
        if start.is_split and (n_more := int(LAST_STEPS * n_steps)):
            rate = LAST_RATE * trainer.settings.learning_rate
            settings = replace(trainer.settings, max_steps=n_more, learning_rate=rate, seed=trainer.settings.seed + 1)
            spans = start.taught.whole()
            last = Trainer(pair, start.taught, spans, (start.taught, spans[:0]), settings, trainer.team)
            last.run(lambda _: None)
            pair.load_state_dict(last.best.state_dict())
        if share < 1:
            restrain(pair.model, share)

    def damping(self, network: Network, corpus: Corpus) -> float:
        """The level keeps its own runs near their past."""
        return 1.0

    def generator(self, networks: list[Network], starts: list[Start], seed: int) -> LevelRuns:
        return LevelRuns(networks[0], *simulated_openings(starts[0].corpus, np.random.default_rng(seed)))


@torch.no_grad()
def _set_dispersion(emission: NegativeBinomial, corpus: Corpus, spans: Spans) -> None:
    """Start from how counts scatter around their own local level. Around their overall mean they scatter far more."""
    pieces = tiles(spans, LONGEST_PIECE, frame_budget(corpus) // 4)
    pieces[:, 1] = np.where(pieces[:, 1], pieces[:, 1], np.minimum(UNSETTLED, pieces[:, 2] - 1))
    counts = np.concatenate([corpus.values(*piece) for piece in pieces]).round()
    means = np.exp(np.concatenate([corpus.transformed.part("cues", *piece)[..., 0] for piece in pieces]))
    sizes = np.exp(-LOG_DISPERSIONS)
    fits = [np.nansum(nbinom.logpmf(counts, size, size / (size + means.astype(float))), 0) for size in sizes]
    emission.log_dispersion.bias[0] = emission.tensor(LOG_DISPERSIONS[np.argmax(fits, 0)])

"""The generator of series that a local level follows. A level needs a past, so runs go on from simulated openings."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import torch
from torch import Generator, Tensor

from mien.core import generation
from mien.core.free_runs import FreeRuns, Occasion
from mien.core.generation import Origin
from mien.core.live import LiveRun
from mien.data.sequences import Sequences
from mien.data.time_axis import Times
from mien.data.transforms import States, repeated
from mien.data.windows import Corpus
from ppl_models.sampling import Past


@dataclass(frozen=True)
class LevelRuns(FreeRuns):
    openings: np.ndarray
    """(class or example, time, channel), padded in front with NaN. They hold no effect of covariates."""
    ends: np.ndarray
    """The local time of each opening's last frame, if the data had dates."""

    def starting_at(self, start: np.ndarray) -> Self:
        """Each opening is cut to end where the seasons stand before `start`."""
        if not self.ends.size:
            return self
        schema = self.network.schema
        axis = schema.local_axis
        openings = np.full_like(self.openings, np.nan)
        for cut, values, end in zip(openings, self.openings, self.ends):
            n_steps = round(axis.positions(Times(np.r_[start, [end]]))[1] / axis.step) + 1
            extra = min(n_steps % schema.transforms.last.period, len(values) - 1)
            cut[extra:] = values[: len(values) - extra]
        return replace(self, openings=openings)

    def live(self, weights: np.ndarray, occasion: Occasion, origin: Origin, recent: Sequences | None) -> LiveRun:
        covariates = occasion.covariates[0]
        if not recent:
            side = generation.side_of(self.network.pair.model, weights[None], covariates)
            origin = self._opened(side, occasion.generator)
        return LiveRun(self.network, origin, weights, covariates, occasion.generator)

    def restyle(self, corpus: Corpus, weights: list[np.ndarray], plant: bool) -> list[np.ndarray]:
        """Here a style is a level and a season. A sequence's own errors are played on those of each style."""
        transforms = self.network.schema.transforms
        restyled = []
        for row, wanted in enumerate(weights):
            errors = corpus.values(row, 0, len(wanted))
            errors[0] = 0
            styles = np.flatnonzero(wanted.any(0))
            runs = [transforms.inverse(errors[None], corpus.covariates[row], self._states[at])[0][0] for at in styles]
            restyled.append(np.einsum("tc,ctm->tm", wanted[:, styles], runs))
        return restyled

    @cached_property
    def _states(self) -> list[States]:
        schema = self.network.schema
        covariates = np.zeros((1, schema.n_covariates))
        return [schema.transforms.forward(values, covariates, schema.transforms.start())[1] for values in self.openings]

    def _from_scratch(self, side: Tensor, occasion: Occasion) -> np.ndarray:
        origin = self._opened(side[:, 0], occasion.generator)
        return generation.run_on(self.network, origin, side, occasion.temperature, occasion.generator)

    def _opened(self, side: Tensor, generator: Generator) -> Origin:
        """Each chain takes an opening that suits its (chain, n_side) side information."""
        pair = self.network.pair
        chances = torch.ones(len(side), len(self.openings))
        if pair.shape.n_classes:
            chances = side[:, 1 : 1 + pair.shape.n_classes].clamp(min=1e-9)
        picks = torch.multinomial(chances.cpu(), 1, generator=generator)[:, 0]
        return Origin(Past.blank(pair.model, len(side)), repeated([self._states[pick] for pick in picks], 1))

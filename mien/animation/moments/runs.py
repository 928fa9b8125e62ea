"""The generator of motion that keeps the clips' frames, and goes from one of their moments to another."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.ndimage import gaussian_filter1d

from mien.animation.controls import label_weights
from mien.animation.figure import Figure
from mien.animation.mending import Gap
from mien.animation.moments.bridging import bridged
from mien.animation.moments.detail import detail_for
from mien.animation.moments.library import STEADYING, Moments
from mien.animation.moments.performer import LivePlay, Performer, played
from mien.animation.moments.stage import Stage
from mien.animation.requests import Made, Request
from mien.core.free_runs import Occasion
from mien.core.generation import Origin, side_of
from mien.core.network import Network
from mien.data.gaps import interpolated
from mien.data.sequences import Sequences
from mien.data.windows import Corpus


@dataclass(frozen=True)
class MomentRuns(Figure):
    second: Network
    """It does the sampling, since the network that predicts best runs free badly."""
    moments: Moments

    @property
    def sampler(self) -> Network:
        return self.second

    @cached_property
    def stage(self) -> Stage:
        return Stage(self.moments, self.sampler.pair, self.network.schema, self.gait)

    def sample(self, weights: np.ndarray, occasion: Occasion) -> np.ndarray:
        requests = map(Request.free, weights)
        return np.array([self._made(occasion, request.weights, request).frames for request in requests])

    def live(self, weights: np.ndarray, occasion: Occasion, origin: Origin, recent: Sequences | None) -> LivePlay:
        schema = self.network.schema
        prime = schema.decode(interpolated(schema.encode(recent[0]))) if recent else None
        return LivePlay(Performer(self.stage, occasion.rng, prime), weights)

    def _made(self, occasion: Occasion, weights: np.ndarray, request: Request) -> Made:
        performer = Performer(self.stage, occasion.rng, occasion.prime_frames)
        return played(performer, occasion.covariates, occasion.temperature, request)

    def _across(self, gap: Gap) -> Made:
        return bridged(self.stage, gap.frames, gap.span, label_weights(gap.corpus, gap.row), gap.rng)

    def _in_style(self, corpus: Corpus, row: int, means: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The network's frames, with the detail of the moments that are most like them."""
        stage = self.stage
        side = side_of(self.sampler.pair.model, weights, corpus.covariates[row])[None]

        def emitted(means: np.ndarray) -> np.ndarray:
            units = gaussian_filter1d(means[:, : self.moments.units.shape[1]], STEADYING * stage.rate, axis=0)
            return stage.emitted(np.c_[units - units.mean(0), np.ones(len(units))], side[0].numpy(force=True))

        draft = self.sampler.schema.encode(emitted(means))
        frames = emitted(self._read_again(draft, side)[0].numpy(force=True))
        return frames + detail_for(stage, stage.keys_of(frames), weights)

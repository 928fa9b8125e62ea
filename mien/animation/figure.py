"""The generator of motion from a network's free runs. `moments` has the one that keeps the clips' frames."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from mien.animation import running
from mien.animation.animator import Animator
from mien.animation.controls import controlled
from mien.animation.mending import LONG_GAP, Gap, mend
from mien.animation.posing import Poser
from mien.animation.requests import Made, Request, Steering, with_a_class
from mien.animation.running import SteeredRun
from mien.core.free_runs import FreeRuns, Occasion
from mien.core.generation import Origin
from mien.core.scoring import with_likely_labels
from mien.data.sequences import Sequences
from mien.data.windows import Corpus
from mien.motion import routes
from mien.motion.cleaning import without_still_ends
from mien.motion.gait import Gait


@dataclass(frozen=True)
class Figure(FreeRuns):
    gait: Gait | None
    """For a figure that can travel. It is then steered, and its feet are planted."""

    @cached_property
    def animator(self) -> Animator:
        assert self.gait
        return Animator(self.network.schema, self.gait)

    def as_prime(self, clip: Sequences) -> Sequences:
        """Without a gait, nothing would set a figure off from standing."""
        return clip if self.gait else without_still_ends(clip)

    def after_join(self, first: np.ndarray, frames: np.ndarray) -> np.ndarray:
        """The figure starts where `first` does, and goes on from wherever the made frames take it."""
        known = routes.known_route(first)
        if not known or not self.gait:
            return frames
        return routes.placed(frames, routes.travelled(*routes.moves(self.animator.rig, frames), *known.take(0)))

    def poser(self) -> Poser:
        return Poser(self.network.schema.layout, self.gait)

    def steered(self, weights: np.ndarray, occasion: Occasion, steering: Steering) -> np.ndarray:
        """(time, channel) motion under (time, class) weights. It knows its route."""
        make = partial(self._made, occasion, weights)
        return self.animator.animate(make, with_a_class(weights), steering, occasion.rng, occasion.prime_frames)

    def live(self, weights: np.ndarray, occasion: Occasion, origin: Origin, recent: Sequences | None) -> Any:
        run = super().live(weights, occasion, origin, recent)
        return SteeredRun(run, self.animator) if self.gait else run

    def bridge(
        self, corpus: Corpus, row: int, frames: np.ndarray, rng: np.random.Generator | None, is_join: bool = False
    ) -> np.ndarray:
        """A long gap is filled with movement, and so is any join."""
        source = corpus.arrays[row]
        if not self.gait or not np.isnan(source).any():
            return routes.placed(frames, routes.known_route(source))
        return mend(self.animator, self._across, corpus, row, frames, rng, 0 if is_join else LONG_GAP)

    def restyle(self, corpus: Corpus, weights: list[np.ndarray], plant: bool) -> list[np.ndarray]:
        restyled = super().restyle(self._as_read(corpus), weights, plant)
        if not self.gait:
            return restyled
        return [self.animator.on_route_of(*clip, plant) for clip in zip(corpus.arrays, restyled, weights)]

    def _as_read(self, corpus: Corpus) -> Corpus:
        """A labelled corpus, with the controls that the sampler reads."""
        if not self.gait or self.sampler.pair.shape.n_covariates == self.network.pair.shape.n_covariates:
            return corpus
        return controlled(corpus, self.gait)

    def _made(self, occasion: Occasion, weights: np.ndarray, request: Request) -> Made:
        """The frames that the animator asks for."""
        prime = occasion.prime and self._as_read(with_likely_labels(self.network, occasion.prime))

        def run(times: np.ndarray, controls: np.ndarray) -> np.ndarray:
            covariates = np.c_[occasion.covariates.take(times, 0, mode="clip"), controls]
            covariates = covariates[:, : self.sampler.pair.shape.n_covariates]
            return self.sample(weights[None, times], occasion._replace(covariates=covariates, prime=prime))[0]

        return running.paced(self.animator, run, request)

    def _across(self, gap: Gap) -> Made | None:
        """Movement for a long gap. A free run has none that is better than smoothing."""
        return None

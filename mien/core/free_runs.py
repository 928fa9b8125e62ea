"""The plainest generator, which lets the network run free. Series and motion have their own, built on it."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Generator, Tensor

from mien.core import generation, scoring
from mien.core.families.base import batch_of, unit_means
from mien.core.generation import Origin, side_of
from mien.core.live import LiveRun
from mien.core.network import Network
from mien.core.origins import pasts_at
from mien.data.sequences import Sequences
from mien.data.transforms import repeated
from mien.data.windows import Corpus
from ppl_models import TSBN
from ppl_models.layers import pushed


class Occasion(NamedTuple):
    """All that a sample depends on, apart from its style."""

    covariates: np.ndarray
    """Encoded (time or 1, n)."""
    temperature: float
    rng: np.random.Generator
    generator: Generator
    prime: Corpus | None = None
    """One clip to go on from."""
    prime_frames: np.ndarray | None = None
    """Its (time, channel) values, with any gaps filled."""
    start: np.ndarray | None = None
    """The (1,) local time of the first frame."""


@dataclass(frozen=True)
class FreeRuns:
    """A generator has `sample`, `live`, `bridge` and `restyle`. Their values are in the user's units."""

    network: Network

    @property
    def sampler(self) -> Network:
        """The network that it runs."""
        return self.network

    def starting_at(self, start: np.ndarray) -> Self:
        """The generator for runs whose first frame is at this (1,) local time."""
        return self

    def as_prime(self, clip: Sequences) -> Sequences:
        """The part of a clip that a run goes on from."""
        return clip

    def after_join(self, first: np.ndarray, frames: np.ndarray) -> np.ndarray:
        """(time, channel) joined `frames`, which start with those of `first`."""
        return frames

    def poser(self) -> Any:
        """What gives a stream's frames as poses in the world, if they are any."""
        return None

    def sample(self, weights: np.ndarray, occasion: Occasion) -> np.ndarray:
        """(chain, time, channel) values under (chain, time, class) weights."""
        network, prime = self.network, occasion.prime
        n_chains, n_frames, _ = weights.shape
        covariates = occasion.covariates
        if occasion.start is not None:
            covariates = network.schema.dated(covariates, network.schema.times_from(occasion.start, 0, n_frames))
        elif prime:
            covariates = prime.covariates_after(0, n_frames, covariates)
        side = side_of(network.pair.model, weights, covariates)
        if not prime:
            return self._from_scratch(side, occasion)
        past, _ = next(pasts_at(network, prime, [(0, prime.lengths[0])]))
        origin, _ = past.origin(n_chains, occasion.rng)
        return generation.run_on(network, origin, side, occasion.temperature, occasion.generator)

    def live(self, weights: np.ndarray, occasion: Occasion, origin: Origin, recent: Sequences | None) -> Any:
        """A run that makes a frame at each `step`. It goes on from `origin` if the stream has `recent` frames."""
        return LiveRun(self.network, origin if recent else None, weights, occasion.covariates[0], occasion.generator)

    def bridge(
        self, corpus: Corpus, row: int, frames: np.ndarray, rng: np.random.Generator | None, is_join: bool = False
    ) -> np.ndarray:
        """Improve (time, channel) `frames`, a sequence of the labelled corpus with its gaps smoothed over."""
        return frames

    @torch.no_grad()
    def restyle(self, corpus: Corpus, weights: list[np.ndarray], plant: bool) -> list[np.ndarray]:
        """Each sequence's hidden units under the emission of its (time, class) `weights`.

        The corpus has labels and no gaps. `plant` is for a figure.
        """
        means = scoring.unit_means(self.sampler, corpus)
        return [self._in_style(corpus, row, *wish) for row, wish in enumerate(zip(means, weights))]

    def _from_scratch(self, side: Tensor, occasion: Occasion) -> np.ndarray:
        sampler = self.sampler
        transforms = sampler.schema.transforms
        frames = generation.frames_from_scratch(sampler, side, occasion.temperature, occasion.generator)
        states = repeated([transforms.start()], len(side))
        return transforms.inverse(frames, generation.covariates_in(sampler, side), states, np.inf)[0]

    def _in_style(self, corpus: Corpus, row: int, means: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """(time, channel) values from a sequence's (time, unit) `means`."""
        model, centres = self.sampler.pair.model, self.sampler.pair.guide.centres
        first = corpus.batch(model, np.array([[row, 0, 1]]))
        side = side_of(model, weights, corpus.covariates[row])[None]
        history = model.emission.remembered(first.frames).repeat(1, 1, model.shape.order)
        if len(centres):
            history = history + (side[:, :1] - first.side) @ centres[:, model.shape.n_channels :]
        draft = _emitted(model, model.emission.tensor(means)[None], side, history)
        frames = _emitted(model, self._read_again(draft, side), side, history)
        return corpus.transformed.undone(row, frames)

    def _read_again(self, draft: np.ndarray, side: Tensor) -> Tensor:
        """A new style may never have met the units' states. Its guide finds the nearest ones that it knows."""
        return unit_means(self.sampler, batch_of(self.sampler, draft, side))


def _emitted(model: TSBN, hidden: Tensor, side: Tensor, history: Tensor) -> np.ndarray:
    """(time, channel) frames without noise, from (1, time, unit) states."""
    emission = model.emission
    middle = history.new_full((1, 1, model.shape.n_channels), 0.5)
    frames = []
    for units, now in zip(model.lowest(hidden).split(1, 1), side.split(1, 1)):
        frames.append(emission.draw(units, emission.following(history), now, middle))
        history = pushed(history, emission.features(frames[-1]))
    return torch.cat(frames, 1)[0].numpy(force=True)

"""The one past that forecasts, surprise, primed samples and streams all advance.

It holds the transforms' states, and a particle filter over the hidden units and the label, which the guide drives.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Generator, Tensor

from mien.core.generation import Origin, history_after, side_of
from mien.core.network import Network
from mien.core.reading import Reader, Seen
from mien.data.transforms import repeated
from mien.linear import chains
from ppl_models import Batch, sampling
from ppl_models.emissions import RealEmission
from ppl_models.layers import CENTRE
from ppl_models.site import uniform

# Values are prepared in pieces. These are short at first, since a spike ends one.
SHORTEST_PIECE, PIECE_CELLS, SHORTEST_BLOCK = 64, 2**13, 4


@dataclass(frozen=True)
class Past:
    """The state after some frames. Each class has particles of its own. Nothing is changed in place.

    Its methods take (time, channel) values in the user's units, and encoded (time, n) covariates.
    """

    reader: Reader
    hidden: Tensor
    """(particle, class, 1, order, unit)"""
    log_weights: np.ndarray
    """(particle, class), normalised within each class."""
    belief: np.ndarray
    """(class,) the chances of the next frame's label."""
    block: int
    """Particles are resampled at multiples of this many frames, so that whole blocks are drawn and scored at once."""
    time: int = 0
    """The frames that the particles have seen."""

    @classmethod
    def start(
        cls, network: Network, n_particles: int | None = None, skips_spikes: bool = True, by_class: bool = True
    ) -> "Past":
        """Without `by_class`, every frame must come with its label."""
        shape, tuning = network.pair.shape, network.tuning
        n_particles, block = (n_particles, SHORTEST_BLOCK) if n_particles else (tuning.n_particles, tuning.block)
        belief = np.exp(network.log_prior) if by_class and shape.n_classes else np.ones(1)
        size = n_particles, len(belief), 1, shape.order, shape.n_units
        hidden = network.pair.model.label_log_prior.new_full(size, CENTRE)
        log_weights = np.full(hidden.shape[:2], -np.log(n_particles))
        return cls(Reader.start(network, skips_spikes), hidden, log_weights, belief, block)

    @property
    def network(self) -> Network:
        return self.reader.network

    def trusting(self, values: np.ndarray, covariates: np.ndarray) -> "Past":
        """After values that are taken as they are, unscored and unknown to the hidden units."""
        return replace(self, reader=self.reader.trusting(values, covariates))

    def skimmed(self, values: np.ndarray, covariates: np.ndarray) -> "Past":
        """The same, but with an eye for spikes."""
        if not self.reader.skips_spikes:
            return self.trusting(values, covariates)
        past = self
        for _, reader, _ in self._pieces(values, covariates):
            past = replace(self, reader=reader)
        return past

    @torch.no_grad()
    def run(
        self, values: np.ndarray, labels: np.ndarray, covariates: np.ndarray
    ) -> tuple["Past", np.ndarray, np.ndarray]:
        """Score frames under their (time,) classes, with -1 for unknown.

        Returns the new past, each frame's log p given those before it, and the channel most to blame.
        """
        past = self
        log_p = np.empty(len(values))
        blamed = np.empty(len(values), int)
        for part, reader, seen in self._pieces(values, covariates):
            past, scores, blamed[part] = replace(past, reader=reader)._filtered(seen, labels[part], covariates[part])
            # A frame that is all gaps has probability 1.
            log_p[part] = np.where(np.isnan(values[part]).all(1), 0, scores + seen.log_det)
        return past, log_p, blamed

    def origin(self, n_chains: int, rng: np.random.Generator) -> tuple[Origin, np.ndarray]:
        """Particles drawn by their weights, as where free runs start, and their (chain,) classes."""
        model, before = self.network.pair.model, self.reader.before
        chances = (np.exp(self.log_weights) * self.belief).ravel()
        particles, classes = np.divmod(rng.choice(len(chances), n_chains, p=chances / chances.sum()), len(self.belief))
        history = sampling.Past.blank(model, n_chains)
        if len(before.rows):
            frames = model.batch(before.rows[None]).frames
            history = history_after(model, frames, self.hidden[particles, classes, 0], len(before.rows) == 1)
        return Origin(history, repeated([before.states], n_chains)), classes

    def _pieces(self, values: np.ndarray, covariates: np.ndarray) -> Iterator[tuple[slice, Reader, Seen]]:
        reader = self.reader
        start = 0
        length = SHORTEST_PIECE
        while start < len(values):
            part = slice(start, start + min(length, max(SHORTEST_BLOCK, PIECE_CELLS // values.shape[1])))
            reader, seen = reader.read(np.asarray(values[part], float), covariates[part])
            yield slice(start, start + len(seen.errors)), reader, seen
            start = start + len(seen.errors)
            length = max(SHORTEST_PIECE, 2 * len(seen.errors))

    def _filtered(
        self, seen: Seen, labels: np.ndarray, covariates: np.ndarray
    ) -> tuple["Past", np.ndarray, np.ndarray]:
        pair = self.network.pair
        n_classes = len(self.belief)
        side = side_of(pair.model, labels[None, :, None] == np.arange(pair.shape.n_classes), covariates[None])
        whole = Batch(seen.frames, torch.ones(side.shape[:2], dtype=torch.bool, device=side.device), side)
        whole = pair.model.read(pair.under_each_class(whole) if n_classes > 1 else replace(whole, side=side[None]))
        drives = pair.guide.drive(whole)
        past = self
        start = 0
        log_p = []
        drawn = []
        while start < len(labels):
            part = slice(start, min(len(labels), start + self.block - past.time % self.block))
            frames = whole.frames.between(part.start, part.stop)
            drive = drives[..., part, :]
            batch = Batch(frames, whole.mask[:, part], whole.side[..., part, :], hidden_before=past.hidden)
            noise, offset = past._noise(part.stop - start)
            hidden = pair.guide.draw(batch, noise.expand(-1, n_classes, -1, -1, -1), drive)
            terms = pair.model.log_joint(hidden, batch) - pair.guide.log_prob(hidden, batch, drive)
            past, scores = past._weighed(hidden, terms[:, :, 0].double().numpy(force=True), labels[part], offset)
            log_p.append(scores)
            drawn.append(hidden[:1].clone())
            start = part.stop
        return past, np.concatenate(log_p), self._blamed(seen, torch.cat(drawn, -2), whole)

    def _noise(self, n_frames: int) -> tuple[Tensor, float]:
        """Uniform numbers for the next frames and for resampling. They do not depend on how frames are grouped."""
        first = self.time % self.block
        generator = Generator().manual_seed(self.time // self.block)
        noise = uniform((len(self.hidden), 1, 1, self.block, self.hidden.shape[-1]), self.hidden, generator)
        return noise[..., first : first + n_frames, :], float(torch.rand((), generator=generator))

    def _weighed(
        self, hidden: Tensor, terms: np.ndarray, labels: np.ndarray, offset: float
    ) -> tuple["Past", np.ndarray]:
        """The state after new `hidden` states with (particle, class, time) log p - log q, and each frame's log p."""
        weights = self.log_weights[..., None] + terms.cumsum(-1)
        time = self.time + len(labels)
        totals = np.logaddexp.reduce(weights, 0)
        log_p, belief = self._over_classes(np.diff(totals, prepend=0).T, labels)
        hidden = torch.cat([self.hidden, hidden], -2)[..., len(labels) :, :]
        weights = (weights - totals)[..., -1]
        if not time % self.block:
            hidden, weights = _resampled(hidden, weights, offset)
        return replace(self, hidden=hidden, log_weights=weights, belief=belief, time=time), log_p

    def _over_classes(self, scores: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each frame's log p from its (time, class) ones, and the belief after them."""
        if len(self.belief) == 1:
            return scores[:, 0], self.belief
        is_known = labels[:, None] >= 0
        is_label = labels[:, None] == np.arange(len(self.belief))
        possible = np.where(is_known & ~is_label, -np.inf, scores)
        first = self.belief + 1e-300
        beliefs = chains.filtered(possible, self.network.log_prior, self.network.tuning.switch_rate, first)
        weights = np.where(is_known, 0, np.log(beliefs[:-1]))
        return np.logaddexp.reduce(possible + weights, 1), beliefs[-1]

    def _blamed(self, seen: Seen, hidden: Tensor, batch: Batch) -> np.ndarray:
        """The channel that is furthest from what the past and the frame's other channels suggest."""
        model, frames = self.network.pair.model, batch.frames
        if isinstance(model.emission, RealEmission):
            whitening = model.emission.dynamics.whitening.numpy(force=True)
            misses = seen.errors @ whitening.T @ whitening / np.linalg.norm(whitening, axis=0)
        else:
            noise = torch.full((*hidden.shape[:-1], frames.values.shape[-1]), 0.5).to(hidden)
            mean = model.emission.mean(model.lowest(hidden), frames, batch.side, noise)
            misses = (frames.values - mean)[0, 0, 0].numpy(force=True)
        misses = np.abs(misses) * (1 if frames.observed is None else frames.observed[0].numpy(force=True))
        worst = np.flatnonzero(self.network.schema.active)[misses.argmax(1)]
        return worst if seen.blamed is None else np.where(seen.blamed < 0, worst, seen.blamed)


def _resampled(hidden: Tensor, log_weights: np.ndarray, offset: float) -> tuple[Tensor, np.ndarray]:
    """Systematic resampling within each class."""
    count, n_classes = log_weights.shape
    points = (np.arange(count) + offset) / count
    picks = np.stack([np.searchsorted(sums, points) for sums in np.exp(log_weights).cumsum(0).T], 1).clip(max=count - 1)
    return hidden[picks, np.arange(n_classes)], np.full(log_weights.shape, -np.log(count))

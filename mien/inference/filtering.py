"""A particle filter over the hidden units and the label, with the guide as its proposal."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Generator, Tensor

from mien.data.memory import Recalled
from mien.fitted import Fitted
from mien.inference.generation import past_after, side_of
from mien.inference.single_frames import FrameScorer
from mien.linear import chains
from ppl_models import Batch
from ppl_models.emissions import RealEmission
from ppl_models.layers import CENTRE
from ppl_models.sampling import Past
from ppl_models.site import uniform

N_PARTICLES = 32
# Particles are resampled at multiples of this many frames, so that whole blocks can be drawn and scored at once.
BLOCK = 4
# Standard errors from the linear prediction. A cell further off may be a spike.
SPIKE = 6.0
# Frames after a spike in which the series may yet return to its old course.
LONGEST_BURST = 32


class Before(NamedTuple):
    """The frames before the next one."""

    rows: np.ndarray
    """(at most 2 * order, channel) as the network reads them, with NaN in gaps."""
    recalled: Recalled | None


class Burst(NamedTuple):
    """Other accounts of the past after a possible spike, for which the filter's own past has a gap."""

    undoubted: Before
    """With the value, as for a lasting change."""
    course: Before
    """With gaps in the `channels` ever since the first spike."""
    channels: np.ndarray
    frames_left: int


class Seen(NamedTuple):
    batch: Batch
    log_slopes: np.ndarray
    errors: np.ndarray
    """(time, channel) standard errors from the linear prediction; zero in gaps and for discrete values."""
    after: Before

    @property
    def misfit(self) -> float:
        """Twice the negative log-density under the linear prediction, but for a constant."""
        spread = self.batch.frames.spread
        return float(
            (self.errors**2).sum() - 2 * self.log_slopes.sum() + (0 if spread is None else 2 * spread.log().sum())
        )


@dataclass(frozen=True)
class Filter:
    """The state after `time` frames. Each class has particles of its own. Nothing is changed in place."""

    fitted: Fitted
    hidden: Tensor
    """(particle, class, 1, order, unit)"""
    log_weights: np.ndarray
    """(particle, class), normalised within each class."""
    belief: np.ndarray
    """(class,) the chances of the next frame's label."""
    before: Before
    skips_spikes: bool
    time: int = 0
    burst: Burst | None = None

    @classmethod
    def start(
        cls,
        fitted: Fitted,
        n_particles: int = N_PARTICLES,
        skips_spikes: bool = True,
        by_class: bool = True,
    ) -> "Filter":
        """Without `by_class`, every frame must come with its label."""
        shape = fitted.pair.shape
        belief = np.exp(fitted.log_prior) if by_class and shape.n_classes else np.ones(1)
        size = (n_particles, len(belief), 1, shape.order, shape.n_units)
        hidden, before = (
            fitted.pair.model.label_log_prior.new_full(size, CENTRE),
            Before(np.zeros((0, shape.n_channels)), None),
        )
        return cls(fitted, hidden, np.full(size[:2], -np.log(n_particles)), belief, before, skips_spikes)

    @property
    def levels(self) -> np.ndarray | None:
        """The long memory's (time, channel) past."""
        if not self.fitted.schema.memory:
            return None
        return self.before.recalled.levels if self.before.recalled else self.before.rows

    def primed(self, values: np.ndarray, covariates: np.ndarray) -> "Filter":
        """With encoded (time, channel) frames as the past, but unscored and unknown to the hidden units."""
        joined, _, recalled = self._rows(self.before, values, covariates)
        return replace(self, before=Before(joined[-2 * self.fitted.pair.shape.order :], recalled), burst=None)

    def run(
        self, values: np.ndarray, labels: np.ndarray, covariates: np.ndarray
    ) -> tuple["Filter", np.ndarray, np.ndarray]:
        """Take encoded (time, channel) frames, (time,) classes with -1 for unknown, and (time, n) covariates.

        Returns the new state, each frame's log p given its past in the user's units, and the channel most to blame.
        """
        state, parts, start = self, [], 0
        while start < len(values):
            stop = start + (1 if state.burst else BLOCK - state.time % BLOCK)
            state, *found = state._block(values[start:stop], labels[start:stop], covariates[start:stop])
            parts.append(found)
            start += len(found[0])
        log_p, blamed = map(np.concatenate, zip(*parts))
        return state, log_p - ~np.isnan(values) @ np.log(self.fitted.schema.scale[self.fitted.schema.active]), blamed

    def step(
        self, values: np.ndarray, labels: np.ndarray, covariates: np.ndarray, scorer: FrameScorer | None
    ) -> tuple["Filter", float]:
        """`run` for one frame. An ordinary one goes through `scorer`, which has each class under these covariates."""
        order, schema = self.fitted.pair.shape.order, self.fitted.schema
        if scorer and not self.burst and len(self.before.rows) >= order:
            joined, log_slopes, recalled = self._rows(self.before, values, covariates)
            if (np.abs(errors := scorer.errors(rows := joined[-order - 1 :])) <= SPIKE).all():
                noise, offset = self._noise(1)
                hidden, terms = scorer.draw(rows, errors, self.hidden.numpy()[:, :, 0], noise.numpy()[:, 0, 0, 0])
                drawn, after = torch.from_numpy(hidden[:, :, None, None]), Before(joined[-2 * order :], recalled)
                state, log_p = self._weighed(drawn, terms[..., None].astype(float), labels, offset, after, None)
                return state, float(log_p[0] + log_slopes[0] - np.log(schema.scale[schema.active]).sum())
        state, log_p, _ = self.run(values, labels, covariates)
        return state, float(log_p[0])

    def _rows(
        self, before: Before, values: np.ndarray, covariates: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, Recalled | None]:
        """The past and the frames as the network reads them, the log slopes of that change, and the memory after it."""
        if not (memory := self.fitted.schema.memory):
            return np.concatenate([before.rows, values]), np.zeros(len(values)), None
        levels = memory.to_levels(values, covariates)
        recalled = memory.recall(levels, before.recalled)
        rows = (levels - recalled.expected) / recalled.stretch
        return np.concatenate([before.rows, rows]), memory.log_slopes(values, recalled.stretch), recalled

    def _see(self, before: Before, values: np.ndarray, labels: np.ndarray, covariates: np.ndarray) -> Seen:
        model, (joined, log_slopes, recalled) = self.fitted.pair.model, self._rows(before, values, covariates)
        # Frames further back than the history are prepared too, so that a gap in it is filled from its own past.
        rows, skipped, order = joined[len(before.rows) :], len(before.rows), model.shape.order
        whole = model.batch(joined[None]).frames
        frames = replace(whole, **{name: part[:, skipped:] for name, part in vars(whole).items() if part is not None})
        side = side_of(model, labels[None, :, None] == np.arange(model.shape.n_classes), covariates[None])
        errors = np.zeros(values.shape)
        if frames.expected is not None:
            errors = np.nan_to_num((rows - frames.expected[0].numpy(force=True)) / frames.spread[0].numpy(force=True))  # type: ignore[index]
        batch = Batch(frames, torch.ones(side.shape[:2], dtype=torch.bool, device=side.device), side)
        return Seen(batch, log_slopes, errors, Before(joined[-2 * order :], recalled))

    def _account(
        self, values: np.ndarray, labels: np.ndarray, covariates: np.ndarray
    ) -> tuple[Seen, Before, Burst | None]:
        """The frames up to a possible spike, after the past that explains them best, and the pasts to go on with."""
        old, before, seen = self.burst, self.before, self._see(self.before, values, labels, covariates)
        for past in (old.undoubted, old.course) if old else ():
            # Another account is only needed while the frame is far off.
            if (np.abs(seen.errors) > SPIKE / 2).any() and (
                other := self._see(past, values, labels, covariates)
            ).misfit < seen.misfit:
                seen, before = other, past
        spikes = (np.abs(seen.errors) > SPIKE) & self.skips_spikes
        if not spikes.any() and not (old and old.frames_left):
            return seen, seen.after, None
        count = int(spikes.any(1).argmax()) + 1

        def without(cells: np.ndarray, past: Before) -> Seen:
            return self._see(past, np.where(cells, np.nan, values)[:count], labels[:count], covariates[:count])

        seen = seen if count == len(values) else without(np.zeros_like(spikes), before)
        after = without(spikes, before).after if spikes.any() else seen.after
        if not (old and old.frames_left):
            return seen, after, Burst(seen.after, after, spikes[count - 1], LONGEST_BURST)
        channels = old.channels | spikes[0]
        return seen, after, Burst(seen.after, without(channels, old.course).after, channels, old.frames_left - 1)

    @torch.no_grad()
    def _block(
        self, values: np.ndarray, labels: np.ndarray, covariates: np.ndarray
    ) -> tuple["Filter", np.ndarray, np.ndarray]:
        """Up to the first possible spike."""
        seen, after, burst = self._account(values, labels, covariates)
        values, labels = values[: len(seen.errors)], labels[: len(seen.errors)]
        pair, n_frames, n_classes = self.fitted.pair, len(values), len(self.belief)
        batch = pair.under_each_class(seen.batch) if n_classes > 1 else replace(seen.batch, side=seen.batch.side[None])
        batch, (noise, offset) = replace(batch, hidden_before=self.hidden), self._noise(n_frames)
        drive = pair.guide.drive(batch)
        hidden = pair.guide.draw(batch, noise.expand(-1, n_classes, -1, -1, -1), drive)
        terms = pair.model.log_joint(hidden, batch) - pair.guide.log_prob(hidden, batch, drive)
        state, log_p = self._weighed(hidden, terms[:, :, 0].double().numpy(force=True), labels, offset, after, burst)
        # A frame that is all gaps has probability 1.
        log_p = np.where(np.isnan(values).all(1), 0, log_p + seen.log_slopes)
        return state, log_p, self._blamed(seen, hidden[:1, :1], batch)

    def _noise(self, n_frames: int) -> tuple[Tensor, float]:
        """Uniform numbers for the next frames and for resampling. They do not depend on how frames are grouped."""
        first, generator = (
            self.time % BLOCK,
            Generator().manual_seed(self.time // BLOCK),
        )
        noise = uniform((len(self.hidden), 1, 1, BLOCK, self.hidden.shape[-1]), self.hidden, generator)
        return noise[..., first : first + n_frames, :], float(torch.rand((), generator=generator))

    def _weighed(
        self, hidden: Tensor, terms: np.ndarray, labels: np.ndarray, offset: float, after: Before, burst: Burst | None
    ) -> tuple["Filter", np.ndarray]:
        """The state after new `hidden` states with (particle, class, time) log p - log q, and each frame's log p."""
        weights, time = self.log_weights[..., None] + terms.cumsum(-1), self.time + len(labels)
        totals = np.logaddexp.reduce(weights, 0)
        log_p, belief = self._over_classes(np.diff(totals, prepend=0).T, labels)
        hidden, weights = torch.cat([self.hidden, hidden], -2)[..., len(labels) :, :], (weights - totals)[..., -1]
        if not time % BLOCK:
            hidden, weights = _resampled(hidden, weights, offset)
        return replace(
            self, hidden=hidden, log_weights=weights, belief=belief, before=after, burst=burst, time=time
        ), log_p

    def _over_classes(self, scores: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each frame's log p from its (time, class) ones, and the belief after them."""
        if len(self.belief) == 1:
            return scores[:, 0], self.belief
        log_p, belief, prior = np.empty(len(scores)), self.belief, np.exp(self.fitted.log_prior)
        rate = max(self.fitted.tuning.switch_rate, chains.LEAST_RATE)
        for t, label in enumerate(labels):
            joint = scores[t] + np.log((belief if label < 0 else np.arange(len(belief)) == label) + 1e-300)
            log_p[t] = np.logaddexp.reduce(joint)
            belief = (1 - rate) * np.exp(joint - log_p[t]) + rate * prior
        return log_p, belief

    def _blamed(self, seen: Seen, hidden: Tensor, batch: Batch) -> np.ndarray:
        """The channel that is furthest from what the past and the frame's other channels suggest."""
        model, frames = self.fitted.pair.model, batch.frames
        if isinstance(model.emission, RealEmission):
            whitening = model.emission.dynamics.whitening.numpy(force=True)
            misses = seen.errors @ whitening.T @ whitening / np.linalg.norm(whitening, axis=0)
        else:
            noise = torch.full((*hidden.shape[:-1], frames.values.shape[-1]), 0.5).to(hidden)
            mean = model.emission.mean(model.lowest(hidden), frames, batch.side[:1], noise)
            misses = (frames.values - mean)[0, 0, 0].numpy(force=True)
        return (np.abs(misses) * (1 if frames.observed is None else frames.observed[0].numpy(force=True))).argmax(1)

    def chains(self, n_chains: int, rng: np.random.Generator) -> tuple[Past, np.ndarray]:
        """Particles drawn by their weights, as where free runs start, and their (chain,) classes."""
        model = self.fitted.pair.model
        chances = (np.exp(self.log_weights) * self.belief).ravel()
        particles, classes = np.divmod(rng.choice(len(chances), n_chains, p=chances / chances.sum()), len(self.belief))
        if not len(self.before.rows):
            return Past.blank(model, n_chains), classes
        frames = model.batch(self.before.rows[None]).frames
        return past_after(model, frames, self.hidden[particles, classes, 0], len(self.before.rows) == 1), classes


def _resampled(hidden: Tensor, log_weights: np.ndarray, offset: float) -> tuple[Tensor, np.ndarray]:
    """Systematic resampling within each class."""
    count, n_classes = log_weights.shape
    points = (np.arange(count) + offset) / count
    picks = np.stack([np.searchsorted(sums, points) for sums in np.exp(log_weights).cumsum(0).T], 1).clip(max=count - 1)
    return hidden[picks, np.arange(n_classes)], np.full(log_weights.shape, -np.log(count))

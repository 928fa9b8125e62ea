"""The training loop. Each step's randomness depends on the seed and its number alone."""

import copy
import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyro
import torch
from torch import Tensor

from coding.team import Team
from guides import Pair
from mien.data.label_parts import as_sum, split_labels
from mien.data.windows import Corpus, Spans, label_runs, random_windows, span_lengths, tiles
from mien.inference.nvil import NVIL
from mien.inference.pathwise import loss_without_units, pathwise_loss
from ppl_models import Batch

MAX_SUMMED_CLASSES = 16
N_SAMPLED_CLASSES = 2
HELD_OUT_FRAMES = 6000
FULL_RATE_INPUTS = 100
# For weights that only correct a closed form, which a full step would undo.
SLOW_GAIN = 0.1
# The share of the way that each step goes. Under 1, pairs that were seen keep some ways of their own.
TYING = 0.1
# Some windows lose their dates, so that the model also serves arrays and samples that have none.
UNDATED_ONE_IN = 10
# A step of this size keeps two cores busy, and this many of them take a minute or two.
WINDOW, FRAMES_A_STEP, MOST_STEPS = 32, 512, 4000


@dataclass(frozen=True)
class Settings:
    max_steps: int
    seed: int
    batch_size: int = 16
    window: int = 64
    held_out_window: int = 0
    """Held-out frames are scored in pieces of four windows, or of this many frames if that is more."""
    shares_generator: bool = False
    """Whether a step's windows get their noise from one generator, which is quicker where they are short."""
    learning_rate: float = 3e-3
    weight_decay: float = 0.0
    unit_gain: float = 1.0
    """Multiplies the learning rate of the guide and the prior."""
    discount: float = 0.0
    alpha: float = 2.0
    is_pathwise: bool = False
    has_idle_unit: bool = False
    """Whether nothing reads the units, so that only the emission learns."""
    is_published: bool = False
    """Whether unknown labels are always drawn, no history is dropped, and every weight learns at the full rate."""
    check_every: int = 100
    patience: int = 5
    """Checks without a better held-out score before training stops."""
    least_gain: float = 0.0
    """Training also stops when `patience` checks gain less than this share of 1 nat plus all the gain so far."""


@dataclass
class Progress:
    """The part of the training state that is not a tensor."""

    step: int = 0
    best_step: int = 0
    best_score: float | None = None
    finished: bool = False
    history: list[dict[str, float]] = field(default_factory=list)


class Trainer:
    """Trains `pair` and keeps in `best` the averaged weights that scored best."""

    def __init__(
        self, pair: Pair, corpus: Corpus, spans: Spans, held_out: tuple[Corpus, Spans], settings: Settings, team: Team
    ) -> None:
        self.pair = pair
        self.corpus = corpus
        self.settings = settings
        self.team = team
        unknown = corpus.has_unknown(spans)
        known_runs, self.unlabelled = label_runs(corpus, spans[unknown])
        self.labelled = np.concatenate([spans[~unknown], known_runs])
        piece = max(4 * settings.window, settings.held_out_window)
        self.held_out = held_out[0], tiles(held_out[1], piece, HELD_OUT_FRAMES)
        self.objective = NVIL(pair.guide.baseline, settings.discount, total=team.total)
        self.parameters = list(pair.parameters())
        for parameter in self.parameters:
            parameter.grad = torch.zeros_like(parameter)
        self.optimiser = torch.optim.AdamW(_parameter_groups(pair, settings), betas=(0.9, 0.99), fused=True)
        self.averaged = copy.deepcopy(pair)
        self.best = copy.deepcopy(pair)
        self.averages = list(self.averaged.parameters())
        parts = split_labels(corpus.schema.classes)
        self.sums = pair.model.emission.tensor(as_sum(parts, parts)) if parts and not settings.is_published else None
        self.progress = Progress()

    def run(self, after_check: Callable[["Trainer"], None], last_step: float = math.inf) -> None:
        """Train to the end or to `last_step`, calling back after each look at the held-out data."""
        progress, settings = self.progress, self.settings
        with pyro.validation_enabled(False):
            if not progress.history:
                self._check(math.nan)
            while not progress.finished and progress.step < min(settings.max_steps, last_step):
                count = min(settings.check_every, settings.max_steps - progress.step)
                try:
                    self._check(float(np.mean([self.step() for _ in range(count)])))
                except FloatingPointError:
                    kept = f"keeping the weights of step {progress.best_step}"
                    message = f"the loss is not finite at step {progress.step}; {kept}"
                    warnings.warn(message, RuntimeWarning, stacklevel=2)
                    break
                after_check(self)

    def step(self) -> float:
        """One update. Returns the objective per frame."""
        settings, number = self.settings, self.progress.step
        rng = np.random.default_rng([settings.seed, number])
        self.optimiser.zero_grad(set_to_none=False)
        loss = n_frames = 0.0
        # An unlabelled window costs a pass for each class, so a step takes fewer of them.
        for spans, count in ((self.labelled, settings.batch_size), (self.unlabelled, settings.batch_size // 4)):
            if len(spans):
                batch = self._draw_batch(spans, max(count, self.team.size), rng)
                with warnings.catch_warnings(action="ignore", category=UserWarning):
                    loss += self._loss_and_gradients(batch)
                n_frames += int(batch.mask.sum())
        gradients: list[Any] = [parameter.grad for parameter in self.parameters]
        if self.team.size > 1:
            counts = gradients[0].new_tensor([loss, n_frames])
            flat = self.team.total(torch.cat([*map(torch.flatten, gradients), counts]))
            for gradient, summed in zip(gradients, flat[:-2].split([g.numel() for g in gradients])):
                gradient.copy_(summed.view_as(gradient))
            loss, n_frames = flat[-2:].tolist()
        if not math.isfinite(loss + torch.nn.utils.get_total_norm(gradients)):
            raise FloatingPointError
        # A short warm-up, and a decay over the second half.
        rate = min((number + 1) / 20, 1.0, 0.05 + 2 * (1 - number / settings.max_steps))
        for group in self.optimiser.param_groups:
            group["lr"] = rate * group["peak"]
        self.optimiser.step()
        with torch.no_grad():
            self._tie_parts()
            torch._foreach_lerp_(self.averages, self.parameters, max(0.005, 8 / (number + 8)))  # type: ignore[arg-type]
        self.progress.step += 1
        return -loss / n_frames

    def _loss_and_gradients(self, batch: Batch) -> float:
        if self.settings.has_idle_unit:
            loss = loss_without_units(self.pair.model, batch)
        elif self.settings.is_pathwise:
            loss = pathwise_loss(self.pair.model, self.pair.guide, batch)
        else:
            return self.objective.loss_and_grads(self.pair.model, self.pair.guide, batch)
        loss.backward()
        return loss.item()

    def _tie_parts(self) -> None:
        """Draw each label's weights towards a sum over its parts, so that parts never seen together add up too."""
        if self.sums is None:
            return
        for module in (*self.pair.model.modules(), *self.pair.guide.modules()):
            for name in getattr(module, "by_side", ()):
                if len(rows := getattr(module, name)[1 : 1 + len(self.sums)]):
                    rows.lerp_(torch.tensordot(self.sums, rows, 1), TYING)

    def _draw_batch(self, spans: Spans, count: int, rng: np.random.Generator) -> Batch:
        """This process's share of the step's windows. A window's noise does not depend on the sharing."""
        share = self.team.share(count)
        shape = self.pair.shape
        windows = random_windows(spans, count, self.settings.window, rng)[share]
        seeds = rng.integers(2**62, size=count)[share]
        label_noise = rng.random((N_SAMPLED_CLASSES, count))[:, share]
        batch = self.corpus.batch(self.pair.model, windows)
        size = (batch.mask.shape[1], shape.n_units)
        if self.settings.shares_generator:
            noise = rng.random((count, self.settings.window, size[1]), np.float32)[share, : size[0]]
        else:
            noise = np.stack([np.random.default_rng(seed).random(size, np.float32) for seed in seeds])
        # All classes of a window share its noise, which steadies the comparison between them.
        batch = replace(batch, noise=self.pair.model.emission.tensor(noise))
        if (rate := self.pair.model.emission.dropout) and not self.settings.is_published:
            size = (batch.mask.shape[1], batch.frames.history.shape[-1])
            kept = np.stack([np.random.default_rng([seed, 1]).random(size, np.float32) > rate for seed in seeds])
            factors = self.pair.model.emission.tensor(kept) / (1 - rate)
            batch = replace(batch, frames=replace(batch.frames, dropout=factors))
        if width := self.corpus.schema.calendar.width:
            side = batch.side.clone()
            side[seeds % UNDATED_ONE_IN == 0, :, -width:] = 0
            batch = replace(batch, side=side)
        if self.pair.classifier is None or not self.settings.alpha:
            return batch
        draws_labels = shape.n_classes > MAX_SUMMED_CLASSES or self.settings.is_published
        sampled = self.pair.model.emission.tensor(label_noise) if draws_labels else None
        return self.pair.with_labels(batch, self.settings.alpha, sampled)

    def _check(self, training_score: float) -> None:
        progress, settings = self.progress, self.settings
        self.averaged.guide.baseline.load_state_dict(self.pair.guide.baseline.state_dict())
        score = self._held_out_score()
        if score is None or progress.best_score is None or score > progress.best_score:
            self.best.load_state_dict(self.averaged.state_dict())
            progress.best_step, progress.best_score = progress.step, score
        longest_wait = max(settings.patience * settings.check_every, progress.best_step // 4)
        progress.finished = progress.step - progress.best_step >= longest_wait
        n_earlier = max(0, len(progress.history) + 1 - settings.patience)
        earlier = [entry["held_out"] for entry in progress.history[:n_earlier]]
        if earlier and settings.least_gain and progress.best_score is not None:
            gained = progress.best_score - earlier[0]
            lately = progress.best_score - max(earlier)
            progress.finished |= lately < settings.least_gain * (1 + gained)
        variance = float(self.pair.guide.baseline.variance)
        held_out = math.nan if score is None else score
        progress.history.append(
            {"step": progress.step, "training": training_score, "held_out": held_out, "signal_variance": variance}
        )

    @torch.no_grad()
    def _held_out_score(self) -> float | None:
        """The averaged weights' ELBO per held-out frame. Unknown labels take the classifier's best guess."""
        (corpus, spans), pair = self.held_out, self.averaged
        if not len(spans):
            return None
        groups = np.array_split(spans[np.argsort(span_lengths(spans), kind="stable")], min(len(spans), 6))
        total = 0.0
        for index in range(self.team.rank, len(groups), self.team.size):
            batch = corpus.batch(pair.model, groups[index])
            if pair.classifier is not None and corpus.has_unknown(groups[index]).any():
                guess = (pair.classifier(batch) * batch.mask[..., None]).sum(1).argmax(-1)
                batch = replace(batch, side=pair.under(batch, torch.eye(pair.shape.n_classes).to(batch.side)[guess]))
            n_draws = max(1, 2000 // int(span_lengths(spans).sum()))
            batch = pair.model.read(batch)
            generator = torch.Generator().manual_seed(index)
            hidden = pair.guide.draw(batch, pair.guide.noise(batch, (n_draws, *batch.shape), generator))
            terms = pair.model.log_joint(hidden, batch) - pair.guide.log_prob(hidden, batch)
            terms = terms.mean(0)[batch.mask].double()
            # One glitch in a recording must not decide when training stops.
            total += float(terms.clamp(min=terms.median() - max(200, 10 * pair.shape.n_channels)).sum())
        score = float(self.team.total(np.array([total]))[0] / span_lengths(spans).sum())
        return score if math.isfinite(score) else -1e30


def _parameter_groups(pair: Pair, settings: Settings) -> list[dict[str, Any]]:
    """Adam moves every weight equally far, so maps with many inputs get smaller steps."""
    slow = set(pair.model.emission.slow_parameters())
    generative = set(pair.model.modules())
    labelling = set(pair.classifier.parameters() if pair.classifier else ())
    units = {*pair.guide.layers.parameters(), *pair.model.prior.parameters()}  # type: ignore[attr-defined]
    groups: dict[tuple[float, float], list[Tensor]] = {}
    for module in pair.modules():
        for name, parameter in module.named_parameters(recurse=False):
            gain = settings.unit_gain if parameter in units else 1.0
            if name in getattr(module, "wide_parameters", ()):
                gain *= min(1.0, (FULL_RATE_INPUTS / parameter.shape[-1]) ** 0.5)
            if (parameter in slow or parameter in labelling) and not settings.is_published:
                gain *= SLOW_GAIN
            decays = module in generative and name in getattr(module, "decayed_parameters", ())
            groups.setdefault((gain, settings.weight_decay * decays), []).append(parameter)
    return [
        {"params": members, "peak": gain * settings.learning_rate, "weight_decay": decay}
        for (gain, decay), members in groups.items()
    ]


def batch_shape(corpus: Corpus) -> tuple[int, int]:
    """The windows in a step, and the frames in a window."""
    window = int(min(WINDOW, corpus.lengths.max()))
    return int(np.clip(FRAMES_A_STEP / np.minimum(corpus.lengths, window).mean(), 16, 64)) // 4 * 4, window

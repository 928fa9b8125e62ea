"""A fit of one of the papers' models, with none of our additions."""

import copy
from dataclasses import replace

import numpy as np
import pandas as pd
import torch

from guides import Pair
from guides.classifier import Classifier
from mien.animation.jobs import MotionJob
from mien.causes.explanation import Draft, Fitter
from mien.causes.fitting import fit_causes
from mien.causes.posterior import warmed
from mien.causes.real import Additive
from mien.causes.recordings import Recordings
from mien.core import classifier, votes
from mien.core.families import measure
from mien.core.jobs import Job, Start
from mien.core.network import Network, Tuning, check_size
from mien.core.plan import Choices
from mien.core.surprise import with_usual_surprise
from mien.core.trainer import MOST_STEPS, Settings, Trainer, batch_shape
from mien.data.schema import Schema
from mien.data.sequences import Sequences
from mien.data.summary import Summary, natural_emission
from mien.data.windows import Corpus, even_pieces, tiles
from mien.errors import InputError

PAPERS = ("tsbn", "ctsbn", "fctsbn", "hmsbn")
# What the papers have for each kind of value.
EMISSIONS = {"keyboard": "bernoulli", "negative_binomial": "count", "student_t": "gaussian"}
# Up to so many units, and channels, the units start from a search for causes.
MOST_SEARCHED_UNITS, MOST_SEARCHED_CHANNELS = 12, 40
SEARCHED_FRAMES, PIECE, TAUGHT_STEPS = 4000, 250, 300


def as_published(choices: Choices, has_regimes: bool) -> Choices:
    """With what the paper fixes. An argument that asks for an addition is refused."""
    fixed = {"autoregressive": "none" if choices.paper == "hmsbn" else "styled", "coupled": False, "gradient": "nvil"}
    idle = [name for name in ("holidays", "seasons", "calendar") if getattr(choices, name)]
    if choices.power not in (None, 1) or choices.long_memory == "always":
        idle.append("long_memory" if choices.power is None else "power")
    if has_regimes:
        idle.append("n_regimes")
    idle += [name for name, value in fixed.items() if getattr(choices, name) not in ("auto", value)]
    if idle:
        raise InputError(f"{idle[0]} is not part of the papers' {choices.paper}")
    n_factors = None if choices.paper in ("tsbn", "ctsbn") else choices.n_factors
    order = 1 if choices.order == "auto" else choices.order
    return replace(choices, **fixed, n_factors=n_factors, order=order, long_memory=False, nonnegative=False)  # type: ignore[arg-type]


def published_schema(data: Sequences, choices: Choices) -> Schema:
    """Real values are only standardised."""
    if choices.paper == "tsbn" and data.covariates:
        raise InputError("a tsbn reads no side information; fit a ctsbn or an fctsbn, or leave the covariates out")
    summary = Summary(data)
    emission = choices.emission
    if emission == "auto":
        emission = natural_emission(summary, data.layout.kind)
        emission = EMISSIONS.get(emission, emission)
    schema = measure(data, summary, emission)
    return replace(schema, classes=[]) if choices.paper == "tsbn" else schema


class PaperJob(Job):
    def starts(self, validation: Corpus | None, seed: int) -> list[Start]:
        """Small random weights, and biases at the data's means. Nothing is held out, unless the user gave it."""
        corpus = self.corpus
        shape = self.architecture()[0]
        spans = corpus.whole()
        check_size(shape, 0)
        pair = Pair(shape, torch.Generator().manual_seed(seed))
        if not shape.is_real:
            self.family.start(shape, even_pieces(corpus, spans), [shape.order], seed)[1](pair.model)
        if shape.n_classes:
            pair.classifier = Classifier(shape, features=["window"])
            classifier.set_label_prior(pair, corpus, spans)
        is_small = shape.n_units <= MOST_SEARCHED_UNITS and shape.n_channels <= MOST_SEARCHED_CHANNELS
        can_search = shape.is_real and len(shape.n_hidden) == 1 and corpus.lengths.sum() >= PIECE
        if is_small and can_search and self.choices.max_steps != 0:
            _start_from_causes(pair, corpus, seed)
        network = Network(pair.to(self.choices.device), corpus.schema, Tuning(switch_rate=votes.switch_rate(corpus)))
        held_out = (validation, validation.whole()) if validation else (corpus, spans[:0])
        return [Start(self, network, corpus, corpus, spans, held_out)]

    def settings(self, start: Start, seed: int) -> Settings:
        n_steps = MOST_STEPS if self.choices.max_steps is None else self.choices.max_steps
        settings = Settings(n_steps, seed, *batch_shape(start.taught), discount=self.choices.discount)
        return replace(settings, patience=n_steps, is_published=True)

    def finalise(self, start: Start, trainer: Trainer) -> Network:
        """The weights stay as training left them."""
        network = replace(start.network, pair=copy.deepcopy(trainer.best), history=trainer.progress.history)
        return replace(network, tuning=with_usual_surprise(network, *start.held_out))


class PaperMotionJob(MotionJob, PaperJob):
    """The published model, whose free runs of a figure can be steered."""


def _start_from_causes(pair: Pair, corpus: Corpus, seed: int) -> None:
    """From random weights, gradients seldom find a few units' true states. A search does, and the pair learns them."""
    spans = tiles(corpus.whole(), PIECE, SEARCHED_FRAMES)
    rng = np.random.default_rng(seed)
    styles = np.array([corpus.frame_labels(*span)[0] for span in spans])
    batch = corpus.batch(pair.model, spans)
    hidden = torch.zeros(*batch.mask.shape, pair.shape.n_units)
    weights = None
    # A unit acts differently in each style. So one style is searched, and the others start from what it shows.
    for style in pd.Series(styles).value_counts().index:
        values = [corpus.values(*span) for span in spans[styles == style]]
        data = Recordings.of(values, [np.ones((len(piece), 1)) for piece in values])
        if weights is None:
            blank = Additive.blank(pair.shape.n_channels, 0)
            weights = fit_causes(data, blank, pair.shape.n_units, False, rng, lambda: None).weights
        account = Fitter(data, rng).settled(Draft(weights.emission, warmed(weights, data, rng).states), 8)
        hidden[batch.mask & torch.as_tensor(styles == style)[:, None]] = torch.as_tensor(account.states).float()
    optimiser = torch.optim.Adam([*pair.model.parameters(), *pair.guide.layers.parameters()], 0.02)  # type: ignore[attr-defined]
    for _ in range(TAUGHT_STEPS):
        optimiser.zero_grad()
        (-(pair.model.log_joint(hidden, batch) + pair.guide.log_prob(hidden, batch))[batch.mask].mean()).backward()
        optimiser.step()

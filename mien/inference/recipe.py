"""From checked data to a fitted model: the automatic choices, the start, training and the finish."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from coding.team import Team
from guides import Pair
from mien.data.windows import Corpus, hold_out, tiles
from mien.errors import InputError, check_limit
from mien.inference import labelling, running, scoring, start
from mien.inference.fitted import Fitted, Tuning
from mien.inference.rehearsal import rehearse
from mien.inference.training import Settings, Trainer
from ppl_models import Architecture

ORDERS = (1, 2, 3, 4, 6, 8, 12)
MAX_RIDGE_INPUTS = 1000
MAX_COUPLED_CHANNELS = 256
MAX_GAUSSIAN_CHANNELS = 4000
LABEL_ATOMS = 100


@dataclass(frozen=True)
class Choices:
    """The arguments of `SequenceModel` that shape a fit."""

    n_hidden: Any
    n_factors: int | None
    order: Any
    autoregressive: Any
    coupled: Any
    max_steps: int | None
    discount: float
    label_features: str
    device: str


class Recipe:
    """Building one prepares `trainer`; `finish` trains it to the end."""

    def __init__(self, corpus: Corpus, validation: Corpus | None, choices: Choices, seed: int, team: Team) -> None:
        self.corpus, self.seed = corpus, seed
        spans, self.held_out = corpus.whole(), (validation or corpus, (validation or corpus).whole())
        shape, orders = _architecture(corpus, choices)
        if validation is None and shape.autoregression == "damped":
            # Free runs go on improving long after the held-out bound has peaked, so nothing is held out.
            self.held_out = corpus, spans[:0]
        elif validation is None:
            spans, held = hold_out(corpus, spans, np.random.default_rng(seed))
            self.held_out = corpus, held
        pieces = start.sample_pieces(corpus, spans)
        if shape.emission == "gaussian":
            dynamics = start.fit_dynamics(pieces, shape.autoregression, orders, seed)
            shape = replace(shape, order=dynamics.order)
        n_atoms = LABEL_ATOMS if choices.label_features == "codes" and shape.n_classes else 0
        check_size(shape, n_atoms)
        pair = Pair(shape, torch.Generator().manual_seed(seed), n_atoms).to(choices.device)
        if shape.emission == "gaussian":
            start.set_dynamics(pair.model, dynamics)
        else:
            start.set_rates(pair.model, pieces)
        self.switch_rate = labelling.switch_rate(corpus)
        if n_atoms:
            start.set_label_atoms(pair, corpus, spans, seed)
        if shape.n_classes:
            clips, labels = start.set_classifier(pair, corpus, spans, self.switch_rate > 0)
            if len(pair.guide.centres):
                start.set_style_centres(pair, corpus, clips, labels)
        settings = _settings(shape, corpus, choices, seed)
        self.trainer = Trainer(pair, corpus, spans, self.held_out, settings, team)

    def finish(self, after_check: Callable[[Trainer], None]) -> Fitted:
        self.trainer.run(after_check)
        # The trainer keeps its own pair as it is, since a checkpoint may yet be taken of it.
        pair, corpus, shape = copy.deepcopy(self.trainer.best), self.corpus, self.trainer.best.shape
        fitted = Fitted(
            pair, corpus.schema, Tuning(switch_rate=self.switch_rate), history=self.trainer.progress.history
        )
        clips = tiles(corpus.whole(), 2048, start.SAMPLE_FRAMES)
        labels = np.zeros(len(clips), np.int64)
        if shape.n_classes:
            labelling.calibrate(fitted, *self.held_out)
            # What has a closed form needs no early stop, so it is fitted again with the held-out part.
            clips, labels = start.set_classifier(pair, corpus, corpus.whole(), self.switch_rate > 0)
        if shape.autoregression == "damped":
            rehearse(
                pair, scoring.with_likely_labels(fitted, corpus), min(2000, self.trainer.progress.step // 2), self.seed
            )
        if shape.emission == "gaussian":
            pieces = start.sample_pieces(corpus, corpus.whole())
            if shape.learns_from_history:
                start.set_dynamics(
                    pair.model, start.fit_dynamics(pieces, shape.autoregression, [shape.order], self.seed)
                )
            if shape.coupled and shape.n_classes * shape.n_channels**2 < 2e7:
                fitted.means, fitted.spread = start.class_moments(corpus, clips, labels, max(1, shape.n_classes))
            peak = max(float(np.abs(np.nan_to_num(piece)).max()) for piece in pieces)
            fitted.tuning.damping = running.find_damping(pair.model, peak)
        return fitted


def recipes(corpus: Corpus, validation: Corpus | None, choices: Choices, seed: int, team: Team) -> list[Recipe]:
    """The model's recipe, and for motion by default the sampler's too."""
    found = [Recipe(corpus, validation, choices, seed, team)]
    if (
        choices.autoregressive == "auto"
        and corpus.schema.layout.kind == "motion"
        and corpus.schema.emission == "gaussian"
    ):
        found.append(Recipe(corpus, None, replace(choices, autoregressive="damped"), seed, team))
    return found


def check_size(shape: Architecture, n_atoms: int) -> Pair:
    """Refuse a model past the limits. Returns its outline, which takes no memory."""
    check_limit("hidden units", shape.n_units)
    check_limit("layers", len(shape.n_hidden))
    check_limit("frames of history", shape.order)
    with torch.device("meta"):
        outline = Pair(shape, None, n_atoms)
    check_limit("weights", sum(tensor.numel() for tensor in outline.state_dict().values()))
    return outline


def _architecture(corpus: Corpus, choices: Choices) -> tuple[Architecture, list[int]]:
    """The shape that "auto" stands for, and the orders to choose among."""
    schema = corpus.schema
    width, gaussian = int(schema.active.sum()), schema.emission == "gaussian"
    if gaussian and width > MAX_GAUSSIAN_CHANNELS:
        raise InputError(f"{width:,} real-valued channels is past the limit of {MAX_GAUSSIAN_CHANNELS:,}")
    autoregression = {True: "styled", False: "none"}.get(choices.autoregressive, choices.autoregressive)
    if autoregression == "auto":
        autoregression = {"gaussian": "shared", "bernoulli": "styled", "count": "none"}[schema.emission]
    reads_history = autoregression in ("shared", "styled")
    coupled = choices.coupled
    if coupled == "auto":
        coupled = width <= MAX_COUPLED_CHANNELS and schema.emission != "count" and autoregression != "damped"
    longest = max(1, np.median(corpus.lengths) // 2)
    if choices.order != "auto":
        check_limit("frames of history", choices.order)
        orders = [choices.order]
    elif gaussian and reads_history:
        orders = [order for order in ORDERS if order == 1 or (order <= longest and order * width <= MAX_RIDGE_INPUTS)]
    else:
        usual = {"gaussian": 6, "bernoulli": 2 if corpus.lengths.sum() < 30_000 else 4, "count": 1}
        orders = [int(min(longest, usual[schema.emission]))]
    n_hidden = tuple(int(size) for size in np.atleast_1d(choices.n_hidden))
    sides = len(schema.classes), len(schema.covariate_centre)
    try:
        shape = Architecture(
            width, n_hidden, *sides, choices.n_factors, orders[0], schema.emission, autoregression, bool(coupled)
        )
    except ValueError as error:
        raise InputError(str(error)) from error
    return shape, orders


def _settings(shape: Architecture, corpus: Corpus, choices: Choices, seed: int) -> Settings:
    window, n_frames = int(min(32, corpus.lengths.max())), int(corpus.lengths.sum())
    batch_size = int(np.clip(512 / np.minimum(corpus.lengths, window).mean(), 16, 64)) // 4 * 4
    settings = Settings(4000, seed, batch_size, window, discount=choices.discount)
    if shape.emission == "gaussian" and shape.learns_from_history:
        # The network only corrects a good linear prediction, so it is held back hard, and less with more data.
        settings = replace(settings, weight_decay=min(1.0, 5000 / n_frames))
    elif shape.emission == "gaussian":
        # Hidden units carry all the dynamics here, and they go on improving after the held-out score stalls.
        settings = replace(settings, patience=10)
    elif shape.emission == "bernoulli":
        settings = replace(settings, learning_rate=1e-2, weight_decay=min(0.02, 300 / n_frames), patience=8)

    return settings if choices.max_steps is None else replace(settings, max_steps=choices.max_steps)

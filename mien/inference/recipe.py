"""From checked data to a fitted model: the start, training and the finish."""

import copy
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch

from coding.team import Team
from guides import Pair
from mien.data.windows import Corpus, hold_out, tiles
from mien.inference import labelling, running, scoring, start
from mien.inference.amplitude import restore_range
from mien.inference.choices import Choices, architecture, check_size, label_atoms, training_settings
from mien.inference.fitted import Fitted, Tuning
from mien.inference.rehearsal import rehearse
from mien.inference.training import Trainer

MAX_REHEARSAL_STEPS = 2000
MAX_SPREAD_CELLS = 2e7


class Recipe:
    """Building one prepares `trainer`; `finish` trains it to the end."""

    def __init__(self, corpus: Corpus, validation: Corpus | None, choices: Choices, seed: int, team: Team) -> None:
        self.corpus, self.seed, self.switch_rate = corpus, seed, labelling.switch_rate(corpus)
        shape, orders = architecture(corpus, choices)
        damped, spans = shape.autoregression == "damped", corpus.whole()
        # Free runs go on improving long after the held-out bound has peaked, so a damped model holds nothing out.
        self.held_out = (corpus, spans[:0]) if validation is None else (validation, validation.whole())
        self.is_split = validation is None and not damped
        if self.is_split:
            spans, held = hold_out(corpus, spans, np.random.default_rng(seed))
            self.held_out = corpus, held
        pieces = start.sample_pieces(corpus, spans)
        if shape.emission == "gaussian":
            dynamics = start.fit_dynamics(pieces, shape.autoregression, orders, seed)
            shape = replace(shape, order=dynamics.order)
        n_atoms = label_atoms(shape, choices)
        check_size(shape, n_atoms)
        pair = Pair(shape, torch.Generator().manual_seed(seed), n_atoms).to(choices.device)
        if shape.emission == "gaussian":
            start.set_dynamics(pair.model, dynamics)
        else:
            start.set_rates(pair.model, pieces)
        if n_atoms:
            start.set_label_atoms(pair, corpus, spans, seed)
        self.clips = tiles(corpus.whole(), 2048, start.SAMPLE_FRAMES)
        self.labels = np.zeros(len(self.clips), np.int64)
        if shape.n_classes:
            self.clips, self.labels = start.set_classifier(pair, corpus, spans, self.switch_rate > 0)
            if len(pair.guide.centres):
                start.set_style_centres(pair, corpus, self.clips, self.labels)
        if damped:
            # With no early stop it would learn a few labelled clips by heart, so it takes the classifier's labels.
            corpus = scoring.with_likely_labels(self._fitted(pair), corpus)
        self.trainer = Trainer(
            pair, corpus, spans, self.held_out, training_settings(shape, corpus, choices, seed), team
        )

    def finish(self, after_check: Callable[[Trainer], None]) -> Fitted:
        trainer, corpus = self.trainer, self.corpus
        trainer.run(after_check)
        # The trainer keeps its own pair as it is, since a checkpoint may yet be taken of it.
        fitted = replace(self._fitted(copy.deepcopy(trainer.best)), history=trainer.progress.history)
        pair, shape = fitted.pair, fitted.pair.shape
        if shape.n_classes:
            labelling.calibrate(fitted, *self.held_out)
        pieces = start.sample_pieces(corpus, corpus.whole()) if shape.emission == "gaussian" else []
        if self.is_split:
            self._refit_closed_forms(pair, pieces)
        if shape.autoregression == "damped":
            rehearse(pair, trainer.corpus, min(MAX_REHEARSAL_STEPS, trainer.progress.step // 2), self.seed)
            if not shape.coupled:
                restore_range(fitted, trainer.corpus, self.seed)
        if shape.emission == "gaussian":
            if shape.coupled and shape.n_classes * shape.n_channels**2 < MAX_SPREAD_CELLS:
                fitted.means, fitted.spread = start.class_moments(
                    corpus, self.clips, self.labels, max(1, shape.n_classes)
                )
            peak = max(float(np.abs(np.nan_to_num(piece)).max()) for piece in pieces)
            fitted.tuning.damping = running.find_damping(pair.model, peak)
        return fitted

    def _fitted(self, pair: Pair) -> Fitted:
        return Fitted(pair, self.corpus.schema, Tuning(switch_rate=self.switch_rate))

    def _refit_closed_forms(self, pair: Pair, pieces: list[np.ndarray]) -> None:
        """They need no early stop, so they also learn from the part that was held out."""
        corpus, shape = self.corpus, pair.shape
        if shape.n_classes:
            self.clips, self.labels = start.set_classifier(pair, corpus, corpus.whole(), self.switch_rate > 0)
        if shape.emission == "gaussian" and shape.learns_from_history:
            start.set_dynamics(pair.model, start.fit_dynamics(pieces, shape.autoregression, [shape.order], self.seed))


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

"""A job has the rules of one kind of fit, stage by stage. docs/models.md describes the stages.

`Job` serves plain sequences. Series, motion and the papers' models have subclasses, which change some of the rules.
"""

import copy
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import torch

from coding.team import Team
from guides import Pair
from guides.classifier import Classifier
from mien.core import classifier, scoring, votes
from mien.core.damping import find_damping
from mien.core.families import family_of
from mien.core.families.base import Family
from mien.core.free_runs import FreeRuns
from mien.core.network import Network, Tuning, check_size
from mien.core.plan import Choices, Row
from mien.core.series_vote import fit_series_vote
from mien.core.surprise import with_usual_surprise
from mien.core.trainer import MAX_SUMMED_CLASSES, MOST_STEPS, Settings, Trainer, batch_shape
from mien.data.schema import Schema
from mien.data.windows import LONGEST_PIECE, SAMPLE_FRAMES, Corpus, Spans, even_pieces, hold_out, tiles
from mien.errors import InputError, check_limit
from mien.labels.frames import has_bouts
from mien.labels.regimes import labeller_of
from ppl_models import Architecture
from ppl_models.emissions import BY_NAME

N_UNITS, LABEL_ATOMS = 100, 100
FEWEST_STEPS, BRIEF_STEPS = 15, 300
# What the classifier and the ELBO of a frame count towards a label.
CLASSIFIER_WEIGHT, EVIDENCE_WEIGHT = 0.3, 0.1
MAX_CODED_CHANNELS, WIDE, MAX_SPREAD_CELLS = 256, 1000, 2e7


@dataclass
class Start:
    """A network before training, and how its data is divided."""

    job: "Job"
    network: Network
    corpus: Corpus
    """With the labels of any regimes that were found. The closed forms are fitted to it."""
    taught: Corpus
    """The corpus as training sees it."""
    spans: Spans
    held_out: tuple[Corpus, Spans]
    is_split: bool = False
    """Whether `held_out` was taken from the corpus."""
    clips: tuple[Spans, np.ndarray] | None = None
    """Pieces of the corpus, and the given or guessed class of each."""
    has_idle_unit: bool = False
    """Whether the plan left the units out. One remains, which nothing reads."""

    def trainer(self, seed: int, team: Team) -> Trainer:
        return Trainer(self.network.pair, self.taught, self.spans, self.held_out, self.job.settings(self, seed), team)


@dataclass(frozen=True)
class Job:
    choices: Choices
    corpus: Corpus
    rows: tuple[Row, ...] = ()
    """The plan so far: the job's name, and how the values are read."""
    is_brief: bool = False
    """Whether training is short, since it only corrects a linear prediction and another part gives the answers."""
    needs_units: bool = False
    """Whether samples are made from the units, so that they stay without a trial."""

    answers: ClassVar[bool] = True
    """Whether its network labels and scores new data. If not, nothing is held out."""

    @property
    def schema(self) -> Schema:
        return self.corpus.schema

    @property
    def family(self) -> Family:
        return family_of(self.schema.emission)

    def outline(self) -> Architecture:
        """The shape of the network, but for its order and its coupling."""
        schema, choices = self.schema, self.choices
        spellings: dict[bool | str, str] = {True: "styled", False: "none", "auto": self.family.autoregression}
        return Architecture(
            n_channels=int(schema.active.sum()),
            n_hidden=tuple(map(int, np.atleast_1d(N_UNITS if choices.n_hidden == "auto" else choices.n_hidden))),
            n_classes=len(schema.classes),
            n_covariates=schema.n_covariates,
            n_factors=choices.n_factors,
            emission=schema.emission,
            autoregression=spellings.get(choices.autoregressive, str(choices.autoregressive)),
        )

    def architecture(self) -> tuple[Architecture, list[int]]:
        """The shape, and the orders to choose among."""
        choices, corpus, family = self.choices, self.corpus, self.family
        if (width := self.schema.active.sum()) > family.most_channels:
            raise InputError(f"{width:,} real-valued channels is past the limit of {family.most_channels:,}")
        try:
            shape = self.outline()
            coupled = choices.coupled
            if coupled == "auto":
                coupled = BY_NAME[shape.emission].can_couple and family.couples(shape, corpus)
            orders = family.orders(shape, corpus) if isinstance(choices.order, str) else [choices.order]
            check_limit("frames of history", orders[0])
            return replace(shape, order=orders[0], coupled=bool(coupled)), orders
        except ValueError as error:
            raise InputError(str(error)) from error

    def starts(self, validation: Corpus | None, seed: int) -> list[Start]:
        """The networks to train, each at its closed-form start. The first predicts, and the last is sampled from."""
        choices, corpus = self.choices, self.corpus
        shape, orders = self.architecture()
        labeller = None
        if self.answers and (choices.n_regimes or has_bouts(corpus)):
            labeller, corpus = labeller_of(corpus, choices.n_regimes, seed, choices.label_features != "levels")
        spans = corpus.whole()
        held_out = (corpus, spans[:0]) if validation is None else (validation, validation.whole())
        is_split = validation is None and self.answers
        if is_split:
            spans, held = hold_out(corpus, spans, np.random.default_rng(seed))
            held_out = corpus, held
        shape, set_closed_form = self.family.start(shape, even_pieces(corpus, spans), orders, seed)
        check_size(shape, self._label_atoms(shape))
        pair = Pair(shape, torch.Generator().manual_seed(seed)).to(choices.device)
        set_closed_form(pair.model)
        network = Network(pair, corpus.schema, Tuning(switch_rate=votes.switch_rate(corpus)), labeller=labeller)
        start = Start(self, network, corpus, corpus, spans, held_out, is_split)
        start.has_idle_unit = choices.n_hidden == "auto" and shape.n_units == 1
        if start.has_idle_unit:
            silence(pair)
        self._start_labels(start, seed)
        self.adjust(start)
        return [start]

    def adjust(self, start: Start) -> None:
        """The last step of a start."""
        shape = start.network.pair.shape
        if start.clips and shape.n_classes > 1 and shape.is_real and shape.autoregression == "shared":
            classifier.set_class_errors(start.network.pair, start.corpus, *start.clips)

    def own_settings(self, start: Start) -> dict[str, Any]:
        """Changes to the trainer's usual settings."""
        return self.family.settings(start.network.pair.shape, int(start.taught.lengths.sum()))

    def settings(self, start: Start, seed: int) -> Settings:
        choices, corpus, shape = self.choices, start.taught, start.network.pair.shape
        usual = Settings(MOST_STEPS, seed, *batch_shape(corpus), discount=choices.discount)
        settings = replace(usual, has_idle_unit=start.has_idle_unit, **self.own_settings(start))
        if start.network.labeller or not self.answers:
            settings = replace(settings, alpha=0.0)
        if choices.gradient != "auto":
            settings = replace(settings, is_pathwise=choices.gradient == "pathwise")
        elif choices.discount or (shape.n_classes > MAX_SUMMED_CLASSES and corpus.has_unknown(corpus.whole()).any()):
            # A discount is NVIL's, and drawn labels need its baseline.
            settings = replace(settings, is_pathwise=False)
        n_steps = min(settings.max_steps, self._most_steps(start)) if choices.max_steps is None else choices.max_steps
        return replace(settings, max_steps=n_steps)

    def finalise(self, start: Start, trainer: Trainer) -> Network:
        """Measure the usual surprise, learn from the data that was held out, and steady free runs."""
        # The trainer keeps its own pair as it is, since a checkpoint may yet be taken of it.
        pair = copy.deepcopy(trainer.best)
        shape, corpus = pair.shape, start.corpus
        network = replace(start.network, pair=pair, history=trainer.progress.history)
        network.tuning.classifier_weight = CLASSIFIER_WEIGHT
        network.tuning.evidence_weight = EVIDENCE_WEIGHT
        if self.answers:
            network.tuning = with_usual_surprise(network, *start.held_out)
        self.take_in_held_out(network, start, trainer)
        if isinstance(pair.classifier, Classifier):
            pair.classifier.series = fit_series_vote(network, pair.classifier, corpus, trainer.settings.seed)
            network.tuning.usual_sizes = votes.usual_sizes(corpus)
        n_classes = max(1, shape.n_classes)
        if shape.is_real and shape.coupled and shape.n_classes * shape.n_channels**2 < MAX_SPREAD_CELLS:
            clips = tiles(corpus.whole(), LONGEST_PIECE, SAMPLE_FRAMES)
            labelled = start.clips or (clips, np.zeros(len(clips), np.int64))
            network.means, network.spread = classifier.class_moments(corpus, *labelled, n_classes)
        network.tuning.damping = self.damping(network, corpus)
        return network

    def take_in_held_out(self, network: Network, start: Start, trainer: Trainer) -> None:
        """Closed forms need no early stop, so they are fitted again to all the data."""
        if not start.is_split:
            return
        corpus = start.corpus
        if network.labeller:
            start.clips = classifier.clips_of(start.taught, corpus.whole())
        elif self.schema.classes:
            start.clips = classifier.set_classifier(network.pair, corpus, corpus.whole())
        self.family.refit(network.pair.model, even_pieces(corpus, corpus.whole()), trainer.settings.seed)

    def damping(self, network: Network, corpus: Corpus) -> float:
        return find_damping(network.pair.model, corpus)

    def generator(self, networks: list[Network], starts: list[Start], seed: int) -> FreeRuns:
        """What makes new frames from the finalised networks."""
        return FreeRuns(networks[0])

    def _label_atoms(self, shape: Architecture) -> int:
        """How many atoms' codes the classifier reads around each frame."""
        asked = self.choices.label_features
        is_coded = shape.is_real and shape.n_channels <= MAX_CODED_CHANNELS if asked == "auto" else asked == "codes"
        return LABEL_ATOMS if is_coded and shape.n_classes else 0

    def _start_labels(self, start: Start, seed: int) -> None:
        """Give the pair its guide over labels. A labeller is that guide, and training sees the labels that it finds."""
        network, corpus, pair = start.network, start.corpus, start.network.pair
        if network.labeller:
            pair.classifier = network.labeller.classifier.to(self.choices.device)
            network.labeller.classifier.n_classes = pair.shape.n_classes
            classifier.set_label_prior(pair, corpus, corpus.whole())
            start.taught = scoring.with_likely_labels(network, corpus)
            held, spans = start.held_out
            start.held_out = start.taught if held is corpus else scoring.with_likely_labels(network, held), spans
            start.clips = classifier.clips_of(start.taught, start.spans)
        elif pair.shape.n_classes:
            guide = classifier.new_classifier(pair.shape, corpus, self._label_atoms(pair.shape), seed)
            pair.classifier = guide.to(self.choices.device)
            start.clips = classifier.set_classifier(pair, corpus, start.spans)
        if start.clips and len(pair.guide.centres):
            classifier.set_style_centres(pair, corpus, *start.clips)

    def _most_steps(self, start: Start) -> int:
        shape = start.network.pair.shape
        if self.answers and not len(start.held_out[1]):
            # With too little data to hold any out, nothing would say when to stop.
            return FEWEST_STEPS
        if not (shape.is_real and shape.past.learned):
            return MOST_STEPS
        most = BRIEF_STEPS if self.is_brief else MOST_STEPS
        if shape.n_channels > WIDE:
            # A step's work grows with the square of the channels, and few frames cannot teach so many weights.
            return int(np.clip(start.taught.lengths.sum() * (WIDE / shape.n_channels) ** 2, FEWEST_STEPS, most))
        return most


def silence(pair: Pair) -> None:
    """Cut every link to and from the units, so that the ELBO is the exact likelihood."""
    layers = (*pair.guide.layers, *pair.model.prior.layers)
    for link in (*pair.model.emission.unit_links(), *(link for layer in layers for link in layer.links.values())):
        link.clear()

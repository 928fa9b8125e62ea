"""The last stage of a fit. docs/models.md lists what it changes."""

import copy
from dataclasses import replace

import numpy as np

from guides import Pair
from guides.classifier import Classifier
from mien.core import classifier, votes
from mien.core.damping import find_damping
from mien.core.families import family_of
from mien.core.network import Network
from mien.core.series_vote import fit_series_vote
from mien.core.surprise import with_usual_surprise
from mien.core.trainer import Trainer
from mien.data.windows import even_pieces
from mien.series.restraint import best_share, restrain
from mien.training.initialise import Start

MAX_SPREAD_CELLS = 2e7
# After the early stop, training goes on over all the data for this share of its steps, at this share of its rate.
LAST_STEPS, LAST_RATE = 0.3, 0.4


def as_trained(start: Start, trainer: Trainer) -> Network:
    """For the papers' models, whose weights stay as training left them."""
    network = replace(start.network, pair=copy.deepcopy(trainer.best), history=trainer.progress.history)
    return replace(network, tuning=with_usual_surprise(network, *start.held_out))


def finalise(start: Start, trainer: Trainer) -> Network:
    """Calibrate the labels, fit the closed forms to all the data, and steady free runs."""
    # The trainer keeps its own pair as it is, since a checkpoint may yet be taken of it.
    pair = copy.deepcopy(trainer.best)
    corpus = start.corpus
    seed = trainer.settings.seed
    network = replace(start.network, pair=pair, history=trainer.progress.history)
    shape = pair.shape
    if shape.n_classes and start.learns_labels:
        votes.calibrate(network, *start.held_out)
    if not start.is_sampler:
        network.tuning = with_usual_surprise(network, *start.held_out)
    share = best_share(network, *start.held_out) if shape.n_cues and shape.is_real and trainer.progress.best_step else 1
    pieces = even_pieces(corpus, corpus.whole())
    clips = start.clips
    labels = start.labels
    if start.is_split:
        # Closed forms need no early stop, so they also learn from the part that was held out.
        if network.labeller:
            clips, labels = classifier.clips_of(start.taught, corpus.whole())
        elif shape.n_classes:
            clips, labels = classifier.set_classifier(pair, corpus, corpus.whole())
        family_of(shape.emission).refit(pair.model, pieces, seed)
        if corpus.schema.level:
            _learn_the_rest(pair, start, trainer)
    if share < 1:
        restrain(pair.model, share)
    if isinstance(pair.classifier, Classifier):
        pair.classifier.series = fit_series_vote(network, pair.classifier, corpus, seed)
        network.tuning.usual_sizes = votes.usual_sizes(corpus)
    if shape.is_real:
        if shape.coupled and shape.n_classes * shape.n_channels**2 < MAX_SPREAD_CELLS:
            network.means, network.spread = classifier.class_moments(corpus, clips, labels, max(1, shape.n_classes))
        peak = max(float(np.abs(np.nan_to_num(piece)).max()) for piece in pieces)
        network.tuning.damping = find_damping(pair.model, peak)
    return network


def _learn_the_rest(pair: Pair, start: Start, trainer: Trainer) -> None:
    """The end that was held out is the part that says most about what comes next."""
    settings = trainer.settings
    n_steps = int(LAST_STEPS * trainer.progress.best_step)
    if n_steps:
        rate = LAST_RATE * settings.learning_rate
        spans = start.taught.whole()
        settings = replace(settings, max_steps=n_steps, learning_rate=rate, seed=settings.seed + 1)
        last = Trainer(pair, start.taught, spans, (start.taught, spans[:0]), settings, trainer.team)
        last.run(lambda _: None)
        pair.load_state_dict(last.best.state_dict())

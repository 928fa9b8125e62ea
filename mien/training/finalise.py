"""The last stage of a fit. docs/models.md lists what it changes."""

import copy
from dataclasses import replace

import numpy as np

from mien.data.windows import even_pieces
from mien.families import family_of
from mien.fitted import Fitted
from mien.inference import generation, labelling
from mien.inference.surprise import usual_surprise
from mien.training import classifier
from mien.training.initialise import Start
from mien.training.memory import forecasts_better_untrained
from mien.training.sampler.amplitude import restore_range
from mien.training.sampler.rehearsal import rehearse
from mien.training.series_vote import fit_series_vote
from mien.training.trainer import Trainer

MAX_REHEARSAL_STEPS = 2000
MAX_SPREAD_CELLS = 2e7


def finalise(start: Start, trainer: Trainer) -> Fitted:
    """Calibrate the labels, fit the closed forms to all the data, and steady free runs."""
    # The trainer keeps its own pair as it is, since a checkpoint may yet be taken of it.
    pair, corpus, seed = copy.deepcopy(trainer.best), start.corpus, trainer.settings.seed
    fitted, shape = replace(start.fitted, pair=pair, history=trainer.progress.history), pair.shape
    if shape.n_classes and start.learns_labels:
        labelling.calibrate(fitted, *start.held_out)
    if shape.is_real and shape.past.learned:
        fitted.tuning.linear_forecasts = forecasts_better_untrained(replace(fitted), *start.held_out)
    if not shape.past.runs_free:
        fitted.tuning.usual_surprise = usual_surprise(fitted, *start.held_out)
    pieces, clips, labels = even_pieces(corpus, corpus.whole()), start.clips, start.labels
    if start.is_split:
        # Closed forms need no early stop, so they also learn from the part that was held out.
        if shape.n_classes:
            clips, labels = classifier.set_classifier(pair, corpus, corpus.whole(), fitted.tuning.switch_rate > 0)
        family_of(shape.emission).refit(pair.model, pieces, seed)
    if start.reads_shapes:
        fitted.series = fit_series_vote(fitted, corpus, seed)
    if shape.past.runs_free:
        rehearse(pair, start.taught, min(MAX_REHEARSAL_STEPS, trainer.progress.step // 2), seed)
        if not shape.coupled:
            restore_range(fitted, start.taught, seed)
    if shape.is_real:
        if shape.coupled and shape.n_classes * shape.n_channels**2 < MAX_SPREAD_CELLS:
            fitted.means, fitted.spread = classifier.class_moments(corpus, clips, labels, max(1, shape.n_classes))
        peak = max(float(np.abs(np.nan_to_num(piece)).max()) for piece in pieces)
        fitted.tuning.damping = generation.find_damping(pair.model, peak)
    return fitted

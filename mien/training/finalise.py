"""The last stage of a fit. docs/models.md lists what it changes."""

import copy
from dataclasses import replace

import numpy as np

from guides import Pair
from guides.classifier import Classifier
from mien.data.windows import Corpus, even_pieces, label_runs, span_lengths
from mien.families import family_of
from mien.fitted import Fitted
from mien.labelling import classifier, votes
from mien.labelling.series_vote import fit_series_vote
from mien.prediction.surprise import with_usual_surprise
from mien.training.damping import find_damping
from mien.training.initialise import Start
from mien.training.restraint import best_share, restrain
from mien.training.trainer import Trainer
from mien.transforms import LocalLevel

MAX_SPREAD_CELLS = 2e7
# After the early stop, training goes on over all the data for this share of its steps, at this share of its rate.
LAST_STEPS, LAST_RATE = 0.3, 0.4
N_OPENINGS, SHORTEST_OPENING, OPENING_CELLS = 8, 64, 500_000


def finalise(start: Start, trainer: Trainer) -> Fitted:
    """Calibrate the labels, fit the closed forms to all the data, and steady free runs."""
    # The trainer keeps its own pair as it is, since a checkpoint may yet be taken of it.
    pair, corpus, seed = copy.deepcopy(trainer.best), start.corpus, trainer.settings.seed
    fitted, shape = replace(start.fitted, pair=pair, history=trainer.progress.history), pair.shape
    if shape.n_classes and start.learns_labels:
        votes.calibrate(fitted, *start.held_out)
    if not start.is_sampler:
        fitted.tuning = with_usual_surprise(fitted, *start.held_out)
    share = best_share(fitted, *start.held_out) if shape.n_cues and shape.is_real and trainer.progress.best_step else 1
    pieces, clips, labels = even_pieces(corpus, corpus.whole()), start.clips, start.labels
    if start.is_split:
        # Closed forms need no early stop, so they also learn from the part that was held out.
        if fitted.chain:
            clips, labels = classifier.clips_of(start.taught, corpus.whole())
        elif shape.n_classes:
            clips, labels = classifier.set_classifier(pair, corpus, corpus.whole())
        family_of(shape.emission).refit(pair.model, pieces, seed)
        if isinstance(corpus.schema.transforms.last, LocalLevel):
            _learn_the_rest(pair, start, trainer)
    if share < 1:
        restrain(pair.model, share)
    if isinstance(corpus.schema.transforms.last, LocalLevel):
        fitted.openings, fitted.opening_ends = _openings(corpus)
    if isinstance(pair.classifier, Classifier):
        pair.classifier.series = fit_series_vote(fitted, pair.classifier, corpus, seed)
    if shape.is_real:
        if shape.coupled and shape.n_classes * shape.n_channels**2 < MAX_SPREAD_CELLS:
            fitted.means, fitted.spread = classifier.class_moments(corpus, clips, labels, max(1, shape.n_classes))
        peak = max(float(np.abs(np.nan_to_num(piece)).max()) for piece in pieces)
        fitted.tuning.damping = find_damping(pair.model, peak)
    return fitted


def _learn_the_rest(pair: Pair, start: Start, trainer: Trainer) -> None:
    """The end that was held out is the part that says most about what comes next."""
    settings, n_steps = trainer.settings, int(LAST_STEPS * trainer.progress.best_step)
    if n_steps:
        rate, spans = LAST_RATE * settings.learning_rate, start.taught.whole()
        settings = replace(settings, max_steps=n_steps, learning_rate=rate, seed=settings.seed + 1)
        last = Trainer(pair, start.taught, spans, (start.taught, spans[:0]), settings, trainer.team)
        last.run(lambda _: None)
        pair.load_state_dict(last.best.state_dict())


def _openings(corpus: Corpus) -> tuple[np.ndarray, np.ndarray]:
    """`Fitted.openings` and their ends: each class's longest stretch, or else some sequences, up to the middle."""
    schema, spans = corpus.schema, corpus.whole()
    if schema.classes:
        runs = label_runs(corpus, spans)[0]
        labels = np.array([corpus.frame_labels(*run)[0] for run in runs])
        spans = runs[[np.argmax(span_lengths(runs) * (labels == label)) for label in range(len(schema.classes))]]
    else:
        spans = spans[np.unique(np.linspace(0, len(spans) - 1, N_OPENINGS).astype(int))]
    level, leading, width = schema.transforms.last, schema.transforms.leading, len(schema.scale)
    assert isinstance(level, LocalLevel)
    length = min(
        SHORTEST_OPENING + 4 * level.period + level.taps.shape[1], max(8, OPENING_CELLS // width // len(spans))
    )
    openings, ends = np.full((len(spans), length, width), np.nan), []
    for opening, (row, start, stop) in zip(openings, spans):
        start += int(np.isnan(corpus.arrays[row][start:stop][:100_000]).all(1).argmin())
        stop = start + min(length, (stop - start + 1) // 2)
        values = np.asarray(corpus.arrays[row][start:stop], float)
        if leading.steps:
            levels = leading.forward(values, corpus.frame_covariates(row, start, stop), leading.start())[0].frames
            values = leading.inverse(levels[None], np.zeros((1, schema.n_covariates)), leading.start())[0][0]
        opening[length - len(values) :] = values
        ends += [corpus.times[row].local[stop - 1]] if corpus.is_dated else []
    return openings, np.array(ends, "datetime64[us]")

"""Fitting a classifier and a chain to marked bouts. Unmarked frames teach the codes, and the order of labels."""

import numpy as np
from scipy.optimize import minimize_scalar

from mien.data.label_parts import OTHER
from mien.data.windows import Corpus, Spans, span_lengths, tiles
from mien.errors import InputError
from mien.labels.cells import N_STATISTICS, cell_length
from mien.labels.chain import LabelChain, in_cells
from mien.labels.classifier import BoutClassifier
from mien.labels.codes import Coding, filled, learn_coding, learn_signals
from mien.labels.frame_labeller import FrameLabeller, place_of_other
from mien.labels.known import Known
from mien.labels.lesson import MOST_TAUGHT, Lesson
from mien.labels.marks import Marks
from mien.labels.unmarked import guessed_labels

# The lengths of the running means, in usual bouts.
POOLS = (1 / 16, 0.2, 0.6)
# Beyond the first number of signals, so many principal components get statistics too. Beyond the second, only they do.
N_LEADING, MOST_SIGNALS = 24, 96
MOST_CELLS, PIECE_CELLS = 40_000, 2000
LONGEST_HOLD, SHARPEST_REGIME = 3, 48
# With fewer bouts than this to a class, a layer gains nothing over a plane.
BOUTS_FOR_A_LAYER = 5
N_FOLDS, N_ROUNDS, USUAL_SHARPNESS = 3, 3, 0.45
# Calibration finds one number, for which its folds need no more cells than this.
FOLD_CELLS = 3000


def has_bouts(corpus: Corpus) -> bool:
    """Whether labels are given by the frame."""
    return bool(corpus.schema.classes) and any(len(labels) > 1 for labels in corpus.labels)


def fit_labeller(corpus: Corpus, seed: int, is_coded: bool = True, coding: Coding | None = None) -> FrameLabeller:
    """Its scales follow the usual bout. Regimes bring the `coding` that found them, and leave no "other"."""
    classes = list(corpus.schema.classes)
    rng = np.random.default_rng(seed)
    if not coding and place_of_other(classes) is None:
        classes.append(OTHER)
    other = None if coding else place_of_other(classes)
    marks = Marks.of(corpus, len(classes))
    if (marks.labels == other).all():
        raise InputError(f'every mark says "{OTHER}"; mark at least one bout of what you are looking for')
    usual = float(np.median(span_lengths(marks.runs[marks.labels != other])))
    # The edges of regimes are kept sharp.
    bout = min(usual, max(SHARPEST_REGIME, corpus.lengths.sum() / 25)) if coding else usual
    length = cell_length(bout)
    spans = _sample(corpus, length)
    pieces = filled(corpus, spans)
    coded = coding or learn_coding(learn_signals(corpus, pieces), pieces, bout if is_coded else None, rng)
    classifier, rows, known = _reading(coded, pieces, bout)
    times = [in_cells(np.arange(start, stop), length) for _, start, stop in spans]
    row_pieces = np.split(rows, np.cumsum(list(map(len, times)))[:-1])
    # Where bouts far outlast the features' reach, a brief likeness to another must not pass for a switch.
    leaving = marks.leaving(length) ** min(usual / bout, LONGEST_HOLD)
    counts = marks.successions()

    def marked_cells(marks: Marks) -> np.ndarray:
        return np.concatenate([marks.at(row, places) for row, places in zip(spans[:, 0], times)]).T

    def chain_of(marks: Marks, counts: np.ndarray) -> LabelChain:
        return LabelChain(marks.transitions(leaving, counts), np.array(1.0), marks.phases)

    bouts, labels = marked_cells(marks)
    other_share = None
    if other is not None and (bouts < 0).any():
        labels = guessed_labels(row_pieces, labels, bouts, other, leaving)
        other_share = float(np.mean(labels[bouts < 0] == other))
    # Regimes need only be recognised where they were found, so the plainest classifier serves.
    is_plain = bool(coding) or not is_coded
    marks = marks if is_plain else marks.in_phases(length, other)
    states = np.where(bouts < 0, marks.states_of(labels), marked_cells(marks)[1])
    lesson = Lesson(rows, bouts, states, marks.phases, other).of(states >= 0)
    has_layer = not is_plain and len(marks.runs) >= BOUTS_FOR_A_LAYER * len(corpus.schema.classes)
    head = lesson.head(rng if has_layer else None)
    classifier.take(head, marks.phases)
    logits = [head(piece) for piece in row_pieces]
    chain = chain_of(marks, counts)
    for _ in range(N_ROUNDS):
        chain = chain_of(marks, counts + np.sum([chain.smoothed(part)[1] for part in logits], 0))
    # Guessed bouts were learned from all marks, so they would flatter one that is left out.
    is_other = np.arange(len(classes)).repeat(marks.phases)[lesson.states] == other
    sharpness = _sharpness(chain, marks, lesson.of((lesson.bouts >= 0) | is_other), row_pieces, bouts)
    return FrameLabeller(classes, classifier, chain._replace(sharpness=np.array(sharpness)), known, other_share)


def _reading(coding: Coding, pieces: list[np.ndarray], bout: float) -> tuple[BoutClassifier, np.ndarray, Known]:
    """A classifier without a head, its (cell, feature) rows for one piece after another, and what those show."""
    classifier = BoutClassifier(coding.signals)
    pieces = list(map(coding.signals, pieces))
    classifier.hold(bout=np.array(bout), pools=np.array(POOLS), axes=_axes(np.concatenate(pieces)))
    if coding.book:
        classifier.book.hold(**coding.book._asdict())
    rows = np.concatenate(list(map(classifier.raw_features, pieces)))
    n_codes = coding.book.thresholds.size * (len(POOLS) - 1) if coding.book else 0
    sizes = np.array([n_codes, rows.shape[1] - n_codes])
    # All codes together count as much as all statistics.
    gains = np.sqrt(1 / sizes.repeat(sizes), dtype=np.float32)
    classifier.hold(centre=rows.mean(0), scale=rows.std(0) + np.float32(1e-3), gains=gains)
    rows = classifier.standardised(rows)
    # The spread, the extremes and the steps, over the longest pool.
    columns = np.arange(n_codes, rows.shape[1]).reshape(len(POOLS), N_STATISTICS, -1)[-1, [1, 2, 3, 7]]
    return classifier, rows, Known.of(rows, columns)


def _axes(signals: np.ndarray) -> np.ndarray:
    """`BoutClassifier.axes`, for standardised (time, signal) values."""
    if (width := signals.shape[1]) <= N_LEADING:
        return np.zeros(0, np.float32)
    sample = signals[:: 1 + len(signals) // 2000]
    _, sizes, axes = np.linalg.svd(sample, full_matrices=False)
    leading = axes[:MOST_SIGNALS].T / (np.sqrt((sizes[:N_LEADING] ** 2).mean() / len(sample)) + np.float32(1e-9))
    return leading if width > MOST_SIGNALS else np.c_[leading[:, :N_LEADING], np.eye(width, dtype=np.float32)]


def _sample(corpus: Corpus, length: int) -> Spans:
    """Pieces of bounded size in all: the labelled ones first, by class, and then others."""
    pieces = tiles(corpus.whole(), PIECE_CELLS * length, int(corpus.lengths.sum()))
    most = MOST_CELLS * length
    if span_lengths(pieces).sum() <= most:
        return pieces
    n_kinds = len(corpus.schema.classes) + 1
    seen = np.array([np.bincount(corpus.frame_labels(*span) + 1, minlength=n_kinds) for span in pieces])
    order = np.random.default_rng(0).permutation(len(pieces))
    # A piece's turn is its place in the queue of the rarest label that it has.
    turns = np.where(seen[order] > 0, (seen[order] > 0).cumsum(0) * np.r_[2, np.ones(seen.shape[1] - 1)], np.inf).min(1)
    order = order[np.argsort(turns, kind="stable")]
    return pieces[np.sort(order[(span_lengths(pieces)[order].cumsum() <= most) | (np.sort(turns) <= 1)])]


def _sharpness(chain: LabelChain, marks: Marks, lesson: Lesson, pieces: list[np.ndarray], bouts: np.ndarray) -> float:
    """From pieces of (cell, feature) rows and the cells' `bouts`. Those are left out whole, as their cells agree."""
    folds = np.full(len(marks.runs) + 1, -1)
    smoothed = []
    truth = []
    for label in range(len(marks.phases)):
        class_bouts = np.intersect1d(np.flatnonzero(marks.labels == label), bouts)
        folds[class_bouts] = np.arange(len(class_bouts)) % N_FOLDS if len(class_bouts) > 1 else -1
    step = 1 + min(len(lesson.rows), MOST_TAUGHT) // FOLD_CELLS
    for fold in np.unique(folds[folds >= 0]):
        head = lesson.of(folds[lesson.bouts] != fold).head(None, step)
        smoothed.append(np.concatenate([chain.smoothed(head(rows))[0] for rows in pieces])[folds[bouts] == fold])
        truth.append(marks.labels[bouts[folds[bouts] == fold]])
    if not smoothed:
        return USUAL_SHARPNESS
    chances = np.concatenate(smoothed)
    right = np.concatenate(truth)
    n_bouts = (folds >= 0).sum()

    def loss(sharpness: float) -> float:
        calibrated = chain._replace(sharpness=np.array(sharpness)).calibrated(chances)
        chance_of_truth = calibrated[np.arange(len(right)), right]
        return -n_bouts * np.log(chance_of_truth).mean() + 2 * np.log(sharpness / USUAL_SHARPNESS) ** 2

    return float(minimize_scalar(loss, bounds=(0.05, 2), method="bounded").x)

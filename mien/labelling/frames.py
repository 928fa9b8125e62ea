"""Fitting a classifier and a chain to marked bouts. Unmarked frames teach the codes, and the order of labels."""

import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.optimize import minimize_scalar
from sklearn.linear_model import LogisticRegression

from guides.bouts import BoutClassifier, Head
from guides.features.cells import cell_length
from mien.data.windows import Corpus, Spans, label_runs, span_lengths, tiles
from mien.labelling.codes import Coding, filled, learn_coding
from mien.labelling.layer import fit_layer
from mien.linear.label_chain import LabelChain, in_cells

# The lengths of the running means, in usual bouts.
POOLS = (1 / 16, 0.2, 0.6)
# All codes together count as much as all statistics, but less for tracked points, whose speeds already say most.
POSE_CODES_SHARE = 0.25
# Beyond the first number of signals, so many principal components get statistics too. Beyond the second, only they do.
N_LEADING, MOST_SIGNALS = 24, 96
SOFTMAX_C, MOST_TAUGHT = 2.0, 12_000
MOST_CELLS, PIECE_CELLS = 40_000, 2000
LONGEST_HOLD = 3
# With fewer bouts than this to a class, a layer gains nothing over a plane.
BOUTS_FOR_A_LAYER = 5
N_FOLDS, N_ROUNDS, USUAL_SHARPNESS = 3, 3, 0.45


def has_bouts(corpus: Corpus) -> bool:
    """Whether labels are given by the frame."""
    return len(corpus.schema.classes) > 1 and any(len(labels) > 1 for labels in corpus.labels)


def fit_labeller(
    corpus: Corpus, seed: int, is_coded: bool = True, coding: Coding | None = None, longest: float = np.inf
) -> tuple[BoutClassifier, LabelChain]:
    """Its scales follow the usual bout, up to `longest` frames. Regimes bring the `coding` that found them."""
    runs, rng = label_runs(corpus, corpus.whole())[0], np.random.default_rng(seed)
    n_classes, usual = len(corpus.schema.classes), float(np.median(span_lengths(runs)))
    has_layer = is_coded and not coding and len(runs) >= BOUTS_FOR_A_LAYER * n_classes
    length = cell_length(bout := min(usual, longest))
    pieces = filled(corpus, spans := _sample(corpus, length))
    classifier, rows = _reading(coding or learn_coding(corpus, pieces, bout if is_coded else None, rng), pieces, bout)
    cells = [in_cells(corpus.frame_labels(*span), length) for span in spans]
    labels, ends = np.concatenate(cells), np.cumsum(list(map(len, cells)))[:-1]
    teach = partial(_taught, rows, n_classes, rng if has_layer else None)
    classifier.take(head := teach(labels))
    leaving, counts = _from_bouts(corpus, runs, length)
    # Where bouts far outlast the features' reach, a brief likeness to another must not pass for a switch.
    leaving **= min(usual / bout, LONGEST_HOLD)
    chain, logits = LabelChain(_transitions(leaving, counts), np.array(1.0)), np.split(head(rows), ends)
    for _ in range(N_ROUNDS):
        taken = sum(chain.smoothed(own)[1] for own in logits)
        chain = chain._replace(transitions=_transitions(leaving, counts + taken))
    return classifier, chain._replace(sharpness=np.array(_sharpness(chain, teach, rows, labels, ends)))


def _reading(coding: Coding, pieces: list[np.ndarray], bout: float) -> tuple[BoutClassifier, np.ndarray]:
    """A classifier without a head, and its (cell, feature) rows for one piece after another."""
    classifier, pieces = BoutClassifier(coding.signals), list(map(coding.signals, pieces))
    classifier.hold(bout=np.array(bout), pools=np.array(POOLS), axes=_axes(np.concatenate(pieces)))
    if coding.book:
        classifier.book.hold(**coding.book._asdict())
    rows = np.concatenate(list(map(classifier.raw_features, pieces)))
    n_codes = coding.book.thresholds.size * (len(POOLS) - 1) if coding.book else 0
    sizes = np.array([n_codes, rows.shape[1] - n_codes])
    shares = np.array([POSE_CODES_SHARE if coding.signals.has_points else 1, 1]) / sizes.clip(1)
    gains = np.sqrt(shares.repeat(sizes), dtype=np.float32)
    classifier.hold(centre=rows.mean(0), scale=rows.std(0) + np.float32(1e-3), gains=gains)
    return classifier, classifier.standardised(rows)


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
    seen = np.array(
        [np.bincount(corpus.frame_labels(*span) + 1, minlength=len(corpus.schema.classes) + 1) for span in pieces]
    )
    order = np.random.default_rng(0).permutation(len(pieces))
    # A piece's turn is its place in the queue of the rarest label that it has.
    turns = np.where(seen[order] > 0, (seen[order] > 0).cumsum(0) * np.r_[2, np.ones(seen.shape[1] - 1)], np.inf).min(1)
    order = order[np.argsort(turns, kind="stable")]
    return pieces[np.sort(order[(span_lengths(pieces)[order].cumsum() <= most) | (np.sort(turns) <= 1)])]


def _taught(rows: np.ndarray, n_classes: int, rng: np.random.Generator | None, labels: np.ndarray) -> Head:
    """A softmax in which every class counts alike, and given `rng` a layer beside it.

    A class without a labelled cell is never chosen.
    """
    present = np.unique(labels[labels >= 0])
    members = [np.flatnonzero(labels == label) for label in present]
    weights, bias = np.zeros((n_classes, rows.shape[1]), np.float32), np.full(n_classes, -20, np.float32)
    bias[present], layer = 0, (np.zeros(0, np.float32),) * 2
    if len(present) > 1:
        taught = np.concatenate([own[:: 1 + len(own) * len(present) // MOST_TAUGHT] for own in members])
        with warnings.catch_warnings(action="ignore"):
            softmax = LogisticRegression(C=SOFTMAX_C, class_weight="balanced", tol=1e-3).fit(
                rows[taught], labels[taught]
            )
        # With two classes it gives only the second's weights.
        own = present[-len(softmax.coef_) :]
        weights[own], bias[own] = softmax.coef_, softmax.intercept_
        if rng:
            layer = fit_layer(rows[taught], labels[taught], n_classes, rng)
    return Head(weights, bias, *layer)


def _from_bouts(corpus: Corpus, runs: Spans, length: int) -> tuple[np.ndarray, np.ndarray]:
    """Each class's chance to end after a cell, and how often each follows each, with one case spread over all."""
    n_classes, labels = len(corpus.schema.classes), np.array([corpus.frame_labels(*run)[0] for run in runs])
    totals = np.bincount(labels, span_lengths(runs), n_classes)
    leaving = np.minimum(0.5, length * np.bincount(labels, minlength=n_classes).clip(1) / totals.clip(1))
    counts, touch = np.full((n_classes, n_classes), 1 / n_classes), (runs[1:, :2] == runs[:-1, ::2]).all(1)
    np.add.at(counts, (labels[:-1][touch], labels[1:][touch]), 1)
    return leaving, counts


def _transitions(leaving: np.ndarray, counts: np.ndarray) -> np.ndarray:
    others = counts * (1 - np.eye(len(counts)))
    return np.diag(1 - leaving) + leaving[:, None] * others / others.sum(1, keepdims=True)


def _sharpness(
    chain: LabelChain, teach: Callable[[np.ndarray], Head], rows: np.ndarray, labels: np.ndarray, ends: np.ndarray
) -> float:
    """Whole bouts are left out, since a bout's cells are too alike to judge each other."""
    starts = np.diff(labels, prepend=-2) != 0
    starts[ends] = True
    folds, found, truth = np.full(len(labels), -1), [], []
    for label in np.unique(labels[labels >= 0]):
        bouts = starts[labels == label].cumsum()
        folds[labels == label] = bouts % N_FOLDS if bouts[-1] > 1 else -1
    for fold in np.unique(folds[folds >= 0]):
        other = teach(np.where(folds == fold, -1, labels))
        smoothed = [chain.smoothed(own)[0] for own in np.split(other(rows), ends)]
        found.append(np.concatenate(smoothed)[folds == fold])
        truth.append(labels[folds == fold])
    if not found:
        return USUAL_SHARPNESS
    chances, right, n_bouts = np.concatenate(found), np.concatenate(truth), starts[folds >= 0].sum()

    def loss(sharpness: float) -> float:
        own = chain._replace(sharpness=np.array(sharpness)).calibrated(chances)[np.arange(len(right)), right]
        return -n_bouts * np.log(own).mean() + 2 * np.log(sharpness / USUAL_SHARPNESS) ** 2

    return float(minimize_scalar(loss, bounds=(0.05, 2), method="bounded").x)

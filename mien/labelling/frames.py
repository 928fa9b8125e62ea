"""Fitting a `FrameLabeller` to marked bouts. Unmarked frames teach its codes, its scaling and the order of labels."""

import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.optimize import minimize_scalar
from sklearn.linear_model import LogisticRegression

from mien.data.windows import Corpus, Spans, label_runs, span_lengths, tiles
from mien.labelling.layer import fit_layer
from mien.linear import chains
from mien.linear.frame_codes import N_ATOMS, FrameCodes
from mien.linear.frame_labeller import POOLS, FrameLabeller, cell_length, in_cells, raw_features

# Windows of nine frames span about a sixth, a half and the whole of a usual bout.
DILATIONS, THRESHOLD = (1 / 48, 1 / 20, 1 / 8), 0.5
# All codes together count as much as all statistics, but less for tracked points, whose speeds already say most.
POSE_CODES_SHARE = 0.25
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
    corpus: Corpus, seed: int, dilations: tuple[int, ...] | None = None, longest: float = np.inf
) -> FrameLabeller:
    """Its scales follow the usual bout, up to `longest` frames, unless the codes' `dilations` are given."""
    runs, rng = label_runs(corpus, corpus.whole())[0], np.random.default_rng(seed)
    bout = float(min(np.median(span_lengths(runs)), longest))
    length = cell_length(bout)
    spans = _sample(corpus, length)
    pieces = [corpus.arrays[row][start:stop] for row, start, stop in spans]
    scales = _dilations(bout) if dilations is None else dilations
    codes = FrameCodes.learn(pieces, corpus.schema.layout.columns, scales, THRESHOLD, rng)
    raw = [raw_features(codes, piece, bout, np.array(POOLS)) for piece in pieces]
    ends, rows = np.cumsum(list(map(len, raw)))[:-1], np.concatenate(raw)
    n_codes, n_classes = len(scales) * 4 * N_ATOMS * (len(POOLS) - 1), len(corpus.schema.classes)
    share = POSE_CODES_SHARE if len(codes.places) else 1
    gains = np.r_[
        np.full(n_codes, share / max(1, n_codes)),
        np.full(rows.shape[1] - n_codes, 1 / (rows.shape[1] - n_codes)),
    ]
    scaling = rows.mean(0), rows.std(0) + np.float32(1e-3), np.sqrt(gains, dtype=np.float32)
    empty = np.zeros(0)
    blank = FrameLabeller(codes, np.array(bout), np.array(POOLS), *scaling, empty, empty, empty, np.array(1.0))
    rows, labels = (
        blank.standardised(rows),
        np.concatenate([in_cells(corpus.frame_labels(*span), length) for span in spans]),
    )
    leaving, counts = _from_bouts(corpus, runs, length)
    # Where bouts far outlast the features' reach, a brief likeness to another must not pass for a switch.
    leaving **= min(np.median(span_lengths(runs)) / bout, LONGEST_HOLD)
    has_layer = dilations is None and len(runs) >= BOUTS_FOR_A_LAYER * n_classes
    teach = partial(_taught, blank, rows, n_classes, rng if has_layer else None)
    labeller = teach(labels)._replace(transitions=_transitions(leaving, counts))
    for _ in range(N_ROUNDS):
        evidence = np.split(labeller.evidence(rows), ends)
        taken = sum(chains.forward_backward(own, labeller.transitions)[1] for own in evidence)
        labeller = labeller._replace(transitions=_transitions(leaving, counts + taken))
    return labeller._replace(sharpness=np.array(_sharpness(labeller, teach, rows, labels, ends)))


def _dilations(bout: float) -> tuple[int, ...]:
    """A quick rhythm may fill a long bout, so the finest scales are always there."""
    finest = bout * DILATIONS[0]
    quick = (1, np.sqrt(finest)) if finest >= 4 else ()
    return tuple(sorted({max(1, round(size)) for size in (*quick, *(bout * share for share in DILATIONS))}))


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


def _taught(
    labeller: FrameLabeller, rows: np.ndarray, n_classes: int, rng: np.random.Generator | None, labels: np.ndarray
) -> FrameLabeller:
    """With a softmax in which every class counts alike, and given `rng` a layer beside it.

    A class without a labelled cell is never chosen.
    """
    present = np.unique(labels[labels >= 0])
    members = [np.flatnonzero(labels == label) for label in present]
    weights, bias = np.zeros((rows.shape[1], n_classes), np.float32), np.full(n_classes, -20, np.float32)
    bias[present] = 0
    if len(present) > 1:
        taught = np.concatenate([own[:: 1 + len(own) * len(present) // MOST_TAUGHT] for own in members])
        with warnings.catch_warnings(action="ignore"):
            softmax = LogisticRegression(C=SOFTMAX_C, class_weight="balanced", tol=1e-3).fit(
                rows[taught], labels[taught]
            )
        # With two classes it gives only the second's weights.
        own = present[-len(softmax.coef_) :]
        weights[:, own], bias[own] = softmax.coef_.T, softmax.intercept_
        if rng:
            hidden, readout = fit_layer(rows[taught], labels[taught], n_classes, rng)
            labeller = labeller._replace(hidden=hidden, readout=readout)
    return labeller._replace(weights=weights, bias=bias)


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
    labeller: FrameLabeller,
    teach: Callable[[np.ndarray], FrameLabeller],
    rows: np.ndarray,
    labels: np.ndarray,
    ends: np.ndarray,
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
        smoothed = [
            chains.forward_backward(own, labeller.transitions)[0] for own in np.split(other.evidence(rows), ends)
        ]
        found.append(np.concatenate(smoothed)[folds == fold])
        truth.append(labels[folds == fold])
    if not found:
        return USUAL_SHARPNESS
    chances, right, n_bouts = np.concatenate(found), np.concatenate(truth), starts[folds >= 0].sum()

    def loss(sharpness: float) -> float:
        own = labeller._replace(sharpness=np.array(sharpness)).calibrated(chances)[np.arange(len(right)), right]
        return -n_bouts * np.log(own).mean() + 2 * np.log(sharpness / USUAL_SHARPNESS) ** 2

    return float(minimize_scalar(loss, bounds=(0.05, 2), method="bounded").x)

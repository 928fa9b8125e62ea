"""Unmarked time holds the marked behaviours, or anything else. This works out which.

A first classifier takes all of it for "other". Marked bouts that it was not shown say how high a true bout scores
even so, and only the cells that score lower stay "other". The classifier then learns from its own sure answers.
"""

import numpy as np
from scipy.ndimage import uniform_filter1d
from sklearn.utils.extmath import randomized_svd

from mien.data.gaps import runs_of
from mien.labels.chain import LabelChain
from mien.labels.lesson import softmax_weights, trust_in

N_COMPONENTS, MOST_SAMPLED, MOST_TAUGHT = 200, 3000, 1500
N_FOLDS, N_ROUNDS, SMOOTHED_CELLS = 3, 2, 5
# A cell starts as "other" if its logits, summed over the folds, are so far under those of every marked cell.
MARGIN = 0.5
# The chance from which an answer is learned from, and the cells from which a run of "other" is.
SURE, SHORTEST = 0.8, 6
# Where marks of "other" leave under this share of the time unexplained, they show all of it.
LITTLE = 1 / 3
# Up to so many times what chance gives, a cell needs this larger margin.
CHANCE, CLEAR_MARGIN = 2, 3.0
# Whoever marks a single behaviour wants it told from something else. At least this share then starts as "other".
LEAST_BESIDE_ONE = 1 / 3


def guessed_labels(
    pieces: list[np.ndarray], labels: np.ndarray, bouts: np.ndarray, other: int, leaving: np.ndarray
) -> np.ndarray:
    """(cell,) classes, with -1 where they are in doubt.

    `pieces` are (cell, feature) rows. `labels` and `bouts` number each cell's mark, or are -1. `leaving` is the
    (class,) chance that a bout ends after a cell.
    """
    is_open = labels < 0
    # What was marked "other" stays apart from the rest of it for now, since it shows only a part.
    rest = len(leaving)
    leaving = np.r_[leaving, leaving[other]]
    switches = leaving[:, None] * (1 - np.eye(len(leaving))) / rest
    chain = LabelChain(np.diag(1 - leaving) + switches, np.array(1.0), np.ones(len(leaving), int))
    rows = _reduced(np.concatenate(pieces))
    ends = np.cumsum(list(map(len, pieces)))[:-1]
    leads = _leads(rows, labels, bouts, rest)
    limit = _limit(leads[is_open], labels, other, len(np.unique(bouts)))
    guesses = _without_edges(np.where(is_open & (leads < limit), rest, labels), rest)
    for _ in range(N_ROUNDS):
        chances = np.concatenate([chain.smoothed(logits)[0] for logits in np.split(_logits(rows, guesses, rest), ends)])
        guesses = np.where(is_open & (chances.max(1) > SURE), chances.argmax(1), labels)
        guesses = _without_edges(guesses, rest)
    return np.where(guesses == rest, other, guesses)


def _limit(leads: np.ndarray, labels: np.ndarray, other: int, n_bouts: int) -> float:
    """The lead under which an unmarked cell starts as "other"."""
    share = np.mean(leads < -MARGIN)
    if other in labels and share < LITTLE:
        return -np.inf
    if len(set(labels) - {-1}) == 1:
        return max(-MARGIN, float(np.quantile(leads, LEAST_BESIDE_ONE)))
    # A new bout scores under all of n marked ones once in n + 1, so these may be no more than unusual bouts.
    return -CLEAR_MARGIN if share < CHANCE / n_bouts else -MARGIN


def _without_edges(guesses: np.ndarray, rest: int) -> np.ndarray:
    """A brief run of "other" is only the edge between two bouts, where the features see both."""
    runs = runs_of(guesses == rest)
    for start, stop in runs[runs[:, 1] - runs[:, 0] < SHORTEST]:
        guesses[start:stop] = -1
    return guesses


def _reduced(rows: np.ndarray) -> np.ndarray:
    sample = rows[:: 1 + len(rows) // MOST_SAMPLED]
    return rows @ randomized_svd(sample, min(N_COMPONENTS, *sample.shape), n_iter=1, random_state=0)[2].T


def _leads(rows: np.ndarray, labels: np.ndarray, bouts: np.ndarray, rest: int) -> np.ndarray:
    """(cell,) by how much a cell's score for its best label is above the lowest of that label's own cells."""
    marked = np.setdiff1d(labels, [-1])
    folds = np.full(len(rows), -1)
    for label in marked:
        bout_numbers = np.unique(bouts[labels == label], return_inverse=True)[1]
        # A single bout is left out in parts.
        in_stretches = np.arange(len(bout_numbers)) * N_FOLDS // len(bout_numbers)
        folds[labels == label] = bout_numbers % N_FOLDS if bout_numbers.any() else in_stretches
    leads = np.zeros((len(rows), rest + 1))
    for fold in range(N_FOLDS):
        logits = _logits(rows, np.where(folds == fold, -1, np.where(labels < 0, rest, labels)), rest)
        scores = uniform_filter1d(logits - logits[:, [rest]], SMOOTHED_CELLS, 0)
        for label in np.intersect1d(marked, labels[folds == fold]):
            leads[:, label] += scores[:, label] - scores[(folds == fold) & (labels == label), label].min()
    return leads[:, marked].max(1, initial=-np.inf)


def _logits(rows: np.ndarray, labels: np.ndarray, rest: int) -> np.ndarray:
    members = [np.flatnonzero(labels == label) for label in range(rest + 1)]
    taught = np.concatenate([member[:: 1 + len(member) // MOST_TAUGHT] for member in members])
    weights = softmax_weights(rows[taught], labels[taught], rest + 1, trust_in(labels[taught], rest))
    return rows @ weights[:, :-1].T + weights[:, -1]

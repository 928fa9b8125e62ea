"""A ridge classifier tuned by leave-one-out, which also learns from unlabelled rows."""

import numpy as np
import torch
from scipy.special import softmax
from sklearn.linear_model import Ridge, RidgeCV

from coding.svm import Linear, calibrate
from coding.team import Team

# As shares of a row's squared length. Leave-one-out on a few rows favours weaker ones than new rows do.
PENALTIES = np.geomspace(0.01, 3, 6)
USUAL_SHARPNESS = 6.0
# Leave-one-out and the graph of unlabelled rows take time as the cube of their rows, so they take a sample.
MOST_LEFT_OUT = MOST_IN_GRAPH = 2000
N_NEIGHBOURS, SPREADING = 5, 0.9
TEMPERATURE = 0.1
# How firmly guesses are held to the labelled rows' class shares: 1 is exactly, 0 not at all.
BALANCE = 0.95


def fit_ridge_classifier(rows: np.ndarray, labels: np.ndarray, n_classes: int) -> tuple[Linear, np.ndarray]:
    """From standardised (row, feature) values and class indices, with -1 for unknown.

    Also gives leave-one-out (row, class) scores, which are NaN for unlabelled rows and for those not sampled.
    """
    known = labels >= 0
    size = float(np.einsum("ij,ij->i", rows, rows).mean()) + 1e-9
    targets = np.eye(n_classes)[labels[known]]
    sample = np.flatnonzero(known)
    sample = np.sort(np.random.default_rng(0).permutation(sample)[:MOST_LEFT_OUT])
    ridge = RidgeCV(size * PENALTIES, scoring="neg_mean_squared_error", store_cv_results=True)
    penalty = float(ridge.fit(rows[sample].astype(float), np.eye(n_classes)[labels[sample]]).alpha_)
    left_out = np.full((len(rows), n_classes), np.nan)
    left_out[sample] = ridge.cv_results_[..., np.abs(size * PENALTIES - penalty).argmin()]
    judged = with_twins(labels, left_out)
    sharpness = USUAL_SHARPNESS
    if len(judged):
        sharpness = calibrate(torch.tensor(left_out[judged]), torch.tensor(labels[judged]).long(), Team())[1]
    if len(sample) < known.sum():
        ridge = Ridge(penalty, solver="cholesky", copy_X=False).fit(rows[known], targets.astype(rows.dtype))
    elif not known.all() and known.sum() < MOST_IN_GRAPH / 2:
        others = np.flatnonzero(~known)[:: 1 + (~known).sum() // (MOST_IN_GRAPH - known.sum())]
        rows = np.r_[rows[known], rows[others]].astype(float)
        penalty = max(penalty, 0.1 * size)
        ridge = Ridge(penalty, solver="cholesky").fit(rows, _guessed(rows, targets))
    weights = ridge.coef_.T.astype(np.float32)
    bias = ridge.intercept_.astype(np.float32)
    return Linear(weights, bias, penalty, sharpness), left_out


def with_twins(labels: np.ndarray, left_out: np.ndarray) -> np.ndarray:
    """The rows whose leave-one-out scores mean something, since another row has their label."""
    rows = np.flatnonzero(~np.isnan(left_out[:, 0]))
    return rows[np.bincount(labels[rows])[labels[rows]] > 1]


def _guessed(rows: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """(row, class) chances, where the first rows have `targets`. Rows are alike by angle, and along chains of rows."""
    n_known = len(targets)
    angles = _unit_diagonal(rows @ rows.T)
    distances = (2 - 2 * angles).clip(1e-9) + np.diag(np.full(len(rows), np.inf))
    nearest = np.sort(distances, 1)[:, : min(N_NEIGHBOURS, len(rows) - 1)]
    reach = np.sqrt(nearest[:, nearest.shape[1] // 2])
    graph = np.exp(-distances / np.outer(reach, reach)) * (distances <= nearest[:, -1:])
    graph = np.maximum(graph, graph.T)
    degrees = np.sqrt(graph.sum(1) + 1e-30)
    kernel = angles + _unit_diagonal(np.linalg.inv(np.eye(len(rows)) - SPREADING * graph / np.outer(degrees, degrees)))
    kernel = kernel[:, :n_known] - kernel[:, :n_known].mean(1, keepdims=True)
    kernel -= kernel[:n_known].mean(0)
    shares = targets.mean(0)
    scores = kernel @ np.linalg.solve(kernel[:n_known] + 0.01 * np.eye(n_known), targets - shares) + shares
    chances = np.r_[targets, _balanced(scores, shares)[n_known:]]
    # Each guess is then made again from all the other rows, which mends those that the graph led astray.
    inverse = np.linalg.inv(angles + 1 + 0.1 * np.eye(len(rows)))
    return np.r_[targets, _balanced(chances - inverse @ chances / inverse.diagonal()[:, None], shares)[n_known:]]


def _unit_diagonal(gram: np.ndarray) -> np.ndarray:
    lengths = np.sqrt(gram.diagonal() + 1e-30)
    return gram / np.outer(lengths, lengths)


def _balanced(scores: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """A class whose few labelled rows are typical would otherwise swallow its neighbours."""
    shifts = np.zeros(len(shares))
    for _ in range(30):
        chances = softmax(scores / TEMPERATURE + shifts, axis=1)
        shifts = BALANCE * (shifts + np.log((shares + 1e-9) / (chances.mean(0) + 1e-9)))
    return chances

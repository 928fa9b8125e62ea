"""Codes of whole sequences as evidence of their labels, weighed against single frames by cross-validation."""

import copy

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from coding.ridge import USUAL_SHARPNESS, fit_ridge_classifier, with_twins
from coding.series import learn_series_book
from coding.series_codes import N_ATOMS, SeriesCodes
from guides.classifier import Classifier, SeriesVote
from mien.core.classifier import set_classifier
from mien.core.network import Network
from mien.core.votes import frame_votes
from mien.data.windows import Corpus
from mien.labels.codes import filled

N_FOLDS = 3
MOST_SERIES, MOST_CELLS, MOST_JUDGED = 10_000, 20_000_000, 400
# A shorter sequence has no shape that a frame's own window does not see.
SHORTEST = 5
# The frames' votes cost a pass of the network for each class, which less than this share does not repay.
LEAST_SHARE = 0.15


def fit_series_vote(network: Network, classifier: Classifier, corpus: Corpus, seed: int) -> SeriesVote | None:
    """None unless the fitted model's `classifier` reads codes, and every class has a sequence."""
    rng = np.random.default_rng(seed)
    n_classes = network.pair.shape.n_classes
    labels = np.array([entry.max() for entry in corpus.labels])
    if not classifier.n_atoms or n_classes < 2 or np.median(corpus.lengths) < SHORTEST:
        return None
    rows = rng.permutation(len(labels))
    rows = rows[np.argsort(labels[rows] < 0, kind="stable")][:MOST_SERIES]
    rows = np.sort(rows[corpus.lengths[rows].cumsum() * network.pair.shape.n_channels <= MOST_CELLS])
    corpus = corpus.cut(corpus.whole()[rows])
    labels = labels[rows]
    if len(set(labels) - {-1}) < n_classes:
        return None
    series = classifier.read(filled(corpus, corpus.whole()))
    codes, features = SeriesCodes.learn(series, learn_series_book(series, N_ATOMS, rng), rng, labels)
    linear, left_out = fit_ridge_classifier(features, labels, n_classes)
    known = np.flatnonzero(labels >= 0)
    judged = rng.permutation(with_twins(labels, left_out))[:MOST_JUDGED]
    weights = np.array([USUAL_SHARPNESS, 1.0])
    if len(judged):
        local = _local_scores(network, corpus, labels, judged)
        weights = _weighed(np.stack([left_out[judged], local], -1), labels[judged], weights, network.log_prior)
    sharpness = np.float32(weights[0])
    share = np.array(weights[1] if weights[1] > LEAST_SHARE else 0.0)
    lengths = np.array([corpus.lengths[known].min(), corpus.lengths[known].max()])
    frame_weight = network.tuning.classifier_weight
    return SeriesVote(codes, sharpness * linear.weights, sharpness * linear.bias, lengths, share, frame_weight)


def _local_scores(network: Network, corpus: Corpus, labels: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """(row, class): the frames' mean vote, by a discriminant that has not seen the row."""
    pair = copy.deepcopy(network.pair)
    scores = np.empty((len(rows), network.pair.shape.n_classes))
    assert isinstance(pair.classifier, Classifier)
    pair.classifier.weight.data.zero_()
    folds = np.argsort(np.argsort(labels[rows], kind="stable")) % N_FOLDS
    for fold in np.unique(folds):
        set_classifier(pair, corpus, np.delete(corpus.whole(), rows[folds == fold], 0))
        scores[folds == fold] = [frame_votes(pair, corpus, row).mean(0) for row in rows[folds == fold]]
    return scores * network.tuning.classifier_weight


def _weighed(scores: np.ndarray, labels: np.ndarray, usual: np.ndarray, log_prior: np.ndarray) -> np.ndarray:
    """The weights of (row, class, vote) scores with the least log-loss, near the `usual` ones."""
    targets = (len(labels) * np.eye(len(log_prior))[labels] + 1 / len(log_prior)) / (len(labels) + 1)

    def loss(changes: np.ndarray) -> float:
        log_q = log_softmax(scores @ (usual * np.exp(changes)) + log_prior, axis=1)
        return -(targets * log_q).sum() + changes[0] ** 2 + 0.25 * changes[1] ** 2

    return usual * np.exp(minimize(loss, np.zeros(2)).x)

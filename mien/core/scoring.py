"""Bounds, one-step predictions and hidden states, averaged over labels where they are unknown."""

import copy
from dataclasses import replace

import numpy as np
import torch
from scipy.special import logsumexp

from mien.core.network import Network
from mien.core.votes import frame_probabilities
from mien.data.windows import Corpus
from mien.inference import sweep
from mien.linear import chains

N_DRAWS = 8


def log_prior(network: Network, n_classes: int) -> np.ndarray:
    """The prior over a sweep's class axis, which has length 1 where the labels are known."""
    return network.log_prior if n_classes > 1 else np.zeros(1)


def beliefs(network: Network, evidence: np.ndarray) -> np.ndarray:
    """(time + 1, class) p(y_t | frames before t), from (1, class, time) terms of the ELBO."""
    return chains.filtered(evidence[0].T, log_prior(network, evidence.shape[1]), network.tuning.switch_rate)


def with_likely_labels(network: Network, corpus: Corpus) -> Corpus:
    """The corpus with each unknown label set to its most probable value."""
    if not corpus.has_unknown(corpus.whole()).any():
        return corpus
    labelled = copy.copy(corpus)
    labelled.labels = [probabilities.argmax(1) for probabilities in frame_probabilities(network, corpus)]
    return labelled


def log_weights(network: Network, corpus: Corpus, n_draws: int) -> list[np.ndarray]:
    """For each sequence, (draw, class) log p(v, h, y) - log q(h | v, y), in the user's units.

    Where labels can change in time, the sum over their paths is bounded by one likely path.
    """
    extras = np.array([corpus.transformed.log_det(row) for row in range(len(corpus.lengths))])
    if network.tuning.switch_rate:
        unknown = corpus.has_unknown(corpus.whole())
        corpus = with_likely_labels(network, corpus)
        prior = log_prior(network, network.pair.shape.n_classes)
        for row in np.flatnonzero(unknown):
            extras[row] += chains.path_log_prior(corpus.labels[row], prior, network.tuning.switch_rate)
    return [
        terms.sum(-1, dtype=np.float64) + log_prior(network, terms.shape[1]) + extra
        for (terms,), extra in zip(sweep.sweep(network.pair, corpus, sweep.log_weights, n_draws), extras)
    ]


def elbo(weights: np.ndarray) -> float:
    return float(logsumexp(weights.mean(0)))


def importance_bound(weights: np.ndarray) -> float:
    return float(logsumexp(weights) - np.log(len(weights)))


def next_values(network: Network, corpus: Corpus) -> list[np.ndarray]:
    """Each frame's mean given the frames before it, in the user's units."""
    swept = sweep.sweep(network.pair, corpus, sweep.next_means, 2 * N_DRAWS)
    points = [means for means, _ in swept]
    if not network.schema.transforms.is_linear:
        # Through a root or a logarithm the mean grows with the spread. Two points, a deviation to each side, show that.
        spreads = sweep.sweep(network.pair, corpus, sweep.next_spreads, 2)
        points = [np.concatenate([means - spread, means + spread]) for means, (spread,) in zip(points, spreads)]
    return [
        np.einsum("tc,ctm->tm", beliefs(network, evidence)[:-1], corpus.transformed.undone(row, row_points).mean(0))
        for row, (row_points, (_, evidence)) in enumerate(zip(points, swept))
    ]


def unit_means(network: Network, corpus: Corpus) -> list[np.ndarray]:
    """Each hidden unit's posterior mean."""
    swept = sweep.sweep(network.pair, corpus, sweep.unit_means, N_DRAWS)
    return [np.einsum("tc,ctj->tj", class_posterior(network, evidence), means[0]) for means, evidence in swept]


def class_posterior(network: Network, evidence: np.ndarray) -> np.ndarray:
    """(time, class) p(y_t | all frames), from (1, class, time) terms of the ELBO."""
    return chains.smoothed(evidence[0].T, log_prior(network, evidence.shape[1]), network.tuning.switch_rate)


@torch.no_grad()
def without_units(network: Network, corpus: Corpus) -> Network:
    """A copy whose emission reads each unit's mean over the corpus in place of its state, and whose guide is exact."""
    pair = copy.deepcopy(network.pair)
    means = pair.model.emission.tensor(np.concatenate(unit_means(network, corpus)).mean(0))
    for layer in (*pair.guide.layers, *pair.model.prior.layers):  # type: ignore[has-type]
        for parameter in layer.parameters():
            parameter.zero_()
    lowest = pair.model.lowest
    pair.model.lowest = lambda hidden: lowest(means.expand_as(hidden))  # type: ignore[method-assign]
    return replace(network, pair=pair)

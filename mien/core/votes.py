"""Label probabilities from the classifier and the generative evidence."""

import copy

import numpy as np
import torch
from scipy.special import softmax

from guides import Pair
from guides.classifier import Classifier, behind
from guides.features import REACH
from mien.core.network import Network
from mien.data.gaps import interpolated
from mien.data.windows import Corpus, Spans, label_runs, span_lengths, tiles
from mien.inference import sweep
from mien.labels.codes import filled, has_points
from mien.labels.frames import has_bouts
from mien.linear import chains

CHUNK, MARGIN = 4096, 32
# Beside the codes of a whole series, a sample of its frames is enough: this many, divided by the classes.
MOST_VOTES, VOTED_TILE = 4096, 64
# For segmenting with a model that never saw a label change.
RARE_SWITCH = 0.002
# Trust in a label fades between so many times the size, or the roughness, of the most extreme training series.
STRANGE = (1.5, 2.5)


@torch.no_grad()
def frame_votes(pair: Pair, corpus: Corpus, row: int) -> np.ndarray:
    """(time, class): how far each class is behind by the discriminant, over one whole sequence."""
    assert isinstance(pair.classifier, Classifier)
    parts = []
    length = corpus.lengths[row]
    for start in range(0, length, CHUNK):
        first = max(0, start - MARGIN)
        batch = corpus.batch(pair.model, np.array([[row, first, min(length, start + CHUNK + MARGIN)]]))
        parts.append(pair.classifier.of_frames(batch)[0, start - first :][:CHUNK])
    return behind(torch.cat(parts).cpu().double(), 1).numpy()


def votes(pair: Pair, corpus: Corpus) -> list[np.ndarray]:
    """For each sequence, (time, class, 2): how far each class is behind by the classifier and by the ELBO."""
    blind = copy.copy(corpus)
    blind.labels = [np.array([-1])] * len(corpus.labels)
    assert pair.classifier
    if pair.classifier.signals:
        # The network models where tracked points are, which must not decide their label.
        return [frame_votes(pair, blind, row)[..., None] * [1, 0] for row in range(len(blind.labels))]
    by_sequence = []
    for row, (evidence,) in enumerate(sweep.sweep(pair, blind, sweep.evidence, 2)):
        by_bound = behind(torch.tensor(evidence[0].T).double(), 1).numpy()
        by_sequence.append(np.stack([frame_votes(pair, blind, row), by_bound], -1))
    return by_sequence


def in_bouts(network: Network, corpus: Corpus, span: np.ndarray, labels: np.ndarray | None) -> np.ndarray:
    """(time, class) by the labeller, holding to the (time,) `labels` but -1.

    Where "other" is none of the network's classes, they share its chance evenly.
    """
    assert network.labeller
    chances = network.labeller.chances(corpus.scaled(*span), labels)
    n_classes = len(network.schema.classes)
    return chances[:, :n_classes] + chances[:, n_classes:].sum(1, keepdims=True) / n_classes


def sizes(corpus: Corpus) -> np.ndarray:
    """(sequence, 2) the logs of how far the standardised values are from zero, and from the frame before."""
    pairs = []
    for row, start, stop in corpus.whole():
        values = interpolated(corpus.scaled(row, start, min(stop, CHUNK)))
        pairs.append([np.abs(values).mean(), np.abs(np.diff(values, axis=0)).sum() / values.size])
    # Where tracked points are says nothing of their label.
    return np.log(np.array(pairs) * [not has_points(corpus), 1] + 1e-6)


def usual_sizes(corpus: Corpus) -> list[list[float]]:
    return np.quantile(sizes(corpus), [0, 1], axis=0).round(1).tolist()


def _trust(network: Network, corpus: Corpus) -> np.ndarray:
    """(sequence,) falls from 1 to 0 as a series gets far larger or rougher than any in training, or is empty."""
    has_data = np.array([not np.isnan(array).all() for array in corpus.arrays])
    if not network.tuning.usual_sizes:
        return 1.0 * has_data
    excess = (sizes(corpus) - network.tuning.usual_sizes[1]).max(1)
    return has_data * np.interp(excess, np.log(STRANGE), [1, 0])


def _weights(network: Network) -> np.ndarray:
    return np.array([network.tuning.classifier_weight, network.tuning.evidence_weight])


def sequence_probabilities(network: Network, corpus: Corpus) -> np.ndarray:
    """(sequence, class). Labels that the corpus has are not read."""
    if network.labeller:
        return np.array([in_bouts(network, corpus, span, None).mean(0) for span in corpus.whole()])
    classifier = network.pair.classifier
    assert isinstance(classifier, Classifier)
    spans = corpus.whole()
    vote = classifier.series
    most = corpus.lengths.copy()
    scores = np.tile(network.log_prior, (len(spans), 1))
    shares = np.ones(len(spans))
    if vote:
        rows = np.flatnonzero(vote.applies(corpus.lengths))
        shares[rows] = vote.local_share
        most[rows] = max(VOTED_TILE, MOST_VOTES // scores.shape[1])
        for part in np.array_split(rows, -(-len(rows) // 1024)) if len(rows) else ():
            scores[part] += classifier.of_series(filled(corpus, spans[part]))
    if shares.any():
        rows = np.flatnonzero(shares)
        is_short = corpus.lengths <= most
        pieces = [spans[[row]] if is_short[row] else tiles(spans[[row]], VOTED_TILE, most[row]) for row in rows]
        each = iter(votes(network.pair, corpus.cut(np.concatenate(pieces))))
        local = np.stack([np.concatenate([next(each) for _ in row_pieces]).mean(0) for row_pieces in pieces])
        scores[rows] += shares[rows, None] * (local @ _weights(network))
    trust = _trust(network, corpus)[:, None]
    return trust * softmax(scores, axis=1) + (1 - trust) / scores.shape[1]


def most_doubtful(network: Network, corpus: Corpus, count: int) -> Spans:
    """The unlabelled stretches whose label as a whole is least sure."""
    unknown = label_runs(corpus, corpus.whole())[1]
    sureness = sequence_probabilities(network, corpus.cut(unknown)).max(1) if len(unknown) else []
    return unknown[np.sort(np.argsort(sureness)[:count])]


def frame_probabilities(network: Network, corpus: Corpus, rate: float | None = None) -> list[np.ndarray]:
    """(time, class) for each sequence, holding to the labels that the corpus has."""
    if network.labeller:
        return [in_bouts(network, corpus, span, corpus.frame_labels(*span)) for span in corpus.whole()]
    chances = []
    for row, part in enumerate(votes(network.pair, corpus)):
        known = corpus.frame_labels(row, 0, len(part))[:, None]
        # Neighbouring frames share their window, so each counts for a part of it.
        scores = part @ _weights(network) / (2 * REACH + 1)
        scores[(known >= 0) & (known != np.arange(scores.shape[1]))] = -1e9
        chances.append(chains.smoothed(scores, network.log_prior, network.tuning.switch_rate if rate is None else rate))
    return chances


def segmented(network: Network, corpus: Corpus) -> list[np.ndarray]:
    """The same, where labels may change even if none did in training."""
    return frame_probabilities(network, corpus, network.tuning.switch_rate or RARE_SWITCH)


def switch_rate(corpus: Corpus) -> float:
    """How often a marked bout ends, for each of its frames. Zero if labels are those of whole sequences."""
    if not has_bouts(corpus):
        return 0.0
    runs = label_runs(corpus, corpus.whole())[0]
    return min(0.5, float((runs[:, 2] < corpus.lengths[runs[:, 0]]).sum().clip(1) / span_lengths(runs).sum()))

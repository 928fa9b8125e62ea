"""Bouts as rows of a table: those that were found, and those most worth marking next."""

import warnings
from itertools import pairwise

import numpy as np
from sklearn.cluster import KMeans

from mien.data.windows import Corpus, Spans, label_runs, span_lengths, tiles
from mien.fitted import Fitted
from mien.labelling import votes
from mien.labelling.codes import filled


def found_bouts(chances: list[np.ndarray]) -> tuple[Spans, np.ndarray, np.ndarray]:
    """From each sequence's (time, class) chances: the runs of the likeliest class, their classes and mean chances."""
    spans, labels, confidences = [], [], []
    for row, own in enumerate(chances):
        best = own.argmax(1)
        for start, stop in pairwise([0, *np.flatnonzero(np.diff(best)) + 1, len(best)]):
            spans.append((row, start, stop))
            labels.append(best[start])
            confidences.append(own[start:stop, best[start]].mean())
    return np.array(spans), np.array(labels), np.array(confidences)


def suggestions(fitted: Fitted, corpus: Corpus, count: int) -> Spans:
    """Unlabelled stretches that are uncertain and unlike each other. Without bouts in training, whole sequences."""
    unknown = label_runs(corpus, corpus.whole())[1]
    if not fitted.chain:
        sureness = votes.sequence_probabilities(fitted, corpus.cut(unknown)).max(1) if len(unknown) else []
        return unknown[np.sort(np.argsort(sureness)[:count])]
    # A usual bout, unless that would leave too few stretches to choose among.
    bouts, cell = fitted.bouts, fitted.bouts.length
    length = max(cell, round(min(float(bouts.array("bout")), span_lengths(unknown).sum() / (4 * count))))
    spans = tiles(unknown, length, int(corpus.lengths.sum()))
    spans = spans[span_lengths(spans) >= min(length / 2, span_lengths(spans).max(initial=0))]
    if len(spans) <= count:
        return spans
    rows, doubts = [], []
    for whole in corpus.whole()[np.unique(spans[:, 0])]:
        features = bouts.features(bouts.read(*filled(corpus, whole[None])))
        chances = votes.in_bouts(fitted, corpus, whole, corpus.frame_labels(*whole))
        for _, start, stop in spans[spans[:, 0] == whole[0]]:
            rows.append(features[start // cell : 1 + (stop - 1) // cell].mean(0))
            doubts.append(1 - chances[start:stop].max(1).mean())
    # Clusters of the more doubtful half give stretches that each stand for many.
    doubtful = np.argsort(doubts)[-max(count, len(spans) // 2) :]
    with warnings.catch_warnings(action="ignore"):
        distances = KMeans(count, n_init=2, random_state=0).fit_transform(np.array(rows)[doubtful])
    picks: list[int] = []
    for own in (distances / np.array(doubts)[doubtful, None].clip(1e-6) ** 0.25).T:
        own[picks] = np.inf
        picks.append(int(own.argmin()))
    return spans[np.sort(doubtful[picks])]

"""The stretches that are most worth marking next."""

import warnings

import numpy as np
from sklearn.cluster import KMeans

from mien.data.windows import Corpus, Spans, label_runs, span_lengths, tiles
from mien.labels.codes import filled
from mien.labels.found import Found
from mien.labels.frame_labeller import FrameLabeller, place_of_other


def suggestions(labeller: FrameLabeller, corpus: Corpus, count: int) -> tuple[Spans, list]:
    """Unmarked stretches that are unlike each other, and the label that each is taken to have.

    Where most of the time is "other", they are found bouts, since a wrong find is what marks can best correct.
    Otherwise they are the stretches of most doubt.
    """
    unknown = label_runs(corpus, corpus.whole())[1]
    classifier = labeller.classifier
    with_unknown = corpus.whole()[np.unique(unknown[:, 0])]
    chances = {span[0]: labeller.chances(corpus.scaled(*span), corpus.frame_labels(*span)) for span in with_unknown}
    # A usual bout, unless that would leave too few stretches to choose among.
    usual = min(float(classifier.array("bout")), span_lengths(unknown).sum() / (4 * count))
    length = max(classifier.length, round(usual))
    spans = tiles(unknown, length, int(corpus.lengths.sum()))
    spans = spans[span_lengths(spans) >= min(length / 2, span_lengths(spans).max(initial=0))]
    doubts = np.array([1 - chances[row][start:stop].max(1).mean() for row, start, stop in spans])
    most = max(count, len(spans) // 2)
    finds = _finds(labeller, chances, unknown, length)
    if len(finds) >= count:
        spans = finds
        doubts = np.ones(len(finds))
        most = len(finds)
    if len(spans) > count:
        doubtful = np.sort(np.argsort(doubts)[-most:])
        spans = spans[doubtful]
        spans = spans[_spread_out(_mean_features(labeller, corpus, spans), doubts[doubtful], count)]
    return spans, [labeller.classes[chances[row][start:stop].mean(0).argmax()] for row, start, stop in spans]


def _finds(labeller: FrameLabeller, chances: dict[int, np.ndarray], unknown: Spans, length: int) -> Spans:
    """The found bouts of at least half this length, unless they take most of the unmarked time."""
    other = place_of_other(labeller.classes)
    rows = []
    if other is None:
        return unknown[:0]
    for row, first, last in unknown:
        bouts = Found([(labeller.classes, chances[row][first:last])], np.ones(last - first, bool)).bouts(0)
        rows += [(row, first + a, first + b) for a, b, label, _ in bouts.to_numpy() if label != labeller.classes[other]]
    finds = np.array(rows, np.int64).reshape(-1, 3)
    is_rare = span_lengths(finds).sum() < span_lengths(unknown).sum() / 2
    return finds[is_rare & (span_lengths(finds) >= length / 2)]


def _mean_features(labeller: FrameLabeller, corpus: Corpus, spans: Spans) -> np.ndarray:
    classifier = labeller.classifier
    rows = []
    for whole in corpus.whole()[np.unique(spans[:, 0])]:
        features = classifier.features(classifier.read(*filled(corpus, whole[None])))
        for _, start, stop in spans[spans[:, 0] == whole[0]]:
            rows.append(features[start // classifier.length : 1 + (stop - 1) // classifier.length].mean(0))
    return np.array(rows)


def _spread_out(rows: np.ndarray, doubts: np.ndarray, count: int) -> np.ndarray:
    """The places of rows that each stand for a cluster, with a leaning to the doubtful."""
    with warnings.catch_warnings(action="ignore"):
        distances = KMeans(count, n_init=2, random_state=0).fit_transform(rows)
    picks: list[int] = []
    for by_distance in (distances / doubts[:, None].clip(1e-6) ** 0.25).T:
        by_distance[picks] = np.inf
        picks.append(int(by_distance.argmin()))
    return np.sort(picks)

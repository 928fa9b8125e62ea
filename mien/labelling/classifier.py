"""What is fitted to the labels in closed form: the discriminant, the label prior and each class's moments."""

import numpy as np
import torch

from guides import Pair
from mien.data.gaps import interpolated
from mien.data.windows import (
    LONGEST_PIECE,
    Corpus,
    Spans,
    frame_budget,
    label_runs,
    span_lengths,
    tiles,
    tiles_by_label,
)
from mien.linear.discriminant import fit_discriminant


def _sample(corpus: Corpus, spans: Spans, window: int) -> Spans:
    return tiles(spans, window, frame_budget(corpus))


def _clips(corpus: Corpus, spans: Spans, switching: bool) -> tuple[Spans, np.ndarray]:
    """Pieces with one label each, known or not. Every class gets its part of the sample."""
    known, unknown = label_runs(corpus, spans)
    labelled = tiles_by_label(corpus, known, 256, frame_budget(corpus))
    clips = np.concatenate([labelled, _sample(corpus, unknown, 24 if switching else 128)])
    return clips, np.array([corpus.frame_labels(*span)[0] for span in clips])


@torch.no_grad()
def set_features(pair: Pair, corpus: Corpus, spans: Spans, seed: int) -> None:
    """Let the classifier's features learn their dictionaries."""
    assert pair.classifier is not None
    batches = (corpus.batch(pair.model, span[None]) for span in _sample(corpus, spans, LONGEST_PIECE))
    pair.classifier.fit_features(batches, np.random.default_rng(seed))


@torch.no_grad()
def set_classifier(pair: Pair, corpus: Corpus, spans: Spans, switching: bool) -> tuple[Spans, np.ndarray]:
    """Fit the discriminant and the label prior. Returns clips with their given or guessed classes."""
    classifier, n_classes = pair.classifier, pair.shape.n_classes
    assert classifier is not None
    clips, labels = _clips(corpus, spans, switching)
    features = []
    for group in np.array_split(clips, 1 + len(clips) // 64):
        padded = classifier.features(corpus.batch(pair.model, group)).numpy(force=True)
        features += [rows[:length] for rows, length in zip(padded, span_lengths(group))]
    fit = fit_discriminant(features, labels, n_classes)
    for name in ("centre", "projection", "directions", "bias"):
        getattr(classifier, name).copy_(torch.as_tensor(getattr(fit, name)))
    runs = label_runs(corpus, spans)[0]
    counts = np.bincount([corpus.frame_labels(*run)[0] for run in runs], minlength=n_classes) + 1.0
    pair.model.label_log_prior.copy_(torch.as_tensor(np.log(counts / counts.sum())))
    return clips, fit.labels


@torch.no_grad()
def set_style_centres(pair: Pair, corpus: Corpus, clips: Spans, labels: np.ndarray) -> None:
    """Give each style's mean pose to its biases, so that the hidden units need not carry it."""
    for label in np.unique(labels[labels >= 0]):
        batch = corpus.batch(pair.model, clips[labels == label])
        pair.guide.centres[1 + label] = torch.cat([batch.frames.current, batch.frames.history], -1)[batch.mask].mean(0)
    pair.model.emission.location.bias.copy_(pair.guide.centres[:, : pair.shape.n_channels])


def class_moments(corpus: Corpus, clips: Spans, labels: np.ndarray, n_classes: int) -> tuple[np.ndarray, np.ndarray]:
    """Each class's mean frame and covariance, shrunk towards the pooled one."""
    width = int(corpus.schema.active.sum())
    means = np.zeros((n_classes, width))
    scatter = np.zeros((n_classes, width, width))
    sizes = np.zeros(n_classes)
    for label in np.unique(labels[labels >= 0]):
        frames = np.concatenate([interpolated(corpus.scaled(*clip)) for clip in clips[labels == label]])
        means[label], sizes[label] = frames.mean(0), len(frames)
        scatter[label] = (frames - means[label]).T @ (frames - means[label])
    pooled = scatter.sum(0) / sizes.sum()
    spread = (scatter + width * pooled) / (sizes + width)[:, None, None] + 0.02 * np.eye(width)
    return means.astype(np.float32), spread.astype(np.float32)

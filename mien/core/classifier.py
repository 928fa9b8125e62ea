"""What is fitted to the labels in closed form: the discriminant, the label prior and each class's moments."""

import numpy as np
import torch

from guides import Pair
from guides.classifier import Classifier
from mien.core.discriminant import fit_discriminant
from mien.data.windows import Corpus, Spans, frame_budget, label_runs, span_lengths, tiles, tiles_by_label
from mien.labels.codes import filled, has_points, learn_signals
from ppl_models import Architecture

# The dictionary is learned from a sample of whole sequences, where no sequence gives more than half of it.
MOST_SERIES, MOST_CELLS = 500, 4_000_000
MOST_CLIPS, PRIOR_FRAMES = 64, 10


def clips_of(corpus: Corpus, spans: Spans) -> tuple[Spans, np.ndarray]:
    """Pieces with one label each, known or not. Every class gets its part of the sample."""
    known, unknown = label_runs(corpus, spans)
    budget = frame_budget(corpus)
    clips = np.concatenate([tiles_by_label(corpus, known, 256, budget), tiles(unknown, 128, budget)])
    return clips, np.array([corpus.frame_labels(*span)[0] for span in clips])


def new_classifier(shape: Architecture, corpus: Corpus, n_atoms: int, seed: int) -> Classifier:
    """For labels of whole sequences. Its features have learned from the frames, and it knows no label yet."""
    rng = np.random.default_rng(seed)
    most = MOST_CELLS // shape.n_channels
    spans = rng.permutation(corpus.whole())[:MOST_SERIES]
    spans[:, 2] = spans[:, 2].clip(max=most // 2)
    series = filled(corpus, spans[spans[:, 2].cumsum() <= most])
    classifier = Classifier(shape, n_atoms, signals=learn_signals(corpus, series) if has_points(corpus) else None)
    classifier.fit_features(series, rng)
    return classifier


@torch.no_grad()
def set_classifier(pair: Pair, corpus: Corpus, spans: Spans) -> tuple[Spans, np.ndarray]:
    """Fit the discriminant and the label prior. Returns clips with their given or guessed classes."""
    classifier, n_classes = pair.classifier, pair.shape.n_classes
    assert isinstance(classifier, Classifier)
    clips, labels = clips_of(corpus, spans)
    features = []
    for group in np.array_split(clips, 1 + len(clips) // 64):
        padded = classifier.features(corpus.batch(pair.model, group)).numpy(force=True)
        features += [rows[:length] for rows, length in zip(padded, span_lengths(group))]
    fit = fit_discriminant(features, labels, n_classes)
    for name in ("centre", "projection", "directions", "bias"):
        getattr(classifier, name).copy_(torch.as_tensor(getattr(fit, name)))
    set_label_prior(pair, corpus, spans)
    return clips, fit.labels


@torch.no_grad()
def set_label_prior(pair: Pair, corpus: Corpus, spans: Spans) -> None:
    runs = label_runs(corpus, spans)[0]
    counts = np.bincount([corpus.frame_labels(*run)[0] for run in runs], minlength=pair.shape.n_classes) + 1.0
    pair.model.label_log_prior.copy_(torch.as_tensor(np.log(counts / counts.sum())))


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
        frames = np.concatenate(filled(corpus, clips[labels == label]))
        means[label] = frames.mean(0)
        sizes[label] = len(frames)
        scatter[label] = (frames - means[label]).T @ (frames - means[label])
    pooled = scatter.sum(0) / sizes.sum()
    spread = (scatter + width * pooled) / (sizes + width)[:, None, None] + 0.02 * np.eye(width)
    return means.astype(np.float32), spread.astype(np.float32)


@torch.no_grad()
def set_class_errors(pair: Pair, corpus: Corpus, clips: Spans, labels: np.ndarray) -> None:
    """All classes share one linear prediction. Start each at the mean and the size of its own errors from it."""
    location, log_variance = map(pair.model.emission.get_parameter, ("location.bias", "log_variance.bias"))
    for label in np.unique(labels[labels >= 0]):
        batch = corpus.batch(pair.model, clips[labels == label][:MOST_CLIPS])
        errors = batch.frames.current[:, 1:][batch.mask[:, 1:]].clamp(-4, 4)
        location[1 + label] = errors.sum(0) / (len(errors) + PRIOR_FRAMES)
        errors = errors - location[1 + label]
        log_sizes = ((errors**2).sum(0) + PRIOR_FRAMES).log() - np.log(len(errors) + PRIOR_FRAMES)
        # Half of what sets a channel apart from the class's others may be chance.
        log_variance[1 + label] = (log_sizes + log_sizes.mean()) / 2

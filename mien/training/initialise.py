"""The first stage of a fit: a new model at its closed-form start."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.stats import nbinom

from guides import Pair
from mien.core import classifier, scoring, votes
from mien.core.defaults import Choices, architecture, label_atoms
from mien.core.families import family_of
from mien.core.jobs import Job, job_of
from mien.core.network import Network, Tuning, check_size
from mien.data.windows import LONGEST_PIECE, SAMPLE_FRAMES, Corpus, Spans, even_pieces, frame_budget, hold_out, tiles
from mien.labels.frames import has_bouts
from mien.labels.regimes import labeller_of
from ppl_models.emissions import NegativeBinomial

MOST_CLIPS, PRIOR_FRAMES = 64, 10
# A level knows little of its series in the first frames.
UNSETTLED = 4
LOG_DISPERSIONS = np.linspace(-6.5, 2.5, 19)


@dataclass
class Start:
    """A model before training, and how its data is divided."""

    network: Network
    job: Job
    corpus: Corpus
    """With the labels of any regimes that were found. The closed forms are fitted to it."""
    taught: Corpus
    """The corpus as training sees it."""
    spans: Spans
    held_out: tuple[Corpus, Spans]
    is_split: bool
    """Whether `held_out` was taken from the corpus."""
    clips: Spans
    labels: np.ndarray
    """Pieces of the corpus, and the given or guessed class of each."""
    learns_labels: bool
    """False where another network or a chain over labels does the labelling."""
    is_sampler: bool
    has_idle_unit: bool = False
    """Whether the plan left the units out. One remains, which nothing reads."""


def initialise(
    corpus: Corpus, validation: Corpus | None, choices: Choices, seed: int, is_sampler: bool = False
) -> Start:
    """For a sampler, another network has done the labelling."""
    shape, orders = architecture(corpus, choices)
    taught, labeller = corpus, None
    if not is_sampler and (choices.n_regimes or has_bouts(corpus)):
        labeller, corpus = labeller_of(corpus, choices.n_regimes, seed, choices.label_features != "levels")
    spans = corpus.whole()
    switch_rate = votes.switch_rate(corpus)
    held_out = (corpus, spans[:0]) if validation is None else (validation, validation.whole())
    # A sampler only ever emits from the units of its training frames, so it holds nothing out.
    is_split = validation is None and not is_sampler
    if is_split:
        spans, held = hold_out(corpus, spans, np.random.default_rng(seed))
        held_out = corpus, held
    shape, set_start = family_of(shape.emission).start(shape, even_pieces(corpus, spans), orders, seed)
    n_atoms = label_atoms(shape, choices)
    check_size(shape, n_atoms)
    pair = Pair(shape, torch.Generator().manual_seed(seed)).to(choices.device)
    set_start(pair.model)
    has_idle_unit = choices.n_hidden == "auto" and shape.n_units == 1
    if has_idle_unit:
        silence(pair)
    elif corpus.schema.level:
        _match_guide_to_prior(pair)
    if shape.n_cues and isinstance(pair.model.emission, NegativeBinomial):
        _set_dispersion(pair.model.emission, corpus, spans)
    clips = tiles(corpus.whole(), LONGEST_PIECE, SAMPLE_FRAMES)
    labels = np.zeros(len(clips), np.int64)
    network = Network(pair, corpus.schema, Tuning(switch_rate=switch_rate))
    if labeller:
        network.labeller = labeller
        pair.classifier = labeller.classifier.to(choices.device)
        labeller.classifier.n_classes = shape.n_classes
        classifier.set_label_prior(pair, corpus, corpus.whole())
        taught = scoring.with_likely_labels(network, corpus)
        held_out = (taught if held_out[0] is corpus else scoring.with_likely_labels(network, held_out[0])), held_out[1]
        clips, labels = classifier.clips_of(taught, spans)
    elif shape.n_classes:
        pair.classifier = classifier.new_classifier(shape, corpus, n_atoms, seed).to(choices.device)
        clips, labels = classifier.set_classifier(pair, corpus, spans)
    if shape.n_classes and len(pair.guide.centres):
        classifier.set_style_centres(pair, corpus, clips, labels)
    if shape.n_classes > 1 and shape.is_real and shape.autoregression == "shared" and not shape.clipped:
        _set_class_errors(pair, corpus, clips, labels)
    learns_labels = not is_sampler and not network.labeller
    job = job_of(corpus, choices.autoregressive != "auto")
    return Start(
        network, job, corpus, taught, spans, held_out, is_split, clips, labels, learns_labels, is_sampler, has_idle_unit
    )


def silence(pair: Pair) -> None:
    """Cut every link to and from the units, so that the ELBO is the exact likelihood."""
    _match_guide_to_prior(pair)
    for link in pair.model.emission.unit_links():
        link.clear()


def _match_guide_to_prior(pair: Pair) -> None:
    """The first bound is then tight, and a later one only better for a reason."""
    for layer in (*pair.guide.layers, *pair.model.prior.layers):
        for link in layer.links.values():
            link.clear()


@torch.no_grad()
def _set_dispersion(emission: NegativeBinomial, corpus: Corpus, spans: Spans) -> None:
    """Start from how counts scatter around their own local level. Around their overall mean they scatter far more."""
    pieces = tiles(spans, LONGEST_PIECE, frame_budget(corpus) // 4)
    pieces[:, 1] = np.where(pieces[:, 1], pieces[:, 1], np.minimum(UNSETTLED, pieces[:, 2] - 1))
    counts = np.concatenate([corpus.values(*piece) for piece in pieces]).round()
    means = np.exp(np.concatenate([corpus.transformed.part("cues", *piece)[..., 0] for piece in pieces]))
    sizes = np.exp(-LOG_DISPERSIONS)
    fits = [np.nansum(nbinom.logpmf(counts, size, size / (size + means.astype(float))), 0) for size in sizes]
    emission.log_dispersion.bias[0] = emission.tensor(LOG_DISPERSIONS[np.argmax(fits, 0)])


@torch.no_grad()
def _set_class_errors(pair: Pair, corpus: Corpus, clips: Spans, labels: np.ndarray) -> None:
    """All classes share one linear prediction. Start each at the mean and the size of its own errors from it."""
    location, log_variance = map(pair.model.emission.get_parameter, ("location.bias", "log_variance.bias"))
    for label in np.unique(labels[labels >= 0]):
        batch = corpus.batch(pair.model, clips[labels == label][:MOST_CLIPS])
        errors = batch.frames.current[:, 1:][batch.mask[:, 1:]].clamp(-4, 4)
        location[1 + label] = errors.sum(0) / (len(errors) + PRIOR_FRAMES)
        errors = errors - location[1 + label]
        own = ((errors**2).sum(0) + PRIOR_FRAMES).log() - np.log(len(errors) + PRIOR_FRAMES)
        # Half of what sets a channel apart from the class's others may be chance.
        log_variance[1 + label] = (own + own.mean()) / 2

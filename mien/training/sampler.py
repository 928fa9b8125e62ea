"""Motion gets a second network, since the one that predicts best runs free badly. It keeps the clips' frames."""

from dataclasses import replace

import numpy as np
from scipy.ndimage import gaussian_filter1d

from mien.animation.controls import controlled
from mien.animation.moments.keys import described, principal_axes
from mien.animation.moments.library import STEADYING, Moments
from mien.core import scoring
from mien.core.defaults import Choices
from mien.core.network import Network
from mien.data.gaps import interpolated
from mien.data.windows import LONGEST_PIECE, SAMPLE_FRAMES, Corpus, Spans, label_runs, tiles_by_label
from mien.motion.contacts import standing_in, with_travel
from mien.motion.features import Rig
from mien.motion.gait import Gait, measure_gait
from mien.training.initialise import Start, initialise

# A live frame searches the moments of one class, and a model file holds them all.
MOST_MOMENTS, MOST_CELLS, LONGEST_CLIP = 40_000, 8_000_000, 4096


def motion_starts(predictor: Start, choices: Choices, seed: int) -> tuple[Gait | None, list[Start]]:
    """A figure's gait. Motion also gets a sampler, unless the user chose an autoregression."""
    schema = predictor.corpus.schema
    if schema.layout.kind != "motion" or schema.support != "real":
        return None, []
    corpus = scoring.with_likely_labels(predictor.network, predictor.corpus)
    gait = _gait_of(corpus)
    if choices.autoregressive != "auto":
        return gait, []
    choices = replace(choices, autoregressive="none", coupled=False, n_regimes=0, label_features="levels")
    return gait, [initialise(controlled(corpus, gait) if gait else corpus, None, choices, seed, is_sampler=True)]


def _gait_of(corpus: Corpus) -> Gait | None:
    layout = corpus.schema.layout
    rig = Rig.from_layout(layout)
    if rig.carrier < 0 or not layout.frame_rate:
        return None
    runs = np.concatenate(label_runs(corpus, corpus.whole()))
    clips, labels = _clips(corpus, tiles_by_label(corpus, runs, LONGEST_PIECE, SAMPLE_FRAMES))
    clips = [with_travel(rig, clip, layout.frame_rate) for clip in clips]
    return measure_gait(rig, clips, labels, max(1, len(corpus.schema.classes)), layout.frame_rate)


def kept_moments(sampler: Network, corpus: Corpus, gait: Gait | None) -> Moments:
    """Every frame of `corpus` has a label."""
    schema = corpus.schema
    rate = corpus.schema.layout.frame_rate or 30
    runs = np.concatenate(label_runs(corpus, corpus.whole()))
    spans = tiles_by_label(corpus, runs, LONGEST_CLIP, min(MOST_MOMENTS, MOST_CELLS // len(schema.scale)))
    clips, labels = _clips(corpus, spans)
    standing = np.zeros((sum(map(len, clips)), 0, 3))
    if gait:
        rig = Rig.from_layout(schema.layout)
        clips = [with_travel(rig, clip, rate) for clip in clips]
        standing = np.concatenate(
            [standing_in(rig, clip, gait.legs, gait.floors[label], rate) for clip, label in zip(clips, labels)]
        )
    means = scoring.unit_means(sampler, corpus.cut(spans))
    units = np.concatenate([gaussian_filter1d(own, STEADYING * rate, axis=0) for own in means])
    units = units[:, : sampler.pair.shape.n_hidden[0]]
    descriptions = np.concatenate([described(schema, gait, clip) for clip in clips])
    lengths = np.array(list(map(len, clips)))
    classes = [np.repeat(labels, lengths) == label for label in np.unique(labels)]
    for rows in classes:
        units[rows] -= units[rows].mean(0)
    projection = principal_axes([descriptions[rows] for rows in classes])
    return Moments(
        np.concatenate(clips, dtype=np.float32),
        units.astype(np.float16),
        np.concatenate([corpus.frame_covariates(*span) for span in spans], dtype=np.float32),
        standing.astype(np.float16),
        (descriptions @ projection).astype(np.float32),
        projection.astype(np.float32),
        lengths,
        labels,
    )


def _clips(corpus: Corpus, spans: Spans) -> tuple[list[np.ndarray], np.ndarray]:
    """(time, channel) frames without gaps, and the class of each clip."""
    labels = np.array([max(0, corpus.frame_labels(*span)[0]) for span in spans])
    return [corpus.schema.decode(interpolated(corpus.scaled(*span))) for span in spans], labels

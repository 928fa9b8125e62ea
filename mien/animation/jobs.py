"""The fit of motion. It gets a second network, since the one that predicts best runs free badly."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.ndimage import gaussian_filter1d

from mien.animation.controls import controlled
from mien.animation.figure import Figure
from mien.animation.moments.keys import described, principal_axes
from mien.animation.moments.library import STEADYING, Moments
from mien.animation.moments.runs import MomentRuns
from mien.core import scoring
from mien.core.jobs import Job, Start
from mien.core.network import Network
from mien.data.gaps import interpolated
from mien.data.windows import LONGEST_PIECE, SAMPLE_FRAMES, Corpus, Spans, label_runs, tiles_by_label
from mien.motion.contacts import standing_in, with_travel
from mien.motion.features import Rig
from mien.motion.gait import Gait, measure_gait

# A live frame searches the moments of one class, and a model file holds them all.
MOST_MOMENTS, MOST_CELLS, LONGEST_CLIP = 40_000, 8_000_000, 4096
SAMPLER_STEPS = 1200


@dataclass(frozen=True)
class MotionJob(Job):
    gait: Gait | None = None
    """It is measured with the starts, for a figure that can travel."""

    def starts(self, validation: Corpus | None, seed: int) -> list[Start]:
        """The second is the sampler's, unless the user chose an autoregression."""
        (predictor,) = super().starts(validation, seed)
        if self.schema.support != "real":
            return [predictor]
        corpus = scoring.with_likely_labels(predictor.network, predictor.corpus)
        gait = _gait_of(corpus)
        predictor.job = replace(self, gait=gait)
        if self.choices.autoregressive != "auto":
            return [predictor]
        corpus = controlled(corpus, gait) if gait else corpus
        choices = replace(self.choices, autoregressive="none", coupled=False, label_features="levels")
        return [predictor, *SamplerJob(choices, corpus).starts(None, seed)]

    def generator(self, networks: list[Network], starts: list[Start], seed: int) -> Figure:
        if len(networks) == 1:
            return Figure(networks[0], self.gait)
        return MomentRuns(networks[0], self.gait, networks[1], kept_moments(networks[1], starts[1].taught, self.gait))


class SamplerJob(Job):
    """A sampler only ever emits from the units of its training frames, which the first network has labelled."""

    answers = False

    def own_settings(self, start: Start) -> dict[str, Any]:
        # With one style the network only has to follow the controls.
        n_steps = SAMPLER_STEPS if len(self.schema.classes) > 1 else SAMPLER_STEPS // 3
        return super().own_settings(start) | {"max_steps": n_steps, "learning_rate": 4e-3, "is_pathwise": True}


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
    units = np.concatenate([gaussian_filter1d(clip_means, STEADYING * rate, axis=0) for clip_means in means])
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

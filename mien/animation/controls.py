"""How the motion sampler reads a clip: with the clip's own speed and turn as controls."""

import copy
from dataclasses import replace

import numpy as np

from mien.data.gaps import interpolated
from mien.data.windows import Corpus
from mien.motion.contacts import with_travel
from mien.motion.features import Rig
from mien.motion.gait import Gait, speed_and_turn


def label_weights(corpus: Corpus, row: int) -> np.ndarray:
    """(time, class) one-hot known labels, with one class for a model that has none."""
    return np.eye(max(1, len(corpus.schema.classes)))[corpus.frame_labels(row, 0, corpus.lengths[row])]


def controlled(corpus: Corpus, gait: Gait) -> Corpus:
    """A labelled corpus with the clips' own speed and turn as two more covariates.

    These are smoothed over later frames too, so only the sampler, which scores nothing, ever sees them.
    """
    steered = copy.copy(corpus)
    schema = corpus.schema
    rate = schema.layout.frame_rate or 1
    rig = Rig.from_layout(schema.layout)
    steered.covariates = []
    for row, array in enumerate(corpus.arrays):
        frames = interpolated(np.asarray(array))
        # Where a style travels, a clip of it that stays in place is on a treadmill.
        frames = with_travel(rig, frames, rate) if gait.velocities.any() else frames
        controls = gait.controls(label_weights(corpus, row), *speed_and_turn(rig, frames, rate))
        steered.covariates.append(np.c_[corpus.frame_covariates(row, 0, len(array)), controls])
    steered.schema = replace(
        schema,
        covariate_centre=np.r_[schema.covariate_centre, 0, 0],
        covariate_scale=np.r_[schema.covariate_scale, 1, 1],
        covariate_range=np.c_[schema.covariate_range, [-np.inf, np.inf], [-np.inf, np.inf]],
    )
    return steered

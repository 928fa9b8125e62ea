"""How the motion sampler reads a clip: with the clip's own speed and turn as controls."""

import copy
from dataclasses import replace

import numpy as np
import torch
from torch import Generator, Tensor

from guides import Pair
from mien.data.gaps import interpolated
from mien.data.windows import Corpus
from mien.fitted import Fitted
from mien.motion.features import Rig
from mien.motion.gait import Gait, speed_and_turn
from mien.prediction import generation
from ppl_models.sampling import Past
from ppl_models.site import uniform


def onward(
    sampler: Fitted, corpus: Corpus, end: tuple[int, int], side: Tensor, temperature: float, generator: Generator
) -> np.ndarray:
    """Encoded (chain, time, channel) frames that follow a clip's first frames; `end` has its row and their number."""
    history = history_at(sampler.pair, corpus, end, side, generator)
    return generation.frames_after(sampler, history, side, temperature, generator)


@torch.no_grad()
def history_at(pair: Pair, corpus: Corpus, end: tuple[int, int], side: Tensor, generator: Generator) -> Past:
    """Where chains stand after those frames. Unknown labels are those that `side` starts with."""
    row, length = end
    batch = corpus.batch(pair.model, np.array([[row, max(0, length - generation.TAIL), length]]))
    batch = replace(batch, side=pair.under(batch, side[:, :1, 1 : 1 + pair.shape.n_classes]))
    hidden = pair.guide.draw(batch, uniform((*batch.shape, pair.shape.n_units), side, generator))[:, 0]
    return generation.history_after(pair.model, batch.frames, hidden, length == 1)


def label_weights(corpus: Corpus, row: int) -> np.ndarray:
    """(time, class) one-hot known labels, with one class for a model that has none."""
    return np.eye(max(1, len(corpus.schema.classes)))[corpus.frame_labels(row, 0, corpus.lengths[row])]


def with_controls(fitted: Fitted, corpus: Corpus) -> Corpus:
    """A labelled corpus as the sampler reads it: for motion, with the clips' own speed and turn as covariates.

    These are smoothed over later frames too, so only the sampler, which scores nothing, ever sees them.
    """
    sampler = fitted.sampler or fitted
    if not fitted.gait or sampler.pair.shape.n_covariates == fitted.pair.shape.n_covariates:
        return corpus
    return controlled(corpus, fitted.gait)


def controlled(corpus: Corpus, gait: Gait) -> Corpus:
    steered, schema = copy.copy(corpus), corpus.schema
    rig, steered.covariates = Rig.from_layout(schema.layout), []
    for row, array in enumerate(corpus.arrays):
        controls = gait.controls(
            label_weights(corpus, row),
            *speed_and_turn(rig, interpolated(np.asarray(array)), schema.layout.frame_rate or 1),
        )
        steered.covariates.append(np.c_[corpus.frame_covariates(row, 0, len(array)), controls])
    steered.schema = replace(
        schema,
        covariate_centre=np.r_[schema.covariate_centre, 0, 0],
        covariate_scale=np.r_[schema.covariate_scale, 1, 1],
    )
    return steered

"""Forecasts: draws of what follows a frame, under the labels that its past suggests."""

import numpy as np
from torch import Generator

from mien.data.windows import Corpus
from mien.fitted import Fitted
from mien.inference import generation, sweep
from mien.inference.scoring import beliefs


def label_chances(fitted: Fitted, corpus: Corpus) -> list[np.ndarray]:
    """For each sequence, (time, class): the chance of each label in the next frame, from the frames so far."""
    classes = np.arange(fitted.pair.shape.n_classes)
    known = [corpus.frame_labels(*span)[:, None] == classes for span in corpus.whole()]
    if not corpus.has_unknown(corpus.whole()).any():
        return [own.astype(float) for own in known]
    found = sweep.sweep(fitted.pair, corpus, sweep.evidence, 2)
    return [np.where(own.any(1, keepdims=True), own, beliefs(fitted, terms)[1:]) for own, (terms,) in zip(known, found)]


def forecast(
    fitted: Fitted,
    corpus: Corpus,
    end: tuple[int, int],
    weights: np.ndarray,
    covariates: np.ndarray,
    generator: Generator,
) -> np.ndarray:
    """(draw, step, channel) in the user's units, after the first frames of a row; `end` has the row and their number.

    `weights` is (draw, 1, class), and the encoded `covariates` are (step, n).
    """
    side = generation.side_of(fitted.pair.model, weights, covariates)
    return fitted.schema.decode(generation.onward(fitted.forecaster, corpus, end, side, 1.0, generator, mirrored=True))

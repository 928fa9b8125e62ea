"""Motion gets a second network, since the one that predicts best runs free badly."""

from dataclasses import replace

import numpy as np

from mien.animation.sampler import controlled
from mien.data.gaps import interpolated
from mien.data.windows import LONGEST_PIECE, SAMPLE_FRAMES, Corpus, label_runs, tiles_by_label
from mien.motion.features import Rig
from mien.motion.gait import Gait, measure_gait
from mien.prediction import scoring
from mien.training.defaults import Choices
from mien.training.initialise import Start, initialise


def further_starts(predictor: Start, choices: Choices, seed: int) -> list[Start]:
    """For motion: give the predictor its gait, and start a sampler unless the user chose an autoregression."""
    schema = predictor.corpus.schema
    if schema.layout.kind != "motion" or schema.support != "real":
        return []
    corpus = scoring.with_likely_labels(predictor.fitted, predictor.corpus)
    predictor.fitted.gait = gait = _gait(corpus)
    if choices.autoregressive != "auto":
        return []
    choices = replace(choices, autoregressive="damped", n_regimes=0, label_features="levels")
    return [initialise(controlled(corpus, gait) if gait else corpus, None, choices, seed, labels_frames=False)]


def _gait(corpus: Corpus) -> Gait | None:
    schema, rig = corpus.schema, Rig.from_layout(corpus.schema.layout)
    if rig.carrier < 0 or not schema.layout.frame_rate:
        return None
    spans = tiles_by_label(corpus, np.concatenate(label_runs(corpus, corpus.whole())), LONGEST_PIECE, SAMPLE_FRAMES)
    labels = np.array([max(0, corpus.frame_labels(*span)[0]) for span in spans])
    clips = [schema.decode(interpolated(corpus.values(*span))) for span in spans]
    return measure_gait(rig, clips, labels, max(1, len(schema.classes)), schema.layout.frame_rate)

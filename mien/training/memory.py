"""Which data gets a long memory, and whether its forecasts should use the trained network."""

from dataclasses import replace

import numpy as np
from torch import Generator

from mien.data.schema import Schema
from mien.data.sequences import Sequences
from mien.data.windows import SAMPLE_FRAMES, Corpus, Spans
from mien.families import family_of
from mien.fitted import Fitted
from mien.inference import generation
from mien.linear.memory import fit_memory
from mien.training.defaults import Choices, architecture

MOST_CELLS, MOST_PIECES = 1_000_000, 100
N_ORIGINS, N_DRAWS, MOST_STEPS = 24, 16, 96
# A share of the error. The network makes forecasts several times slower, so less than this is not worth having.
LEAST_GAIN = 0.01


def with_memory(sequences: Sequences, schema: Schema, choices: Choices) -> Schema:
    """One memory serves all frames, so it is only for unlabelled real values, with the order left open."""
    suits = schema.support == "real" and not schema.classes and schema.layout.kind not in ("motion", "audio")
    if not (suits and choices.long_memory and choices.order == "auto" and choices.autoregressive == "auto"):
        return schema
    corpus = Corpus(sequences, schema)
    shape, _ = architecture(corpus, replace(choices, coupled=False))
    spans = corpus.whole()[:: 1 + len(sequences) // MOST_PIECES]
    spans[:, 1] = (spans[:, 2] - max(200, min(SAMPLE_FRAMES, MOST_CELLS // shape.n_channels) // len(spans))).clip(0)
    covariates = [corpus.frame_covariates(*span) for span in spans]
    zero, orders = schema.encode(np.zeros(len(schema.scale))), family_of(schema.emission).orders(shape, corpus)
    return replace(schema, memory=fit_memory([corpus.values(*span) for span in spans], covariates, zero, orders))


def forecasts_better_untrained(fitted: Fitted, corpus: Corpus, spans: Spans) -> bool:
    """Whether the linear start forecasts the held-out `spans` as well as the network, many steps ahead."""
    shape, lengths = fitted.pair.shape, spans[:, 2] - spans[:, 1]
    n_steps = int(np.clip(np.median(lengths) // 2, 1, MOST_STEPS)) if len(spans) else 1
    origins = [
        (row, at) for row, start, stop in spans for at in range(max(start, 1), stop - n_steps + 1, 1 + n_steps // 8)
    ]
    if len(origins) < N_ORIGINS // 3:
        # Too little to judge by. Only the network knows of labels, or of covariates without a memory.
        return not shape.n_classes and bool(fitted.schema.memory or not shape.n_covariates)
    errors = []
    for row, at in origins[:: 1 + len(origins) // N_ORIGINS]:
        side = corpus.batch(fitted.pair.model, np.array([[row, at, at + n_steps]])).side.expand(N_DRAWS, n_steps, -1)
        truth = fitted.schema.encode(np.asarray(corpus.arrays[row][at : at + n_steps]))
        runs = (
            generation.onward(model, corpus, (row, at), side, 0.0, Generator().manual_seed(int(at)), mirrored=True)
            for model in (fitted.linear, fitted)
        )
        errors.append([np.nansum((run.mean(0) - truth) ** 2) for run in runs])
    gains = -np.diff(errors)[:, 0]
    return bool(gains.mean() <= max(gains.std() / np.sqrt(len(gains)), LEAST_GAIN * np.mean(errors)))

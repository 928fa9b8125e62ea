"""Motion gets a second network, since the one that predicts best runs free badly."""

from dataclasses import replace

from mien.data.windows import Corpus
from mien.training.defaults import Choices
from mien.training.initialise import Start, initialise


def needs_sampler(corpus: Corpus, choices: Choices) -> bool:
    is_real = corpus.schema.support == "real"
    return choices.autoregressive == "auto" and corpus.schema.layout.kind == "motion" and is_real


def start_sampler(predictor: Start, choices: Choices, seed: int) -> Start:
    return initialise(predictor.corpus, None, replace(choices, autoregressive="damped", n_regimes=0), seed)

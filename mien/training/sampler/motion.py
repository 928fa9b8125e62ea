"""Motion gets a second network, since the one that predicts best runs free badly."""

from dataclasses import replace

from mien.data.windows import Corpus
from mien.training.defaults import Choices
from mien.training.initialise import Start, initialise
from ppl_models.emissions import BY_NAME


def needs_sampler(corpus: Corpus, choices: Choices) -> bool:
    is_real = BY_NAME[corpus.schema.emission].support == "real"
    return choices.autoregressive == "auto" and corpus.schema.layout.kind == "motion" and is_real


def start_sampler(predictor: Start, choices: Choices, seed: int) -> Start:
    return initialise(predictor.corpus, None, replace(choices, autoregressive="damped"), seed)

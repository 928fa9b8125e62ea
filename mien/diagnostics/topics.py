"""What the hidden units of a model of word counts stand for."""

import numpy as np
import pandas as pd

from mien.core.generation import side_of
from mien.errors import InputError
from mien.estimators.sequence_model import SequenceModel


def top_words(model: SequenceModel, n_words: int = 10) -> pd.DataFrame:
    """For each unit of the lowest layer, the channels that it raises most, with common ones favoured.

    Args:
        model: A fitted model of word counts.
        n_words: How many for each unit.

    Returns:
        (unit, rank) names.
    """
    network, schema = model.pair_.model, model.fitted_.schema
    if schema.support == "tally":
        raise InputError("this model counts each column on its own; for topics, fit with --emission count (emission=)")
    side = side_of(network, np.exp(model.fitted_.network.log_prior), np.zeros(network.shape.n_covariates))
    weights = network.emission.location.links["units"].matrix(side).numpy(force=True)
    rates = (side @ network.emission.location.bias).softmax(0).numpy(force=True)
    merits = (weights - rates @ weights) * rates[:, None] ** 0.25
    words = np.array(schema.columns)[schema.active]
    return pd.DataFrame(words[np.argsort(-merits, 0)[:n_words].T]).rename_axis("unit")

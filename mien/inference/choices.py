"""What "auto" stands for: a model's shape and its training settings, chosen from the data."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from guides import Pair
from mien.data.windows import Corpus
from mien.errors import InputError, check_limit
from mien.inference.training import Settings
from ppl_models import Architecture

ORDERS = (1, 2, 3, 4, 6, 8, 12)
MAX_RIDGE_INPUTS = 1000
MAX_COUPLED_CHANNELS = 256
MAX_GAUSSIAN_CHANNELS = 4000
MAX_CODED_CHANNELS = 256
LABEL_ATOMS = 100


@dataclass(frozen=True)
class Choices:
    """The arguments of `SequenceModel` that shape a fit."""

    n_hidden: Any
    n_factors: int | None
    order: Any
    autoregressive: Any
    coupled: Any
    max_steps: int | None
    discount: float
    label_features: str
    device: str


def check_size(shape: Architecture, n_atoms: int) -> Pair:
    """Refuse a model past the limits. Returns its outline, which takes no memory."""
    check_limit("hidden units", shape.n_units)
    check_limit("layers", len(shape.n_hidden))
    check_limit("frames of history", shape.order)
    with torch.device("meta"):
        outline = Pair(shape, None, n_atoms)
    check_limit("weights", sum(tensor.numel() for tensor in outline.state_dict().values()))
    return outline


def architecture(corpus: Corpus, choices: Choices) -> tuple[Architecture, list[int]]:
    """The shape that "auto" stands for, and the orders to choose among."""
    schema = corpus.schema
    width, gaussian = int(schema.active.sum()), schema.emission == "gaussian"
    if gaussian and width > MAX_GAUSSIAN_CHANNELS:
        raise InputError(f"{width:,} real-valued channels is past the limit of {MAX_GAUSSIAN_CHANNELS:,}")
    autoregression = {True: "styled", False: "none"}.get(choices.autoregressive, choices.autoregressive)
    if autoregression == "auto":
        autoregression = {"gaussian": "shared", "bernoulli": "styled", "count": "none"}[schema.emission]
    reads_history = autoregression in ("shared", "styled")
    coupled = choices.coupled
    if coupled == "auto":
        coupled = width <= MAX_COUPLED_CHANNELS and schema.emission != "count" and autoregression != "damped"
    longest = max(1, np.median(corpus.lengths) // 2)
    if choices.order != "auto":
        check_limit("frames of history", choices.order)
        orders = [choices.order]
    elif gaussian and reads_history:
        orders = [order for order in ORDERS if order == 1 or (order <= longest and order * width <= MAX_RIDGE_INPUTS)]
    else:
        usual = {"gaussian": 6, "bernoulli": 2 if corpus.lengths.sum() < 30_000 else 4, "count": 1}
        orders = [int(min(longest, usual[schema.emission]))]
    n_hidden = tuple(int(size) for size in np.atleast_1d(choices.n_hidden))
    sides = len(schema.classes), len(schema.covariate_centre)
    try:
        shape = Architecture(
            width, n_hidden, *sides, choices.n_factors, orders[0], schema.emission, autoregression, bool(coupled)
        )
    except ValueError as error:
        raise InputError(str(error)) from error
    return shape, orders


def label_atoms(shape: Architecture, choices: Choices) -> int:
    """How many atoms code windows for the classifier."""
    helps = shape.emission == "gaussian" and shape.n_channels <= MAX_CODED_CHANNELS
    coded = helps if choices.label_features == "auto" else choices.label_features == "codes"
    return LABEL_ATOMS if coded and shape.n_classes else 0


def training_settings(shape: Architecture, corpus: Corpus, choices: Choices, seed: int) -> Settings:
    window, n_frames = int(min(32, corpus.lengths.max())), int(corpus.lengths.sum())
    batch_size = int(np.clip(512 / np.minimum(corpus.lengths, window).mean(), 16, 64)) // 4 * 4
    settings = Settings(4000, seed, batch_size, window, discount=choices.discount)
    if shape.emission == "gaussian" and shape.learns_from_history:
        # The network only corrects a good linear prediction, so it is held back hard, and less with more data.
        settings = replace(settings, weight_decay=min(1.0, 5000 / n_frames))
    elif shape.emission == "gaussian":
        # Hidden units carry all the dynamics here, and they go on improving after the held-out score stalls.
        settings = replace(settings, patience=10)
    elif shape.emission == "bernoulli":
        settings = replace(settings, learning_rate=1e-2, weight_decay=min(0.02, 300 / n_frames), patience=8)

    return settings if choices.max_steps is None else replace(settings, max_steps=choices.max_steps)

"""What "auto" stands for: a model's shape and its training settings, chosen from the data."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mien.core.families import family_of
from mien.core.jobs import Job
from mien.core.trainer import MAX_SUMMED_CLASSES, Settings
from mien.data.schema import Schema
from mien.data.windows import Corpus
from mien.errors import InputError, check_limit
from ppl_models import Architecture
from ppl_models.emissions import BY_NAME

MAX_CODED_CHANNELS, WIDE = 256, 1000
N_UNITS, LABEL_ATOMS = 100, 100
# A step of this size keeps two cores busy, and this many of them take a minute or two.
WINDOW, FRAMES_A_STEP, MOST_STEPS = 32, 512, 4000
BRIEF_STEPS, SAMPLER_STEPS = 300, 1200
# Around a local level: the values in a step, and a step for so many values in the data.
LEVEL_CELLS_A_STEP, CELLS_FOR_A_STEP, FEWEST_LEVEL_STEPS, LEVEL_STEPS = 1536, 6, 15, 1600


@dataclass(frozen=True)
class Choices:
    """The arguments of `SequenceModel` that shape a fit."""

    n_hidden: int | tuple[int, ...] | str = "auto"
    n_factors: int | None = 50
    order: int | str = "auto"
    autoregressive: bool | str = "auto"
    coupled: bool | str = "auto"
    max_steps: int | None = None
    discount: float = 0.0
    label_features: str = "auto"
    device: str = "cpu"
    long_memory: bool = True
    n_regimes: int = 0
    holidays: str | None = None
    nonnegative: bool = True
    gradient: str = "auto"
    seasons: tuple[float, ...] | None = None
    paper: str | None = None


def architecture(corpus: Corpus, choices: Choices) -> tuple[Architecture, list[int]]:
    """The shape that "auto" stands for, and the orders to choose among."""
    schema = corpus.schema
    family = family_of(corpus.schema.emission)
    width = int(schema.active.sum())
    if width > family.most_channels:
        raise InputError(f"{width:,} real-valued channels is past the limit of {family.most_channels:,}")
    spellings: dict[bool | str, str] = {True: "styled", False: "none", "auto": family.autoregression}
    autoregression = spellings.get(choices.autoregressive, str(choices.autoregressive))
    n_hidden = tuple(map(int, np.atleast_1d(_usual_units(schema) if choices.n_hidden == "auto" else choices.n_hidden)))
    sides = len(schema.classes), schema.n_covariates
    try:
        shape = Architecture(width, n_hidden, *sides, choices.n_factors, 1, schema.emission, autoregression)
        if level := schema.level:
            shape = replace(shape, n_cues=level.n_cues, sees_size=shape.is_real, clipped=shape.is_real)
        coupled = choices.coupled
        if coupled == "auto":
            coupled = BY_NAME[schema.emission].can_couple and family.couples(shape, corpus)
        orders = family.orders(shape, corpus) if isinstance(choices.order, str) else [choices.order]
        check_limit("frames of history", orders[0])
        return replace(shape, order=orders[0], coupled=bool(coupled)), orders
    except ValueError as error:
        raise InputError(str(error)) from error


def _usual_units(schema: Schema) -> int:
    """Units stand for what channels or styles share. Around its own level, a single series has nothing to share."""
    is_single = schema.level and schema.active.sum() == 1
    return 1 if is_single else N_UNITS


def label_atoms(shape: Architecture, choices: Choices) -> int:
    """How many atoms' codes the classifier reads around each frame."""
    helps = shape.is_real and shape.n_channels <= MAX_CODED_CHANNELS
    coded = helps if choices.label_features == "auto" else choices.label_features == "codes"
    return LABEL_ATOMS if coded and shape.n_classes else 0


def batch_shape(corpus: Corpus) -> tuple[int, int]:
    """The windows in a step, and the frames in a window."""
    window = int(min(WINDOW, corpus.lengths.max()))
    return int(np.clip(FRAMES_A_STEP / np.minimum(corpus.lengths, window).mean(), 16, 64)) // 4 * 4, window


def training_settings(
    shape: Architecture, corpus: Corpus, job: Job, choices: Choices, seed: int, is_sampler: bool = False
) -> Settings:
    n_frames = int(corpus.lengths.sum())
    changes: dict[str, Any] = family_of(shape.emission).settings(shape, n_frames)
    if shape.emission == "keyboard":
        changes |= _keyboard_settings(n_frames)
    if corpus.schema.level:
        changes |= _level_settings(shape, n_frames)
        if shape.is_real and shape.n_units == 1 and not (shape.n_cues or shape.n_classes or corpus.schema.n_given):
            # With no units, context, labels or covariates, training could only refit the closed forms to noise.
            changes["max_steps"] = 0
    if job.is_brief and shape.is_real and shape.past.learned:
        changes["max_steps"] = min(BRIEF_STEPS, changes.get("max_steps", MOST_STEPS))
    if shape.is_real and shape.past.learned and shape.n_channels > WIDE:
        # A step's work grows with the square of the channels, and few frames cannot teach so many weights.
        most = int(np.clip(n_frames * (WIDE / shape.n_channels) ** 2, FEWEST_LEVEL_STEPS, MOST_STEPS))
        changes["max_steps"] = min(most, changes.get("max_steps", MOST_STEPS))
    changes["is_pathwise"] = _is_pathwise(shape, corpus, choices)
    if is_sampler:
        # With one style the network only has to follow the controls.
        changes |= {"max_steps": SAMPLER_STEPS // (1 if shape.n_classes > 1 else 3), "learning_rate": 4e-3}
        changes["is_pathwise"] = choices.gradient != "nvil" and not choices.discount
    if choices.max_steps is not None:
        changes["max_steps"] = choices.max_steps
    return replace(Settings(MOST_STEPS, seed, *batch_shape(corpus), discount=choices.discount), **changes)


def _keyboard_settings(n_frames: int) -> dict[str, float]:
    """Its dense map learns pieces by heart unless held back. About 50 passes, or ten minutes, are enough."""
    return {
        "weight_decay": min(0.5, 5000 / n_frames),
        "max_steps": int(np.clip(n_frames // 10, 600, 3000)),
        # With few frames the units have little to add, and at the full rate the noise of their gradients costs.
        "unit_gain": 0.1 if n_frames < 30_000 else 1.0,
    }


def _level_settings(shape: Architecture, n_frames: int) -> dict[str, float]:
    """The cues hold the long past, so many short windows teach more than a few long ones."""
    window = 8 if shape.n_channels <= 64 else 4
    n_cells = n_frames * shape.n_channels
    batch_size = int(np.clip(LEVEL_CELLS_A_STEP // (window * shape.n_channels), 4, 48)) // 4 * 4
    n_steps = int(np.clip(n_cells // CELLS_FOR_A_STEP, FEWEST_LEVEL_STEPS, LEVEL_STEPS))
    if not shape.n_cues:
        batch_size = min(batch_size, 16)
        n_steps = min(n_steps, BRIEF_STEPS)
    return {
        "window": window,
        "batch_size": batch_size,
        "max_steps": n_steps,
        "check_every": min(200, n_steps // 3),
        "learning_rate": 2.5e-3,
        # A prior of fixed strength on the weights counts for less a step the more data there is.
        "weight_decay": min(10.0, 40_000 / n_cells),
        "patience": 4,
        "least_gain": 0.0,
    }


def _is_pathwise(shape: Architecture, corpus: Corpus, choices: Choices) -> bool:
    if choices.gradient != "auto":
        return choices.gradient == "pathwise"
    # A discount is NVIL's, and sampled labels need its baseline.
    draws_labels = shape.n_classes > MAX_SUMMED_CLASSES and corpus.has_unknown(corpus.whole()).any()
    suits = shape.clipped or BY_NAME[shape.emission].support in ("binary", "tally")
    return suits and not choices.discount and not draws_labels

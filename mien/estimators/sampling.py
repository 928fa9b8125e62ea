"""What `SequenceModel.sample` does once its arguments are checked."""

import warnings
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike

from coding.team import Team
from mien.animation.figure import Figure
from mien.animation.requests import Steering, with_a_class
from mien.core import generation
from mien.core.free_runs import Occasion
from mien.core.origins import label_chances
from mien.data.categories import coded
from mien.data.local_clock import on_wall_clock
from mien.data.randomness import Seed
from mien.data.schema import Schema
from mien.data.sequences import Sequences, as_covariates
from mien.data.windows import Corpus
from mien.errors import InputError, check_limit
from mien.estimators.checks import check_count
from mien.estimators.data_frames import as_read_by
from mien.estimators.stream_clock import as_stamp
from mien.estimators.styles import Style, style_weights
from mien.fitted import Fitted
from mien.motion import routes
from mien.motion.cleaning import without_still_ends
from mien.series.imputation import fill_gaps

Noise = tuple[np.random.Generator, torch.Generator]
WITHOUT_START = "the model learned a calendar, which it can only use given a first time: --start (start=)"


def local_time(time: Any) -> np.ndarray:
    """(1,) the time on the wall."""
    return np.array([as_stamp(time).tz_localize(None).to_datetime64()], "datetime64[us]")


def generators(random_state: Seed) -> Noise:
    seed = Team().seed(random_state)
    return np.random.default_rng(seed), torch.Generator().manual_seed(seed)


def encoded_controls(schema: Schema, covariates: ArrayLike | None, n_frames: int | None) -> np.ndarray:
    """(time or 1, n) covariates for a free run. Without any, their training mean. None is any length."""
    if covariates is None:
        return np.zeros((1, schema.n_covariates))
    return schema.encode_covariates(given_controls(schema, covariates, n_frames))


def given_controls(schema: Schema, covariates: Any, n_frames: int | None, are_coming: bool = True) -> np.ndarray:
    """The user's covariates as checked (time or 1, n) numbers. Coming ones must be near those of training."""
    if schema.layout.covariates and hasattr(covariates, "keys"):
        names = tuple(map(str, covariates.keys()))
        if not all(name.isdigit() for name in names):
            places = replace(schema.layout, columns=names).places_of(schema.layout.covariates)
            columns = [covariates[list(covariates.keys())[at]] for at in places]
            covariates = np.stack(list(map(partial(coded, schema.layout), schema.layout.covariates, columns)), -1)
    if len(schema.covariate_centre) == 1:
        covariates = np.reshape(covariates, (-1, 1))
    n_frames = n_frames or len(np.atleast_2d(np.asarray(covariates, object)))
    found = as_covariates(covariates, "the controls", n_frames)
    if are_coming and found.shape[1] == len(schema.covariate_centre):
        low, high = schema.covariate_reach
        for step, column in np.argwhere(((found < low) | (found > high)) & (schema.category_sizes == 0))[:1]:
            raise InputError(
                f"the covariate {schema.covariate_names[column]} is to be {found[step, column]:g}, but training "
                f"only shows its effect from {schema.covariate_range[0, column]:g} to "
                f"{schema.covariate_range[1, column]:g}; check its units, or fit on data that has such values"
            )
    return found


def checked_temperature(fitted: Fitted, temperature: float | None) -> float:
    if temperature is None:
        return fitted.generator.sampler.tuning.temperature
    if not 0 <= temperature < np.inf:
        raise InputError(f"temperature must be zero or more, not {temperature}")
    return temperature


def prime_corpus(fitted: Fitted, clip: Sequences, controls: np.ndarray) -> Corpus:
    """One clip to go on from. Without covariates of its own, it is taken to have had the run's first."""
    schema = fitted.schema
    if not clip.covariates and schema.n_given:
        clip = replace(clip, covariates=[schema.decode_covariates(controls[:1])])
    clip = on_wall_clock(clip) if schema.has_seasons else clip
    return Corpus(replace(clip if fitted.gait else without_still_ends(clip), labels=[None]), schema)


def occasion_of(
    fitted: Fitted, prime: Any, covariates: Any, n_frames: int | None, temperature: float | None, seed: Seed, start: Any
) -> Occasion:
    """From the arguments of `sample`."""
    controls = encoded_controls(fitted.schema, covariates, n_frames)
    first = None if start is None else local_time(start)
    occasion = Occasion(controls, checked_temperature(fitted, temperature), *generators(seed), start=first)
    if prime is None:
        if first is None and fitted.schema.calendar.width:
            warnings.warn(WITHOUT_START, UserWarning, stacklevel=3)
        return occasion
    clips = as_read_by(fitted.schema.layout, prime if isinstance(prime, Sequences | pd.DataFrame) else [prime])
    corpus = prime_corpus(fitted, clips[-1:], controls)
    frames = corpus.arrays[0]
    if isinstance(fitted.generator, Figure) and np.isnan(frames).any():
        frames = routes.placed(fill_gaps(fitted.network, corpus)[0], routes.known_route(frames))
    return occasion._replace(prime=corpus, prime_frames=frames)


def chains(
    fitted: Fitted,
    occasion: Occasion,
    count: int,
    n_frames: int | None,
    style: Style,
    ramp: float | None,
    steering: Steering | None,
) -> np.ndarray | list[np.ndarray]:
    """(time, channel) values for each chain. Steered ones know their route."""
    schema = fitted.schema
    generator = fitted.generator if occasion.start is None else fitted.generator.starting_at(occasion.start)
    drawn = np.zeros((count, 1, 0))
    if style is None:
        chances = np.exp(generator.sampler.log_prior)
        if occasion.prime:
            chances = label_chances(fitted.network, occasion.prime)[0][-1]
        drawn = generation.draw_labels(chances, count, occasion.rng)
    ramp_frames = (schema.layout.frame_rate or 30) if ramp is None else ramp

    def weights(length: int) -> np.ndarray:
        check_limit("generated values", length * count * len(schema.scale))
        wanted = drawn if style is None else style_weights(schema, style, length, ramp_frames)
        return np.broadcast_to(wanted, (count, length, len(schema.classes)))

    if not steering:
        return generator.sample(weights(check_count("n_frames", n_frames)), occasion)
    assert isinstance(generator, Figure)
    if n_frames is None and steering.path is not None:
        n_frames = generator.animator.path_frames(lambda length: with_a_class(weights(length)[0]), steering)
    return [generator.steered(chain, occasion, steering) for chain in weights(check_count("n_frames", n_frames))]

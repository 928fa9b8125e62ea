"""What `SequenceModel.sample` does once its arguments are checked."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import torch

from coding.team import Team
from mien.animation.figure import Figure
from mien.animation.requests import Steering, with_a_class
from mien.core import generation
from mien.core.free_runs import Occasion
from mien.core.origins import label_chances
from mien.data.frames import encoded_controls
from mien.data.local_clock import on_wall_clock
from mien.data.randomness import Seed
from mien.data.sequences import Sequences
from mien.data.styles import Style, style_weights
from mien.data.windows import Corpus
from mien.errors import InputError, check_count, check_limit
from mien.estimators.streams.clock import as_stamp
from mien.fitted import Fitted
from mien.io.data_frames import as_read_by
from mien.motion import routes
from mien.series.imputation import fill_gaps

Noise = tuple[np.random.Generator, torch.Generator]
WITHOUT_START = "the model learned a calendar, which it can only use given a first time: --start (start=)"


def local_time(time: Any) -> np.ndarray:
    """(1,) the time on the wall."""
    return np.array([as_stamp(time).tz_localize(None).to_datetime64()], "datetime64[us]")


def generators(random_state: Seed) -> Noise:
    seed = Team().seed(random_state)
    return np.random.default_rng(seed), torch.Generator().manual_seed(seed)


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
    return Corpus(replace(fitted.generator.as_prime(clip), labels=[None]), schema)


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

"""What `SequenceModel.sample` does once its arguments are checked."""

import warnings
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike

from coding.team import Team
from mien.animation.animator import Animator
from mien.animation.controls import with_controls
from mien.animation.playing import Performer, played
from mien.animation.requests import Made, Request, Steering
from mien.animation.without_moments import running
from mien.core import generation, scoring
from mien.core.fitted import Fitted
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
from mien.motion import routes
from mien.motion.cleaning import without_still_ends
from mien.series import forecasting, imputation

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
        return (fitted.sampler or fitted).tuning.temperature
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


@dataclass(frozen=True)
class Sampling:
    fitted: Fitted
    covariates: np.ndarray
    """Encoded (time or 1, n)."""
    prime: Corpus | None
    temperature: float
    rng: np.random.Generator
    generator: torch.Generator
    start: np.ndarray | None
    """The (1,) local time of the first frame."""

    @classmethod
    def of(
        cls,
        fitted: Fitted,
        prime: Any,
        covariates: Any,
        n_frames: int | None,
        temperature: float | None,
        seed: Seed,
        start: Any,
    ) -> "Sampling":
        """From the arguments of `sample`."""
        controls, past = encoded_controls(fitted.schema, covariates, n_frames), None
        if prime is not None:
            clips = as_read_by(fitted.schema.layout, prime if isinstance(prime, Sequences | pd.DataFrame) else [prime])
            past = prime_corpus(fitted, clips[-1:], controls)
        first = None if start is None else local_time(start)
        if first is None and not past and fitted.schema.calendar.width:
            warnings.warn(WITHOUT_START, UserWarning, stacklevel=3)
        fitted = fitted if first is None else fitted.starting_at(first)
        return cls(fitted, controls, past, checked_temperature(fitted, temperature), *generators(seed), first)

    def chains(
        self, count: int, n_frames: int | None, style: Style, ramp: float | None, steering: Steering | None
    ) -> np.ndarray | list[np.ndarray]:
        """(time, channel) values for each chain. Steered ones know their route."""
        fitted, schema, drawn = self.fitted, self.fitted.schema, np.zeros((count, 1, 0))
        if style is None:
            chances = np.exp((fitted.sampler or fitted).log_prior)
            chances = forecasting.label_chances(fitted, self.prime)[0][-1] if self.prime else chances
            drawn = generation.draw_labels(chances, count, self.rng)
        ramp_frames = (schema.layout.frame_rate or 30) if ramp is None else ramp

        def weights(length: int) -> np.ndarray:
            check_limit("generated values", length * count * len(schema.scale))
            own = drawn if style is None else style_weights(schema, style, length, ramp_frames)
            return np.broadcast_to(own, (count, length, len(schema.classes)))

        if n_frames is None and steering and steering.path is not None:
            n_frames = Animator(fitted).path_frames(lambda length: with_a_class(weights(length)[0]), steering)
        wanted = weights(check_count("n_frames", n_frames))
        if steering:
            return [self.steered(own, steering) for own in wanted]
        if fitted.has_moments:
            before = self._before()
            return np.array([self._play(before, Request.free(own)).frames for own in wanted])
        return self._run(wanted, self.covariates, self.prime)

    def steered(self, weights: np.ndarray, steering: Steering) -> np.ndarray:
        """(time, channel) motion under (time, class) weights."""
        fitted, before = self.fitted, self._before()
        make = partial(self._play, before) if fitted.has_moments else partial(self._run_free, weights)
        return Animator(fitted).animate(make, with_a_class(weights), steering, self.rng, before)

    def _before(self) -> np.ndarray | None:
        """The prime's frames, without gaps."""
        if not self.prime or not np.isnan(frames := self.prime.arrays[0]).any():
            return self.prime.arrays[0] if self.prime else None
        return routes.placed(imputation.fill_gaps(self.fitted, self.prime)[0], routes.known_route(frames))

    def _play(self, before: np.ndarray | None, request: Request) -> Made:
        return played(Performer(self.fitted, self.rng, before), self.covariates, self.temperature, request)

    def _run_free(self, weights: np.ndarray, request: Request) -> Made:
        fitted = self.fitted
        past = with_controls(fitted, scoring.with_likely_labels(fitted, self.prime)) if self.prime else None

        def run(times: np.ndarray, controls: np.ndarray) -> np.ndarray:
            both = np.c_[self.covariates.take(times, 0, mode="clip"), controls]
            both = both[:, : (fitted.sampler or fitted).pair.shape.n_covariates]
            return self._run(weights[None, times], both, past)[0]

        return running.paced(fitted, run, request)

    def _run(self, weights: np.ndarray, covariates: np.ndarray, past: Corpus | None) -> np.ndarray:
        network = self.fitted.sampler or self.fitted
        if self.start is not None and not self.fitted.sampler:
            covariates = network.schema.dated(covariates, network.schema.times_from(self.start, 0, weights.shape[1]))
        elif past and not self.fitted.sampler:
            covariates = past.covariates_after(0, weights.shape[1], covariates)
        side = generation.side_of(network.pair.model, weights, covariates)
        if past is None:
            return generation.from_scratch(network, side, self.temperature, self.generator)
        end = 0, past.lengths[0]
        if self.fitted.sampler:
            return network.schema.decode(running.onward(network, past, end, side, self.temperature, self.generator))
        origin, _ = next(forecasting.pasts_at(network, past, [end]))[0].origin(len(side), self.rng)
        return generation.run_on(network, origin, side, self.temperature, self.generator)


def with_a_class(weights: np.ndarray) -> np.ndarray:
    """A gait has one class where the model has none."""
    return weights if weights.shape[-1] else np.ones((*weights.shape[:-1], 1))

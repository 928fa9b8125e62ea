"""What `SequenceModel.sample` does once its arguments are checked."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import ArrayLike

from coding.team import Team
from mien.data.randomness import Seed
from mien.data.schema import Schema
from mien.data.sequences import Sequences, as_covariates
from mien.data.windows import Corpus
from mien.errors import InputError
from mien.fitted import Fitted
from mien.inference import generation, imputation, scoring
from mien.inference.animation import Animator, Steering
from mien.motion import routes
from mien.motion.cleaning import without_still_ends


def generators(random_state: Seed) -> tuple[np.random.Generator, torch.Generator]:
    seed = Team().seed(random_state)
    return np.random.default_rng(seed), torch.Generator().manual_seed(seed)


def encoded_controls(schema: Schema, covariates: ArrayLike | None, n_frames: int | None) -> np.ndarray:
    """(time or 1, n) covariates for a free run. Without any, their training mean. None is any length."""
    if covariates is None:
        return np.zeros((1, len(schema.covariate_centre)))
    if schema.layout.covariates and hasattr(covariates, "keys"):
        names = tuple(map(str, covariates.keys()))
        if not all(name.isdigit() for name in names):
            places = replace(schema.layout, columns=names).places_of(schema.layout.covariates)
            covariates = np.stack([np.asarray(covariates[list(covariates.keys())[at]]) for at in places], -1)  # type: ignore[index]
    if len(schema.covariate_centre) == 1:
        covariates = np.reshape(covariates, (-1, 1))
    n_frames = n_frames or len(np.atleast_2d(np.asarray(covariates, object)))
    return schema.encode_covariates(as_covariates(covariates, "the controls", n_frames))


def checked_temperature(fitted: Fitted, temperature: float | None) -> float:
    if temperature is None:
        return generation.usual_temperature(fitted.sampler or fitted)
    if not 0 <= temperature < np.inf:
        raise InputError(f"temperature must be zero or more, not {temperature}")
    return temperature


def prime_corpus(fitted: Fitted, clip: Sequences, controls: np.ndarray) -> Corpus:
    """One clip to go on from. Without covariates of its own, it is taken to have had the run's first."""
    schema = fitted.schema
    if not clip.covariates and controls.size:
        clip = replace(clip, covariates=[controls[:1] * schema.covariate_scale + schema.covariate_centre])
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

    def free(self, weights: np.ndarray) -> np.ndarray:
        """(chain, time, channel) under (chain, time, class) weights."""
        return self._run(weights, self.covariates, self.prime)

    def steered(self, weights: np.ndarray, steering: Steering) -> np.ndarray:
        """(time, channel) motion under (time, class) weights."""
        fitted, past, before = self.fitted, None, None
        if self.prime:
            past = generation.with_controls(fitted, scoring.with_likely_labels(fitted, self.prime))
            before = self.prime.arrays[0]
            if np.isnan(before).any():
                filled = fitted.schema.decode(imputation.fill_gaps(fitted, self.prime)[0])
                before = routes.placed(np.where(np.isnan(before), filled, before), routes.known_route(before))

        def run(times: np.ndarray, controls: np.ndarray) -> np.ndarray:
            both = np.c_[self.covariates.take(times, 0, mode="clip"), controls]
            both = both[:, : (fitted.sampler or fitted).pair.shape.n_covariates]
            return self._run(weights[None, times], both, past)[0]

        return Animator(fitted).animate(run, with_a_class(weights), steering, self.rng, before)

    def _run(self, weights: np.ndarray, covariates: np.ndarray, past: Corpus | None) -> np.ndarray:
        network = self.fitted.sampler or self.fitted
        side = generation.side_of(network.pair.model, weights, covariates)
        if past is None:
            frames = generation.from_scratch(network, side, self.temperature, self.generator)
        else:
            frames = generation.onward(network, past, (0, past.lengths[0]), side, self.temperature, self.generator)
        return self.fitted.schema.decode(frames)


def with_a_class(weights: np.ndarray) -> np.ndarray:
    """A gait has one class where the model has none."""
    return weights if weights.shape[-1] else np.ones((*weights.shape[:-1], 1))

"""Draws of the causes given all frames: under a model's weights, and from searches of their own."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.optimize import linear_sum_assignment

from mien.causes import search, strengths
from mien.causes.explanation import Draft, Fitter
from mien.causes.pace import on_all_frames
from mien.causes.recordings import Recordings, correlations
from mien.causes.sampler import Emission, Sampler, Weights

N_CHAINS, N_DRAWS = 4, 10
# A chain starts hot, so that it does not freeze into its first guess.
HEATS = np.geomspace(8, 1, 8)
# A search's cause that correlates less with one of the model's is another cause.
LEAST_MATCH = 0.3


def warmed(weights: Weights, data: Recordings, rng: np.random.Generator) -> Sampler:
    sampler = Sampler(weights, data, np.zeros((len(data), weights.n_causes), np.int8), rng)
    # With more causes than channels, three can add up to what a fourth does, and must change together with it.
    n_partners = 3 if weights.n_causes > data.values.shape[1] and not weights.emission.order else 1
    for heat in np.repeat(HEATS, n_partners):
        sampler.sweep(heat=heat, n_partners=n_partners)
    return sampler


def chances(weights: Weights, data: Recordings, rng: np.random.Generator) -> np.ndarray:
    """(time, cause): the mean of several chains, so that where they disagree it is in doubt."""
    total = np.zeros((len(data), weights.n_causes))
    for _ in range(N_CHAINS):
        sampler = warmed(weights, data, rng)
        for _ in range(N_DRAWS):
            sampler.sweep()
            total += sampler.states
    return total / (N_CHAINS * N_DRAWS)


def chain(
    weights: Weights, data: Recordings, blank: Emission | None, stride: int, n_draws: int, rng: np.random.Generator
) -> Iterator[Draft]:
    """Draws of the states and the signatures. Given a `blank` emission, the chain first searches for its own causes.

    Those are put in the model's order and orientation. One of the model's that it lacks is always off.
    """
    usual = warmed(weights, data, rng).states
    draft = Draft(weights.emission, usual.copy())
    fitter = Fitter(data, rng)
    if blank is not None:
        searcher = Fitter(data.every(stride), rng)
        account = strengths.joined(searcher, search.from_nothing(searcher, blank))
        draft = Draft(account.emission, on_all_frames(account.states, data, stride))
    alike = correlations(draft.states, usual)
    matched, places = linear_sum_assignment(-np.abs(alike))
    matching = np.zeros(alike.shape)
    matching[matched, places] = np.sign(alike[matched, places]) * (np.abs(alike[matched, places]) > LEAST_MATCH)
    for number in range(-len(HEATS), n_draws):
        fitter.sampler(draft).sweep()
        # Weights that are fitted to a random half of the frames scatter about as their posterior does.
        draft = Fitter(replace(data, is_held=rng.random(len(data)) < 0.5), rng).refitted(draft)
        if number >= 0:
            emission = replace(draft.emission, signatures=matching.T @ draft.emission.signatures)
            yield Draft(emission, (draft.states @ matching + (matching < 0).any(0)).astype(np.int8))

"""Guesses at causes that an explanation lacks, from the errors that it leaves."""

import warnings
from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter1d
from sklearn.decomposition import FastICA

from mien.causes.real import AdditiveEvidence
from mien.causes.recordings import correlations
from mien.causes.sampler import Evidence

# The frames over which errors are averaged, so that faint causes that last stand out.
WIDTHS = np.array([1, 2, 4, 8])
N_SEEDS, MOST_JUMPS, TAILS = 64, 1500, 4
MOST_SOURCES, MOST_ROWS = 40, 4000


class Step(NamedTuple):
    """A guess at a cause by what it adds. The other kind of guess is (time,) states."""

    signature: np.ndarray
    chance: float
    """That it switches in a frame."""


def guesses(evidence: Evidence, rng: np.random.Generator) -> list[Step | np.ndarray]:
    """The most promising first."""
    errors, to_signature = evidence.pulls()
    if evidence.emission.order:
        steps, chances = _recurring(errors, rng)
        return list(map(Step, steps @ to_signature, chances))
    widths = WIDTHS[: max(1, np.searchsorted(WIDTHS, len(errors) / 10))]
    width = int(rng.choice(widths[-3:]))
    sources = np.concatenate([_sources_in(errors, size, rng) for size in {1, width}], 1)
    ideas: list[Step | np.ndarray] = list(_cut_in_two(sources).T)
    if isinstance(evidence, AdditiveEvidence):
        jumps, colouring = _jumps_in(errors, int(rng.choice(widths[:3])))
        steps, chances = _recurring(jumps, rng)
        for place, step in enumerate(map(Step, steps @ colouring @ to_signature, chances)):
            ideas.insert(4 * place + 3, step)
    return ideas


def largest_errors(evidence: Evidence, rng: np.random.Generator) -> np.ndarray:
    """(time,) states that follow the errors' largest direction, to one side or the other.

    A cause that another partly stands in for leaves errors with more than two levels, which the other guesses miss.
    """
    errors, to_signature = evidence.pulls()
    is_real = isinstance(evidence, AdditiveEvidence)
    errors = errors @ to_signature if is_real else uniform_filter1d(errors, int(rng.choice(WIDTHS[1:])), 0)
    direction = np.linalg.eigh(errors.T @ errors)[1][:, -1:] * rng.choice([-1, 1])
    return _cut_in_two(errors @ direction)[:, 0]


def _jumps_in(errors: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray]:
    """(time, channel) differences between the means of `width` frames, in unit spread, and the matrix back from it."""
    means = uniform_filter1d(errors, width, 0)
    jumps = means[width:] - means[:-width]
    sizes = (jumps**2).sum(1)
    calm = jumps[sizes <= np.quantile(sizes, 0.9)]
    colouring = np.linalg.cholesky(calm.T @ calm / len(calm) + 1e-6 * np.eye(jumps.shape[1])).T
    return jumps @ np.linalg.inv(colouring), colouring


def _recurring(jumps: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The (guess, channel) steps that recur, up and down, among (time, channel) jumps, and the chance of each a frame.

    The best come first. Each is fitted by EM as a mixture of three Student's t, at zero and a step to either side.
    """
    sizes = (jumps**2).sum(1)
    rows = np.argsort(-sizes)[: min(MOST_JUMPS, 1 + len(jumps) // 3)]
    large = jumps[rows]
    sizes = sizes[rows, None]
    power = (TAILS + jumps.shape[1]) / 2
    # Evenly on a log scale of rank, so that rare large steps and common small ones are both tried.
    steps = large[(len(rows) ** rng.random(N_SEEDS)).astype(int) - 1]
    chances = np.full(N_SEEDS, 0.01)
    for _ in range(8):
        along = large @ steps.T
        misses = TAILS + sizes - 2 * np.abs(along) + (steps**2).sum(1)
        ratios = np.exp((power * np.log((TAILS + sizes) / misses)).clip(max=300))
        totals = 1 - chances + chances * ratios / 2
        shares = chances * ratios / 2 / totals
        trust = shares / misses
        steps = (trust * np.sign(along)).T @ large / (trust.sum(0)[:, None] + 1e-300)
        chances = ((shares.sum(0) + 0.1) / len(jumps)).clip(max=0.3)
    order = np.argsort(-np.log(totals).sum(0) + (len(jumps) - len(rows)) * chances)
    kept: list[int] = []
    for guess in order:
        if not is_among(steps[guess], steps[kept]):
            kept.append(guess)
    return steps[kept], chances[kept]


def is_among(step: np.ndarray, others: np.ndarray) -> bool:
    """Whether a (channel,) step, or its opposite, is within a quarter of its size of one of the (n, channel) others."""
    distances = (step @ step + (others**2).sum(1) - 2 * np.abs(others @ step)) / (step @ step + 1e-300)
    return bool((distances < 0.25**2).any())


def _sources_in(errors: np.ndarray, width: int, rng: np.random.Generator) -> np.ndarray:
    """(time, source) the independent components of the errors' running means, among those that last."""
    means = uniform_filter1d(errors, width, 0)
    spreads, axes = np.linalg.eigh(np.atleast_2d(np.cov(means.T)))
    # White noise keeps 1 / width of its variance, give or take what a sample shows by chance.
    least = (1 + np.sqrt(errors.shape[1] * width / len(errors))) ** 2 / width * errors.var(0).mean() if width > 1 else 0
    kept = np.flatnonzero(spreads > max(least, 1e-6 * spreads[-1], 1e-12))[-MOST_SOURCES:]
    sources = (means - means.mean(0)) @ axes[:, kept] / np.sqrt(spreads[kept])
    if len(kept) > 1:
        with warnings.catch_warnings(action="ignore"):
            ica = FastICA(whiten=False, max_iter=40, tol=1e-3, random_state=int(rng.integers(2**31)))
            sources = sources @ ica.fit(sources[:: 1 + len(sources) // MOST_ROWS]).components_.T
    return sources


def _cut_in_two(sources: np.ndarray) -> np.ndarray:
    """(time, guess) states. Those whose two sides lie furthest apart come first, and near copies of them go."""
    ordered = np.sort(sources - sources.mean(0), 0)
    counts = np.arange(1, len(ordered))[:, None]
    between = ordered.cumsum(0)[:-1] ** 2 / (counts * (len(ordered) - counts))
    states = sources - sources.mean(0) > np.take_along_axis(ordered, between.argmax(0)[None], 0)
    states = states[:, np.argsort(-between.max(0))]
    is_copy = np.triu(np.abs(correlations(states, states)) > 0.4, 1).any(0)
    return states[:, ~is_copy].astype(np.int8)

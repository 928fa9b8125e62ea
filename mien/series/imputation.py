"""Filling gaps from the frames on both sides and from the other channels."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from mien.core.families import family_of
from mien.core.network import Network
from mien.core.scoring import with_likely_labels
from mien.data.gaps import interpolated
from mien.data.windows import Corpus
from mien.inference import sweep
from mien.linear.ridge import Autoregression, fit_ridge
from mien.linear.smoothing import history_of
from mien.series.long_smoothing import smooth_long
from mien.series.transforms.bounds import Bounds
from mien.series.transforms.level import CountLevel, LocalLevel, level_of
from mien.series.transforms.memory import Memory

STRETCH = 1024
MARGIN = 128
LONG_STRETCH = 8192
# A jolt next to a gap counts as an error of this many spreads.
LARGEST_ERROR = 4.0
TINY = 1e-3
FRAMES_A_CHANNEL, MOST_JUDGED = 10, 5000


def fill_gaps(network: Network, corpus: Corpus, rng: np.random.Generator | None = None) -> list[np.ndarray]:
    """The sequences without gaps, in the user's units: the posterior mean, or one draw if `rng` is given."""
    corpus = with_likely_labels(network, corpus)
    last = network.schema.transforms.last
    sequences = []
    fill = FILLS.get(type(last), _by_family)
    for span, array in zip(corpus.whole(), corpus.arrays):
        gaps = np.isnan(array)
        if gaps.any():
            one = _believing(corpus.cut(span[None]))
            array = np.where(gaps, fill(replace(network, schema=one.schema), one, rng), array)
        sequences.append(np.array(array, float))
    return sequences


def _believing(corpus: Corpus) -> Corpus:
    """A corpus of one sequence, with only those bounds that all of it keeps, after a gap as well as before."""
    values = np.asarray(corpus.arrays[0], float)
    schema = corpus.schema
    steps = tuple(step.given(values) if isinstance(step, Bounds) else step for step in schema.steps)
    corpus.schema = replace(schema, steps=steps)
    return corpus.with_arrays(corpus.arrays, corpus.labels, corpus.covariates)


def _by_family(network: Network, corpus: Corpus, rng: np.random.Generator | None) -> np.ndarray:
    """Like those below, for a corpus of one sequence."""
    fill = family_of(network.schema.emission).fill
    length = corpus.lengths[0]
    frames = corpus.values(0, 0, length)
    for start in range(0, length, STRETCH):
        if np.isnan(frames[start : start + STRETCH]).any():
            first = max(0, start - MARGIN)
            end = min(length, start + STRETCH + MARGIN)
            side = corpus.batch(network.pair.model, np.array([[0, first, end]])).side
            frames[start : start + STRETCH] = fill(network, frames[first:end], side, rng)[start - first :][:STRETCH]
    return corpus.transformed.undone(0, frames)


def _from_both_ends(network: Network, corpus: Corpus, rng: np.random.Generator | None) -> np.ndarray:
    """Counts as predicted forwards and backwards in time. The side with a nearer value counts for more."""
    backwards = corpus.with_arrays([corpus.arrays[0][::-1]], [corpus.labels[0][::-1]], [corpus.covariates[0][::-1]])
    measure, seed = (sweep.next_means, 0) if rng is None else (sweep.next_draws, int(rng.integers(2**31)))
    guesses, nearness = [], []
    for side, direction in ((corpus, 1), (backwards, -1)):
        times = np.arange(side.lengths[0])[:, None]
        latest = np.maximum.accumulate(np.where(np.isnan(side.arrays[0]), -1e9, times), 0)
        nearness.append(1 / (1 + times - latest)[::direction])
        guesses.append(sweep.sweep(network.pair, side, measure, 8 if rng is None else 1, seed)[0][0][0, 0, ::direction])
    share = nearness[0] / sum(nearness)
    share = share if rng is None else rng.random(share.shape) < share
    return corpus.transformed.undone(0, (share * guesses[0] + (1 - share) * guesses[1]).round())


def _around_level(network: Network, corpus: Corpus, rng: np.random.Generator | None) -> np.ndarray:
    """Gauss-Newton steps from the model's own predictions, which make the frames after each gap likely too.

    How the errors change with a filled value is told by linear taps that all channels share.
    """
    level = level_of(network.schema)
    leading = network.schema.transforms.leading
    covariates = corpus.covariates[0]
    assert level
    passed, _ = leading.forward(np.asarray(corpus.arrays[0], float), covariates, leading.start())
    levels = passed.frames
    missing = np.isnan(passed.frames)
    # With a tiny scale, the first frames' errors are not capped at the variance of standardised data.
    width = levels.shape[1]
    memory = Memory(level.linear_taps().mean(0)[None], np.zeros(width), np.full(width, TINY))
    is_judged = ~missing.any(1) & (np.arange(len(levels)) >= min(level.period + 1, len(levels) // 2))
    guess = interpolated(levels)
    for is_last in (False, True):
        means = sweep.sweep(network.pair, corpus, sweep.next_means, 4)[0][0][0, 0]
        expected = level.forward(levels, covariates, level.start()).undo(means)
        has_past = (~np.isnan(levels)).cumsum(0) > ~np.isnan(levels)
        guess = np.where(np.isnan(levels) & has_past, expected, guess)
        errors, short = _errors(guess, np.where(has_past, expected, guess), memory, is_judged, level.first_spread)
        moves = smoothed_gaps(np.where(missing, np.nan, 0), memory, short, rng if is_last else None, errors)
        levels = guess = guess + moves / TINY
        corpus = corpus.with_arrays([passed.undo(guess)], corpus.labels, corpus.covariates)
    values = leading.inverse(guess[None], covariates, leading.start())[0][0]
    return np.where(network.schema.active, values, passed.undo(guess))


def _errors(
    levels: np.ndarray, expected: np.ndarray, memory: Memory, is_judged: np.ndarray, usual: np.ndarray
) -> tuple[np.ndarray, Autoregression]:
    """(time, channel) errors, and the autoregression that left them, which is fitted to the judged frames.

    The network predicts each channel alone, which blurs exact relations between channels that shared taps keep.
    So its predictions correct those of the taps only in the directions where they help in this sequence.
    """
    width = levels.shape[1]
    errors = levels - expected
    if is_judged.sum() < FRAMES_A_CHANNEL * (width + 1):
        sizes = np.sqrt(((errors[is_judged] ** 2).sum(0) + usual**2) / (is_judged.sum() + 1))
        return errors, Autoregression(np.zeros((width, width)), np.zeros(width), sizes[None], np.eye(width))
    recalled = memory.recall(levels - levels.mean(0))
    linear = (recalled.levels - recalled.expected) * TINY / recalled.stretch
    gains = linear - errors
    both = np.c_[gains, errors][is_judged]
    errors -= gains @ np.linalg.lstsq(both[:, :width], both[:, width:], rcond=1e-4)[0]
    scale = errors[is_judged].std(0) + 1e-12
    short = fit_ridge([errors[is_judged][-MOST_JUDGED:] / scale], [1], np.random.default_rng(0))
    left = errors / scale - history_of(errors / scale, 1) @ short.coefficients
    sizes = np.sqrt(((left / short.scale[-1] @ short.whitening.T) ** 2).mean(1, keepdims=True))
    coefficients = short.coefficients / scale[:, None] * scale
    short = Autoregression(coefficients, np.zeros(width), short.scale * scale, short.whitening)
    return left * scale / np.maximum(1, sizes / LARGEST_ERROR), short


def smoothed_gaps(
    levels: np.ndarray,
    memory: Memory,
    short: Autoregression,
    rng: np.random.Generator | None,
    errors: np.ndarray | None = None,
) -> np.ndarray:
    """`smooth_long`, a stretch at a time."""
    while (gaps := np.flatnonzero(np.isnan(levels).any(1))).size:
        start = gaps[0]
        stop = gaps[gaps < gaps[0] + LONG_STRETCH][-1] + 1
        reach = memory.length + len(short.coefficients) // levels.shape[1]
        part = slice(max(0, start - reach), stop + memory.length + MARGIN)
        smooth = smooth_long(levels[part], memory, short, rng, None if errors is None else errors[part])
        levels[start:stop] = smooth[start - part.start : stop - part.start]
    return levels


FILLS: dict[type, Callable[..., np.ndarray]] = {LocalLevel: _around_level, CountLevel: _from_both_ends}
"""What fills gaps, by the last transform."""

"""Forecasts of many steps from origins inside the training data, which choose among ways to follow a series."""

from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.signal import detrend

from mien.data.gaps import interpolated
from mien.data.transforms import States, Transforms, repeated
from mien.linear.ridge import fit_ridge
from mien.series.rules.sample import Sample
from mien.series.taps import ridge_taps
from mien.series.transforms.level import LocalLevel
from mien.series.transforms.memory import Memory

# Each fold is fitted up to one of these shares of the data, and forecasts from there to the next.
CUTS = (0.6, 0.8, 1.0)
SHORTEST, N_ORIGINS, MOST_STEPS = 24, 200, 96
# Forecasts that are averaged beat the one that validation happens to like best.
N_AVERAGED = 8
# The share by which two errors may differ by chance on one stretch. It falls with the root of their number.
CHANCE, LEAST_CHANCE = 0.5, 0.03
# Taps for each channel fit validation's chance more, and blur exact relations between channels.
OWN_TAPS_HANDICAP = 1.02
LARGEST_ERROR = 4.0
# As a share of chance. Far taps that do nothing still add noise.
LONG_TAPS_HANDICAP = 0.25
# Where a straight line explains this share of the usual series' variance, the taps follow it.
TREND_SHARE = 0.6
TRUSTS = (0.0, 0.5, 1.0)
SHORT_ORDERS = 1, 2, 3, 4, 6, 8, 12
MOST_SHORT_INPUTS = 1000


class Fold(NamedTuple):
    ends: list[int]
    """Where each piece's training part ends."""
    origins: list[tuple[int, int]]


class Truth(NamedTuple):
    values: np.ndarray
    """(origin, step, channel)"""
    spreads: np.ndarray

    def errors(self, guesses: np.ndarray) -> np.ndarray:
        """(origin,) mean errors."""
        return np.nan_to_num((np.abs(guesses - self.values) / self.spreads).clip(max=1e6)).mean((1, 2)) + 1e-12


def normalised(piece: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A piece less its mean and over its spread, and those two."""
    mean = piece.mean(0)
    spread = piece.std(0)
    spread = np.where(spread > 1e-12 * np.abs(mean), spread, np.inf)
    return (piece - mean) / spread, mean, spread


class Validation:
    """Errors are absolute, and in units of each piece's own spread."""

    def __init__(self, sample: Sample, leading: Transforms, levels: list[np.ndarray], periods: list[int]) -> None:
        length = sample.usual_length
        rows = [row for row, piece in enumerate(levels) if len(piece) >= 0.7 * length]
        self.values = [sample.values[row] for row in rows]
        self.covariates = [sample.covariates[row] for row in rows]
        self.seen = [levels[row] for row in rows]
        self.leading = leading
        self.periods = periods
        self.levels = list(map(interpolated, self.seen))
        self.schema = sample.schema
        left = np.array([detrend(normalised(piece)[0], 0).var(0) for piece in self.levels])
        self.drifts = bool(np.median(left) < 1 - TREND_SHARE)
        self.is_possible = length >= SHORTEST
        wanted = max([12, length // 20, *(2 * period for period in periods)])
        self.n_steps = max(1, min(wanted, MOST_STEPS, length // 5))
        self.folds = [self._fold(cut, stop) for cut, stop in pairwise(CUTS)] if self.is_possible else []
        self.lines = [list(map(self._line, self.levels, fold.ends)) for fold in self.folds]
        self.origins = [origin for fold in self.folds for origin in fold.origins]
        self.true_values, self.true_levels = self._truth(self.values), self._truth(self.seen)
        self.n_stretches = max(1, min(len(self.origins), (1 - CUTS[0]) * sum(map(len, self.levels)) / self.n_steps))
        self.chance = max(LEAST_CHANCE, CHANCE / np.sqrt(self.n_stretches))

    def best_level(self, blank: LocalLevel, length: int) -> tuple[LocalLevel, float]:
        """The level with taps of `length` lags, and its error. In doubt, they get half the say."""
        blank = replace(blank, drifts=np.array(self.drifts))
        if not length:
            return blank, self._level_errors([blank] * len(self.folds)).mean()
        parts = [[self._for_taps(piece[:end]) for piece, end in zip(self.levels, fold.ends)] for fold in self.folds]
        estimates = [self._taps(part, length) for part in parts]
        errors = np.array([self._taps_error(each) for each in zip(*estimates)])
        errors *= [OWN_TAPS_HANDICAP if len(taps) > 1 else 1 for taps in estimates[0]]
        errors *= [1 + self.chance * LONG_TAPS_HANDICAP * taps.any(0).mean() for taps in estimates[0]]
        chosen = np.argsort(errors)[:N_AVERAGED]
        chosen = chosen[errors[chosen] <= (1 + self.chance) * errors.min()]
        levels = [replace(blank, taps=_averaged(estimate, chosen)) for estimate in estimates]
        tried = [[replace(level, trust=np.array(trust)) for level in levels] for trust in TRUSTS]
        errors = np.array(list(map(self._level_errors, tried)))
        doubt = (errors - errors[1]).std(1) / np.sqrt(self.n_stretches)
        # The many errors of one step are surer evidence than the few of many steps, so both count.
        next_errors = np.array([self._next_error(each[0]) for each in tried])
        best = int(np.argmin((errors.mean(1) + doubt) * next_errors))
        final = self._taps(list(map(self._for_taps, self.levels)), length)
        return replace(blank, taps=_averaged(final, chosen), trust=np.array(TRUSTS[best])), errors[best].mean()

    def level_entropy(self, level: LocalLevel) -> float:
        """The nats a value left by the level and a short autoregression of its errors, but for a constant."""
        frames = []
        log_det = 0.0
        chain = Transforms((*self.leading.steps, level))
        for values, covariates in zip(self.values, self.covariates):
            passed, _ = chain.forward(values, covariates, chain.start())
            frames.append(np.nan_to_num(passed.frames.clip(-LARGEST_ERROR, LARGEST_ERROR)))
            log_det += passed.log_det.sum()
        return _log_spread(frames) - log_det / sum(np.isfinite(values).sum() for values in self.values)

    def short_entropy(self) -> float:
        """The same after the short autoregression alone."""
        centre = self.schema.centre[self.schema.active]
        scale = self.schema.scale[self.schema.active]
        return _log_spread([interpolated((piece - centre) / scale) for piece in self.values]) + np.log(scale).mean()

    def steady(self, level: LocalLevel) -> LocalLevel:
        """The level as a stationary autoregression."""
        level = replace(level, trust=np.array(1.0), is_steady=np.array(True), drifts=np.array(False))
        errors = np.concatenate([_misses(level, piece)[min(len(piece) // 2, SHORTEST) :] for piece in self.seen])
        return replace(level, first_spread=np.abs(interpolated(errors)).mean(0).clip(level.least_spread))

    def _next_error(self, level: LocalLevel) -> float:
        rows = {row for row, _ in self.origins}
        ends = self.folds[0].ends
        parts = [_misses(level, self.seen[row])[ends[row] :] / normalised(self.levels[row])[2] for row in rows]
        return float(np.nansum(np.abs(np.concatenate(parts)))) + 1e-12

    def short_error(self) -> float:
        """That of the ridge autoregression across channels, which a model without a level starts from."""
        centre = self.schema.centre[self.schema.active]
        scale = self.schema.scale[self.schema.active]
        pieces = [interpolated((piece - centre) / scale) for piece in self.values]
        guesses = []
        for fold in self.folds:
            longest = min(MOST_SHORT_INPUTS // len(scale), *(at // 2 for _, at in fold.origins))
            orders = [order for order in SHORT_ORDERS if order <= max(1, longest)]
            fit = fit_ridge([piece[:end] for piece, end in zip(pieces, fold.ends)], orders, np.random.default_rng(0))
            frames = np.array([pieces[row][at - fit.order : at] for row, at in fold.origins])
            for _ in range(self.n_steps):
                step = frames[:, -fit.order :].reshape(len(frames), -1) @ fit.coefficients + fit.intercept
                frames = np.concatenate([frames, step[:, None].clip(-1e3, 1e3)], 1)
            guesses.append(frames[:, fit.order :] * scale + centre)
        return float(self.true_values.errors(np.concatenate(guesses)).mean())

    def _fold(self, cut: float, stop: float) -> Fold:
        ends = [min(int(cut * len(piece)), len(piece) - self.n_steps) for piece in self.levels]
        stops = [min(int(stop * len(levels)), len(levels) - self.n_steps + 1) for levels in self.levels]
        origins = [(row, at) for row, end in enumerate(ends) for at in range(end, stops[row])] or list(enumerate(ends))
        count = min(len(origins), max(10, min(N_ORIGINS, 40_000 // self.n_steps // self.levels[0].shape[1])))
        return Fold(ends, [origins[index] for index in np.linspace(0, len(origins) - 1, count).astype(int)])

    def _for_taps(self, levels: np.ndarray) -> np.ndarray:
        return normalised(detrend(levels, 0) if self.drifts else levels)[0]

    def _line(self, levels: np.ndarray, end: int) -> np.ndarray:
        """What the taps' levels are measured from, as fitted to the first of them."""
        times = np.arange(len(levels))
        return np.vander(times, 1 + self.drifts) @ np.polyfit(times[:end], levels[:end], int(self.drifts))

    def _taps(self, pieces: list[np.ndarray], length: int) -> list[np.ndarray]:
        seasons = [period for period in self.periods if period < length]
        return [np.pad(taps, ((0, 0), (0, length - taps.shape[1]))) for taps in ridge_taps(pieces, seasons, length)]

    def _taps_error(self, each: tuple[np.ndarray, ...]) -> float:
        guesses = []
        ones = np.ones(self.levels[0].shape[1])
        for taps, fold, lines in zip(each, self.folds, self.lines):
            taps = _averaged([taps], np.array([0]))
            pasts = np.zeros((len(fold.origins), taps.shape[1], len(ones)))
            for past, (row, at) in zip(pasts, fold.origins):
                past[-at:] = self.levels[row][:at][-len(past) :] - lines[row][:at][-len(past) :]
            coming = np.array([lines[row][at : at + self.n_steps] for row, at in fold.origins])
            guesses.append(Memory(taps, 0 * ones, ones).run(pasts, 0 * coming) + coming)
        return float(self.true_levels.errors(np.concatenate(guesses)).mean())

    def _level_errors(self, each: list[LocalLevel]) -> np.ndarray:
        guesses = []
        for level, fold in zip(each, self.folds):
            states = list[States]()
            last = -1
            done = 0
            state = level.start()
            for row, at in fold.origins:
                if row != last:
                    last = row
                    done = 0
                    state = level.start()
                state = level.forward(self.seen[row][done:at], self.seen[row], state).state
                done = at
                states.append((state,))
            silence = np.zeros((len(states), self.n_steps, len(level.zero)))
            guesses.append(level.inverse(silence, silence, repeated(states, 1)[0], 0)[0])
        future = np.array([self.covariates[row][at : at + self.n_steps] for row, at in self.origins])
        return self.true_values.errors(self.leading.inverse(np.concatenate(guesses), future, self.leading.start())[0])

    def _truth(self, pieces: list[np.ndarray]) -> Truth:
        spreads = [normalised(interpolated(piece))[2] for piece in pieces]
        values = np.array([pieces[row][at : at + self.n_steps] for row, at in self.origins])
        return Truth(values, np.array([spreads[row][None] for row, _ in self.origins]))


def _misses(level: LocalLevel, levels: np.ndarray) -> np.ndarray:
    return levels - level.forward(levels, levels, level.start()).undo(np.zeros(levels.shape))


def _log_spread(pieces: list[np.ndarray]) -> float:
    """The mean log size of what a cross-validated autoregression leaves, once it is whitened."""
    orders = [order for order in SHORT_ORDERS if order == 1 or order * pieces[0].shape[1] <= MOST_SHORT_INPUTS]
    longest = max(1, min(map(len, pieces)) // 4)
    fit = fit_ridge(pieces, [order for order in orders if order <= longest], np.random.default_rng(0))
    return float(np.log(fit.scale[-1] / fit.whitening.diagonal()).mean())


def _averaged(estimates: list[np.ndarray], chosen: np.ndarray) -> np.ndarray:
    """Without the zeros at the far end."""
    taps = np.mean(np.broadcast_arrays(*(estimates[index] for index in chosen)), 0)
    return taps[:, : np.flatnonzero(np.r_[True, taps.any(0)[1:]]).max() + 1]

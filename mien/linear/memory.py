"""Choosing a long memory by its forecasts of many steps, from origins inside the training data."""

from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from mien.data.memory import Memory
from mien.linear.ridge import fit_ridge, interpolated
from mien.linear.taps import LONGEST, Taps, all_taps, find_seasons, mean_slope

SHORTEST_SERIES, MOST_CELLS = 24, 150_000
# Each fold is fitted up to one of these shares of the data, and forecasts from there to the next.
CUTS = (0.6, 0.8, 1.0)
N_ORIGINS, MOST_STEPS = 200, 96
# Forecasts that are averaged beat the one that validation happens to like best.
N_AVERAGED = 12
# The share by which two errors may differ by chance on one stretch of validation. It falls with the root of their
# number. Estimates this close to the best are averaged, and long memory must beat a short one by half as much.
CHANCE = 0.7
# A logarithmic scale is tried on a positive channel whose largest value is this many times its smallest.
WIDE_RANGE = 2.0
# Taps for each channel fit validation's chance more, and blur exact relations between channels.
OWN_TAPS_HANDICAP = 1.03
# The folds' models have seen less data than the final one, so their misses overstate its own.
WIDENING_POWER = 0.7
NINETY = 1.645


class Fold(NamedTuple):
    ends: list[int]
    """Where each piece's training part ends."""
    origins: list[tuple[int, int]]


def fit_memory(
    pieces: list[np.ndarray], covariates: list[np.ndarray], zero: np.ndarray, orders: list[int]
) -> Memory | None:
    """None if a short autoregression of one of `orders` forecasts about as well.

    `pieces` are standardised (time, channel) values, in which a raw 0 is the (channel,) `zero`.
    """
    longest, width = int(np.median(list(map(len, pieces)))), pieces[0].shape[1]
    if longest < SHORTEST_SERIES:
        return None
    kept = [index for index, piece in enumerate(pieces) if len(piece) >= longest * 0.7]
    seen, covariates = [pieces[index] for index in kept], [covariates[index] for index in kept]
    pieces, length = list(map(interpolated, seen)), min(LONGEST, int(0.4 * longest), MOST_CELLS // width)
    trials = [
        _Trial(_scales(pieces, covariates, zero, warped, length), pieces, covariates)
        for warped in (False, True)
        if not warped or _grows(pieces, zero).any()
    ]
    n_steps = int(
        np.clip(max([12, longest // 20, *(2 * s for s in trials[0].seasons)]), 1, min(MOST_STEPS, longest // 5))
    )
    folds = _folds(pieces, n_steps)
    truth = np.array([seen[row][at : at + n_steps] for fold in folds for row, at in fold.origins])
    chance = CHANCE / np.sqrt(min(len(truth), (1 - CUTS[0]) * sum(map(len, pieces)) / n_steps))
    results = [trial.validated(folds, truth, chance) for trial in trials]
    best = int(np.argmin([error for error, _, _ in results]))
    error, chosen, widening = results[best]
    if not error * (1 + chance / 2) < trials[0].short_error(folds, truth, orders):
        # Covariates that change still need their effects, for which a memory without taps serves.
        changes = any(np.ptp(own, axis=0).any() for own in covariates)
        return replace(trials[0].blank, taps=np.zeros((1, 1))) if changes else None
    return replace(trials[best].final(chosen), widening=np.array(widening), reach=np.array(max(longest // 2, n_steps)))


def _grows(pieces: list[np.ndarray], zero: np.ndarray) -> np.ndarray:
    raw = np.concatenate(pieces) - zero
    return (raw.min(0) > 0) & (raw.max(0) > WIDE_RANGE * raw.min(0))


def _scales(
    pieces: list[np.ndarray], covariates: list[np.ndarray], zero: np.ndarray, warped: bool, length: int
) -> Memory:
    """A memory without taps, which only turns values into levels."""
    raw, width = np.concatenate(pieces) - zero, len(zero)
    knee = np.where(_grows(pieces, zero) & warped, raw.min(0) / 4, 0)
    bent = np.arcsinh(raw / (knee + (knee == 0)))
    warp, effects = (
        np.stack([-zero, knee, bent.mean(0), bent.std(0) + 1e-12]),
        np.zeros((covariates[0].shape[1], width)),
    )
    memory = Memory(np.zeros((1, length)), 0 * zero, np.ones(width), warp, effects, np.array(1.0), np.array(np.inf))
    if len(effects):
        # Steps show a covariate's effect better than levels, which drift for reasons of their own.
        inputs, targets = (
            np.concatenate([part[1:] - 0.9 * part[:-1] for part in parts])
            for parts in (covariates, list(map(memory.to_levels, pieces, covariates)))
        )
        effects = np.linalg.solve(inputs.T @ inputs + 1e-2 * np.eye(len(effects)), inputs.T @ targets)
    return replace(memory, effects=effects)


def _folds(pieces: list[np.ndarray], n_steps: int) -> list[Fold]:
    folds = []
    for cut, stop in pairwise(CUTS):
        ends = [min(int(cut * len(piece)), len(piece) - n_steps) for piece in pieces]
        origins = [
            (row, at)
            for row, piece in enumerate(pieces)
            for at in range(ends[row], min(int(stop * len(piece)), len(piece) - n_steps + 1))
        ]
        count = min(len(origins), max(20, min(N_ORIGINS, 1000 // pieces[0].shape[1])))
        folds.append(Fold(ends, [origins[index] for index in np.linspace(0, len(origins) - 1, count).astype(int)]))
    return folds


class _Trial:
    """All estimates of the taps, on one scale."""

    def __init__(self, blank: Memory, pieces: list[np.ndarray], covariates: list[np.ndarray]) -> None:
        self.blank, self.covariates = blank, covariates
        self.levels = list(map(blank.to_levels, pieces, covariates))
        self.seasons = find_seasons(self.levels, blank.length - 1)

    def validated(self, folds: list[Fold], truth: np.ndarray, chance: float) -> tuple[float, np.ndarray, float]:
        """The error of the best estimates' average, their indices, and how much wider intervals should be."""
        parts = [[levels[:end] for levels, end in zip(self.levels, fold.ends)] for fold in folds]
        estimates, n_steps = [all_taps(part, self.seasons, self.blank.length) for part in parts], truth.shape[1]
        slopes = list(map(mean_slope, parts))

        def forecasts(chosen: np.ndarray) -> tuple[list[Memory], np.ndarray]:
            memories = [self._averaged([found[i] for i in chosen], slope) for found, slope in zip(estimates, slopes)]
            return memories, np.concatenate([self._forecast(m, fold, n_steps) for m, fold in zip(memories, folds)])

        errors = np.array([self._error(forecasts(np.array([i]))[1], folds, truth) for i in range(len(estimates[0]))])
        errors *= [OWN_TAPS_HANDICAP if len(taps) > 1 else 1 for taps, _ in estimates[0]]
        chosen = np.argsort(errors)[:N_AVERAGED]
        chosen = chosen[errors[chosen] <= (1 + chance) * errors.min()]
        memories, guesses = forecasts(chosen)
        memory = self._with_scale(memories[-1], parts[-1])
        pulse = np.eye(1, n_steps)[..., None] * np.ones(truth.shape[2])
        response = replace(memory, slope=0 * memory.slope).run(np.zeros((1, memory.length, truth.shape[2])), pulse)
        misses = np.abs(self.blank.to_levels(truth, self._future(folds, n_steps)) - guesses)
        deviations = np.sqrt((response**2).cumsum(1))
        widening = float(np.clip(np.nanquantile(misses / deviations, 0.9) / NINETY, 1, 3) ** WIDENING_POWER)
        return self._error(guesses, folds, truth, widening * deviations), chosen, widening

    def final(self, chosen: np.ndarray) -> Memory:
        found = all_taps(self.levels, self.seasons, self.blank.length)
        return self._with_scale(self._averaged([found[i] for i in chosen], mean_slope(self.levels)), self.levels)

    def short_error(self, folds: list[Fold], truth: np.ndarray, orders: list[int]) -> float:
        """That of the ridge autoregression across channels, which a model without long memory starts from."""
        guesses = []
        for fold in folds:
            fit = fit_ridge(
                [levels[:end] for levels, end in zip(self.levels, fold.ends)], orders, np.random.default_rng(0)
            )
            frames = np.array([self.levels[row][at - fit.order : at] for row, at in fold.origins])
            for _ in range(truth.shape[1]):
                step = frames[:, -fit.order :].reshape(len(frames), -1) @ fit.coefficients + fit.intercept
                frames = np.concatenate([frames, step[:, None].clip(-1e3, 1e3)], 1)
            guesses.append(frames[:, fit.order :])
        return self._error(np.concatenate(guesses), folds, truth)

    def _averaged(self, estimates: list[Taps], slope: np.ndarray) -> Memory:
        taps = np.mean(np.broadcast_arrays(*(taps for taps, _ in estimates)), 0)
        taps = taps[:, : np.flatnonzero(np.r_[True, taps.any(0)[1:]]).max() + 1]
        return replace(self.blank, taps=taps, slope=slope * np.mean([drifts for _, drifts in estimates]))

    def _with_scale(self, memory: Memory, pieces: list[np.ndarray]) -> Memory:
        errors = [(piece - memory.recall(piece).expected)[min(memory.length, len(piece) // 2) :] for piece in pieces]
        return replace(memory, scale=np.sqrt(np.mean(np.concatenate(errors) ** 2, 0)).clip(1e-3))

    def _forecast(self, memory: Memory, fold: Fold, n_steps: int) -> np.ndarray:
        length = min(memory.length, *(at for _, at in fold.origins))
        pasts = np.array([self.levels[row][at - length : at] for row, at in fold.origins])
        return memory.run(pasts, np.zeros((len(pasts), n_steps, pasts.shape[2])))

    def _future(self, folds: list[Fold], n_steps: int) -> np.ndarray:
        return np.array([self.covariates[row][at : at + n_steps] for fold in folds for row, at in fold.origins])

    def _error(
        self, levels: np.ndarray, folds: list[Fold], truth: np.ndarray, deviations: np.ndarray | None = None
    ) -> float:
        """Of the mean forecast. On a logarithmic scale that grows with the `deviations` of the levels."""
        future = self._future(folds, truth.shape[1])
        nodes, weights = np.polynomial.hermite_e.hermegauss(1 if deviations is None else 5)
        each = [
            self.blank.to_values(levels + node * (0 if deviations is None else deviations), future) for node in nodes
        ]
        values = np.average(each, 0, weights).clip(-1e6, 1e6)
        return float(np.nanmean((values - truth) ** 2))

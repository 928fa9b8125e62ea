"""Simple forecasts. Each takes scaled (time, channel) pasts without gaps and gives (step, channel)."""

from collections.abc import Callable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import uniform_filter1d
from scipy.signal import lfilter
from sklearn.linear_model import RidgeCV

Forecaster = Callable[[np.ndarray], np.ndarray]
LONGEST_SEASON, RIDGE_LAGS, MOST_WINDOWS = 400, 336, 10_000
THETA_FRAMES = 1000
GAINS = np.array([0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 0.9, 1.0])


def season(pasts: list[np.ndarray]) -> int:
    """The lag from 2 on at which the series repeat best, among those that do better than the lags beside them."""
    pasts = [past[-20 * LONGEST_SEASON :, :: 1 + past.shape[1] // 20] for past in pasts[:20]]
    lags = np.arange(1, min(LONGEST_SEASON, max(map(len, pasts)) // 2) + 2)
    by_lag = ([np.mean((past[lag:] - past[:-lag]) ** 2) for past in pasts if len(past) > lag] for lag in lags)
    errors = np.array([np.mean(by_series) if by_series else np.inf for by_series in by_lag])
    dips = 1 + np.flatnonzero((errors[1:-1] < errors[:-2]) & (errors[1:-1] <= errors[2:]))
    # A multiple of the season repeats as well as the season does.
    return int(lags[dips[(errors[dips] <= 1.1 * errors[dips].min()).argmax()]]) if len(dips) else 1


def repeating(period: int, horizon: int) -> Forecaster:
    """The last `period` frames over and over."""
    return lambda past: past[-period:][np.arange(horizon) % min(period, len(past))]


def theta(period: int, horizon: int) -> Forecaster:
    """The Theta method: exponential smoothing with half the trend, on values with their season taken out."""

    def forecast(past: np.ndarray) -> np.ndarray:
        past = past[-max(THETA_FRAMES, 8 * period) :]
        times = np.arange(len(past) + horizon)
        is_positive = (past > 0).all(0)
        factors = np.ones((period, past.shape[1]))
        offsets = np.zeros((period, past.shape[1]))
        if period > 1 and len(past) >= 2 * period:
            inner = times[period // 2 : len(past) - (period - 1) // 2]
            level = uniform_filter1d(past, period, 0)[inner]
            parts = np.where(is_positive, past[inner] / np.where(is_positive, level, 1), past[inner] - level)
            shape = np.array([parts[inner % period == phase].mean(0) for phase in range(period)])
            factors[:, is_positive] = shape[:, is_positive] / shape[:, is_positive].mean(0)
            offsets[:, ~is_positive] = shape[:, ~is_positive]
        factors = factors[times % period]
        offsets = offsets[times % period]
        plain = (past - offsets[: len(past)]) / factors[: len(past)]
        levels = np.array([lfilter([gain], [1, gain - 1], plain - plain[0], axis=0) + plain[0] for gain in GAINS])
        best = ((plain[1:] - levels[:, :-1]) ** 2).sum(1).argmin(0)
        slope = np.polyfit(times[: len(past)], plain, 1)[0] if len(past) > 2 else 0
        ahead = times[:horizon, None] + (1 - (1 - GAINS[best]) ** len(past)) / GAINS[best]
        return (levels[best, -1, np.arange(len(best))] + slope / 2 * ahead) * factors[-horizon:] + offsets[-horizon:]

    return forecast


def long_ridge(pasts: list[np.ndarray], horizon: int) -> Forecaster | None:
    """One ridge regression from a channel's recent values, less their mean, to all steps. None if data is too short."""
    lags = min(RIDGE_LAGS, (max(map(len, pasts)) - horizon) // 3)
    if lags < 2:
        return None
    views = [sliding_window_view(past, lags + horizon, 0) for past in pasts if len(past) >= lags + horizon]
    stride = 1 + sum(view[..., 0].size for view in views) * max(1, horizon // lags) // MOST_WINDOWS
    windows = np.concatenate(
        [view[np.unravel_index(np.arange(0, view[..., 0].size, stride), view.shape[:2])] for view in views]
    )
    windows = windows - windows[:, :lags].mean(1, keepdims=True)
    ridge = RidgeCV(alphas=np.logspace(-2, 4, 7)).fit(windows[:, :lags], windows[:, lags:])

    def forecast(past: np.ndarray) -> np.ndarray:
        recent = past[np.arange(len(past) - lags, len(past)).clip(0)]
        return ridge.predict((recent - recent.mean(0)).T).reshape(-1, horizon).T + recent.mean(0)

    return forecast

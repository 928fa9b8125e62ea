"""Simple forecasts. Each takes standardised (time, channel) pasts without gaps and gives (step, channel)."""

from collections.abc import Callable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.linear_model import RidgeCV

Forecaster = Callable[[np.ndarray], np.ndarray]
LONGEST_SEASON, RIDGE_LAGS, MOST_WINDOWS = 400, 336, 10_000


def season(pasts: list[np.ndarray]) -> int:
    """The lag from 2 on at which the series repeat best, among those that do better than the lags beside them."""
    pasts = [past[-20 * LONGEST_SEASON :, :: 1 + past.shape[1] // 20] for past in pasts[:20]]
    lags = np.arange(1, min(LONGEST_SEASON, max(map(len, pasts)) // 2) + 2)
    errors = np.array(
        [
            np.mean([np.mean((past[lag:] - past[:-lag]) ** 2) for past in pasts if len(past) > lag] or [np.inf])
            for lag in lags
        ]
    )
    dips = 1 + np.flatnonzero((errors[1:-1] < errors[:-2]) & (errors[1:-1] <= errors[2:]))
    return int(lags[dips[errors[dips].argmin()]]) if len(dips) else 1


def repeating(period: int, horizon: int) -> Forecaster:
    """The last `period` frames over and over."""
    return lambda past: past[-period:][np.arange(horizon) % min(period, len(past))]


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

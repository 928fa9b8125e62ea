"""Panels, counts, covariates and changing variance. statsforecast and arch are compared where they are installed.

With VALIDATION=1 in the environment, the test rows are dropped and the last training rows stand in for them.
"""

import importlib.util
import os
import time
import warnings

import numpy as np
import pandas as pd
from datasets import command, show
from sklearn.ensemble import HistGradientBoostingRegressor

import mien

VARIANTS = {"trained": {}, "100 units": {"n_hidden": 100}, "untrained": {"max_steps": 0}}
DECILES = np.arange(1, 10)[:, None] / 10
WEATHER = ["holiday", "workingday", "temp", "hum", "windspeed", "weathersit"]
warnings.filterwarnings("ignore", "took the column|the last rows|.*skipped time step")


def table_of(folder, name):
    """The table, and which rows are for training."""
    table = pd.read_csv(folder / "forecasting" / f"{name}.csv", parse_dates=["date"])
    is_training = table.pop("split") == "train"
    if not os.environ.get("VALIDATION"):
        return table, is_training
    groups = table.get("id", pd.Series(0, table.index))
    n_tested = (~is_training).groupby(groups).transform("sum").clip(upper=is_training.sum() // 4)
    is_earlier = is_training.groupby(groups).cumsum() <= is_training.groupby(groups).transform("sum") - n_tested
    return table[is_training], is_earlier[is_training]


def models(table, **arguments):
    """Each variant's name, model and CPU seconds. VARIANTS in the environment picks some."""
    for name in os.environ.get("VARIANTS", ",".join(VARIANTS)).split(","):
        start = time.process_time()
        model = mien.SequenceModel(random_state=0, progress=False, **VARIANTS[name]).fit(table, **arguments)
        yield name, model, time.process_time() - start


def pinball(quantiles, truth):
    """(..., decile, step) quantiles against (..., step) values."""
    under = truth[..., None, :] - quantiles
    return np.nanmean(under * (DECILES - (under < 0)))


def coverage(draws, truth):
    low, high = np.percentile(draws, [5, 95], axis=1)
    return ((low <= truth) & (truth <= high))[~np.isnan(truth)].mean()


def panel(folder, name):
    table, is_training = table_of(folder, name)
    pasts, truth = (
        [own.to_numpy(float) for _, own in table[rows].groupby("id", sort=False)["y"]]
        for rows in (is_training, ~is_training)
    )
    truth, scales = np.array(truth), np.array([np.abs(past[12:] - past[:-12]).mean() for past in pasts])

    def mase(guesses):
        return np.mean(np.abs(guesses - truth).mean(1)[scales > 0] / scales[scales > 0])

    for variant, model, seconds in models(table[is_training]):
        draws = model.forecast(table[is_training], truth.shape[1], n_draws=200)[..., 0]
        deciles = np.quantile(draws, DECILES[:, 0], axis=1).swapaxes(0, 1)
        figures = {"mase": mase(deciles[:, 4]), "pinball": pinball(deciles, truth), "coverage": coverage(draws, truth)}
        show(variant, **figures, fit_seconds=seconds)
    if name == "carparts":
        last_year = np.array([np.quantile(past[-12:], DECILES) for past in pasts])
        show("the last 12 months", pinball=pinball(last_year, truth))
    elif importlib.util.find_spec("statsforecast"):
        from statsforecast.models import AutoETS, Theta

        for peer in (Theta(season_length=12), AutoETS(season_length=12)):
            start = time.process_time()
            guesses = np.array([peer.forecast(past, truth.shape[1])["mean"] for past in pasts])
            show(str(peer), mase=mase(guesses), seconds=time.process_time() - start)


def m3(folder):
    panel(folder, "m3_monthly")


def tourism(folder):
    panel(folder, "tourism_monthly")


def carparts(folder):
    panel(folder, "carparts")


def bikes(folder, name, horizon, lags):
    table, is_training = table_of(folder, name)
    first = int(is_training.sum())
    first += -first % 24 * (horizon == 24)
    origins, values = range(first, len(table) - horizon + 1, horizon), table["y"].to_numpy(float)
    truth = np.array([values[at : at + horizon] for at in origins])
    for variant, model, seconds in models(table[is_training], covariates=WEATHER):
        pasts = [table[max(0, at - 3000) : at] for at in origins]
        known = [table[WEATHER][at : at + horizon] for at in origins]
        draws = model.forecast(pasts, horizon, n_draws=200, future_covariates=known)[..., 0]
        error = np.nanmean(np.abs(np.median(draws, 1) - truth))
        show(variant, error=error, coverage=coverage(draws, truth), least=draws.min(), fit_seconds=seconds)
    dates = table["date"].dt
    inputs = np.c_[table[WEATHER], dates.hour, dates.day_of_week, dates.month, *(table["y"].shift(lag) for lag in lags)]
    known = is_training & table["y"].notna()
    peer = HistGradientBoostingRegressor(loss="absolute_error", random_state=0).fit(inputs[known], values[known])
    show("boosting", error=np.nanmean(np.abs([peer.predict(inputs[at : at + horizon]) for at in origins] - truth)))


def hourly_bikes(folder):
    bikes(folder, "bike_hourly", 24, (24, 25, 48, 72, 167, 168, 169, 336))


def daily_bikes(folder):
    bikes(folder, "bike_daily", 14, (14, 15, 16, 21, 28))


def returns(folder):
    table, is_training = table_of(folder, "sp500_returns")
    for variant, model, seconds in models(table[is_training]):
        found = model.surprise(table, as_frame=True)["surprise"][~is_training]
        tested = mien.diagnostics.backtest(
            model, table, 1, start=len(model.predict_next(table[is_training])[0]), every=2
        )
        show(variant, nats_a_day=-found.mean(), coverage=tested.coverage, fit_seconds=seconds)
    if importlib.util.find_spec("arch"):
        from arch import arch_model

        numbers = arch_model(table["y"][is_training], dist="t").fit(disp="off").params
        whole = arch_model(table["y"], dist="t").fix(numbers)
        each = whole.model.distribution.loglikelihood(
            [numbers["nu"]], whole.resid, whole.conditional_volatility**2, True
        )
        show("GARCH(1,1) with t", nats_a_day=each[~is_training].mean())


if __name__ == "__main__":
    command([m3, tourism, carparts, hourly_bikes, daily_bikes, returns])

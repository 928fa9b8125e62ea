"""Forecasts, filled gaps, surprise and streams on tables. statsforecast is compared where it is installed."""

import importlib.util

import numpy as np
import pandas as pd
from datasets import command, mocap10, show, timed
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score

import mien
from mien.data.gaps import interpolated

VARIANTS = {"trained": None, "max_steps=0": 0}
# The frames to forecast, and the season.
SHORT = {"Airline": (24, 12), "PBS_dataset": (24, 12), "Lynx": (20, 10), "solar": (48, 48)}


def fitted(sequences, labels=None, max_steps=None):
    return mien.SequenceModel(max_steps=max_steps, random_state=0, progress=False).fit(sequences, labels)


def peer(past, horizon, period):
    """The mean of statsforecast's automatic exponential smoothing, for each channel."""
    from statsforecast.models import AutoETS

    return np.transpose([AutoETS(season_length=period).forecast(channel, horizon)["mean"] for channel in past.T])


def hourly(folder):
    values = mien.read_sequences(folder / "forecasting" / "ETTh1.csv")[0]
    values = ((values - values[:8640].mean(0)) / values[:8640].std(0))[:14400]
    for name, max_steps in VARIANTS.items():
        model, seconds = timed(lambda max_steps=max_steps: fitted([values[:8640]], None, max_steps))
        found, taken = timed(lambda model=model: mien.diagnostics.backtest(model, [values], 96, start=11520, every=8))
        show(name, **found.errors, coverage=found.coverage, fit_seconds=seconds, backtest_seconds=taken)
        test, masks = values[11520:], np.zeros((3, 2880, 7), bool)
        for number, start in enumerate(range(400, 2800, 240)):
            masks[0, start : start + 24] = masks[1, start : start + 24, number % 7] = True
        masks[2] = np.random.default_rng(0).random(test.shape) < 0.2
        errors = [np.mean((model.impute([np.where(mask, np.nan, test)])[0] - test)[mask] ** 2) for mask in masks]
        days = np.mean(((np.roll(test, 24, 0) + np.roll(test, -24, 0)) / 2 - test)[masks[0]] ** 2)
        show("  gaps", **dict(zip(("all_for_a_day", "one_for_a_day", "a_fifth"), errors)), days_either_side=days)
    if importlib.util.find_spec("statsforecast"):
        origins = range(11520, 14305, 96)
        theirs = np.mean([(peer(values[at - 1000 : at], 96, 24) - values[at : at + 96]) ** 2 for at in origins])
        ours = mien.diagnostics.backtest(model, [values], 96, start=11520, every=96).errors["model"]
        show("every 96th origin", untrained=ours, AutoETS=theirs)


def short(folder):
    for name, (horizon, period) in SHORT.items():
        values = pd.read_csv(folder / "forecasting" / f"{name}.csv").iloc[:, 1:].to_numpy(float)
        past, truth = values[:-horizon], values[-horizon:]
        guesses, covered = {"seasonal_naive": past[-period:][np.arange(horizon) % period]}, {}
        for variant, max_steps in VARIANTS.items():
            draws = fitted([past], None, max_steps).forecast([past], horizon, n_draws=1000)[0]
            (low, high), guesses[variant] = np.percentile(draws, [5, 95], axis=0), draws.mean(0)
            covered[variant] = np.mean((low <= truth) & (truth <= high))
        if importlib.util.find_spec("statsforecast"):
            guesses["AutoETS"] = peer(past, horizon, period)
        show(
            f"{name}, root mean squared error",
            **{key: np.sqrt(np.mean((guess - truth) ** 2)) for key, guess in guesses.items()},
        )
        show("  coverage", **covered)
        if name == "Airline":
            show(
                "  percentage error",
                **{key: 100 * np.mean(np.abs(guess / truth - 1)) for key, guess in guesses.items()},
            )


def motion_gaps(folder):
    styles = mocap10(folder)
    for name, max_steps in VARIANTS.items():
        model, ratios = fitted([array[:-70] for array in styles.values()], list(styles), max_steps), {}
        truth = np.array([array[-70:] for array in styles.values()])
        for first in (7, 30, 50):
            clips = truth.copy()
            clips[:, 20:50, first : first + 12] = np.nan
            errors = [
                np.sum((filled - truth) ** 2)
                for filled in (model.impute(clips, list(styles)), [*map(interpolated, clips)])
            ]
            ratios[f"from_{first}"] = errors[0] / errors[1]
        show(f"{name}, as a share of interpolation's error", **ratios, mean=np.mean(list(ratios.values())))


def anomalies(folder):
    runs = [pd.read_csv(path, sep=";") for path in sorted((folder / "anomalies" / "skab").glob("*.csv"))]
    scorers = {
        name: lambda v, n, s=steps: fitted([v[:n]], None, s).surprise([v])[0] for name, steps in VARIANTS.items()
    }
    scorers["isolation forest"] = lambda v, n: -IsolationForest(random_state=0).fit(v[:n]).score_samples(v)
    bleeding = pd.read_csv(folder / "anomalies" / "bleeding.csv")
    for name, scorer in scorers.items():
        areas = []
        for run in runs:
            scores = scorer(run.drop(columns=["datetime", "anomaly", "changepoint"]).to_numpy(), 400)
            areas.append(roc_auc_score(run.anomaly[400:], pd.Series(scores).rolling(10).mean()[400:]))
        peak = 1200 + scorer(bleeding[["value"]].to_numpy(), 1200)[1200:].argmax()
        show(name, skab=np.mean(areas), worst_run=min(areas), bleeding_peak_inside=bool(bleeding.is_anomaly[peak]))


def streams(folder):
    styles = mocap10(folder)
    hourly = mien.read_sequences(folder / "forecasting" / "ETTh1.csv")[0][:3000]
    sets = {
        "7 channels, long memory": ([hourly], [None]),
        "69 channels, 10 labels": (list(styles.values()), list(styles)),
    }
    for name, (arrays, labels) in sets.items():
        model, frames = fitted(arrays, labels, 0), arrays[0][:400]
        window, stream = frames[-100:], model.stream()
        times = [timed(lambda s=stream, f=frame: s.observe(f))[1] for frame in frames]
        observe = np.median(times)
        generate = timed(lambda s=stream, y=labels[0]: [s.generate(y) for _ in range(400)], 3)[1] / 400
        rescore = timed(lambda m=model, w=window: m.score_samples([w]), 5)[1]
        prime = timed(lambda m=model, w=window, y=labels[0]: m.sample(1, y, w), 5)[1]
        show(
            name,
            observe_ms=1e3 * observe,
            mean_observe_ms=1e3 * np.mean(times[20:]),
            rescore_over_observe=rescore / observe,
            generate_ms=1e3 * generate,
            prime_over_generate=prime / generate,
        )


if __name__ == "__main__":
    command([hourly, short, motion_gaps, anomalies, streams])

"""Alarms, totals over ids, and single series."""

import os
import time
import warnings

import numpy as np
import pandas as pd
from datasets import command, show

import mien

warnings.simplefilter("ignore")
N_FITTED, LONGEST_PAUSE = 1400, 24


def fitted(table, **options):
    return mien.SequenceModel(random_state=0, progress=False, **options).fit(table)


def judged(rows, times, windows):
    """The windows that flagged rows find, and the alarms that meet none."""
    alarms = np.split(rows, np.flatnonzero(np.diff(rows) > LONGEST_PAUSE) + 1) if len(rows) else []
    meets = [[times[own[0]] <= end and start <= times[own[-1]] for start, end in windows] for own in alarms]
    meets = np.array(meets, bool).reshape(len(alarms), len(windows))
    is_inside = np.any([(start <= times[rows]) & (times[rows] <= end) for start, end in windows] or [0 * rows], 0)
    return meets.any(0).sum(), (~meets.any(1)).sum(), (~is_inside).sum()


def streams_of(folder):
    table = pd.read_csv(folder / "anomalies" / "nab.csv", parse_dates=["start", "end"])
    for path in sorted((folder / "anomalies" / "nab").glob("*.csv")):
        rows = pd.read_csv(path, parse_dates=["timestamp"])
        windows = table[table["series"] == path.stem][["start", "end"]].to_numpy()
        yield rows[["value"]].to_numpy(float), rows["timestamp"].to_numpy(), windows


def alarms(folder):
    """Every second stream was held aside while the rule was made."""
    found, n_rows = [], 0
    for values, times, windows in streams_of(folder):
        flagged = fitted([values[:N_FITTED]]).surprise([values], as_frame=True)[0]["flagged"].to_numpy()
        found.append([*judged(N_FITTED + np.flatnonzero(flagged[N_FITTED:]), times, windows), len(windows)])
        n_rows += len(values) - N_FITTED
    for name, part in (("all", found), ("in view", found[::2]), ("held aside", found[1::2])):
        show(name, **dict(zip(("windows_found", "false_alarms", "rows_outside", "windows"), np.sum(part, 0))))
    show("share of rows that are flagged outside the windows", share=np.sum(found, 0)[2] / n_rows)


def faults(folder):
    """A drift of 15 deviations, a stuck sensor and a doubled spread, each over 500 hours of the first channel."""
    place = folder / "forecasting"
    tables = {
        "ETTh1": pd.read_csv(place / "ETTh1.csv", index_col="date", parse_dates=True),
        "bike_hourly": pd.read_csv(place / "bike_hourly.csv", index_col="date", parse_dates=True)[["y"]],
    }
    for name, table in tables.items():
        model, clean = fitted(table[:4000], max_steps=100), table[4000:6000].astype(float)
        own = clean.iloc[1000:1500, 0]
        changed = {
            "drift": own + np.linspace(0, 15, 500) * own.std(),
            "stuck": own.iloc[0],
            "spread": 2 * own - own.mean(),
        }
        found = {"clean_share": model.surprise(clean, as_frame=True)["flagged"].mean()}
        for kind, values in changed.items():
            faulty = clean.copy()
            faulty.iloc[1000:1500, 0] = values
            rows = model.alarms(faulty).query(
                "channel == @own.name and end > @own.index[0] and start <= @own.index[-1]"
            )
            found[kind] = "+".join(rows["kind"].unique()) or "missed"
        show(name, **found)


def totals(folder):
    """With VALIDATION=1 in the environment, the four years before the test's stand in for them."""
    table = pd.read_csv(folder / "forecasting" / "housing.csv", parse_dates=["date"])
    months = np.sort(table["date"].unique())[: -48 if os.environ.get("VALIDATION") else None]
    model, inside = fitted(table[table["date"] < months[-48]]), []
    for first in range(-48, 0, 12):
        coming = table[table["date"].isin(months[first:][:12])].pivot(index="date", columns="id", values="y")
        draws = model.forecast(table[table["date"] < months[first]], 12, n_draws=200)[..., 0]
        ids = mien.read_sequences(table[table["date"] < months[first]], like=model).ids
        truth = coming[ids].to_numpy().T
        low, high = np.percentile((draws * ~np.isnan(truth)[:, None]).sum(0), [5, 95], axis=0)
        inside.append((low <= np.nansum(truth, 0)) & (np.nansum(truth, 0) <= high))
    show("housing", holds=np.mean(inside))


def short_history(folder):
    table = pd.read_csv(folder / "forecasting" / "singles" / "beijing_temperature.csv", index_col=0, parse_dates=True)
    for first in (0, 200, 400, 600):
        past, truth = table[first : first + 540], table["y"].to_numpy()[first + 540 : first + 720]
        guess = np.median(fitted(past).forecast(past, 180)[0, ..., 0], 0)
        last_year = table["y"].to_numpy()[first + 175 : first + 355]
        show(f"from day {first}", error=np.nanmean(abs(guess - truth)), last_year=np.nanmean(abs(last_year - truth)))


def under_a_year(folder):
    """What 90% intervals of the next 180 days hold, and their mean width in the series' deviations."""
    for name in ("beijing_temperature", "melbourne_temperature", "births", "page_views", "rain"):
        table = pd.read_csv(folder / "forecasting" / "singles" / f"{name}.csv", index_col=0, parse_dates=True)
        for n_days in (90, 180, 300):
            found = []
            for first in range(0, 400, 70):
                past, truth = table[first : first + n_days], table["y"].to_numpy()[first + n_days :][:180]
                low, high = np.percentile(fitted(past).forecast(past, 180)[0, ..., 0], [5, 95], axis=0)
                holds = ((low <= truth) & (truth <= high))[~np.isnan(truth)].mean()
                found.append([holds, np.mean(high - low) / table["y"][:800].std()])
            show(
                f"{name}, {n_days} days", **dict(zip(("holds", "width"), np.mean(found, 0))), least=np.min(found, 0)[0]
            )


def new_series(folder):
    """A model of half of a panel meets the last few training rows of the other series. MASE over the next 12."""
    for name in ("tourism_monthly", "m3_monthly", "housing"):
        table = pd.read_csv(folder / "forecasting" / f"{name}.csv", parse_dates=["date"])[["id", "date", "y"]]
        ids = table["id"].unique()[:400]
        model, others = fitted(table[table["id"].isin(ids[::2])]), table[table["id"].isin(ids[1::2])].dropna()
        by_id = others.groupby("id", sort=False)
        truth = by_id.tail(12)["y"].to_numpy().reshape(-1, 12)
        scales = by_id["y"].agg(lambda values: values.diff(12).abs().mean()).to_numpy()[:, None]
        for n_rows in (2, 4, 8, 16):
            past = by_id.tail(12 + n_rows).groupby("id", sort=False).head(n_rows)
            guess = np.median(model.forecast(past, 12)[..., 0], 1)
            last = past.groupby("id", sort=False)["y"].last().to_numpy()[:, None]
            errors = {key: np.mean(abs(own - truth) / scales) for key, own in (("mase", guess), ("last_value", last))}
            show(f"{name}, {n_rows} rows", **errors)


def single_series(folder):
    """Each one's row of settings, its table, and its origins."""
    for row in pd.read_csv(folder / "forecasting" / "singles.csv").itertuples():
        table = pd.read_csv(folder / "forecasting" / "singles" / f"{row.series}.csv", index_col=0, parse_dates=True)
        if os.environ.get("VALIDATION"):
            table = table[: -row.horizon * row.origins]
        yield row, table, range(len(table) - row.horizon * row.origins, len(table), row.horizon)


def scaled_errors(row, table, origins, **options):
    """(origin,) MASE, and the share of values that the 90% intervals hold."""
    values, first = table.to_numpy(float)[:, 0], origins[0]
    model = fitted(table[:first], **options)
    draws = [model.forecast(table[:origin], row.horizon)[0, ..., 0] for origin in origins]
    low, middle, high = np.percentile(draws, [5, 50, 95], axis=1)
    truth = values[first:].reshape(middle.shape)
    scale = np.nanmean(abs(values[row.season : first] - values[: first - row.season]))
    return np.nanmean(abs(middle - truth), 1) / scale, ((low <= truth) & (truth <= high))[~np.isnan(truth)].mean()


def singles(folder):
    """Also the untrained start, and by how many standard errors over the origins training is worse than that."""
    seconds, found = 0.0, []
    for row, table, origins in single_series(folder):
        start = time.process_time()
        errors, holds = scaled_errors(row, table, origins)
        seconds += time.process_time() - start
        losses = errors - scaled_errors(row, table, origins, max_steps=0)[0]
        found.append([np.nanmean(errors), np.nanmean(errors - losses)])
        worse_by = np.nanmean(losses) / (np.nanstd(losses, ddof=1) / np.sqrt(len(losses)) + 1e-12)
        show(row.series, mase=found[-1][0], holds=holds, untrained=found[-1][1], worse_by=worse_by)
    show("all", **dict(zip(("mase", "untrained"), np.exp(np.log(found).mean(0)))), cpu_seconds=seconds)


if __name__ == "__main__":
    command([alarms, faults, totals, short_history, under_a_year, new_series, singles])

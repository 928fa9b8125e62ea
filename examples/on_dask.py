"""Forecast, watch and label a Parquet set partition by partition, on a local Dask cluster.

Each model is fitted once, on a part of the series. Each partition loads its file. All rows of a series must be in one
partition, which shuffling on the id sees to.
"""

import argparse
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.distributed import Client

import mien


def forecast(table, folder):
    ahead = mien.load(folder / "network.mien").forecast(table, 7, as_frame=True)
    ahead = ahead if table["id"].nunique() > 1 else pd.concat({table["id"].iloc[0]: ahead}, names=["id"])
    return ahead.xs("y", axis=1, level=1).reset_index()


def watch(table, folder):
    return mien.load(folder / "network.mien").alarms(table)


def label(table, folder):
    return mien.load(folder / "labeller.mien").segment(table, as_spans=True)


def on_partition(table, job, folder, columns):
    return job(table.sort_values(["id", "date"]), Path(folder)) if len(table) else pd.DataFrame(columns=columns)


def run(folder, n_partitions):
    """Each job's table, for the set in `folder` / "series"."""
    rows, found = dd.read_parquet(folder / "series").shuffle("id", npartitions=n_partitions), {}
    for job in (forecast, watch, label):
        example = job(rows.head(200, npartitions=-1).sort_values(["id", "date"]), folder)[:0]
        table = (
            rows.map_partitions(on_partition, job, str(folder), list(example), meta=example).compute().infer_objects()
        )
        found[job.__name__] = table.sort_values(list(table)[:2], ignore_index=True)
    return found


def prepare(folder, n_series):
    """Simulate shops with busy spells and a spike each, and fit the models on the first four."""
    rng, days = np.random.default_rng(0), pd.date_range("2025-01-01", periods=400)
    is_busy = np.arange(400) // 50 % 2 == 1
    values = 20 + 5 * is_busy + rng.normal(size=(n_series, 400)) + 40 * (np.arange(400) == 390)
    table = pd.DataFrame({"id": np.repeat([f"s{n}" for n in range(n_series)], 400), "date": np.tile(days, n_series)})
    table["y"] = values.ravel()
    dd.from_pandas(table, npartitions=2).to_parquet(folder / "series", write_index=False)
    first = table[(table.index < 1600) & (table["date"] < days[350])]
    mien.SequenceModel(max_steps=0, random_state=0, progress=False).fit(first).save(folder / "network.mien")
    marks = [np.where(is_busy[:350], "busy", None)] + [None] * 3
    mien.Labeller(random_state=0, progress=False).fit(first, marks).save(folder / "labeller.mien")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--series", type=int, default=100)
    arguments = parser.parse_args()
    arguments.folder.mkdir(exist_ok=True)
    prepare(arguments.folder, arguments.series)
    with Client(n_workers=2, threads_per_worker=1, dashboard_address=None):
        for name, table in run(arguments.folder, 4).items():
            print(f"{name}: {len(table):,} rows")

"""The benchmark sets, read from the folder that docs/benchmarks.md describes."""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd


def command(parts):
    """Run the named parts of a benchmark, or all of them."""
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", help=", ".join(part.__name__ for part in parts))
    arguments = parser.parse_args()
    for part in parts:
        if not arguments.parts or part.__name__ in arguments.parts:
            print(f"## {part.__name__}", flush=True)
            part(arguments.folder)


def show(name, **figures):
    cells = (
        f"{key} {value:.4g}" if isinstance(value, float | np.floating) else f"{key} {value}"
        for key, value in figures.items()
    )
    print(f"{name}: {', '.join(cells)}", flush=True)


def timed(function, repeats=1):
    """The result, and the shortest time in seconds."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - start)
    return result, min(times)


def stacked(path, split):
    with np.load(path) as file:
        return np.split(file[split].astype(float), np.cumsum(file[f"{split}_lengths"])[:-1])


def mocap10(folder):
    with np.load(folder / "mocap10_features.npz") as file:
        return {style: file[style].astype(float) for style in file.files}


def weather(folder):
    """25 places: (place, month, variable) standardised on 1990-2001, and their (place, 2) coordinates."""
    table = pd.read_csv(folder / "weather" / "NA-1990-2002-Monthly.csv").drop(columns="UV")
    table = table[table.LAT.between(35.4, 45.5) & table.LONG.between(-109.8, -99.7)]
    table = table.sort_values(["LAT", "LONG", "YEAR", "MONTH"])
    values = table.drop(columns=["YEAR", "MONTH", "LAT", "LONG"]).to_numpy(float).reshape(25, 156, 17)
    training = values[:, :144]
    values = (values - np.nanmean(training, (0, 1))) / np.nanstd(training, (0, 1))
    return values, table[["LAT", "LONG"]].to_numpy()[::156]

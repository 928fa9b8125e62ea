"""The README's pictures: motion from the CMU clips, and a forecast of a simulated table."""

from pathlib import Path

import numpy as np
import pandas as pd
from datasets import command
from matplotlib import pyplot
from world import CMU_UNIT, fitted

import mien

DOCS = Path(__file__).parents[1] / "docs"


def readme(folder):
    clips = mien.read_sequences(folder / "mocap10")
    model, take = fitted(clips, 0), clips[clips.labels.index("normal")][120:270]
    heading = 1.2 * np.sin(np.linspace(0, 2 * np.pi, 50))
    path = np.c_[np.sin(heading), np.cos(heading)].cumsum(0) * 0.25 / CMU_UNIT
    walk = model.sample(style="strong", path=path, random_state=0)
    shown = {
        "sampled on a curve": walk[:150],
        "a real walk": take,
        "restyled: chicken": model.restyle([take], "chicken")[0],
    }
    mien.plots.animate(shown, model, size=280).save(DOCS / "walks.gif")

    rng, hours = np.random.default_rng(0), pd.date_range("2025-01-06", periods=24 * 67, freq="h")
    shape = (np.sin((hours.hour - 8) * np.pi / 12) + 0.7 * np.isin(hours.hour, [18, 19, 20])) * (
        1 - 0.6 * (hours.dayofweek > 4)
    )
    table = pd.DataFrame(
        {"load": 50 + 10 * shape + 0.15 * rng.normal(size=len(hours)).cumsum() + rng.normal(size=len(hours))}, hours
    )
    figure, (left, right) = pyplot.subplots(1, 2, figsize=(8.4, 2.4), width_ratios=(2, 3), layout="constrained")
    mien.plots.paths(walk, model, left).plot(path[:, 1], path[:, 0], ":", color="black")
    left.set_title("The sample on its path, from above")
    mien.plots.forecast(mien.SequenceModel(random_state=0, progress=False).fit(table), table, 96, right)
    figure.savefig(DOCS / "path-and-forecast.png", dpi=100)


if __name__ == "__main__":
    command([readme])

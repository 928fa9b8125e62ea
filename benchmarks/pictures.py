"""The README's pictures: motion from the CMU clips, and a forecast of a simulated table."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from datasets import command
from matplotlib import pyplot
from PIL import Image
from world import CMU_UNIT, fitted

import mien

DOCS = Path(__file__).parents[1] / "docs"


def knight(folder):
    """It needs Blender."""
    model = fitted(mien.read_sequences(folder / "mocap10"), 0)
    styles = {"a": "sexy", "b": "chicken", "c": [(0, "strong"), (30, "old_man")], "d": {"drunk": 0.5, "gangly": 0.5}}
    with tempfile.TemporaryDirectory() as out:
        for name, style in styles.items():
            frames = model.sample(90, style, random_state=0, in_place=True)
            mien.write_sequence(f"{out}/{name}_made.glb", frames, model, onto=folder / "characters" / "Knight.glb")
        subprocess.run(["blender", "-b", "-P", Path(__file__).with_name("in_blender.py"), "--", out, "90"], check=True)
        first, *rest = (Image.open(path).convert("RGB").quantize(96) for path in sorted(Path(out).glob("*.png")))
        first.save(DOCS / "knights.gif", save_all=True, append_images=rest, duration=66, loop=0)


def readme(folder):
    clips = mien.read_sequences(folder / "mocap10")
    model, heading = fitted(clips, 0), 1.2 * np.sin(np.linspace(0, 2 * np.pi, 50))
    path = np.c_[np.sin(heading), np.cos(heading)].cumsum(0) * 0.25 / CMU_UNIT
    walk = model.sample(style="strong", path=path, random_state=0)

    rng, hours = np.random.default_rng(0), pd.date_range("2025-01-06", periods=24 * 67, freq="h")
    shape = (np.sin((hours.hour - 8) * np.pi / 12) + 0.7 * np.isin(hours.hour, [18, 19, 20])) * (
        1 - 0.6 * (hours.day_of_week > 4)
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
    command([knight, readme])

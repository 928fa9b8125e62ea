"""Models of format version 6, with their answers. Run once, as a module; never again over these files."""

from pathlib import Path

import numpy as np
import pandas as pd

import mien
from tests.simulated import quick, rhythms

FOLDER = Path(__file__).parent / "kinds.v6"
KINDS = ("causes", "labeller", "paper", "series", "stream")


def inputs():
    """Formulas, which no change to a random generator can touch."""
    time = np.arange(300)[:, None]
    values = 3 + np.sin(time / [2, 3, 7]) + (time // 40 % 2) * [1, 0.5, 2] + 9 * (time == 250)
    return pd.DataFrame(values, pd.date_range("2026-01-05", periods=300, freq="h"), list("abc"))


def outputs(name, model):
    table = inputs()
    if name == "stream":
        return np.array([model.observe(row) for _, row in table[200:].iterrows()])
    if name == "labeller":
        return model.segment_proba([table.to_numpy()[:, :2] - 3])[0]
    return model.surprise([table.to_numpy()] if name == "causes" else table)[0]


def models():
    values, truth = rhythms(0, 9)
    marks = np.array([None, "walk", "run+walk"])[truth]
    series = quick(max_steps=5).fit(inputs()[:200])
    stream = series.stream()
    for _, row in inputs()[100:200].iterrows():
        stream.observe(row)
    return {
        "causes": mien.CauseModel(random_state=0).fit([mien.pumps(600, 2, 3)[0].to_numpy()]),
        "labeller": mien.Labeller(random_state=0).fit([values], [marks]),
        "paper": mien.papers.fctsbn(2, n_factors=2, max_steps=5, random_state=0).fit([inputs()[:99]], ["a"]),
        "series": series,
        "stream": stream,
    }


if __name__ == "__main__":
    FOLDER.mkdir()
    for name, model in models().items():
        model.save(FOLDER / f"{name}.mien")
    np.savez(FOLDER / "outputs.npz", **{name: outputs(name, mien.load(FOLDER / f"{name}.mien")) for name in KINDS})

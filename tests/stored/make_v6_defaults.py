"""Default fits of format version 6, with their answers. Run once, as a module; never again over these files."""

from pathlib import Path

import numpy as np

import mien
from tests.simulated import quick
from tests.stored.make_v6 import inputs

FOLDER = Path(__file__).parent / "defaults.v6"
KINDS = ("idle_unit", "styles")


def clips():
    values = inputs().to_numpy()
    return [values[:60], values[60:120], values[:120:2], values[120:240:2]]


def outputs(name, model):
    return model.surprise(inputs()[["a"]])[0] if name == "idle_unit" else np.log(model.predict_proba(clips()) + 1e-6)


def models():
    return {
        "idle_unit": quick(n_hidden="auto").fit(inputs()[["a"]][:200]),
        "styles": quick(long_memory=False).fit(clips(), ["slow", "slow", "fast", "fast"]),
    }


if __name__ == "__main__":
    FOLDER.mkdir()
    for name, model in models().items():
        model.save(FOLDER / f"{name}.mien")
    np.savez(FOLDER / "outputs.npz", **{name: outputs(name, mien.load(FOLDER / f"{name}.mien")) for name in KINDS})

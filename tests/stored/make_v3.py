"""Wrote the models of format version 3 beside this file. Never run it over them again."""

import numpy as np

import mien
from tests.simulated import bumps, quick
from tests.stored.make import FOLDER
from tests.stored.make_v2 import outputs

NAMES = ("shapes", "series_classifier")

if __name__ == "__main__":
    series, labels = bumps(6, 0)
    models = {
        "shapes": quick(n_hidden=2, n_factors=1).fit(list(series), labels),
        "series_classifier": mien.SeriesClassifier(mien.SeriesCoder(2, random_state=0)).fit(series, labels),
    }
    for name, model in models.items():
        model.save(FOLDER / f"{name}.v3.mien")
    np.savez(FOLDER / "outputs.v3.npz", **{name: outputs(name, model) for name, model in models.items()})

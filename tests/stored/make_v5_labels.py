"""Wrote the models in labels.v5. Never run it over them again.

Those named `separate` have codes outside the guide, and were written at commit 0c2c3fb.
"""

import sys
from pathlib import Path

import numpy as np

import mien
from tests.simulated import bumps, quick, rhythms, tracks

FOLDER = Path(__file__).parent / "labels.v5"
KINDS = ("phases", "series", "points", "separate_points")
(VALUES, TRUTH), (SERIES, SHAPES), (TABLE, MOVES) = rhythms(0, 6), bumps(6, 0), tracks(0, 100)


def fitted(name):
    model = quick(n_hidden=2, n_factors=1)
    if name == "series":
        return model.fit(list(SERIES), SHAPES)
    return model.fit([VALUES[:, 0]], [TRUTH]) if name == "phases" else model.fit(TABLE[:360], [MOVES[:360]])


def outputs(name, model):
    if name == "series":
        return model.predict_proba(list(bumps(6, 1)[0] / 2))
    return model.segment_proba([rhythms(1, 3)[0][:, 0]] if name == "phases" else tracks(1, 900)[0])[0]


if __name__ == "__main__":
    for name in sys.argv[1:]:
        fitted(name).save(FOLDER / f"{name}.mien")
        np.save(FOLDER / f"{name}.npy", outputs(name, mien.load(FOLDER / f"{name}.mien")).astype(np.float32))

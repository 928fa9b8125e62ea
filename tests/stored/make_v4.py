"""Wrote the models in kinds.v4 with the release of format version 4. Never run it over them again."""

from pathlib import Path

import numpy as np
import pandas as pd

import mien
from tests.simulated import quick
from tests.stored.make_kinds import GROWING, HALVES, SWITCHING

FOLDER = Path(__file__).parent / "kinds.v4"
TIME = np.arange(1020)
NOISE, DAYS = np.sin(TIME**1.7), pd.date_range("2020-01-01", periods=1020)
SALES = pd.DataFrame(
    {"y": np.exp(3 + 0.3 * (TIME % 7 == 3) + 0.1 * NOISE + 0.2 * np.sin(TIME**1.3)), "price": np.sin(TIME**1.3)}, DAYS
).assign(sky=np.where(TIME % 5, "sun", "rain"))
# The options, and the sequences, labels and covariates.
KINDS = {
    "context": ({"holidays": "US"}, (SALES, None, ["price", "sky"])),
    "level": ({}, ([GROWING[:, :1]], None, None)),
    "tally": ({}, ([np.round(2 + 2 * NOISE[:160])], None, None)),
    "bouts": ({}, ([SWITCHING], [HALVES], None)),
}


def outputs(name, model):
    first = KINDS[name][1][0]
    part = first[:40].copy() if name == "context" else [np.array(first[0][:40], float).reshape(40, -1)]
    (part.iloc if name == "context" else part[0])[20:23, 0] = np.nan
    held = [part[["price", "sky"]][-1:]] if name == "context" else None
    found = {
        "predict_next": model.predict_next(part)[0],
        "surprise": model.surprise(part)[0],
        "impute": model.impute(part)[0],
        "forecast": np.median(model.forecast(part, 3, n_draws=2000, future_covariates=held)[0], 0),
        "sample": model.sample(8, random_state=0, start="2024-01-01"),
    }
    return found | ({"segment": model.segment_proba(part)[0]} if name == "bouts" else {})


if __name__ == "__main__":
    FOLDER.mkdir()
    stored = {}
    for name, (options, data) in KINDS.items():
        quick(n_hidden=2, n_factors=1, **options).fit(*data).save(FOLDER / f"{name}.mien")
        found = outputs(name, mien.load(FOLDER / f"{name}.mien"))
        stored |= {f"{name}.{method}": values for method, values in found.items()}
    np.savez_compressed(FOLDER / "outputs.npz", **stored)

"""Wrote the models in kinds.v3 with the release of format version 3. Never run it over them again."""

from pathlib import Path

import numpy as np
import pandas as pd

import mien
from tests.simulated import quick

FOLDER = Path(__file__).parent / "kinds.v3"
TIME = np.arange(160)
NOISE = np.sin(np.arange(640) ** 1.7).reshape(160, 4)
WAVES = np.c_[np.sin(TIME * np.pi / 6), np.cos(TIME * np.pi / 6)] + 0.2 * NOISE[:, :2]
GROWING = 100 * np.exp(0.01 * TIME[:, None] + 0.2 * WAVES)
DATED = pd.DataFrame(
    np.c_[20 + WAVES[:, :1] + 3 * NOISE[:, 2:3], 0 * TIME + 7],
    pd.date_range("2020-01-01", periods=160),
    ["sales", "still"],
)
HALVES = np.where(TIME // 40 % 2, "wild", "calm")
SWITCHING = NOISE[:, :2] * np.where(HALVES == "wild", 3, 1)[:, None]
# The options, and the sequences, labels and covariates.
KINDS = {
    "growing": ({}, ([GROWING], None, None)),
    "dated": ({}, (DATED, None, [NOISE[:, 2:3]])),
    "short_memory": ({"long_memory": False}, ([WAVES], None, None)),
    "papers": ({"order": 1, "autoregressive": True, "coupled": False}, ([WAVES, 2 * WAVES], ["a", "b"], None)),
    "damped": ({"autoregressive": "damped"}, ([WAVES], None, None)),
    "bernoulli": ({}, ([1.0 * (NOISE > 0)], None, None)),
    "count": ({"emission": "count"}, ([np.round(3 + 3 * NOISE)], None, None)),
    "frame_labels": ({}, ([SWITCHING], [HALVES], None)),
    "regimes": ({"n_regimes": 2}, ([SWITCHING], None, None)),
}


def outputs(name, model):
    """By method. All are exact but the forecast, which is a mean of draws."""
    sequences, labels, covariates = KINDS[name][1]
    holed = np.array(sequences if name == "dated" else sequences[0])[:60]
    holed[30:33, 0] = np.nan
    held = covariates and [covariates[0][-1]]
    found = {
        "predict_next": model.predict_next(sequences, labels, covariates)[0],
        "surprise": model.surprise(sequences, labels, covariates)[0],
        "score": model.score_samples(sequences, labels, covariates),
        "impute": model.impute([holed], covariates=covariates and [covariates[0][:60]])[0],
        "sample": model.sample(8, labels and model.classes_[0], random_state=0),
        "forecast": model.forecast(sequences, 6, labels, 2000, covariates=covariates, future_covariates=held)[0].mean(
            0
        ),
    }
    return found | ({"segment": model.segment_proba(sequences)[0]} if len(model.classes_) else {})


if __name__ == "__main__":
    FOLDER.mkdir()
    stored = {}
    for name, (options, data) in KINDS.items():
        checkpoint = FOLDER / f"{name}.checkpoint" if name in ("growing", "papers") else None
        model = quick(n_hidden=2, n_factors=1, **options).fit(*data, checkpoint=checkpoint)
        model.save(FOLDER / f"{name}.mien")
        stored |= {f"{name}.{method}": found for method, found in outputs(name, model).items()}
    coder = mien.SeriesCoder(2, random_state=0).fit(NOISE.T)
    coder.save(FOLDER / "series_coder.mien")
    np.savez_compressed(FOLDER / "outputs.npz", **stored, series_coder=coder.transform(NOISE.T))

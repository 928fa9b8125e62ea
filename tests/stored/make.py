"""Wrote the models of format version 1 beside this file. Never run it over them again: add files for a new version."""

from pathlib import Path

import numpy as np

import mien
from mien.io.speech import Speech
from tests.simulated import digits, quick, styled_series

FOLDER = Path(__file__).parent


def inputs():
    """Made by formula, so that they do not change with a random generator."""
    wave = np.sin(np.arange(1560) ** 1.3)
    speech = Speech(
        list(wave.reshape(4, 30, 13).astype(np.float32)),
        [np.array(["a"] * 15 + ["b"] * 15, object)] * 4,
        ["x"] * 4,
        list("0123"),
    )
    return {
        "series": [100 + 10 * wave[:60].reshape(20, 3)],
        "images": digits(60)[0],
        "rows": wave.reshape(-1, 6),
        "speech": speech,
    }


def outputs(name, model):
    given = inputs()
    if name == "motion":
        frames = model.sample(3, "march", random_state=0, temperature=0)
        return np.r_[frames, model.predict_next([frames], ["march"])[0]]
    if name == "sequence":
        series = given["series"][0]
        holed = np.where(np.arange(20)[:, None] == 9, np.nan, series)
        parts = model.predict_next([series], ["calm"]), model.impute([holed]), model.segment_proba([series])
        return np.hstack([part[0] for part in parts])
    if name == "speech_classifier":
        return model.predict_proba(given["speech"])[0]
    data = given["images" if name.startswith("image") else "rows"][:3]
    return model.transform(data) if name.endswith("coder") else model.predict_proba(data)


if __name__ == "__main__":
    given, coder = inputs(), mien.ImageCoder(4, 8, patch_size=3, metric=True, random_state=0)
    models = {
        "sequence": quick(n_hidden=(3, 2)).fit(*styled_series(np.random.default_rng(0))),
        "motion": quick(n_hidden=2, n_factors=1, order=2, coupled=False, label_features="levels").fit(
            mien.walking_figures(1, 2)
        ),
        "image_coder": coder.fit(given["images"]),
        "image_classifier": mien.ImageClassifier(coder).fit(*digits(60)),
        "frame_coder": mien.FrameCoder(4, random_state=0).fit(given["rows"]),
        "svm": mien.LinearSVM().fit(given["rows"], given["rows"][:, 0] > 0),
        "speech_classifier": mien.SpeechClassifier(3, random_state=0).fit(given["speech"]),
    }
    for name, model in models.items():
        model.save(FOLDER / f"{name}.v1.mien")
    np.savez(FOLDER / "outputs.v1.npz", **{name: outputs(name, model) for name, model in models.items()})

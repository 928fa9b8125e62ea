"""Wrote the models of format version 2 beside this file. Never run it over them again."""

import numpy as np

import mien
from tests.simulated import bumps, digits, quick
from tests.stored.make import FOLDER, inputs

NAMES = ("memory", "gait", "shapes", "keyboard", "two_layers", "series_classifier", "speech_in_bytes")
SEASON = 20 + np.sin(np.arange(150) * np.pi / 6) + 0.1 * np.sin(np.arange(150) ** 1.7) + np.arange(150) / 50
ROLL = np.eye(12)[np.arange(20) * 5 % 12]
IMAGES = digits(40)[0].repeat(2, 1).repeat(2, 2)


def outputs(name, model):
    if name == "memory":
        return np.r_[model.predict_next([SEASON])[0][:, 0], model.surprise([SEASON[:20]])[0]]
    if name == "gait":
        return model.sample(5, "march", random_state=0, temperature=0, turn=5)
    if name == "keyboard":
        return model.predict_next([ROLL])[0]
    if name == "speech_in_bytes":
        return model.predict_proba(inputs()["speech"])[0]
    return model.predict_proba(
        IMAGES[:3] if name == "two_layers" else list(np.sin(np.arange(180) ** 0.7).reshape(2, 90))
    )


if __name__ == "__main__":
    series, labels = bumps(6, 0)
    small = {"n_hidden": 2, "n_factors": 1}
    models = {
        "memory": quick(**small, emission="student_t").fit([SEASON]),
        "gait": quick(**small, order=2, coupled=False, label_features="levels").fit(mien.walking_figures(1, 2)),
        "shapes": quick(**small).fit(list(series), labels),
        "keyboard": quick(**small, emission="keyboard").fit([ROLL, ROLL[::-1]]),
        "two_layers": mien.ImageClassifier(mien.ImageCoder(3, layers=2, random_state=0)).fit(IMAGES, digits(40)[1]),
        "series_classifier": mien.SeriesClassifier(mien.SeriesCoder(2, random_state=0)).fit(series, labels),
        "speech_in_bytes": mien.SpeechClassifier(3, random_state=0, precision="auto").fit(inputs()["speech"]),
    }
    for name, model in models.items():
        model.save(FOLDER / f"{name}.v2.mien")
    np.savez(FOLDER / "outputs.v2.npz", **{name: outputs(name, model) for name, model in models.items()})

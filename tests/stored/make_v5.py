"""Wrote the models in kinds.v5 with the release of format version 5. Never run it over them again."""

from pathlib import Path

import numpy as np

import mien
from tests.simulated import quick
from tests.stored.make_kinds import WAVES

FOLDER = Path(__file__).parent / "kinds.v5"
KINDS = ("motion", "damped")


def outputs(name, model):
    frames = model.sample(12, "march" if name == "motion" else None, random_state=0)
    holed = np.r_[frames, np.full((15, frames.shape[1]), np.nan), frames]
    return {"sample": frames, "predict_next": model.predict_next([frames])[0], "impute": model.impute([holed])[0]}


if __name__ == "__main__":
    FOLDER.mkdir()
    small, stored = {"n_hidden": 2, "n_factors": 1, "order": 1, "coupled": False, "label_features": "levels"}, {}
    quick(**small).fit(mien.walking_figures(1, 2)).save(FOLDER / "motion.mien")
    quick(**small, autoregressive="damped").fit([WAVES]).save(FOLDER / "damped.mien")
    for name in KINDS:
        stored |= {f"{name}.{key}": own for key, own in outputs(name, mien.load(FOLDER / f"{name}.mien")).items()}
    np.savez_compressed(FOLDER / "outputs.npz", **stored)

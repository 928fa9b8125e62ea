"""Wrote the models in codes.v5 with the release of format version 5. Never run it over them again."""

from pathlib import Path

import numpy as np

import mien
from tests.simulated import digits, quick
from tests.stored.make_kinds import NOISE

FOLDER = Path(__file__).parent / "codes.v5"
KINDS = ("layer", "mirrored")
BOUTS = np.arange(160) // 12 % 2
SIGNAL, (IMAGES, LABELS) = NOISE[:, :1] + BOUTS[:, None], digits(60)


def outputs(name, model):
    return model.segment_proba([SIGNAL])[0] if name == "layer" else model.predict_proba(IMAGES[:9])


if __name__ == "__main__":
    FOLDER.mkdir()
    quick(n_hidden=2, n_factors=1).fit([SIGNAL], [BOUTS]).save(FOLDER / "layer.mien")
    coder = mien.ImageCoder(4, patch_size=3, random_state=0)
    mien.ImageClassifier(coder, flips=True).fit(IMAGES, LABELS).save(FOLDER / "mirrored.mien")
    np.savez_compressed(FOLDER / "outputs.npz", **{n: outputs(n, mien.load(FOLDER / f"{n}.mien")) for n in KINDS})

"""Run alone, and by torchrun: each process saves what it learned."""

import os
import sys
import weakref
from pathlib import Path

import numpy as np
from torch import distributed

import mien
from mien.cli import main
from mien.training.processes import joined
from tests.simulated import digits, quick, styled_series


def learn():
    sequences, labels = styled_series(np.random.default_rng(0))
    model = quick(max_steps=10).fit(sequences, [label if index % 2 else None for index, label in enumerate(labels)])
    images, targets = digits(300)
    found = {
        "sequence": np.concatenate([parameter.numpy(force=True).ravel() for parameter in model.pair_.parameters()])
    }
    for streaming in (False, True):
        classifier = mien.ImageClassifier(
            mien.ImageCoder(6, 12, patch_size=4, random_state=0), streaming=streaming
        ).fit(images, targets)
        found |= {"atoms": classifier.coder_.atoms_, f"streaming {streaming}": classifier.predict_proba(images)}
    return found


if __name__ == "__main__":
    os.chdir(sys.argv[1])
    with joined("cpu"):
        group = weakref.ref(distributed.group.WORLD)
        np.savez(Path(f"rank{os.environ['RANK']}.npz"), **learn())
        main(["fit", "series.npy", "--out", "series.mien", "--max-steps", "3"])
        main(["codes", "encode", "coder.mien", "images.npy", "--out", "features.npy"])
    assert group() is None, "the group's threads still run, and may abort this process as it ends"

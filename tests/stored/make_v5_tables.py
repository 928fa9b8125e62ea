"""Wrote the models and answers in tables.v5 with the release of format version 5. Never run it over them again.

It also recorded what that release answered with the motion files of earlier versions.
"""

from pathlib import Path

import numpy as np
import pandas as pd

import mien
from tests.simulated import quick
from tests.stored.make_kinds import NOISE, TIME, WAVES

STORED = Path(__file__).parent
FOLDER = STORED / "tables.v5"
DAYS = pd.date_range("2020-01-06", periods=160)
WEEKLY = 1.0 * (TIME % 7 == 3)


def dated(**columns):
    return pd.DataFrame(columns, DAYS)


# The options, and the sequences and labels.
KINDS = {
    "warm": ({}, (dated(degrees=18 + 6 * np.sin(TIME / 50) + NOISE[:, 0]), None)),
    "whole": ({}, (dated(visits=np.round(200 + 40 * WEEKLY + 9 * NOISE[:, 0]), still=7.0), None)),
    "ones": ({}, (dated(sold=1.0 * (NOISE[:, 0] > 0.3)), None)),
    "counts": ({}, (dated(sold=np.round(2.2 + 2.4 * NOISE[:, 0] + 3 * WEEKLY).clip(0)), None)),
    "factors": ({}, (dated(y=np.exp(0.02 * TIME + 0.3 * WEEKLY + 0.1 * NOISE[:, 1])), None)),
    "sensors": ({"long_memory": False}, ([WAVES], None)),
    "regions": ({}, ([dated(y=10 + WEEKLY + NOISE[:, 0]), dated(y=50 - WEEKLY + NOISE[:, 1])], ["north", "south"])),
}
# The files with a sampler that keeps no frames, and a style of each.
SAMPLERS = {"motion.v1": "march", "gait.v2": "march", "kinds.v3/damped": None}


def outputs(name, model):
    sequences, labels = KINDS[name][1]
    first = sequences[0] if isinstance(sequences, list) else sequences
    label, part = labels and labels[0], first[:60].copy()
    (part.iloc if isinstance(part, pd.DataFrame) else part)[30:33, 0] = np.nan
    stream = model.stream(start="2024-01-01")
    return {
        "predict_next": model.predict_next([part], [label])[0],
        "surprise": model.surprise([part], [label])[0],
        "impute": model.impute([part], [label])[0],
        "forecast": np.median(model.forecast([part], 3, [label], 2000)[0], 0),
        "sample": model.sample(8, label, random_state=0, start="2024-01-01"),
        "primed": model.sample(8, label, part, random_state=0),
        "generate": np.array([stream.generate(label) for _ in range(6)]),
    }


def sampler_outputs(name, model):
    style = SAMPLERS[name]
    frames = np.asarray(model.sample(20, style, random_state=0))
    holed = np.r_[frames, np.full((20, frames.shape[1]), np.nan), frames]
    fresh, primed = model.stream(), model.stream()
    return {
        "sample": frames,
        "primed": model.sample(10, style, frames, random_state=1),
        "long_gap": model.impute([holed], [style])[0],
        "generate": np.array([fresh.generate(style) for _ in range(8)]),
        "observe": np.array([primed.observe(frame, style) for frame in frames[:8]]),
        "generate_after": np.array([primed.generate(style) for _ in range(8)]),
    }


if __name__ == "__main__":
    FOLDER.mkdir()
    stored = {}
    for name, (options, data) in KINDS.items():
        checkpoint = FOLDER / f"{name}.checkpoint" if name == "counts" else None
        quick(n_hidden=2, n_factors=1, **options).fit(*data, checkpoint=checkpoint).save(FOLDER / f"{name}.mien")
        stored |= {f"{name}.{key}": own for key, own in outputs(name, mien.load(FOLDER / f"{name}.mien")).items()}
    for name in SAMPLERS:
        found = sampler_outputs(name, mien.load(STORED / f"{name}.mien"))
        stored |= {f"{name}.{key}": own for key, own in found.items()}
    np.savez_compressed(FOLDER / "outputs.npz", **stored)

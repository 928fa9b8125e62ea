"""Wrote the models in readers.v1 with the first release, and what it read with each. Never run it over them again."""

from pathlib import Path

import numpy as np

import mien
from tests.simulated import quick

CASES, FOLDER = Path(__file__).parents[1] / "cases", Path(__file__).parent / "readers.v1"
SOURCES = {
    "time_with_unit": "times/name_with_unit.csv",
    "second_clock": "tables/second_clock.csv",
    "row_id": "tables/row_id.csv",
    "headerless": "tables/headerless_label.csv",
    "packed_dates": "times/packed_minutes.csv",
    "business_days": "times/bdays.csv",
    "travel_joint": "motion/travel_joint",
    "pedal": "music/pedal.mid",
}


def outputs(model, source):
    data = mien.read_sequences(CASES / source, like=model)
    return np.r_[np.concatenate(data.arrays), np.concatenate(model.predict_next(data))]


if __name__ == "__main__":
    FOLDER.mkdir()
    found = {}
    for name, source in SOURCES.items():
        options = {"coupled": False, "order": 1, "autoregressive": False if name == "pedal" else "shared"}
        model = quick(n_hidden=1, max_steps=2, **options).fit(mien.read_sequences(CASES / source))
        model.save(FOLDER / f"{name}.mien")
        found[name] = outputs(model, source)
    np.savez_compressed(FOLDER / "outputs.npz", **found)

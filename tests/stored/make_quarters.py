"""Wrote quarters.v1.* with the first release, which took quarters for months. Never run it over them again."""

from pathlib import Path

import numpy as np
import pandas as pd

import mien

FOLDER = Path(__file__).parent


def write_table(path):
    count = np.arange(24)
    pd.DataFrame({"year": 2000 + count // 4, "quarter": 1 + count % 4, "sales": np.sin(count)}).to_csv(
        path, index=False
    )
    return path


if __name__ == "__main__":
    table = write_table(FOLDER / "quarters.csv")
    data = mien.read_sequences(table, time=["year", "quarter"])
    model = mien.SequenceModel(1, order=1, max_steps=2, random_state=0, progress=False).fit(data)
    model.save(FOLDER / "quarters.v1.mien")
    data = mien.read_sequences(table, like=model)
    np.save(FOLDER / "quarters.v1.npy", np.c_[data[0], model.predict_next(data)[0]])
    table.unlink()

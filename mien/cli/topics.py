from pathlib import Path

import mien
from mien.cli import common
from mien.cli.common import PICTURES, TABLES, Data, Force, Model, Reading


def topics(model: Model, data: Data, /, *, out: Path, force: Force = False, reading: Reading | None = None) -> None:
    """For word counts: print each hidden unit's top words, and write its use over time.

    Example: mien topics words.mien speeches --out topics.png

    Args:
        out: A picture, or a table with a row for each frame and a column for each unit.
    """
    import numpy as np
    import pandas as pd

    from mien.data.sequences import frame_index

    common.check_output(out, (*TABLES, *PICTURES), model, *common.sources(data, reading))
    fitted = common.sequence_model(model)
    sequences = common.read(data, reading, fitted)
    words = mien.diagnostics.top_words(fitted)
    if out.suffix.lower() in TABLES:
        use = np.concatenate(fitted.transform(sequences))[:, : len(words)].round(3)
        table = pd.DataFrame(use, columns=[f"{unit}: {' '.join(row[:4])}" for unit, row in words.iterrows()])
        index = frame_index(sequences)
        times = index.get("time", index["frame"]).rename("time")
        common.save_table(out, pd.concat([index["id"], times, table], axis=1), force)
    else:
        common.save_picture(out, mien.plots.topics, fitted, sequences)
    for unit, row in words.iterrows():
        print(f"{unit:3}  {' '.join(row)}")

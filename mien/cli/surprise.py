from pathlib import Path

import mien
from mien.cli import common
from mien.cli.common import PICTURES, TABLES, Data, Device, Force, Model, Reading


def surprise(
    model: Model,
    data: Data,
    /,
    *,
    out: Path,
    force: Force = False,
    spans: bool = False,
    false_alarms: float = 0.001,
    reading: Reading | None = None,
    device: Device = "cpu",
) -> None:
    """Find spikes, shifts, drifts, changes of spread and stuck sensors, and score each frame by -log p.

    Example: mien surprise m.mien today.csv --out surprise.csv

    Args:
        out: A table with the columns id, time, surprise, channel and flagged; or .png for a picture.
        spans: Write a row for each alarm, with its start, end, kind and channel.
        false_alarms: The share of ordinary frames that may be flagged.
    """
    import numpy as np
    import pandas as pd

    from mien.data.sequences import frame_index

    common.check_output(out, (*TABLES, *PICTURES), model, *common.sources(data, reading))
    fitted = common.load(model, "SequenceModel", "CauseModel", device=device)
    sequences = common.read(data, reading, fitted)
    if out.suffix.lower() in PICTURES:
        worst = 0
        if len(sequences) > 1 and len(alarms := fitted.alarms(sequences, false_alarms=false_alarms)):
            worst = sequences.ids.index(alarms["id"].mode()[0])
        common.save_picture(out, mien.plots.surprise, fitted, sequences[[worst]], false_alarms=false_alarms)
        which = f": sequence {sequences.ids[worst]}" if len(sequences) > 1 else ""
        print(f"wrote {out}{which}")
    elif spans:
        alarms = fitted.alarms(sequences, false_alarms=false_alarms)
        common.save_table(out, alarms, force)
        print(f"wrote {out}: {len(alarms):,} alarms")
    else:
        common.check_rows(out, sequences.lengths.sum())
        table = pd.concat(fitted.surprise(sequences, as_frame=True, false_alarms=false_alarms), ignore_index=True)
        index = frame_index(sequences)
        is_seen = np.concatenate([~np.isnan(array).all(1) for array in sequences])
        times = index.get("time", index["frame"])
        table = table.assign(channel=table["channel"].where(is_seen))
        common.save_table(out, pd.concat([index["id"], times.rename("time"), table], axis=1), force)
        print(f"wrote {out}: {table['flagged'].sum():,} of {len(table):,} frames are flagged")

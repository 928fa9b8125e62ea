from pathlib import Path

from mien.cli import common
from mien.cli.common import (
    PICTURES,
    TABLES,
    Data,
    Device,
    Force,
    Model,
    Reading,
    save_table,
)


def surprise(
    model: Model,
    data: Data,
    /,
    *,
    out: Path,
    force: Force = False,
    false_alarms: float = 0.001,
    reading: Reading | None = None,
    device: Device = "cpu",
) -> None:
    """Find what is unusual: score each frame by -log p given its past, and name the channel most to blame.

    Example: mien surprise m.mien today.csv --out surprise.csv

    Args:
        out: A table with the columns id, time, surprise, channel and flagged; or .png for a picture.
        false_alarms: The share of ordinary frames that may be flagged, judged on data held out in training.
    """
    import numpy as np
    import pandas as pd

    from mien.data.sequences import frame_index
    from mien.estimators.data_frames import Given
    from mien.prediction.surprise import percentiles, threshold

    common.check_output(out, (*TABLES, *PICTURES), model, *common.sources(data, reading))
    fitted = common.load(model, "SequenceModel", "CauseModel", device=device)
    sequences = common.read(data, reading, fitted)
    common.check_rows(out, sequences.lengths.sum())
    tables: list[pd.DataFrame] = fitted.surprise(sequences, as_frame=True)
    table, usual = pd.concat(tables, ignore_index=True), fitted.fitted_.tuning.usual_surprise
    if not usual:
        common.say("note: the model has no held-out frames to judge by, so frames are compared with each other")
        usual = percentiles(table["surprise"].to_numpy())
    limit, index = threshold(usual, false_alarms) if usual else np.inf, frame_index(sequences)
    # A first frame has no past, and a gap has no value, so neither can be compared with the others.
    # Around a local level, the second frame has no spread yet either.
    seen = np.concatenate([~np.isnan(array).all(1) for array in sequences])
    flagged = (table["surprise"] > limit) & (index["frame"] > int(fitted.pair_.shape.clipped)) & seen
    if out.suffix.lower() in PICTURES:
        worst = int(np.argmax([own["surprise"].to_numpy()[1:].max(initial=-np.inf) for own in tables]))
        from mien.plots import series

        common.save_picture(out, series.alarms, Given(sequences[worst : worst + 1]), tables[worst], limit)
    else:
        table = table.assign(channel=table["channel"].where(seen), flagged=flagged)
        save_table(
            out, pd.concat([index["id"], index.get("time", index["frame"]).rename("time"), table], axis=1), force
        )
    print(f"wrote {out}: {flagged.sum():,} of {len(table):,} frames are flagged, above {limit:.1f} nats")

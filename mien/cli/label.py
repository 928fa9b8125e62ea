from pathlib import Path
from typing import Any

import mien
from mien.cli.common import (
    PICTURES,
    TABLES,
    Data,
    Device,
    Force,
    Model,
    Reading,
    check_output,
    check_rows,
    read_source,
    save_picture,
    save_table,
    sequence_model,
    sources,
)
from mien.errors import InputError


def label(
    model: Model,
    data: Data,
    /,
    *,
    out: Path,
    force: Force = False,
    per_frame: bool = False,
    spans: bool = False,
    reading: Reading | None = None,
    device: Device = "cpu",
) -> None:
    """Label each sequence, each bout or each frame, with a probability.

    Example: mien label m.mien new.csv --spans --out labels.csv

    Args:
        out: A table with the columns id, label and probability, or a picture of the first sequence.
        per_frame: A row for each frame, with its frame and time too.
        spans: A row for each bout, with its start, end, label and confidence.
    """
    import numpy as np
    import pandas as pd

    from mien.data.sequences import frame_index

    check_output(out, (*TABLES, *PICTURES), model, *sources(data, reading))
    fitted = sequence_model(model, device)
    sequences = read_source(data, reading, fitted).sequences
    if out.suffix.lower() in PICTURES:
        save_picture(out, mien.plots.regimes, fitted, sequences)
        print(f"wrote {out}")
        return
    if spans:
        if per_frame:
            raise InputError("give either --spans or --per-frame")
        found = pd.DataFrame(fitted.segment(sequences, as_spans=True)).round({"confidence": 4})
        save_table(out, found, force)
        print(f"wrote {out}: {len(found):,} bouts", _summary(found), sep="\n")
        return
    check_rows(out, sequences.lengths.sum() if per_frame else len(sequences))
    if per_frame:
        chances, table = np.concatenate(fitted.segment_proba(sequences)), frame_index(sequences)
    else:
        chances, table = fitted.predict_proba(sequences), pd.DataFrame({"id": sequences.ids})
    save_table(out, table.assign(label=fitted.classes_[chances.argmax(1)], probability=chances.max(1).round(4)), force)
    print(f"wrote {out}: {len(table):,} rows")


def _summary(bouts: Any) -> str:
    """Each label's count and durations, in the units of the table."""
    import pandas as pd

    ends = bouts[["start", "end"]]
    if ends["start"].dtype.kind not in "fiuM":
        is_dated = ends["start"].str.contains("-|Q").any()
        ends = ends.apply(lambda own: pd.to_datetime(own, utc=True) if is_dated else pd.to_timedelta(own))
    durations = (ends["end"] - ends["start"]).groupby(bouts["label"])
    return durations.agg(bouts="count", median="median", total="sum").to_string(float_format="{:.6g}".format)

from pathlib import Path
from typing import Any

import mien
from mien.cli import common
from mien.cli.bouts import save_bouts
from mien.cli.common import PICTURES, TABLES, Data, Device, Force, Model, Reading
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
    audacity: bool = False,
    reading: Reading | None = None,
    device: Device = "cpu",
) -> None:
    """Label each sequence, each bout or each frame, with a probability.

    Example: mien label m.mien new.csv --spans --out labels.csv

    Args:
        out: A table with the columns id, label and probability, or a picture. A name that ends in .eaf
            gives the bouts for ELAN, in a folder of that name if there are several recordings.
        per_frame: A row for each frame, with its frame and time too.
        spans: A row for each bout, with its start, end, label and confidence.
        audacity: Write the bouts as Audacity's labels.
    """
    import numpy as np
    import pandas as pd

    from mien.data.sequences import frame_index

    common.check_output(out, (*TABLES, *PICTURES, ".eaf"), model, *common.sources(data, reading))
    fitted = common.load(model, "Labeller", "SequenceModel", device=device)
    sequences = common.read_source(data, reading, fitted).sequences
    if spans and per_frame:
        raise InputError("give either --spans or --per-frame")
    if out.suffix.lower() in PICTURES:
        draw = mien.plots.ethogram if len(sequences) > 1 or sequences.classes else mien.plots.regimes
        common.save_picture(out, draw, fitted, sequences)
        print(f"wrote {out}")
        return
    if spans or audacity or out.suffix.lower() == ".eaf":
        bouts = pd.DataFrame(fitted.segment(sequences, as_spans=True)).round({"confidence": 4})
        save_bouts(out, bouts, sequences, force, audacity)
        print(f"wrote {out}: {len(bouts):,} bouts", _summary(bouts), sep="\n")
        return
    common.check_rows(out, sequences.lengths.sum() if per_frame else len(sequences))
    if per_frame:
        table = frame_index(sequences).assign(label=np.concatenate(fitted.segment(sequences)))
        chances = np.concatenate(fitted.segment_proba(sequences))
        # The chances of a network's classes each hold a share of that of "other".
        is_apart = (table["label"] == "other") & ("other" not in fitted.classes_.tolist())
        sureness = np.where(is_apart, chances.min(1) * chances.shape[1], chances.max(1))
        table["probability"] = np.where(table["label"].isna(), np.nan, sureness.round(4))
    else:
        chances = fitted.predict_proba(sequences)
        table = pd.DataFrame({"id": sequences.ids, "label": fitted.classes_[chances.argmax(1)]})
        table["probability"] = chances.max(1).round(4)
    common.save_table(out, table, force)
    print(f"wrote {out}: {len(table):,} rows")


def _summary(bouts: Any) -> str:
    """Each label's count and durations, in the units of the table."""
    import pandas as pd

    ends = bouts[["start", "end"]]
    if ends["start"].dtype.kind not in "fiuM":
        is_dated = ends["start"].str.contains("-|Q").any()
        ends = ends.apply(lambda column: pd.to_datetime(column, utc=True) if is_dated else pd.to_timedelta(column))
    durations = (ends["end"] - ends["start"]).groupby(bouts["label"])
    return durations.agg(bouts="count", median="median", total="sum").to_string(float_format="{:.6g}".format)

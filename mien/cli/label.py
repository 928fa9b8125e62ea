from pathlib import Path

from mien.cli.common import TABLES, Reading, check_output, read, sequence_model


def label(
    model: Path,
    data: Path,
    /,
    *,
    out: Path,
    per_frame: bool = False,
    reading: Reading | None = None,
    device: str = "cpu",
) -> None:
    """Label each sequence, or each frame, with a probability.

    Args:
        out: A table with the columns id, label and probability.
        per_frame: A row for each frame, with its frame and time too.
    """
    import numpy as np
    import pandas as pd

    from mien.io.grid import write_table

    check_output(out, TABLES, model, data)
    fitted = sequence_model(model, device)
    sequences = read(data, reading, fitted)
    if per_frame:
        chances = np.concatenate(fitted.segment_proba(sequences))
        table = pd.DataFrame(
            {
                "id": np.repeat(sequences.ids, sequences.lengths),
                "frame": np.concatenate([np.arange(n) for n in sequences.lengths]),
            }
        )
        if sequences.times:
            table["time"] = np.concatenate(sequences.times)
    else:
        chances, table = fitted.predict_proba(sequences), pd.DataFrame({"id": sequences.ids})
    write_table(out, table.assign(label=fitted.classes_[chances.argmax(1)], probability=chances.max(1).round(4)))
    print(f"wrote {out}: {len(table):,} rows")

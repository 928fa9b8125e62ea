from pathlib import Path

import mien
from mien.cli.bouts import save_bouts
from mien.cli.common import (
    TABLES,
    Data,
    Device,
    Force,
    Model,
    Reading,
    check_output,
    load,
    read,
    read_source,
    sources,
)


def suggest(
    model: Model,
    data: Data,
    /,
    *,
    out: Path,
    force: Force = False,
    count: int = 10,
    reading: Reading | None = None,
    device: Device = "cpu",
) -> None:
    """Find the stretches that are most worth labelling next. Give --labels to skip those that are marked.

    Example: mien suggest m.mien recordings.csv --labels bouts.csv --out label_these.csv

    Args:
        out: A table of spans with an empty label column, to fill in and add to your own. Write other for a false find.
        count: How many stretches.
    """

    check_output(out, TABLES, model, *sources(data, reading))
    fitted = load(model, "Labeller", "SequenceModel", device=device)
    sequences = (
        read_source(data, reading, fitted).sequences
        if isinstance(fitted, mien.Labeller) or fitted.fitted_.labeller
        else read(data, reading, fitted)
    )
    table = fitted.suggest(sequences, count)
    save_bouts(out, table, sequences, force)
    print(f"wrote {out}: {len(table):,} stretches")

from pathlib import Path

from mien.cli.common import (
    TABLES,
    Data,
    Device,
    Force,
    Model,
    Reading,
    check_output,
    read,
    save_table,
    sequence_model,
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
        out: A table of spans with an empty label column, to fill in and add to your own.
        count: How many stretches.
    """

    check_output(out, TABLES, model, *sources(data, reading))
    fitted = sequence_model(model, device)
    table = fitted.suggest(read(data, reading, fitted), count)
    save_table(out, table, force)
    print(f"wrote {out}: {len(table):,} stretches")

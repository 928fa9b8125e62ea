from pathlib import Path

import mien
from mien.cli import common
from mien.cli.bouts import save_bouts
from mien.cli.common import TABLES, Data, Device, Force, Model, Reading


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

    common.check_output(out, TABLES, model, *common.sources(data, reading))
    fitted = common.load(model, "Labeller", "SequenceModel", device=device)
    sequences = common.read_source(data, reading, fitted).sequences
    if not isinstance(fitted, mien.Labeller) and not fitted.fitted_.labeller:
        sequences = common.known_to(fitted, sequences)
    table = fitted.suggest(sequences, count)
    save_bouts(out, table, sequences, force)
    print(f"wrote {out}: {len(table):,} stretches")

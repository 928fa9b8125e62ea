from dataclasses import replace
from pathlib import Path

from mien.cli import common
from mien.cli.common import TABLES, Data, Device, Model, Reading
from mien.io import formats


def impute(model: Model, data: Data, /, *, out: Path, reading: Reading | None = None, device: Device = "cpu") -> None:
    """Fill the gaps. A table comes back as it was, with only its empty cells changed.

    Example: mien impute m.mien new.csv --out filled.csv

    Args:
        out: A table, or .npz or .npy for arrays.
    """
    import numpy as np

    from mien.io.tables.filling import write_filled, write_joined
    from mien.io.writing import write_all

    common.check_output(out, formats.writable(formats.TABLE, formats.ARRAY), model, *common.sources(data, reading))
    fitted = common.sequence_model(model, device)
    source, notes = common.read_source(data, reading, fitted), list[str]()
    common.check_rows(out, source.sequences.lengths.sum())
    filled = replace(source.sequences, arrays=fitted.impute(common.known_to(fitted, source.sequences)))
    count = sum(int(np.isnan(array).sum()) for array in source.sequences)
    if out.suffix.lower() not in TABLES:
        write_all(out, filled)
    elif source.table and data.is_file():
        count = write_filled(out, source.table, filled.arrays, notes)
    else:
        write_joined(out, filled, source.table)
    common.say_notes(notes)
    print(f"wrote {out}: {count:,} cells filled")

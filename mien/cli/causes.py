from pathlib import Path

import mien
from mien.cli import common
from mien.cli.common import PICTURES, TABLES, Data, Force, Model, Reading


def causes(
    model: Model, data: Data, /, *, out: Path, force: Force = False, spans: bool = False, reading: Reading | None = None
) -> None:
    """Show when each hidden cause is on.

    Example: mien causes c.mien pressures.csv --out causes.png

    Args:
        out: A picture, or a table with each frame's id, its time, and each cause's chance of being on.
        spans: Write a row for each stretch in which a cause is on.
    """
    import numpy as np

    from mien.data.sequences import frame_index

    common.check_output(out, (*TABLES, *PICTURES), model, *common.sources(data, reading))
    fitted = common.load(model, "CauseModel")
    sequences = common.read_source(data, reading, fitted).sequences
    if out.suffix.lower() in PICTURES:
        common.save_picture(out, mien.plots.causes, fitted, sequences)
    elif spans:
        common.save_table(out, fitted.spans(sequences).round({"confidence": 3}), force)
    else:
        common.check_outside(out, data, force)
        common.check_rows(out, sequences.lengths.sum())
        table = frame_index(sequences)
        table[list(map(str, fitted.causes_.index))] = np.concatenate(fitted.transform(sequences)).round(3)
        common.save_table(out, table, force)
    print(f"wrote {out}", described(fitted), sep="\n")


def described(model: "mien.CauseModel") -> str:
    if not model.n_causes_:
        return "No cause found: nothing in the data switches on and off by more than chance."
    return model.causes_.to_string(float_format="{:.3g}".format)

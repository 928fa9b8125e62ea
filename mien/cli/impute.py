from dataclasses import replace
from pathlib import Path

from mien.cli.common import TABLES, Reading, check_output, read_with_table, sequence_model


def impute(model: Path, data: Path, /, *, out: Path, reading: Reading | None = None, device: str = "cpu") -> None:
    """Fill the gaps. A table comes back as it was, with only its empty cells changed.

    Args:
        out: A table, or .npz or .npy for arrays.
    """
    import numpy as np

    from mien.io.writing import write_all

    check_output(out, (*TABLES, ".txt", ".npz", ".npy"), model, data)
    fitted = sequence_model(model, device)
    sequences, table = read_with_table(data, reading, fitted)
    filled = fitted.impute(sequences)
    if table and data.is_file() and out.suffix.lower() not in (".npz", ".npy"):
        count = table.write_filled(out, filled)
    else:
        write_all(out, replace(sequences, arrays=filled))
        count = sum(int(np.isnan(array).sum()) for array in sequences)
    print(f"wrote {out}: {count:,} cells filled")

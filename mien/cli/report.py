from pathlib import Path

import mien
from mien.cli.codes import read_for
from mien.cli.common import Reading, check_output, read


def report(model: Path, data: Path, /, *, out: Path, reading: Reading | None = None, device: str = "cpu") -> None:
    """Write one HTML page that says how good a model is on this data, with the figures behind it."""
    check_output(out, (".html", ".htm"), model, data)
    fitted = mien.load(model, device)
    found = (
        read(data, reading, fitted)
        if isinstance(fitted, mien.SequenceModel)
        else read_for(fitted, data, reading.labels if reading else None)
    )
    mien.plots.report(fitted, found, out, f"{model.name} on {data.name}")
    print(f"wrote {out}")

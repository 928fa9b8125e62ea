from pathlib import Path

import mien
from mien.cli.codes.data import code_sources, read_for
from mien.cli.common import Device, Model, Reading, check_output, read, sources


def report(model: Model, data: Path, /, *, out: Path, reading: Reading | None = None, device: Device = "cpu") -> None:
    """Write one HTML page that says how good a model is on this data, with the figures behind it."""
    fitted = mien.load(model, device)
    if isinstance(fitted, mien.SequenceModel):
        check_output(out, (".html", ".htm"), model, *sources(data, reading))
        found = read(data, reading, fitted)
    else:
        check_output(out, (".html", ".htm"), model, *code_sources(data, reading))
        found = read_for(fitted, data, reading)
    mien.plots.report(fitted, found, out, f"{model.name} on {data.name}")
    print(f"wrote {out}")

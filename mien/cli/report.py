from pathlib import Path

import mien
from mien.cli.codes.data import code_sources, read_for
from mien.cli.common import Device, Model, Reading, check_output, read, sources
from mien.errors import InputError


def report(
    model: Model,
    data: Path,
    /,
    *,
    out: Path,
    horizon: int | None = None,
    reading: Reading | None = None,
    device: Device = "cpu",
) -> None:
    """Write one HTML page that says how good a model is on this data, with the figures behind it.

    Example: mien report walks.mien new_walks --out report.html

    Args:
        data: A file or a folder of what the model reads.
        out: The page to write.
        horizon: Frames ahead for the backtest of forecasts.
    """
    fitted = mien.load(model, device)
    if isinstance(fitted, mien.CauseModel | mien.Stream):
        raise InputError(f"{model} has no report; for causes, draw them with mien causes")
    if isinstance(fitted, mien.SequenceModel | mien.Labeller):
        check_output(out, (".html", ".htm"), model, *sources(data, reading))
        items = read(data, reading, fitted)
    else:
        check_output(out, (".html", ".htm"), model, *code_sources(data, reading))
        items = read_for(fitted, data, reading)
    mien.plots.report(fitted, items, out, f"{model.name} on {data.name}", horizon=horizon)
    print(f"wrote {out}")

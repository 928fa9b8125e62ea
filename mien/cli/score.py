import math
from dataclasses import replace
from json import dumps

import mien
from mien.cli.common import Data, Device, Model, Reading, load, read


def score(
    model: Model,
    data: Data,
    /,
    *,
    horizon: int | None = None,
    reading: Reading | None = None,
    json: bool = False,
    device: Device = "cpu",
) -> None:
    """Score a model on data, beside simple baselines. Rows that it was fitted on never count.

    Example: mien score m.mien load.csv --horizon 96

    Args:
        horizon: Also forecast this many frames ahead, from many origins in the last 30% of the data.
        json: Print the figures as JSON.
    """
    from mien.diagnostics.baselines import judged
    from mien.diagnostics.unseen import fair_trial

    kinds = ["SequenceModel", "Labeller"] if horizon is None else ["SequenceModel"]
    fitted = load(model, *kinds, device=device)
    sequences = read(data, reading, fitted)
    trial = fair_trial(fitted, sequences, horizon or 1)
    tested = None if horizon is None else replace(mien.diagnostics.backtest(trial.model, sequences, horizon), note="")
    result = judged(trial, sequences)
    if json:
        if tested:
            figures = vars(tested).items()
            result["backtest"] = {name: value for name, value in figures if name not in ("by_step", "note")}
        lacking = [key for key, value in result.items() if isinstance(value, float) and not math.isfinite(value)]
        print(dumps(result | dict.fromkeys(lacking), indent=2))
        return
    print(f"{result['sequences']:,} sequences, {result['frames']:,} frames")
    if "score" in result:
        print(f"log-likelihood  {result['score']:.3f} nats a frame, of which the units add {result['units_add']:.3f}")
    for key, title, form in (
        ("prediction_error", "squared error of the next frame", ".4g"),
        ("label_accuracy", "labels right", ".1%"),
    ):
        if key in result:
            print(title, *(f"  {name:22}{value:{form}}" for name, value in result[key].items()), sep="\n")
    if "f1" in result:
        import pandas as pd

        counts = {f"bouts: {name}": counts for name, counts in result.get("bouts", {}).items()}
        print("F1 of each class", pd.DataFrame(result["f1"] | counts).to_string(float_format="{:.2f}".format), sep="\n")
    print(*result["verdict"], sep="\n")
    if tested:
        print(tested)
    print(f"Baselines are cross-validated on this data. {trial.note}".strip())

from collections import Counter

import mien
from mien.cli.common import Data, Reading, read

MOST_RANGES = 24


def inspect(data: Data, /, *, reading: Reading | None = None) -> None:
    """Show what was understood of a file or folder: sequences, times, labels, gaps and each channel's range.

    Of a model file, it shows what the fit chose, and why.

    Example: mien inspect recordings.csv --id sequence
    """
    import numpy as np

    from mien.data.sequences import time_axis
    from mien.data.summary import Summary, natural_emission
    from mien.data.time_axis import Times
    from mien.io.options import listed
    from mien.storage.model_file import is_model

    if data.is_file() and is_model(data):
        model = mien.load(data)
        print(type(model).__name__, getattr(model, "plan_", model), sep="\n")
        return
    sequences = read(data, reading)
    summary = Summary(sequences)
    lengths = sequences.lengths
    layout = sequences.layout
    frames: Counter = Counter()
    for labels, length in zip(sequences.labels, lengths):
        frames.update(labels if isinstance(labels, np.ndarray) else {labels: int(length)})
    gaps = (lengths.sum() - summary.count).astype(int)
    columns = sequences.columns
    rate = f", {layout.frame_rate:g} frames a second" if layout.frame_rate else ""
    emission = natural_emission(summary, layout.kind, is_dated=sequences.is_dated)
    print(f"kind       {layout.kind}, {emission} values{rate}")
    print(f"sequences  {len(sequences):,}: {listed(sequences.ids)}")
    print(f"frames     {lengths.sum():,}, from {lengths.min():,} to {lengths.max():,} a sequence")
    axis, times = time_axis(sequences)
    if axis:
        ends = Times.joined([part.take(np.array([0, -1])) for part in times])
        first, last = axis.written(ends.take(np.array([ends.values.argmin(), ends.values.argmax()])))
        print(f"time       {' and '.join(layout.details['roles']['time'])}, step {axis.step_text()}, {first} to {last}")
    elif layout.kind == "table":
        print("time       no column; each row is a step")
    print(f"channels   {len(columns):,}, {(summary.deviation == 0).sum()} of them constant: {listed(columns)}")
    if layout.kind == "motion":
        print(f"up         {'XYZ'[layout.details['up']]}")
    if layout.covariates:
        print(f"covariates {listed(layout.covariates)}")
    counts = [f"{label} ({frames[label]:,} frames)" for label in sequences.classes]
    print(f"labels     {len(counts)}: {listed(counts, 20) or 'none'}")
    print(f"unlabelled {frames[None]:,} frames")
    print(f"gaps       {gaps.sum():,} cells ({gaps.sum() / lengths.sum() / len(columns):.1%})")
    shown = columns if layout.kind == "table" and len(columns) <= 10 * MOST_RANGES else columns[:MOST_RANGES]
    width = max(map(len, shown))
    print(f"ranges     {'' if shown == columns else f'of the first {len(shown)} channels'}")
    for name, low, high, count in zip(shown, summary.low, summary.high, gaps):
        remark = f", {count:,} gap(s)" if count else ""
        print(f"  {name:{width}}  {low:.10g} to {high:.10g}{remark}")

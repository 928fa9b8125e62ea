from pathlib import Path

from mien.cli.common import (
    TABLES,
    Data,
    Device,
    Model,
    Reading,
    Seed,
    check_output,
    check_rows,
    read,
    sequence_model,
    sources,
)

QUANTILES = (5, 25, 50, 75, 95)


def forecast(
    model: Model,
    data: Data,
    /,
    *,
    steps: int,
    out: Path,
    draws: int = 200,
    seed: Seed = 0,
    reading: Reading | None = None,
    device: Device = "cpu",
) -> None:
    """Forecast each sequence, as a mean and quantiles for every step and channel.

    Args:
        steps: How many frames ahead.
        out: A table with the columns id, step, channel, mean and q05 to q95.
    """
    import numpy as np
    import pandas as pd

    from mien.data.sequences import time_axis
    from mien.data.time_axis import Times
    from mien.io.tables import write_table

    check_output(out, TABLES, model, *sources(data, reading))
    fitted = sequence_model(model, device)
    sequences = read(data, reading, fitted)
    check_rows(out, len(sequences) * steps * sequences.n_channels)
    futures = fitted.forecast(sequences, steps, n_draws=draws, random_state=seed)
    ahead, (axis, times) = np.arange(1, steps + 1), time_axis(sequences)
    table = pd.MultiIndex.from_product(
        [sequences.ids, ahead, sequences.columns], names=["id", "step", "channel"]
    ).to_frame(index=False)
    if axis:
        future = Times.joined([axis.after(own.take(slice(-1, None)), ahead) for own in times])
        table.insert(2, "time", axis.written(future).repeat(sequences.n_channels))
    quantiles = {
        f"q{level:02}": values.ravel() for level, values in zip(QUANTILES, np.percentile(futures, QUANTILES, axis=1))
    }
    write_table(out, table.assign(mean=futures.mean(1).ravel(), **quantiles))
    print(f"wrote {out}: {len(table):,} rows")

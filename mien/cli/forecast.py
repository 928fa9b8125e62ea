from pathlib import Path

from mien.cli.common import TABLES, Reading, check_output, read, sequence_model

QUANTILES = (5, 25, 50, 75, 95)


def forecast(
    model: Path,
    data: Path,
    /,
    *,
    steps: int,
    out: Path,
    draws: int = 200,
    seed: int = 0,
    reading: Reading | None = None,
    device: str = "cpu",
) -> None:
    """Forecast each sequence, as a mean and quantiles for every step and channel.

    Args:
        steps: How many frames ahead.
        out: A table with the columns id, step, channel, mean and q05 to q95.
    """
    import numpy as np
    import pandas as pd

    from mien.data.clock import Clock
    from mien.io.grid import write_table

    check_output(out, TABLES, model, data)
    fitted = sequence_model(model, device)
    sequences = read(data, reading, fitted)
    futures = fitted.forecast(sequences, steps, n_draws=draws, random_state=seed)
    ahead = np.arange(1, steps + 1)
    table = pd.MultiIndex.from_product(
        [sequences.ids, ahead, fitted._fitted.schema.columns], names=["id", "step", "channel"]
    ).to_frame(index=False)
    if sequences.times and (clock := sequences.layout.details.get("clock")):
        table.insert(
            2,
            "time",
            np.concatenate([Clock(*clock).after(times[-1], ahead) for times in sequences.times]).repeat(
                sequences.n_channels
            ),
        )
    quantiles = {
        f"q{level:02}": values.ravel() for level, values in zip(QUANTILES, np.percentile(futures, QUANTILES, axis=1))
    }
    write_table(out, table.assign(mean=futures.mean(1).ravel(), **quantiles))
    print(f"wrote {out}: {len(table):,} rows")

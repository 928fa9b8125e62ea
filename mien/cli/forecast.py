from pathlib import Path
from typing import TYPE_CHECKING

from mien.cli import common
from mien.cli.common import PICTURES, TABLES, Data, Device, Force, Model, Reading, Seed
from mien.errors import InputError

if TYPE_CHECKING:
    from mien.io.reading import Source


def forecast(
    model: Model,
    data: Data,
    /,
    *,
    steps: int,
    out: Path,
    force: Force = False,
    draws: int = 200,
    future: Path | None = None,
    channel: list[str] | None = None,
    series: str | None = None,
    quantile: list[float] | None = None,
    total: bool = False,
    total_by: str | None = None,
    seed: Seed = 0,
    reading: Reading | None = None,
    device: Device = "cpu",
) -> None:
    """Forecast each sequence, as a mean and quantiles for every step and channel.

    Example: mien forecast m.mien load.csv --steps 96 --out next.png

    Args:
        steps: How many frames ahead.
        out: A table with the columns id, step, channel, mean and q05 to q95; or .png for a picture.
        draws: How many continuations the quantiles come from.
        future: A table of the covariates' known values, with a row for each step.
        channel: A channel to draw in the picture. Repeat for several.
        series: The id of the sequence to draw. The default is the first.
        quantile: A share such as 0.9, for a table. Repeat for several.
        total: Forecast the sum over all ids.
        total_by: Forecast a sum for each value of this column, such as region.
    """
    import numpy as np
    import pandas as pd

    from mien.data.sequences import row_of, time_axis
    from mien.data.time_axis import Times
    from mien.io.data_frames import QUANTILES, Given, checked_quantiles, statistics
    from mien.io.tables.future import read_future
    from mien.series.totals import past_totals

    common.check_output(out, (*TABLES, *PICTURES), model, future, *common.sources(data, reading))
    is_picture = out.suffix.lower() in PICTURES
    quantiles = checked_quantiles(quantile or QUANTILES)
    if (channel or series) and not is_picture:
        raise InputError("--channel and --series choose what a picture shows; a table has every one")
    if quantile and is_picture:
        raise InputError("--quantile chooses a table's columns; a picture shows the 50% and 90% intervals")
    fitted = common.sequence_model(model, device)
    source = common.read_source(data, reading, fitted)
    sequences = common.known_to(fitted, source.sequences)
    groups = ["total"] * len(sequences) if total else []
    if total_by:
        groups = _groups(source, total_by)
    if is_picture and not groups:
        sequences = sequences[[row_of(sequences, series)]]
    n_sequences = len(set(groups)) or len(source.sequences)
    common.check_rows(out, (len(set(groups)) or len(sequences)) * steps * sequences.n_channels)
    known = future and read_future(future, sequences, steps)
    options = {"future_covariates": known, "random_state": seed, "total": groups or False}
    futures = np.asarray(fitted.forecast(sequences, steps, None, draws, **options))  # type: ignore[arg-type]
    if groups:
        sequences = past_totals(sequences, groups)
        rows = [row_of(sequences, series)] if is_picture else list(range(len(sequences)))
        sequences = sequences[rows]
        futures = futures[rows]
    if is_picture:
        from mien.plots.series import fan

        common.save_picture(out, fan, Given(sequences), futures[0], channels=channel)
        which = f": sequence {sequences.ids[0]} of {n_sequences}" if n_sequences > 1 else ""
        print(f"wrote {out}{which}")
        return
    ahead = np.arange(1, steps + 1)
    axis, times = time_axis(sequences)
    index = pd.MultiIndex.from_product([sequences.ids, ahead, sequences.columns], names=["id", "step", "channel"])
    table = index.to_frame(index=False)
    if axis:
        coming = Times.joined([axis.after(series.latest, ahead) for series in times])
        table.insert(2, "time", axis.written(coming).repeat(sequences.n_channels))
    summaries = [statistics(draws, quantiles) for draws in futures]
    columns = {name: np.ravel([summary[name] for summary in summaries]) for name in summaries[0]}
    common.save_table(out, table.assign(**columns), force)
    print(f"wrote {out}: {len(table):,} rows")


def _groups(source: "Source", column: str) -> list[str]:
    from mien.io.data_frames import Given
    from mien.series.totals import groups_of, one_each

    if not source.table:
        return groups_of(Given(source.sequences), column)
    cells = (piece.grid.cells[piece.grid.column(column)].iloc[piece.rows] for piece in source.table.pieces)
    return one_each(cells, source.sequences.ids, column)

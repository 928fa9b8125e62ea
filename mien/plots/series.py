"""Pictures of a table over time: its forecast, its filled gaps and its surprise."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib import dates
from matplotlib.axes import Axes

from mien.data.gaps import runs_of
from mien.data.sequences import Covariates, Layout, SequenceData, row_of
from mien.diagnostics import Backtest
from mien.estimators.sequence_model import SequenceModel
from mien.io.data_frames import Given, given
from mien.plots.canvas import DATA, GUIDE, MODEL, axes, plain
from mien.series.alarms.ranges import FALSE_ALARMS

ALARM = "#d9642b"
MOST_CHANNELS, N_DRAWS = 4, 30
MOST_SHADED = 500


def forecast(
    model: SequenceModel,
    sequences: SequenceData,
    n_steps: int,
    ax: Axes | None = None,
    *,
    channels: Sequence[str] | None = None,
    future_covariates: Covariates | pd.DataFrame = None,
    covariates: Covariates = None,
    series: str | int | None = None,
) -> Axes:
    """The end of one sequence, and its forecast's mean with 50% and 90% intervals.

    Args:
        model: A fitted model.
        sequences: (time, channel) each.
        n_steps: Frames ahead.
        ax: Where to draw.
        channels: Their names. The default is the first four.
        future_covariates, covariates: As in `SequenceModel.forecast`.
        series: The id of the sequence to draw. The default is the first.

    Returns:
        The axes, which hold a panel for each channel.
    """
    data = given(sequences, None, covariates, model.layout_)
    row = row_of(data.data, series)
    futures = future_covariates if isinstance(future_covariates, pd.DataFrame | None) else future_covariates[row:][:1]
    draws = model.forecast(data.data[[row]], n_steps, n_draws=400, future_covariates=futures)[0]
    return fan(data, draws, ax, channels, row)


def fan(data: Given, draws: np.ndarray, ax: Axes | None, channels: Sequence[str] | None = None, row: int = 0) -> Axes:
    """The same from (draw, step, channel) values."""
    shown = _chosen(data, channels, np.zeros(data.data.n_channels))
    n_steps = draws.shape[1]
    times = _times(data.index(row).append(data.index_after(row, n_steps)))
    ax, panels = _panels(ax, [data.data.columns[channel] for channel in shown], times, "Forecast")
    before = slice(-max(3 * n_steps, 50), None)
    for panel, channel in zip(panels, shown):
        panel.plot(times[:-n_steps][before], data.data[row][before, channel], color=DATA, lw=0.9)
        _bands(panel, times[-n_steps:], draws[..., channel], draws[..., channel].mean(0))
    return ax


def gaps(
    model: SequenceModel,
    sequences: SequenceData,
    ax: Axes | None = None,
    *,
    channels: Sequence[str] | None = None,
    covariates: Covariates = None,
) -> Axes:
    """The stretch around the longest gap, filled, with 50% and 90% intervals.

    Args:
        model: A fitted model.
        sequences: (time, channel) each. The one with most gaps is drawn.
        ax: Where to draw.
        channels: Their names. The default is the four with most gaps.
        covariates: As in `SequenceModel.fit`.

    Returns:
        The axes, which hold a panel for each channel.
    """
    data = given(sequences, None, covariates, model.layout_)
    row = int(np.argmax([np.isnan(array).sum() for array in data.data]))
    values = np.asarray(data.data[row], float)
    one = data.data[row : row + 1]
    edges = runs_of(np.isnan(values).any(1))
    start, stop = edges[np.diff(edges).argmax()] if len(edges) else (0, 1)
    margin = max(60, 2 * (stop - start))
    near = slice(max(0, start - margin), stop + margin)
    first = max(0, start - margin - 1000)
    one = one.cut([slice(first, stop + margin + 1000)])
    inside = slice(near.start - first, near.stop - first)
    mean = model.impute(one)[0][inside]
    draws = np.asarray(model.impute(one, n_draws=N_DRAWS)[0])[:, inside]
    shown = _chosen(data, channels, np.isnan(values[near]).sum(0))
    times = _times(data.index(row))[near]
    ax, panels = _panels(ax, [data.data.columns[channel] for channel in shown], times, "Filled gaps")
    for panel, channel in zip(panels, shown):
        _bands(panel, times, draws[..., channel], np.asarray(mean)[:, channel])
        panel.plot(times, values[near, channel], color=DATA, lw=1.3)
    return ax


def surprise(
    model: SequenceModel,
    sequences: SequenceData,
    ax: Axes | None = None,
    *,
    channels: Sequence[str] | None = None,
    false_alarms: float = FALSE_ALARMS,
) -> Axes:
    """The first sequence above its surprise, with the alarms shaded.

    Args:
        model: A fitted model.
        sequences: (time, channel) each.
        ax: Where to draw.
        channels: Their names. The default is the three that are most to blame.
        false_alarms: The share of ordinary frames that may be marked.

    Returns:
        The axes, which hold a panel for each channel and one for the surprise.
    """
    data = given(sequences, None, None, model.layout_)
    table = pd.DataFrame(model.surprise(data.data[:1], as_frame=True, false_alarms=false_alarms)[0])
    scores = table["surprise"].to_numpy()
    names = data.data.columns
    times = _times(data.index(0))
    marks = np.array([table["flagged"] & (table["channel"] == name) for name in names])
    shown = _chosen(data, channels, marks.sum(1), MOST_CHANNELS - 1)
    ax, panels = _panels(ax, [*(names[channel] for channel in shown), "nats"], times, "Surprise")
    for panel, channel in zip(panels, shown):
        panel.plot(times, data.data[0][:, channel], color=DATA, lw=0.7)
    panels[-1].plot(times, scores, color=MODEL, lw=0.7)
    for panel, marked in zip(panels, [*marks[shown], marks.any(0)]):
        for start, stop in runs_of(marked)[:MOST_SHADED]:
            panel.axvspan(times[start], times[min(stop, len(times) - 1)], color=ALARM, alpha=0.3, lw=1)
    if scores.max() > (bulk := 10 * max(1, np.abs(np.percentile(scores, [5, 90])).max())):
        panels[-1].set_yscale("symlog", linthresh=10 ** np.ceil(np.log10(bulk / 10)))
    return ax


def errors_by_step(result: Backtest, ax: Axes | None = None) -> Axes:
    ax = axes(ax, title="Forecasts", xlabel="steps ahead", ylabel="squared error, as a share of the variance")
    for (name, errors), colour in zip(result.by_step.items(), (MODEL, GUIDE, ALARM, DATA)):
        ax.plot(errors, color=colour, label=name)
    ax.legend(frameon=False)
    return ax


def _chosen(data: Given, names: Sequence[str] | None, merits: np.ndarray, most: int = MOST_CHANNELS) -> list[int]:
    if names is None:
        return sorted(np.argsort(-merits, kind="stable")[:most])
    wanted = [names] if isinstance(names, str) else list(map(str, names))
    return Layout(columns=tuple(data.data.columns)).places_of(wanted)


def _times(index: pd.Index) -> np.ndarray:
    """Local dates or numbers. Any other index gives the frames' numbers."""
    index = index.to_timestamp() if isinstance(index, pd.PeriodIndex) else index
    if isinstance(index, pd.DatetimeIndex):
        return index.tz_localize(None).to_numpy()
    return index.to_numpy() if index.dtype.kind in "iuf" else np.arange(len(index))


def _panels(ax: Axes | None, names: list[str], times: np.ndarray, title: str) -> tuple[Axes, list[Axes]]:
    ax = axes(ax, title=title)
    panels = list[Axes]()
    ax.set_axis_off()
    for row, name in enumerate(names):
        place = (0, 1 - (row + 1) / len(names), 1, 0.88 / len(names))
        panels.append(axes(ax.inset_axes(place, sharex=panels[0] if panels else None), ylabel=plain(name)[:20]))
        panels[-1].tick_params(labelbottom=row == len(names) - 1, labelsize=8)
    if times.dtype.kind == "M":
        panels[0].xaxis.set_major_locator(locator := dates.AutoDateLocator())
        panels[0].xaxis.set_major_formatter(dates.ConciseDateFormatter(locator, show_offset=False))
    return ax, panels


def _bands(panel: Axes, times: np.ndarray, draws: np.ndarray, mean: np.ndarray) -> None:
    for levels in ([5, 95], [25, 75]):
        panel.fill_between(times, *np.percentile(draws, levels, axis=0), color=MODEL, alpha=0.2, lw=0)
    panel.plot(times, mean, color=MODEL, lw=1.2, marker="." if len(times) < 3 else "")

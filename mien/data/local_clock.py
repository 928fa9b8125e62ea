"""Frames by the clock on the wall, which daily and weekly seasons follow when the clocks change."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from mien.data.sequences import Sequences, time_axis
from mien.data.time_axis import SECOND, TimeAxis, Times

HOUR = 3600


def clock_places(axis: TimeAxis | None, times: Times) -> np.ndarray:
    """Each frame's step on the wall clock. In spring that skips an hour, and in autumn it repeats one."""
    jumps = np.zeros(len(times.values) - 1)
    if axis and axis.unit == "second" and axis.step >= 60:
        if times.offsets is not None:
            jumps = np.diff(times.offsets) / SECOND / axis.step
        else:
            jumps = np.where(np.diff(times.values) / SECOND == axis.step - HOUR, -HOUR / axis.step, 0)
    places = np.r_[0, np.cumsum(1 + np.where(jumps % 1, 0, jumps))].astype(np.int64)
    return places - places.min()


def steps_ahead(axis: TimeAxis | None, last: Times, n_steps: int) -> np.ndarray:
    """For each of the frames after the (1,) `last` time, its step on the wall clock, from 0."""
    if not axis or last.offsets is None:
        return np.arange(n_steps)
    places = clock_places(axis, axis.after(last, np.arange(n_steps + 1)))
    return (places[1:] - places[0] - 1).clip(0)


def on_wall_clock(sequences: Sequences, keep_first: bool = False) -> Sequences:
    """The sequences with a gap for a skipped hour, and the last or first rows of a repeated one."""
    axis, times = time_axis(sequences)
    places = wall_places(sequences)
    if not axis or places is None:
        return sequences
    arrays, clocks, sources = [], [], []
    for array, series, place in zip(sequences, times, places):
        rows = _rows_at(place, keep_first)
        latest = rows[np.maximum.accumulate(np.arange(len(rows)) * (rows >= 0))]
        arrays.append(np.where(rows[:, None] < 0, np.nan, array[latest]))
        clocks.append(series.local[latest] + (np.arange(len(rows)) - place[latest]) * round(axis.step) * SECOND)
        sources.append(latest)
    details = sequences.layout.details | {"clock": list(axis._replace(zone=None))}
    layout = replace(sequences.layout, details=details)
    return replace(sequences.cut(sources), arrays=arrays, times=clocks, offsets=None, layout=layout)


def by_wall_clock(answer: Callable[[Sequences], list[np.ndarray]], sequences: Sequences) -> list[np.ndarray]:
    """(time, ...) results for each sequence, which `answer` finds on the wall clock."""
    places = wall_places(sequences)
    if places is None:
        return answer(sequences)
    results = [result[place] for result, place in zip(answer(on_wall_clock(sequences)), places)]
    if any((np.diff(place) < 1).any() for place in places):
        for result, other, place in zip(results, answer(on_wall_clock(sequences, keep_first=True)), places):
            is_hidden = _rows_at(place, keep_first=False)[place] != np.arange(len(place))
            result[is_hidden] = other[place[is_hidden]]
    return results


def wall_places(sequences: Sequences) -> list[np.ndarray] | None:
    """`clock_places` of each sequence, or None unless the clocks change."""
    axis, times = time_axis(sequences)
    if not axis or axis.unit != "second":
        return None
    places = [clock_places(axis, series) for series in times]
    return places if any((np.diff(place) != 1).any() for place in places) else None


def _rows_at(places: np.ndarray, keep_first: bool) -> np.ndarray:
    """For each step of the wall clock, the row that stands there, or -1."""
    rows = np.full(places.max() + 1, -1)
    order = np.arange(len(places))[:: -1 if keep_first else 1]
    rows[places[order]] = order
    return rows

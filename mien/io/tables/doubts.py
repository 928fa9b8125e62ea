"""One check of what was read. Each doubt names its cause, and the option that settles it."""

import re
from collections.abc import Callable

import numpy as np

from mien.data.time_axis import LARGEST_JITTER, SAMPLED_STEPS, TimeAxis, Times
from mien.errors import InputError, check_limit
from mien.io.options import listed, option
from mien.io.tables.grid import Grid

# Squares of larger values overflow float32, in which the networks compute.
HUGE = 1e19
USUAL_FILLS = re.compile(r"-?9{2,}(\.9+)?|-?3276[78]|65535|-?214748364[78]|4294967295")
MOST_LEADING_ROWS = 5
# The steps between events scatter by about their mean, and those of a jittery clock by under half of it.
UNEVEN, FEWEST_STEPS = 0.55, 8
MOST_SKIPPED = 0.02
# Past this many invented gaps for each row, and a million in all, a time is surely wrong.
MOST_GAPS_A_ROW = 1000


def about_columns(grid: Grid, columns: dict[str, np.ndarray], are_new: bool, has_time: bool) -> list[str]:
    """Doubts about a file's channels, given in the order of its rows. They are not new if a model chose them."""
    rows = grid.cells.index
    notes = fill_values(columns, lambda row: grid.place(rows[row]))
    if count := _far_rows(columns):
        remedy = option("first_row", int(rows[count]))
        if count == 1 and not grid.heading.lines:
            remedy += f", or {option('header', int(rows[0]))}"
        notes.append(
            f"{grid.place(rows[0])}: the first {count} row(s) lie far from all the others; if they are names or "
            f"settings, give {remedy}"
        )
    for name in (name for name in columns if grid.cells[grid.column(name)].dtype.kind not in "fiub"):
        if grid.cells[grid.column(name)].astype(str).str.startswith("<").any():
            notes.append(f"in {name}, took values such as <1 as half their bound")
    if not are_new:
        return notes
    if rising := [name for name, values in columns.items() if _counts_up(values)]:
        notes.append(
            f"the channel(s) {listed(rising)} only count up; if that is a clock or a row number, give "
            f"{option('time', rising[0])} or {option('ignore', rising[0])}"
        )
    if not has_time and (_are_numbered_days(grid, list(columns)) or _has_a_series_on_each_row(columns)):
        notes.append(f"if each row of {grid.source} is a series of its own, give {option('series_per_row', True)}")
    return notes


def without_fills(values: np.ndarray, name: str, notes: list[str]) -> np.ndarray:
    """One channel with a gap for each value that loggers use to mark one, such as -9999, if it lies far off."""
    while True:
        low = np.fmin.reduce(values, initial=np.inf)
        high = np.fmax.reduce(values, initial=-np.inf)
        fills = [value for value in (low, high) if USUAL_FILLS.fullmatch(f"{value:.10g}")]
        fills = [value for value in fills if _is_surely_a_fill(values, value)]
        if not fills:
            return values
        notes.append(
            f"took {fills[0]:.10g} in {name} as a gap, as --missing {fills[0]:.10g} does; "
            f"if it was measured, give {option('measurements', name)}"
        )
        values = np.where(values == fills[0], np.nan, values)


def _is_surely_a_fill(values: np.ndarray, value: float) -> bool:
    rest = values[(values != value) & ~np.isnan(values)]
    if not len(rest):
        return value <= -999
    # A lone 99 or 999 may well be a spike, and two levels are a switch.
    is_doubtful = 0 < value < 9999 and ((values == value).sum() < 3 or len(np.unique(rest[:1000])) < 5)
    return not is_doubtful and np.ptp(rest) > 0 and _stands_apart(values, value)


def fill_values(columns: dict[str, np.ndarray], place: Callable[[int], str]) -> list[str]:
    """A note for each value that looks like a logger's mark for a gap. One too large to compute with is refused."""
    by_value: dict[float, list[str]] = {}
    for name, values in columns.items():
        low = np.fmin.reduce(values)
        high = np.fmax.reduce(values)
        for value in {low, high}:
            if value == value and _stands_apart(values, value):
                if abs(value) > HUGE:
                    raise InputError(
                        f"{place(int((values == value).argmax()))}, column {name}: {value:.8g} is a fill value, "
                        f"not a measurement; give {option('missing', float(f'{value:.8g}'))}"
                    )
                by_value.setdefault(value, []).append(name)
    return [
        f"{value:.10g} in {listed(names)} looks like a fill value; if it means a gap, give "
        f"{option('missing', int(value) if value.is_integer() else float(value))}"
        for value, names in list(by_value.items())[:3]
    ]


def _stands_apart(values: np.ndarray, value: float) -> bool:
    usual = USUAL_FILLS.fullmatch(f"{value:.10g}") is not None
    same = values == value
    if not usual and abs(value) <= HUGE and (not value or same.sum() < 3):
        return False
    rest = values[~same & ~np.isnan(values)]
    if not len(rest):
        return usual or abs(value) > 1e35
    distance = np.abs(rest - value).min()
    spread = np.ptp(rest)
    if usual or abs(value) > HUGE:
        return bool(distance > spread or value < 0 <= rest.min())
    varied = len(np.unique(rest[:1000])) >= 10
    return bool(varied and (distance > 5 * spread or (value <= -1 and rest.min() >= 0 and distance > spread / 20)))


def _far_rows(columns: dict[str, np.ndarray]) -> int:
    """How many leading rows lie outside what all later rows span, in most channels."""
    values = np.stack([column[:2000] for column in columns.values()], 1)
    for count in range(min(MOST_LEADING_ROWS, len(values) - 3), 0, -1):
        low = np.fmin.reduce(values[count:])
        high = np.fmax.reduce(values[count:])
        beyond = np.fmax(low - values[:count], values[:count] - high) / np.where(high > low, high - low, np.nan)
        if (beyond > 2).mean(1).min() > 0.5 and (beyond > 10).mean(1).max() > 0.5:
            return count
    return 0


def _counts_up(values: np.ndarray) -> bool:
    """Whether a column rises by one step: on nearly every row, or like a year beside its months."""
    steps = np.diff(values[:2000])
    if len(rises := np.flatnonzero(steps)) >= 4 and (steps[rises] == 1).all() and not np.ptp(np.diff(rises)):
        return True
    return bool(len(steps) >= 4 and steps[0] > 0 and (np.abs(steps - steps[0]) <= 0.02 * steps[0]).mean() > 0.9)


def _are_numbered_days(grid: Grid, names: list[str]) -> bool:
    """Many columns such as d_1, d_2 and so on, behind a column that names each row."""
    if len(names) < 8 or len({re.sub(r"\d+$", "", name) for name in names[-8:]}) > 1:
        return False
    first = grid.cells.iloc[:2000, 0]
    return first.dtype.kind not in "fiubM" and first.is_unique and bool(first.astype(str).str.contains(r"^\D").all())


def _has_a_series_on_each_row(columns: dict[str, np.ndarray]) -> bool:
    """Many columns whose names only count, and a column of classes at one end or a smooth run along each row."""
    if len(columns) < 8 or len({re.sub(r"[\d.]+", "", name) for name in list(columns)[1:-1]}) > 1:
        return False
    values = np.nan_to_num(np.stack([column[:200] for column in columns.values()], 1))
    whole = ~(values % 1).any(0)
    if whole[1:-1].any() or len(values) < 2:
        return False
    return bool(whole[0] or whole[-1] or runs_along_rows(values[:, 1:-1]))


def runs_along_rows(values: np.ndarray) -> bool:
    """Whether neighbours in a row are far more alike than neighbours in a column, as in a series."""
    if min(values.shape) < 2:
        return False
    along, down = (np.abs(np.diff(np.nan_to_num(values[:200]) * 1.0, axis=axis)).mean() for axis in (1, 0))
    return bool(along < 0.7 * down)


def check_even(axis: TimeAxis, series: list[Times], source: str, time: str) -> None:
    """Refuse times that lie on no grid, as those of events do, since any step would be invented."""
    steps = np.concatenate([np.diff(axis.positions(times.take(slice(SAMPLED_STEPS)))) for times in series[:200]])
    steps = steps / axis.step
    if len(steps) < FEWEST_STEPS or axis.unit not in ("second", "number") or (steps == 0).mean() > 0.2:
        return
    calm = steps[steps <= 3 * np.percentile(steps, 90)]
    if np.abs(steps - steps.round().clip(1)).mean() >= LARGEST_JITTER and calm.std() > UNEVEN * calm.mean():
        example = "1h" if axis.unit == "second" else f"{axis.step:.1g}"
        raise InputError(
            f"{source}, column {time}: the times are uneven, about {axis.step_text()} apart; to count them in "
            f"steps, give one such as {option('step', example)} with {option('repeats', 'sum')} or mean; if they are "
            f"of several series, {option('id')}; to take the rows as they come, {option('ignore', time)}"
        )


def check_absent(values: list[np.ndarray], n_skipped: float, source: str) -> None:
    """Refuse counts that reach down to 1 but never to 0, and skip times: the log may leave its zeros out."""
    seen = np.concatenate(values)
    seen = seen[~np.isnan(seen)]
    is_log = seen.size and not (seen % 1).any() and 0 < seen.min() <= 2
    if is_log and n_skipped > max(2, MOST_SKIPPED * sum(map(len, values))):
        raise InputError(
            f"{source}: these counts are never 0, and {n_skipped:,.0f} time steps have no row; if nothing happened "
            f"then, give {option('absent', 'zero')}; if nothing is known, {option('absent', 'gap')}"
        )


def about_gaps(n_invented: float, n_rows: int, width: int, place: str, time: str) -> list[str]:
    """`n_invented` frames would stand for skipped time steps. `place` is where the longest pause ends."""
    advice = (
        f"if these are separate recordings, give {option('id')}; if the step is wrong, {option('frame_rate')}; "
        f"to take the rows as they come, {option('ignore', time)}"
    )
    check_limit("cells filled in for skipped time steps", n_invented * width, place)
    cause = f"{place}: skipped time steps would be {n_invented:,.0f} gaps among {n_rows:,} rows"
    if n_invented > max(1e6, MOST_GAPS_A_ROW * n_rows):
        raise InputError(f"{cause}; mend that time, or {advice}")
    if n_invented > n_rows:
        return [f"{cause.replace('would be', 'are')}; {advice}"]
    return [f"{n_invented:,.0f} skipped time step(s) are treated as gaps"] if n_invented else []

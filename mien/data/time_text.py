"""Reading times from a table's cells. What cannot be read comes back as NaN or NaT."""

import re
import warnings
from contextlib import suppress

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from mien.data.time_axis import DAY, ELAPSED, QUARTER, SECOND, TIME_OF_DAY, Times

PART_NAMES = {
    "year": ("year", "yr", "yyyy"),
    "month": ("month", "mo", "mon", "mm"),
    "day": ("day", "dy", "dd"),
    "hour": ("hour", "hr", "hh"),
    "minute": ("minute", "min"),
    "second": ("second", "sec"),
}
PARTS = tuple(PART_NAMES)
# What may stand beside a year in place of a month.
YEAR_PARTS = {"quarter": ("quarter", "qtr"), "week": ("week", "wk"), "day": ("doy", "day of year", "dayofyear", "yday")}
# A spreadsheet counts days from this one. The range is that of the years 1927 to 2099.
SERIAL = "spreadsheet"
SERIAL_START = np.datetime64("1899-12-30", "us")
USUAL_SERIALS = 10_000, 73_050
PACKED = {6: "%Y%m", 8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
CLOCK = r"(?i)^(?:(\d+) days?,? )?(\d+):(\d\d)(?::(\d\d))?(?:[.,:](\d+))? ?(?:([ap])\.?m\.?)?$"
QUARTERS = r"(?i)^(?:(\d{4})\W?Q([1-4])|Q([1-4])\W?(\d{4}))$"
WEEKS = r"(?i)^(\d{4})\W?(?:W|wk|week)\W?(\d\d?)$"
ZONE = r" ?(?:Z|UTC|GMT|(?:UTC|GMT)?[+-]\d\d(?::?\d\d)?)$"
# Such names do not fix an offset (IST, CST), so these times count as local.
ZONE_NAME = r" (?:[A-Z]{1,3}[SDE]T|MES?Z)$"
TRAILING_CLOCK = r"(?i)[ T,]+\d{1,2}:\d\d(:\d\d([.,]\d+)?)?( ?[AP]M)?$"
# What pandas does not guess: years of two digits, and dates without a day.
MORE_DATES = (
    *(mark.join(parts) for mark in "/-" for parts in (("%d", "%m", "%y"), ("%m", "%d", "%y"), ("%d", "%b", "%y"))),
    *(mark.join(parts) for mark in " -" for parts in (("%b", "%Y"), ("%B", "%Y"), ("%Y", "%b"), ("%Y", "%B"))),
    *("%d.%m.%y", "%d %b %y", "%b-%y", "%b %y", "%m/%Y", "%m-%Y", "%m.%Y", "%Y/%m", "%YM%m", "%G-W%V-%u"),
)
# One zone for each hour and pair of dates on which many clocks change.
CHANGING_ZONES = ("Europe/Berlin", "Europe/London", "Europe/Helsinki", "America/New_York", "Australia/Sydney")
MOST_SAMPLED = 200


class AmbiguousDates(ValueError):
    """Two patterns read every row, and differently."""

    def __init__(self, patterns: list[str]) -> None:
        self.patterns = patterns


def from_numbers(numbers: np.ndarray, packed: bool) -> tuple[Times, str]:
    """The numbers, or with `packed` dates and their pattern if every number spells one, such as 20240131."""
    low = numbers.min()
    high = numbers.max()
    pattern = PACKED.get(len(f"{low:.0f}"))
    starts_with_year = packed and pattern and 1850 <= int(f"{low:.0f}"[:4]) <= int(f"{high:.0f}"[:4]) <= 2100
    if pattern and starts_with_year and not (numbers % 1).any():
        n_parts = pattern.count("%")
        dates = from_parts([numbers // 100**k % (100 if k < n_parts - 1 else 10_000) for k in range(n_parts)][::-1])
        if not np.isnat(dates.values).any():
            return dates, pattern
        if n_parts == 2 and np.ptp(numbers // 100) and ((numbers % 100 >= 1) & (numbers % 100 <= 53)).all():
            return from_year_and("week", numbers // 100, numbers % 100)
    return Times(numbers if np.abs(numbers).max() > 2**53 else numbers.astype(float)), ""


def from_parts(columns: list[np.ndarray]) -> Times:
    """From the first two or more of `PARTS`."""
    parts = pd.DataFrame({"day": 1} | dict(zip(PARTS, columns)))
    clock = parts.reindex(columns=PARTS[3:], fill_value=0)
    dates = pd.to_datetime(parts[list(PARTS[:3])], errors="coerce") + pd.to_timedelta(clock @ [3600, 60, 1], "s")
    return Times(dates.where((clock < [25, 60, 61]).all(axis=1)).to_numpy())


def from_year_and(part: str, years: np.ndarray, counts: np.ndarray) -> tuple[Times, str]:
    """From a year and one of `YEAR_PARTS`, counted from 1. Weeks are ISO's, or from Sunday if a 53rd shows it."""
    if part == "quarter":
        return from_parts([years, 3 * counts - 2]), QUARTER
    first = pd.Series(from_parts([years, np.ones(len(years))]).values)
    days = counts - 1 if part == "day" else 7 * (counts - 1) + 3 - (first.dt.day_of_week + 3) % 7
    is_long = (first + pd.to_timedelta(days + 3, "D")).dt.year == years
    if part == "week" and ((counts == 53) & ~is_long).any():
        days = 7 * (counts - 1) + 3 - (first.dt.day_of_week + 4) % 7
    fits = (counts >= 1) & (counts <= (366 if part == "day" else 53))
    return Times((first + pd.to_timedelta(days, "D")).where(fits).to_numpy()), ""


def from_serials(days: np.ndarray) -> tuple[Times, str]:
    """A spreadsheet's dates, to the second unless they are finer than that, since it shows few digits."""
    seconds = days * DAY
    steps = np.abs(np.diff(days[:1000])) * DAY
    is_fine = len(steps) and np.median(steps) < 0.9
    return Times(SERIAL_START + (seconds.round(3 if is_fine else 0) * 1e6).round().astype("timedelta64[us]")), SERIAL


def from_text(words: pd.Series, pattern: str | None = None, likely: str = "") -> tuple[Times, str]:
    """The times, and their spelling. `likely` is a pattern that settles dates which could be read two ways."""
    if words.iloc[:1].str.endswith("]").any() and "[" not in (pattern or "").partition("%z")[0]:
        words = _without(words, r" ?\[[\w/+-]+\]$")
        pattern = pattern and pattern.partition("[")[0].strip()
    if pattern and re.search("%[VWU]", pattern) and not re.search("%[uwaA]", pattern):
        words = words + " 1"
        pattern = pattern + " %u"
    if pattern:
        dates = _parsed(words, pattern)
        if "%z" in pattern:
            return _with_offsets(_parsed(_without(words, ZONE), pattern.replace("%z", "").strip()), words), pattern
        if re.search("%[dmbBjyYGxc]", pattern):
            return Times(dates), pattern
        return Times((dates - dates.astype("datetime64[D]")) / SECOND), TIME_OF_DAY
    sample = _sample(words)
    if sample.str.match(CLOCK).mean() > 0.5:
        return _clock(words)
    if sample.str.match(QUARTERS).mean() > 0.5:
        parts = words.str.extract(QUARTERS).astype(float)
        return from_parts([parts[0].fillna(parts[3]), 3 * parts[1].fillna(parts[2]) - 2]), QUARTER
    if sample.str.match(WEEKS).mean() > 0.5:
        return from_year_and("week", *words.str.extract(WEEKS).astype(float).to_numpy().T)
    has_zone = sample.str.contains(r"(?i):\d\d(?:\.\d+)?(?: ?[AP]M)?" + ZONE).any()
    local = _without(words, ZONE) if has_zone else words
    local = _without(local, ZONE_NAME) if sample.str.contains(ZONE_NAME).any() else local
    dates, spelling = _dates(local, likely)
    return _with_offsets(dates, words) if has_zone else Times(dates), spelling


def past_midnight(seconds: np.ndarray) -> np.ndarray:
    """Times of day in the file's order, counted on past each midnight. Rows in no order are left as they are."""
    for period in (DAY, 3600) if np.nanmax(seconds) < 3600 else (DAY,):
        for order in (slice(None), slice(None, None, -1)):
            steps = np.diff(seconds[order])
            wraps = steps < -period / 4
            if wraps.any() and (steps[~wraps] >= 0).all() and wraps.mean() <= 0.5:
                return (seconds[order] + period * np.r_[0, wraps.cumsum()])[order]
    return seconds


def across_clock_changes(local: np.ndarray) -> Times | None:
    """Local times placed in a zone, if one's clock changes explain every time that occurs twice."""
    index = pd.DatetimeIndex(local)
    for zone in CHANGING_ZONES:
        instants = index.tz_localize(zone, ~index.duplicated(), "NaT").tz_convert(None)
        if instants.is_unique and not instants.hasnans:
            return Times(instants.to_numpy(), local - instants.to_numpy())
    return None


def _sample(words: pd.Series) -> pd.Series:
    return words.iloc[np.unique(np.linspace(0, len(words) - 1, MOST_SAMPLED).astype(int))]


def _without(words: pd.Series, ending: str) -> pd.Series:
    return words.str.replace(ending, "", regex=True)


def _parsed(words: pd.Series, pattern: str) -> np.ndarray:
    return pd.to_datetime(words, format=pattern, errors="coerce", utc=True, cache=False).dt.tz_localize(None).to_numpy()


def _with_offsets(local: np.ndarray, words: pd.Series) -> Times:
    which, endings = pd.factorize(words.str[-6:].str.replace(r"^[^+-]*", "", regex=True))
    matches = [re.search(r"([+-]\d\d):?(\d\d)?$", ending) for ending in endings]
    minutes = [60 * int(match[1]) + int(match[1][0] + (match[2] or "0")) if match else 0 for match in matches]
    offsets = np.array(minutes, "timedelta64[m]")[which]
    return Times(local - offsets, offsets)


def _clock(words: pd.Series) -> tuple[Times, str]:
    """Seconds. Two fields are hours and minutes, unless they have a fraction."""
    parts = words.str.extract(CLOCK)
    days, first, second, third = (parts[index].astype(float).to_numpy() for index in range(4))
    first = np.where(parts[5].isna(), first, first % 12 + 12 * (parts[5].fillna("").str.lower() == "p"))
    minutes_first = np.isnan(third).all() and parts[4].notna().any()
    seconds = (60 * first + second) * (1 if minutes_first else 60) + np.nan_to_num(third) + DAY * np.nan_to_num(days)
    seconds += ("0." + parts[4].fillna("0")).astype(float).to_numpy()
    return Times(seconds), TIME_OF_DAY if np.nanmax(seconds) <= DAY else ELAPSED


def _dates(words: pd.Series, likely: str) -> tuple[np.ndarray, str]:
    sample = _sample(words)
    if sample.str.match(r"\d{4}[-/.]\d\d?(?:[-/.]\d|$)|\d{8}[ T]").mean() > 0.5:
        # Where pandas keeps text in Arrow, Arrow's own parser is ten times as quick.
        if getattr(words.dtype, "storage", "") == "pyarrow":
            with suppress(ValueError):
                return words.astype("timestamp[us][pyarrow]").to_numpy("datetime64[us]"), ""
        dates = _parsed(words, "ISO8601")
        if not np.isnat(dates).any():
            return dates, ""
    # The clock is read on its own, so that it may have any form, be left out at midnight, or say 24:00.
    clocks = words.str.extract(f"({TRAILING_CLOCK[4:]})", flags=re.IGNORECASE)[0].fillna("0:00").str.lstrip(" T,")
    which, days = pd.factorize(_without(words, TRAILING_CLOCK))
    when, faces = pd.factorize(clocks)
    into_day = np.round(_clock(pd.Series(faces))[0].values * 1e6).astype("timedelta64[us]")[when]
    try:
        dates, pattern = _days(pd.Series(days), likely.partition(" %H")[0])
    except AmbiguousDates as error:
        # A clock that runs evenly through midnight shows which number is the day.
        readings = {pattern: _days(pd.Series(days), pattern)[0] for pattern in error.patterns}
        steps = {pattern: np.unique(np.diff(np.unique(times[which] + into_day))) for pattern, times in readings.items()}
        even = [pattern for pattern, pattern_steps in steps.items() if len(pattern_steps) == 1]
        if len(even) != 1 or len(faces) < 2:
            raise
        dates = readings[even[0]]
        pattern = even[0]
    return dates[which] + into_day, pattern


def _days(words: pd.Series, likely: str) -> tuple[np.ndarray, str]:
    sample = _sample(words)
    with warnings.catch_warnings(action="ignore"):
        guesses = {guess_datetime_format(word, first) for word in sample.iloc[::10] for first in (False, True)}
    # Nobody writes the month first between points, or the day between the year and the month.
    usual = sorted(guess for guess in guesses if guess and not re.match(r"%m\.%d|%Y.?%d", guess))
    fits = {pattern: (~np.isnat(_parsed(sample, pattern))).sum() for pattern in dict.fromkeys([*usual, *MORE_DATES])}
    readings = {pattern: _parsed(words, pattern) for pattern in fits if fits[pattern] == max(fits.values())}
    whole = [pattern for pattern, dates in readings.items() if not np.isnat(dates).any()]
    if likely not in whole and (other := [p for p in whole if (readings[p] != readings[whole[0]]).any()]):
        raise AmbiguousDates([whole[0], other[0]])
    pattern = likely if likely in whole else min(readings, key=lambda pattern: np.isnat(readings[pattern]).sum())
    return _in_one_run(readings[pattern]) if "%y" in pattern else readings[pattern], pattern


def _in_one_run(dates: np.ndarray) -> np.ndarray:
    """Years of two digits, put in the centuries that keep them together. pandas alone breaks them at 69."""
    index = pd.DatetimeIndex(dates)
    years = np.unique(index.year.dropna())
    if not len(years):
        return dates
    gaps = np.diff(years, prepend=years[-1] - 100)
    first = years[gaps.argmax()] if gaps.argmax() or years[0] >= 2050 else np.inf
    return index.where(~(index.year >= first), index - pd.DateOffset(years=100)).to_numpy()

"""The .tsf files of the Monash forecasting archive: a series on each line, after its attributes."""

from pathlib import Path

import numpy as np
import pandas as pd

from mien.data.sequences import Layout
from mien.errors import InputError
from mien.io.files import numbered_lines, reading
from mien.io.options import Options
from mien.io.tables.grid import Grid, Heading

STEPS = {
    "yearly": pd.DateOffset(years=1),
    "quarterly": pd.DateOffset(months=3),
    "monthly": pd.DateOffset(months=1),
    **{"weekly": "7D", "daily": "D", "hourly": "h", "half_hourly": "30min", "minutely": "min"},
}


def read(path: Path, options: Options, like: Layout | None, as_text: bool = False) -> Grid:
    """A long table with the columns id and value, and time if the file has starts and a frequency."""
    kinds = list[str]()
    step = None
    in_data = False
    parts = list[pd.DataFrame]()
    for place, line in numbered_lines(path):
        words = line.lower().split()
        if line[0] in "#@":
            if words[0] == "@attribute":
                kinds += words[2:3]
            if words[0] == "@frequency":
                with reading(place, ValueError):
                    step = STEPS.get(words[-1]) or pd.Timedelta(words[-1].replace("_", " "))
            in_data |= words[0] == "@data"
            continue
        *attributes, numbers = line.split(":")
        if not in_data or len(attributes) != len(kinds):
            raise InputError(f"{place}: expected {len(kinds)} attribute(s) and then values, after an @data line")
        known = dict(zip(kinds[::-1], attributes[::-1]))
        with reading(place, ValueError, OverflowError):
            part = pd.DataFrame({"value": np.array(numbers.replace("?", "nan").split(","), float)})
            if step and "date" in known:
                start = pd.to_datetime(known["date"], format="%Y-%m-%d %H-%M-%S")
                part["time"] = pd.date_range(start, periods=len(part), freq=step, unit="s")
        parts.append(part.assign(id=known.get("string", str(len(parts)))).set_axis([place.split()[-1]] * len(part)))
    if not parts:
        raise InputError(f"{path} has no series after an @data line")
    return Grid.of(pd.concat(parts), str(path), Heading(list(parts[0].columns)))

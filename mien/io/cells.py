"""The cells of a table as numbers, labels and times."""

import warnings
from collections import Counter

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from mien.data.names import name_key
from mien.errors import InputError
from mien.io.grid import Grid

MISSING = {"", "na", "n/a", "nan", "null", "none", "#n/a", "<na>", "nat", "-", "?"}
DECIMAL_COMMA = r"[-+]?(\d*|\d{1,3}(\.\d{3})+),\d+([eE][-+]?\d+)?"
THOUSANDS_COMMA = r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?"


def text(column: pd.Series) -> pd.Series:
    """Stripped text, with whole numbers as integers and "" for what is empty."""
    if column.dtype.kind == "f" and not (column.dropna() % 1).any():
        column = column.astype("Int64")
    return column.astype(object).where(column.notna(), "").astype(str).str.strip().str.normalize("NFC")


def _figures(column: pd.Series) -> pd.Series:
    """Text in lower case, with plain digits and minus signs, and without spaces between thousands."""
    plain = text(column).str.normalize("NFKC").str.lower().str.replace("\u2212", "-")
    return plain.str.replace(r"(\d) (?=\d{3}\b)", r"\1", regex=True)


def decimal_mark(grid: Grid, names: list[str]) -> str:
    """ "," if these columns use a decimal comma."""
    columns = [grid.cells[name] for name in names if grid.cells[name].dtype.kind == "O"]
    if not any("," in "".join(map(str, column.tolist())) for column in columns):
        return "."
    columns = list(map(_figures, columns))
    cells = pd.concat([column[column.str.contains(",", regex=False)] for column in columns])
    decimal, thousands = cells.str.fullmatch(DECIMAL_COMMA), cells.str.fullmatch(THOUSANDS_COMMA)
    if (decimal & ~thousands).any() or (decimal.any() and grid.delimiter == ";"):
        return ","
    if decimal.any() and not any(column.str.fullmatch(r"[-+]?[\d,]*\.\d+").any() for column in columns):
        raise InputError(
            f"{grid.place(cells.index[decimal][0])}: in {cells[decimal].iloc[0]!r} the comma could mark decimals or "
            "thousands; save the numbers without thousands separators and with decimal points"
        )
    return "."


def numbers(grid: Grid, name: str, decimal: str) -> np.ndarray | None:
    """A column with NaN in its gaps, or None if it is text. Text among numbers is an error."""
    column = grid.cells[name]
    if column.dtype.kind in "mM":
        return None
    try:
        values = column.mask(column == "").to_numpy(float, na_value=np.nan)
    except (TypeError, ValueError):
        words = _figures(column)
        plain = words.replace({"true": "1", "false": "0"})
        marked = plain.str.fullmatch(DECIMAL_COMMA if decimal == "," else THOUSANDS_COMMA)
        table = str.maketrans({".": "", ",": "."} if decimal == "," else {",": ""})
        values = pd.to_numeric(plain.mask(marked, plain[marked].str.translate(table)), errors="coerce").to_numpy(float)
        wrong = np.isnan(values) & ~words.isin(MISSING).to_numpy()
        if wrong.sum() > (~np.isnan(values)).sum():
            return None
        if wrong.any():
            raise InputError(
                f"{grid.place(column.index[wrong][0])}, column {name}: {column[wrong].iloc[0]!r} is not a number"
            ) from None
    if np.isinf(values).any():
        raise InputError(
            f"{grid.place(column.index[np.isinf(values)][0])}, column {name}: the value is infinite; leave a gap empty"
        )
    return values


def labels(words: pd.Series) -> np.ndarray:
    """Labels, with None where unknown. Spellings that differ in letter case become the commonest."""
    spellings: dict[str, str | None] = dict.fromkeys(["", "nan", "n/a", "#n/a", "?"])
    for word, _ in Counter(words).most_common():
        spellings.setdefault(name_key(word), word)
    return np.array([None if word == "NA" else spellings[name_key(word)] for word in words], dtype=object)


def times(grid: Grid, names: list[str], decimal: str) -> np.ndarray:
    """Numbers or datetimes from one column, or dates from columns of years, months and perhaps days."""
    columns = [numbers(grid, name, decimal) if not _looks_like_dates(grid.cells[name]) else None for name in names]
    if len(names) > 1:
        if len(names) > 3 or any(column is None for column in columns):
            raise InputError(f"{grid.source}: several time columns must be the year, the month and perhaps the day")
        found = pd.to_datetime(
            pd.DataFrame({"day": 1} | dict(zip(("year", "month", "day"), columns))), errors="coerce"
        ).to_numpy()
    else:
        found = _dates(grid, names[0]) if columns[0] is None else columns[0]
    if pd.isna(found).any():
        row = grid.cells.index[pd.isna(found)][0]
        raise InputError(
            f"{grid.place(row)}, column {names[0]}: "
            f"{grid.cells.at[row, names[0]]!r} is not a time like those of the other rows"
        )
    return found


def _looks_like_dates(column: pd.Series) -> bool:
    return bool(text(column[:20]).str.contains(r"\d[-/:]\d|\d\.\d+\.\d").any())


def _dates(grid: Grid, name: str) -> np.ndarray:
    column = grid.cells[name]
    if column.dtype.kind == "m" or text(column[:20]).str.fullmatch(r"\d+:\d\d:\d\d(\.\d+)?").all():
        return pd.to_timedelta(column, errors="coerce").dt.total_seconds().to_numpy()
    words, formats = text(column), {"ISO8601"}
    if not words.str.match(r"\d{4}\D").all():
        with warnings.catch_warnings(action="ignore"):
            guesses = {
                guess_datetime_format(word, dayfirst=first)
                for word in words.iloc[:: 1 + len(words) // 20]
                for first in (False, True)
            }
        formats = {guess for guess in guesses if guess and not guess.startswith("%m.")} or {
            "%d/%m/%y",
            "%m/%d/%y",
            "%d.%m.%y",
            "%d-%b-%y",
        }
    readings = [
        pd.to_datetime(words, format=form, errors="coerce", utc=True).dt.tz_localize(None) for form in sorted(formats)
    ]
    whole = [reading for reading in readings if reading.notna().all()]
    if any((reading != whole[0]).any() for reading in whole):
        raise InputError(
            f"{grid.source}, column {name}: dates such as {words.iloc[-1]!r} could be day first or month first; "
            f"write them as YYYY-MM-DD"
        )
    return max(readings, key=lambda reading: reading.count()).to_numpy()

"""The cells of a column as text, numbers or labels."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from mien.data.label_parts import JOIN
from mien.data.names import name_key
from mien.errors import InputError
from mien.io.options import Options, option
from mien.io.tables import units
from mien.io.tables.grid import Grid

SPREADSHEET_ERRORS = {"#n/a", "#div/0!", "#value!", "#num!"}
MISSING = {"", "na", "n/a", "nan", "null", "none", "<na>", "nat", "-", "--", "?", ":", "..", "..."} | SPREADSHEET_ERRORS
DECIMAL_COMMA = r"[-+]?(\d*|\d{1,3}(\.\d{3})+),\d+([eE][-+]?\d+)?"
THOUSANDS = {mark: rf"[-+]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+(\{other}\d*)?" for mark, other in (",.", ".,")}
# The apostrophe with which our own tables keep text from being run as a formula.
GUARD = r"^'([-=+@])"
FOOTNOTE, MOST_MARKS = r" [a-z]{1,3}$", 3
SIZES = {"k": 1e3, "K": 1e3, "M": 1e6, "B": 1e9}
CURRENCY = r"(?:[A-Z]{0,2}\$|[€£¥₹₩₽₺₪])"
# These make a date or a time of day of the number before them.
OF_TIME = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|[ap]\.?m\.?$|st$|nd$|rd$|th$)"
# Such as $1,200.50, -3.5%, 1.2K, (308), <1 and 12 kg.
WRITTEN = re.compile(
    rf"^(?P<under><)?(?:{CURRENCY} ?(?=\())?(?P<open>\()?(?P<sign>[-+])? ?(?:{CURRENCY} ?(?P<inner>-)?)?"
    rf"(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?)(?P<size>[kKMB](?![A-Za-z]))? ?(?:%|{CURRENCY})?(?P<close>\))?"
    rf"(?P<unit>;|(?!{OF_TIME})(?:(?<= )[^\d\s]{{1,6}}|[A-Za-zμ][A-Za-z/]{{1,5}})|°[CF]?)?$"
)


def text(column: pd.Series) -> pd.Series:
    """Stripped text, with whole numbers as integers and "" for what is empty."""
    if column.dtype.kind == "f":
        column = column if isinstance(column.dtype, np.dtype) else column.astype(column.dtype.numpy_dtype)
        if not (column.dropna() % 1).any() and not column.abs().max() > 2**62:
            column = column.astype("Int64")
    if pd.api.types.infer_dtype(column) == "bytes":
        column = column.str.decode("utf-8", "replace")
    if not isinstance(column.dtype, pd.StringDtype):
        column = column.astype(object).where(column.notna(), "").astype(str)
    return column.fillna("").str.strip()


def distinct_texts(column: pd.Series) -> tuple[np.ndarray, pd.Index]:
    """Each cell's place among the column's different texts, and those. Only they are turned into text."""
    which, values = pd.factorize(text(column) if column.dtype == object else column, use_na_sentinel=False)
    # Exports of fixed width pad their text with NUL.
    merged, words = pd.factorize(text(pd.Series(values)).str.rstrip("\0").str.replace(GUARD, r"\1", regex=True))
    return merged.astype(np.int32)[which], words


def decimal_mark(words: Iterable[str], separator: str) -> str | None:
    """The mark that these cells prove to be the decimal one, if they prove either."""
    marked = [re.sub(r"\s", "", word) for word in words if "," in word or "." in word]
    commas = [word for word in marked if re.fullmatch(DECIMAL_COMMA, word)]
    if any(separator == ";" or not re.fullmatch(THOUSANDS[","], word) for word in commas):
        return ","
    return "." if any(re.fullmatch(r"[-+]?[\d,]*\.\d+([eE][-+]?\d+)?", word) for word in marked) else None


def numbers(grid: Grid, name: str, options: Options) -> np.ndarray | None:
    """A column with NaN in its gaps, or None if it is text. Text among numbers is an error."""
    column = grid.cells[name]
    if column.dtype.kind in "fiub":
        values = column.to_numpy(float, na_value=np.nan)
    elif (values := _from_text(grid, name, options)) is None:
        return None
    if fills := options.missing_numbers():
        values = np.where(is_fill(values, fills), np.nan, values)
    if np.isinf(values).any():
        raise InputError(
            f"{grid.first_place(np.isinf(values))}, column {name}: the value is infinite; "
            f"if it means a gap, give {option('missing', 'inf')}"
        )
    return values


def is_fill(values: np.ndarray, fills: list[float]) -> np.ndarray:
    """Huge fill values are printed to any number of digits, so they need only be near."""
    return np.any([np.isclose(values, fill, 1e-2 if abs(fill) > 1e19 else 1e-7, 0) for fill in fills], 0)


def _from_text(grid: Grid, name: str, options: Options) -> np.ndarray | None:
    column = grid.cells[name]
    if column.dtype.kind in "mM" or pd.api.types.infer_dtype(column) in ("bytes", "period", "unknown-array"):
        return None
    which, distinct = pd.factorize(text(column))
    if len(distinct) > 1000 and not look_numeric(distinct[:: len(distinct) // 500]):
        return None
    words = pd.Series(distinct).str.normalize("NFKC").str.replace("\u2212", "-")
    words = words.str.replace(FOOTNOTE, "", regex=True) if options.footnotes else words
    gaps = words.str.lower().isin(MISSING | set(map(name_key, options.missing))).to_numpy()
    words, factors = _bare(words, gaps, unit_of(column))
    words = words.replace({"true": "1", "false": "0"}).str.replace(r"(\d)[ '](?=\d{3}\b)", r"\1", regex=True)
    mark = options.decimal or decimal_mark(words, grid.separator)
    # 1.020 beside decimal commas is a thousand and twenty, unless another cell of its column says otherwise.
    if mark != "," and grid.decimal == "," and words[words.str.contains(r"\d\.")].str.fullmatch(THOUSANDS["."]).all():
        mark = ","
    if (mark := mark or grid.decimal) is None and (unclear := words.str.fullmatch(DECIMAL_COMMA)).any():
        raise InputError(
            f"{grid.first_place(unclear.to_numpy()[which])}: in {words[unclear].iloc[0]!r} the comma could "
            f"mark decimals or thousands; give {option('decimal', ',')} or {option('decimal', '.')}"
        )
    thousands = "." if mark == "," else ","
    words = words.mask(words.str.fullmatch(THOUSANDS[thousands]), words.str.replace(thousands, ""))
    values = np.array([_number(word) for word in (words.str.replace(",", ".") if mark == "," else words)])
    values, wrong = np.where(gaps, np.nan, values * factors)[which], (np.isnan(values) & ~gaps)[which]
    if wrong.any():
        row = column.index[wrong][0]
        word = distinct[which[wrong][0]]
        n_numbers = (~np.isnan(values)).sum()
        others = pd.Series(distinct[np.unique(which[wrong])])
        end_in_letters = others.str.fullmatch(rf"([-+]?[\d.,]+|:){FOOTNOTE}").all()
        has_footnotes = end_in_letters and not others.str.contains(OF_TIME).any()
        # Text with a stray number is text. Many numbers beside a few marks, or with marks behind them, are not.
        is_marked = len(others) <= MOST_MARKS < len(np.unique(values[~np.isnan(values)]))
        if wrong.sum() > n_numbers and not is_marked and not has_footnotes:
            return None
        advice = f"if it means a gap, give {option('missing', word[:40])}"
        if has_footnotes:
            advice = f"if letters after a number are footnotes, give {option('footnotes', True)}"
        advice += f"; to leave the column out, {option('ignore', name)}"
        if row == column.index[0] and grid.heading.lines:
            advice += f"; if the data starts later, give {option('first_row')}"
        raise InputError(f"{grid.place(row)}, column {name}: {word[:40]!r} is not a number; {advice}")
    return values


def unit_of(column: pd.Series) -> str | None:
    """The unit in which `numbers` gives a column, if its cells spell any."""
    if column.dtype.kind in "fiubmM":
        return None
    return units.commonest(text(column.iloc[:1000]).str.normalize("NFKC").astype(object).str.extract(WRITTEN)["unit"])


def _bare(words: pd.Series, gaps: np.ndarray, unit: str | None) -> tuple[pd.Series, np.ndarray]:
    """Numbers as people write them, in lower case without their trimmings, and the factors that those stood for."""
    parts = words.astype(object).str.extract(WRITTEN)
    is_written = parts["digits"].notna() & (parts["open"].isna() == parts["close"].isna())
    # Any other ending is a unit only if every cell has it, or another of its kind.
    sizes = pd.Series(1.0, parts.index)
    if parts["unit"][~gaps].nunique(dropna=False) > 1:
        ratios = parts["unit"].map(lambda written_unit: units.ratio(written_unit, unit)).astype(float)
        if ratios[~gaps].notna().all():
            sizes = ratios
        else:
            is_written &= parts["unit"].isna()
    is_negative = parts[["open", "sign", "inner"]].isin(["(", "-"]).any(axis=1)
    signed = np.where(is_negative, -sizes, sizes)
    factors = signed * parts["size"].map(SIZES).fillna(1) / np.where(parts["under"].isna(), 1, 2)
    return words.mask(is_written, parts["digits"]).str.lower(), np.where(is_written, factors, 1).astype(float)


def look_numeric(words: Iterable[str]) -> bool:
    return any(WRITTEN.match(word) or re.fullmatch(r"[-+\u2212]?[\d\s.,']+([eE][-+]?\d+)?", word) for word in words)


def _number(word: str) -> float:
    try:
        return np.nan if "_" in word else float(word)
    except ValueError:
        return np.nan


def labels(column: pd.Series, options: Options | None = None) -> np.ndarray:
    """Labels, with None where unknown. Spellings that differ in letter case become the commonest, and 1.0 is 1."""
    which, words = distinct_texts(column)
    unknown = ["", "nan", "n/a", "#n/a", "?", *map(name_key, options.missing if options else ())]
    spellings: dict[str, str | None] = dict.fromkeys(unknown)
    plain = [re.sub(r"^(-?\d+)[.,]0*$", r"\1", word) for word in pd.Series(words).str.normalize("NFC")]
    for index in np.argsort(-np.bincount(which), kind="stable"):
        spellings.setdefault(name_key(plain[index]), plain[index])
    return np.array([None if word == "NA" else spellings[name_key(word)] for word in plain], dtype=object)[which]


def joined_labels(columns: pd.DataFrame, source: str, options: Options | None = None) -> np.ndarray:
    """The labels of one column, or of several as run+elderly. A row that lacks a part is unknown."""
    parts = [labels(columns[name], options) for name in columns]
    if len(parts) == 1:
        return parts[0]
    if signed := [value for part in parts for value in set(part) if JOIN in str(value)]:
        raise InputError(f"{source}: the label {signed[0]!r} holds {JOIN}, which joins label columns; rename it")
    return np.array([None if None in row else JOIN.join(map(str, row)) for row in zip(*parts)], object)

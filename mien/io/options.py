"""The choices that say how files are read."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from numbers import Integral
from typing import Any

import numpy as np

from mien.errors import InputError
from mien.io.option_names import REMEMBERED, ROLES

Names = str | Sequence[str] | None
CHOICES = {
    "span_unit": ("frames", "seconds"),
    "absent": ("zero", "gap"),
    "repeats": ("mean", "sum", "first", "last"),
    "up": ("y", "z"),
}
FLAGS = {
    "measurements": "--measurement",
    "clips": "--clip",
    "covariates": "--covariate",
    "frame_rate": "--rate",
    "pedal": "--no-pedal",
    "fold": "--all-phones",
}


@dataclass(frozen=True)
class Options:
    """The keyword arguments of `read_sequences` that depend on the format. Empty means not given."""

    id: tuple[str, ...] = ()
    label: tuple[str, ...] = ()
    time: tuple[str, ...] = ()
    covariates: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    header: tuple[int, ...] = ()
    first_row: int | None = None
    separator: str | None = None
    decimal: str | None = None
    time_format: str | None = None
    frame_rate: float | None = None
    series_per_row: bool = False
    key: str | None = None
    pedal: bool = True
    span_unit: str | None = None
    background: str | None = None
    measurements: tuple[str, ...] = ()
    absent: str | None = None
    repeats: str | None = None
    join: bool = False
    clips: tuple[str, ...] = ()
    up: str | None = None
    step: str | None = None
    footnotes: bool = False
    subject: tuple[str, ...] = ()
    tier: tuple[str, ...] = ()

    @classmethod
    def of(cls, **given: Any) -> "Options":
        """From what a user passed, where one value may stand for a list of one, and None for nothing."""
        given = {name: value for name, value in given.items() if value is not None}
        for name in {*ROLES, "missing", "header", "measurements", "clips", "subject", "tier"}.intersection(given):
            values = [given[name]] if np.ndim(given[name]) == 0 else given[name]
            given[name] = tuple(values if name == "header" else map(str, values))
        if "step" in given:
            given["step"] = str(given["step"])
        if "up" in given:
            given["up"] = str(given["up"]).lower()
        if "separator" in given:
            given["separator"] = {"tab": "\t", "\\t": "\t", "space": " "}.get(given["separator"], given["separator"])
        options = cls(**given)
        options._check()
        return options

    def _check(self) -> None:
        lines = [*self.header, *([] if self.first_row is None else [self.first_row])]
        counted = all(isinstance(line, Integral) for line in lines) and lines == sorted(set(lines))
        if not counted or (lines and lines[0] < 0) or (0 in lines and self.header != (0,)):
            raise InputError("header and first_row are line numbers from 1, in rising order; header=0 means none")
        if self.frame_rate is not None and not 0 < self.frame_rate < np.inf:
            raise InputError(f"frame_rate must be above 0, not {self.frame_rate}")
        for name, choices in CHOICES.items():
            if getattr(self, name) not in (None, *choices):
                raise InputError(f"{name} is {getattr(self, name)!r}; expected {' or '.join(choices)}")
        if self.decimal not in (None, ".", ","):
            raise InputError(f"decimal is {self.decimal!r}; expected '.' or ','")
        if self.separator is not None and (len(self.separator.encode()) != 1 or self.separator in '"\r\n'):
            raise InputError(f"separator is {self.separator!r}; expected one plain character, tab or space")

    @property
    def up_axis(self) -> int | None:
        return "xyz".index(self.up) if self.up else None

    def given(self) -> list[str]:
        return [field.name for field in fields(self) if getattr(self, field.name) != field.default]

    def over(self, stored: dict[str, Any]) -> "Options":
        """These options, with those that a model remembers where none was given."""
        remembered = Options.of(**stored)
        return replace(remembered, **{name: getattr(self, name) for name in self.given()})

    def stored(self, names: Sequence[str]) -> dict[str, Any]:
        """Some of the options as plain JSON."""
        values = {name: getattr(self, name) for name in names}
        return {name: np.array(value).tolist() for name, value in values.items()}

    def remembered(self, names: Sequence[str] = REMEMBERED) -> dict[str, Any]:
        """Those that were given, of the ones that a model keeps."""
        return self.stored([name for name in names if name in self.given()])

    def missing_numbers(self) -> list[float]:
        numbers = []
        for word in self.missing:
            try:
                numbers.append(float(word.replace(",", ".")))
            except ValueError:
                continue
        return numbers


def option(name: str, value: object = None) -> str:
    """An option as both the command line and Python spell it, for use in a message."""
    flag = FLAGS.get(name, "--" + name.replace("_", "-"))
    if value is None or value is True:
        return f"{flag} ({name}={value or ''})"
    plain = isinstance(value, int | float) or str(value).isidentifier()
    return f"{flag} {value if plain else repr(value)} ({name}={value!r})"


def listed(names: Sequence[object], most: int = 6) -> str:
    shown = ", ".join(map(str, names[:most]))
    return f"{shown}, ..." if len(names) > most else shown

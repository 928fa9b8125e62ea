"""What a user asked of a fit, and what the fit chose, with its reasons."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

ASKED = "as asked"
WHY_EMISSION = {
    "gaussian": "the values are real numbers",
    "glitchy_gaussian": "the values are real numbers, and a recording can have glitches",
    "student_t": "real series can have spikes",
    "negative_binomial": "the values are small counts",
    "bernoulli": "the values are on or off",
    "keyboard": "the columns are a piano's keys",
    "count": "the rows are word counts, of which only the shares matter",
}
Row = tuple[str, object, str]
"""A name, a value and a reason."""


class Entry(NamedTuple):
    name: str
    """The estimator's argument that sets it, where there is one."""
    value: str
    reason: str


@dataclass(frozen=True, repr=False)
class Plan:
    """It prints as a short table. `plan["emission"]` is that entry's value."""

    entries: tuple[Entry, ...]

    @classmethod
    def of(cls, rows: Iterable[Iterable[object]]) -> "Plan":
        return cls(tuple(Entry(*map(str, row)) for row in rows))

    def __getitem__(self, name: str) -> str:
        return {entry.name: entry.value for entry in self.entries}[name]

    def __repr__(self) -> str:
        name_width = max(len(entry.name) for entry in self.entries)
        value_width = min(32, max(len(entry.value) for entry in self.entries))
        return "\n".join(f"{name:{name_width}}  {value:{value_width}}  {why}" for name, value, why in self.entries)


@dataclass(frozen=True)
class Choices:
    """The checked arguments of `SequenceModel` that shape a fit. What they leave open, the job decides."""

    n_hidden: int | tuple[int, ...] | str = "auto"
    n_factors: int | None = 50
    order: int | str = "auto"
    emission: str = "auto"
    autoregressive: bool | str = "auto"
    coupled: bool | str = "auto"
    max_steps: int | None = None
    discount: float = 0.0
    label_features: str = "auto"
    device: str = "cpu"
    long_memory: bool | str = True
    n_regimes: int = 0
    holidays: str | None = None
    nonnegative: bool = True
    gradient: str = "auto"
    seasons: tuple[float, ...] | None = None
    paper: str | None = None
    power: float | None = None
    calendar: tuple[str, ...] | None = None

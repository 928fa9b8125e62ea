"""What a fit chose, and why."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple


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
        """From rows of a name, a value and a reason."""
        return cls(tuple(Entry(*map(str, row)) for row in rows))

    def __getitem__(self, name: str) -> str:
        return {entry.name: entry.value for entry in self.entries}[name]

    def __repr__(self) -> str:
        name_width = max(len(entry.name) for entry in self.entries)
        value_width = min(32, max(len(entry.value) for entry in self.entries))
        return "\n".join(f"{name:{name_width}}  {value:{value_width}}  {why}" for name, value, why in self.entries)

"""A family for each `support` that an emission can have."""

from dataclasses import replace

from mien.core.families.base import Family
from mien.core.families.discrete import Binary, Counts, Tally
from mien.core.families.real import Real
from mien.data.schema import Schema, round_range
from mien.data.sequences import Sequences
from mien.data.summary import Summary
from ppl_models.emissions import BY_NAME

FAMILIES: dict[str, Family] = {"real": Real(), "binary": Binary(), "count": Counts(), "tally": Tally()}


def family_of(emission: str) -> Family:
    return FAMILIES[BY_NAME[emission].support]


def measure(sequences: Sequences, summary: Summary, emission: str, is_guess: bool = False) -> Schema:
    """The plain schema of training data. `is_guess` says that the emission was chosen from the data."""
    schema = Schema.of(sequences, emission, *family_of(emission).scaling(summary))
    if is_guess and schema.support in ("binary", "tally") and (grid := summary.grid()):
        schema = replace(schema, centre=schema.centre + grid[0], scale=schema.scale * grid[1])
    if sequences.layout.kind not in ("array", "table") or schema.support == "count":
        return schema
    return replace(schema, extremes=round_range(summary.low, summary.high), gives_way=is_guess)

"""A family for each `support` that an emission can have."""

from mien.data.schema import Schema
from mien.data.sequences import Sequences
from mien.data.summary import Summary, natural_emission
from mien.families.base import Family
from mien.families.binary import Binary
from mien.families.count import Counts
from mien.families.real import Real
from ppl_models.emissions import BY_NAME

FAMILIES: dict[str, Family] = {"real": Real(), "binary": Binary(), "count": Counts()}


def family_of(emission: str) -> Family:
    return FAMILIES[BY_NAME[emission].support]


def measure(sequences: Sequences, emission: str | None, coupled: bool = False) -> Schema:
    """The schema of training data, in one pass. Without an `emission`, the data picks one."""
    summary = Summary(sequences)
    emission = emission or natural_emission(summary, sequences.layout.kind, coupled)
    return Schema.of(sequences, emission, *family_of(emission).scaling(summary))

"""A family for each `support` that an emission can have."""

from dataclasses import replace

import numpy as np

from mien.data.schema import Schema
from mien.data.sequences import Sequences
from mien.data.summary import Summary
from mien.families.base import Family
from mien.families.binary import Binary
from mien.families.count import Counts
from mien.families.real import Real
from mien.families.tally import Tally
from ppl_models.emissions import BY_NAME

FAMILIES: dict[str, Family] = {"real": Real(), "binary": Binary(), "count": Counts(), "tally": Tally()}


def family_of(emission: str) -> Family:
    return FAMILIES[BY_NAME[emission].support]


def measure(sequences: Sequences, summary: Summary, emission: str) -> Schema:
    """The plain schema of training data."""
    schema = Schema.of(sequences, emission, *family_of(emission).scaling(summary))
    has_range = sequences.layout.kind in ("array", "table") and schema.support in ("real", "tally")
    return replace(schema, extremes=np.stack([summary.low, summary.high])) if has_range else schema

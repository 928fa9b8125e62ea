"""A family for each `support` that an emission can have."""

from mien.data.schema import Schema
from mien.data.sequences import Sequences
from mien.data.summary import Summary
from mien.families.base import Family
from mien.families.binary import Binary
from mien.families.count import Counts
from mien.families.real import Real
from ppl_models.emissions import BY_NAME

FAMILIES: dict[str, Family] = {"real": Real(), "binary": Binary(), "count": Counts()}
PIANO_KEYS = (88, 128)


def family_of(emission: str) -> Family:
    return FAMILIES[BY_NAME[emission].support]


def measure(sequences: Sequences, emission: str | None, coupled: bool = False) -> Schema:
    """The schema of training data, in one pass. Without an `emission`, the data picks one."""
    summary = Summary(sequences)
    emission = emission or natural_emission(summary, sequences.layout.kind, coupled)
    return Schema.of(sequences, emission, *family_of(emission).scaling(summary))


def natural_emission(summary: Summary, kind: str, coupled: bool = False) -> str:
    if kind == "counts":
        return "count"
    if summary.whole and summary.low.min() >= 0:
        if summary.high.max() <= 1:
            # A roll has a piano's or MIDI's keys, few of them down at once.
            is_roll = kind == "music" or (len(summary.mean) in PIANO_KEYS and summary.mean.mean() < 0.15)
            return "keyboard" if is_roll and not coupled else "bernoulli"
        # Raw sensor readings are whole numbers too; word counts are many and often zero.
        if len(summary.mean) >= 50 and summary.zeros > 0.2 * summary.count.sum() and (summary.low == 0).mean() > 0.7:
            return "count"
    return "gaussian"

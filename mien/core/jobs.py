"""What a network is fitted for. It is decided once, from the data, and sets how the network is trained."""

from typing import NamedTuple

from mien.data.windows import Corpus
from mien.labels.frames import has_bouts

# With so many sequences to a class, the job is to label them.
SEQUENCES_A_CLASS = 3


class Job(NamedTuple):
    name: str
    reason: str
    is_brief: bool = False
    """Whether training is short, since it only corrects a linear prediction and another part gives the answers."""
    needs_units: bool = False
    """Whether samples are made from the units, so that they stay without a trial."""


MOTION = Job("motion", "the frames are poses of a skeleton", is_brief=True, needs_units=True)
FREE_MOTION = MOTION._replace(is_brief=False)
TOPICS = Job("topics", "the rows are word counts", needs_units=True)
SERIES = Job("series", "each channel goes on from its own past")
LABELS = Job("labels", "frames have labels, or each label has several sequences", is_brief=True)
SEQUENCES = Job("sequences", "frames are predicted and generated, by style where there are labels")


def job_of(corpus: Corpus, has_own_past: bool) -> Job:
    """`has_own_past` says that the user chose the autoregression. Motion then gets no sampler beside the network."""
    schema = corpus.schema
    if schema.layout.kind == "motion":
        return FREE_MOTION if has_own_past else MOTION
    if schema.support == "count":
        return TOPICS
    # The labels of dated series only sort them.
    if schema.level and corpus.is_dated:
        return SERIES
    if has_bouts(corpus) or 0 < SEQUENCES_A_CLASS * len(schema.classes) <= len(corpus.labels):
        return LABELS
    return SERIES if schema.level else SEQUENCES

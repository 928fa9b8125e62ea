"""Classes that nobody gave: their names, and a first guess at their frames."""

import copy
from dataclasses import replace

import numpy as np

from mien.data.gaps import interpolated
from mien.data.schema import Schema
from mien.data.sequences import Label
from mien.data.windows import LONGEST_PIECE, Corpus, frame_budget, tiles
from mien.errors import InputError, check_limit
from mien.linear.regimes import find_regimes

LEAST_FRAMES = 10


def with_regimes(schema: Schema, n_regimes: int) -> Schema:
    """Alone the regimes are 0, 1, ...; beside given labels they are regime_0, regime_1, ..."""
    check_limit("classes", len(schema.classes) + n_regimes)
    names = [f"regime_{index}" for index in range(n_regimes + len(schema.classes))]
    new: list[Label] = [name for name in names if name not in schema.classes] if schema.classes else [*range(n_regimes)]
    return replace(schema, classes=schema.classes + new[:n_regimes])


def with_found_labels(corpus: Corpus, n_regimes: int, seed: int) -> Corpus:
    """The corpus with labels found for an even sample of its frames, or for all of a small one."""
    spans, n_classes = tiles(corpus.whole(), LONGEST_PIECE, frame_budget(corpus)), len(corpus.schema.classes)
    given = [corpus.frame_labels(*span) for span in spans]
    if (n_free := sum(int((labels < 0).sum()) for labels in given)) < LEAST_FRAMES * n_regimes:
        raise InputError(f"{n_free:,} unlabelled frames are too few for {n_regimes} regimes of {LEAST_FRAMES} or more")
    pieces = [interpolated(corpus.scaled(*span)) for span in spans]
    if corpus.schema.support != "real":
        scale = np.sqrt(np.concatenate(pieces).var(0).mean()) or 1.0
        pieces = [piece / scale for piece in pieces]
    found = find_regimes(pieces, given, n_classes - n_regimes, n_regimes, np.random.default_rng(seed))
    labelled = copy.copy(corpus)
    labelled.labels = [corpus.frame_labels(*span).copy() for span in corpus.whole()]
    for (row, start, stop), labels in zip(spans, found):
        labelled.labels[row][start:stop] = labels
    return labelled

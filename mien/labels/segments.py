"""Labels by the frame as users get them, from a `Labeller` and from a `SequenceModel` alike."""

from dataclasses import replace

import numpy as np
import pandas as pd

from mien.data.names import name_key
from mien.data.schema import Schema
from mien.data.sequences import Sequences
from mien.data.windows import Corpus
from mien.errors import check_count
from mien.io.data_frames import Given, Tables
from mien.labels.arena import DISTANCES, with_distances
from mien.labels.found import Found
from mien.labels.frame_labeller import FrameLabeller
from mien.labels.suggestions import suggestions
from mien.labels.tracks import parts_of

# A bout goes on over a gap of up to this share of a usual one.
BRIDGED = 0.25


def found_in(data: Sequences, schema: Schema, labellers: list[FrameLabeller]) -> list[Found]:
    """The labels that the data has are not read."""
    corpus = _corpus(replace(data, labels=[None] * len(data)), schema)
    results = []
    for span, array in zip(corpus.whole(), corpus.arrays):
        values = corpus.scaled(*span)
        results.append(Found([(labeller.classes, labeller.chances(values)) for labeller in labellers], has_data(array)))
    return results


def has_data(array: np.ndarray) -> np.ndarray:
    """(time,) whether a frame has any value."""
    return ~np.isnan(array).all(1)


def segment(
    data: Given, results: list[Found], labeller: FrameLabeller | None, as_frame: bool, as_spans: bool
) -> list[np.ndarray] | Tables:
    """What the estimators' `segment` returns."""
    if as_spans:
        longest_gap = int(BRIDGED * labeller.classifier.array("bout")) if labeller else 0
        bouts = pd.concat([result.bouts(longest_gap).assign(row=row) for row, result in enumerate(results)])
        table = data.spans(bouts[["row", "start", "end"]].to_numpy(int))
        return table.assign(label=bouts["label"].tolist(), confidence=bouts["confidence"].to_numpy(float))
    labels = [result.labels() for result in results]
    return data.framed(labels, ["label"]) if as_frame else labels


def suggest(data: Given, schema: Schema, labellers: list[FrameLabeller], count: int) -> pd.DataFrame:
    """What the estimators' `suggest` returns. The tracks share the stretches."""
    tables = []
    for labeller, share in zip(labellers, np.array_split(range(check_count("n", count)), len(labellers))):
        if len(share):
            corpus = _corpus(_marks_for(labeller, data.data), replace(schema, classes=labeller.classes))
            spans, guesses = suggestions(labeller, corpus, len(share))
            tables.append(data.spans(spans).assign(label="", guess=guesses))
    return pd.concat(tables, ignore_index=True)


def _marks_for(labeller: FrameLabeller, data: Sequences) -> Sequences:
    """Without the marks that it has no class for."""
    known = {name_key(label): label for label in labeller.classes}
    known_as = {}
    for label in data.classes:
        keys = map(name_key, [label, *parts_of(label)])
        known_as[label] = next((known[key] for key in keys if key in known), None)
    return replace(data, labels=[np.frompyfunc(known_as.get, 1, 1)(labels) for labels in data.labels])


def _corpus(data: Sequences, schema: Schema) -> Corpus:
    """A labeller reads no covariate."""
    if DISTANCES[0] in schema.layout.columns:
        data = with_distances(data)
    return Corpus(data if len(schema.covariate_centre) else replace(data, covariates=None), schema)

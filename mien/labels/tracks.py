"""Behaviours that overlap, as in walk+talk. Those that never do share a track, and each track has a labeller."""

from dataclasses import replace

import numpy as np

from mien.data.label_parts import JOIN, OTHER
from mien.data.names import name_key
from mien.data.sequences import Label, Sequences


def parts_of(label: Label) -> list[Label]:
    parts = str(label).split(JOIN)
    return [*parts] if len(parts) > 1 and all(parts) else [label]


def tracks_of(classes: list[Label]) -> list[list[Label]]:
    """Groups of behaviours, of which no two in a group were ever marked together."""
    marks = [parts_of(label) for label in classes]
    tracks: list[list[Label]] = []
    for behaviour in dict.fromkeys(part for parts in marks for part in parts if name_key(part) != OTHER):
        partners = {part for parts in marks if behaviour in parts for part in parts}
        track = next((track for track in tracks if partners.isdisjoint(track)), None)
        if track is None:
            tracks.append(track := [])
        track.append(behaviour)
    return tracks


def on_track(data: Sequences, track: list[Label]) -> Sequences:
    """With only this track's marks, and those that say "other"."""
    on_this_track: dict[Label | None, Label | None] = {None: None}
    for label in data.classes:
        parts = parts_of(label)
        is_other = all(name_key(part) == OTHER for part in parts)
        on_this_track[label] = next((part for part in parts if part in track), parts[0] if is_other else None)
    return replace(data, labels=[np.frompyfunc(on_this_track.get, 1, 1)(labels) for labels in data.labels])

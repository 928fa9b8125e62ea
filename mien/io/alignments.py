"""Timed labels: .phn and .states (samples), Festival and HTK .lab, TextGrid and CTM."""

import re
from collections import defaultdict
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from coding.mfcc import HOP, RATE, WINDOW, centres
from mien.data.names import name_key
from mien.errors import InputError, optional
from mien.io.files import PathLike, atomic, numbered_lines, numbers, reading

SUFFIXES = (".states", ".phn", ".lab", ".textgrid")
OVERRUN_SECONDS = 0.1
N_STATES = 3


class Segment(NamedTuple):
    start: float
    end: float
    label: str


def read_alignment(path: Path, sample_rate: int) -> list[Segment]:
    """Segments in seconds."""
    suffix = path.suffix.lower()
    if suffix == ".textgrid":
        return _textgrid(path)
    lines = [(place, line.split()) for place, line in numbered_lines(path)]
    header = next((index for index, (_, words) in enumerate(lines) if words == ["#"]), None)
    segments: list[Segment] = []
    for place, words in lines[0 if header is None else header + 1 :]:
        if len(words) < 3:
            raise InputError(f"{place}: expected two numbers and a label, found {' '.join(words)[:60]!r}")
        first, second = numbers(words[:2], 2, place)
        segments.append(
            Segment(first, second, words[2])
            if header is None
            else Segment(segments[-1].end if segments else 0.0, first, words[2])
        )
        if not 0 <= segments[-1].start <= segments[-1].end:
            raise InputError(f"{place}: the segment ends before it starts")
    # HTK counts in units of 100 ns. Fractions are seconds in any of these files.
    whole = header is None and all(segment.end.is_integer() for segment in segments)
    unit = (1e7 if suffix == ".lab" else sample_rate) if whole else 1
    return [Segment(start / unit, end / unit, label) for start, end, label in segments]


def _textgrid(path: Path) -> list[Segment]:
    """The tier whose name has "phon" in it, or else the one with most intervals."""
    textgrid = optional("praatio.textgrid", "audio")
    # praatio reports a malformed file through whichever exception it meets.
    with reading(path, Exception):
        tiers = [
            t for t in textgrid.openTextgrid(str(path), True, "silence").tiers if isinstance(t, textgrid.IntervalTier)
        ]
    if not tiers:
        raise InputError(f"{path} has no interval tier")
    tier = max(tiers, key=lambda tier: ("phon" in tier.name.lower(), len(tier.entries)))
    return [Segment(start, end, label or "sil") for start, end, label in tier.entries]


def read_ctm(path: Path) -> dict[str, list[Segment]]:
    """Segments by utterance, in lower case. Kaldi's marks of position in the word are dropped."""
    found = defaultdict(list)
    for place, line in numbered_lines(path):
        if not line.startswith(";;"):
            if len(words := line.split()) < 5:
                raise InputError(
                    f"{place}: expected utterance, channel, start, duration and label, found {line[:60]!r}"
                )
            start, duration = numbers(words[2:4], 2, place)
            found[name_key(words[0])].append(Segment(start, start + duration, re.sub(r"_[BIES]$", "", words[4])))
    return dict(found)


def split_into_states(segments: list[Segment]) -> list[Segment]:
    return [
        Segment(first, end, f"{label}_{state}")
        for start, stop, label in segments
        for state, (first, end) in enumerate(pairwise(np.linspace(start, stop, N_STATES + 1)))
    ]


def frame_labels(segments: list[Segment], n_frames: int, place: object) -> np.ndarray:
    """The label at each frame's centre, or None."""
    times, labels = centres(n_frames), np.full(n_frames, None)
    if not segments:
        raise InputError(f"{place} has no segments")
    end, duration = max(segment.end for segment in segments), (n_frames * HOP + WINDOW) / RATE
    if end > duration + OVERRUN_SECONDS:
        raise InputError(f"{place}: the labels run to {end:.2f} s, but the audio ends at {duration:.2f} s")
    for start, stop, label in segments:
        labels[slice(*np.searchsorted(times, [start, stop]))] = label
    return labels


def runs(labels: np.ndarray) -> list[tuple[slice, Segment]]:
    """Stretches of frames with one label. A boundary lies halfway between two centres."""
    edges = np.r_[0, np.flatnonzero(labels[1:] != labels[:-1]) + 1, len(labels)]
    times = np.r_[0, centres(len(labels) + 1)[1:] - HOP / RATE / 2].round(4)
    return [
        (slice(first, end), Segment(float(times[first]), float(times[end]), str(labels[first])))
        for first, end in pairwise(edges)
    ]


def write_textgrid(path: PathLike, tiers: dict[str, list[Segment]]) -> None:
    textgrid = optional("praatio.textgrid", "audio")
    grid, end = textgrid.Textgrid(), max(segments[-1].end for segments in tiers.values())
    for name, segments in tiers.items():
        grid.addTier(textgrid.IntervalTier(name, segments, 0, end))
    with atomic(path) as partial:
        grid.save(str(partial), "long_textgrid", includeBlankSpaces=True)

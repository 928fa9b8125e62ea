"""Timed labels: .phn and .states (samples), Festival and HTK .lab, TextGrid and CTM."""

import re
from collections import defaultdict
from collections.abc import Callable
from itertools import islice, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from coding.mfcc import HOP, RATE, WINDOW, centres
from mien.data.names import name_key
from mien.errors import InputError, optional
from mien.io.files import PathLike, atomic, numbered_lines, numbers, read_text

# Of several beside one recording, the earliest counts. Aligners keep the transcript in .lab, beside their TextGrid.
SUFFIXES = (".states", ".phn", ".lab", ".textgrid")
OVERRUN_SECONDS = 0.1
N_STATES = 3
HTK_UNITS = 1e7
HTK_STATE = re.compile(r"s(\d+)|.+\[(\d+)\]")
PRAAT_TOKEN = re.compile(r'"((?:[^"]|"")*)"|(?<!\S)([-+]?\.?\d[\d.eE+-]*)(?!\S)|!.*')


class Segment(NamedTuple):
    start: float
    end: float
    label: str


def is_transcript(path: Path) -> bool:
    """Whether a .lab file holds words alone, with no times."""
    lines = [line for _, line in numbered_lines(path)]
    return bool(lines) and not any(re.match(r"[\d.]+\s+[\d.]+\s", line) for line in lines)


def read_states(
    path: Path, sample_rate: int, seconds: float, phones: Callable[[list[Segment]], list[Segment]]
) -> list[Segment]:
    """The states of a recording this long, in seconds. `phones` renames phones before they are split."""
    if path.suffix.lower() == ".textgrid":
        return split_into_states(phones(_textgrid(path)))
    lines = [(place, line.split()) for place, line in numbered_lines(path)]
    header = next((index for index, (_, words) in enumerate(lines) if words == ["#"]), None)
    lines = lines[0 if header is None else header + 1 :]
    segments: list[Segment] = []
    for place, words in lines:
        if len(words) < 3:
            raise InputError(f"{place}: expected two numbers and a label, found {' '.join(words)[:60]!r}")
        first, second = numbers(words[:2], 2, place)
        start, end = (first, second) if header is None else (segments[-1].end if segments else 0.0, first)
        segments.append(Segment(start, end, words[2]))
        if not 0 <= segments[-1].start <= segments[-1].end:
            raise InputError(f"{place}: the segment ends before it starts")
    unit = _units_a_second(segments, path, sample_rate, seconds) if header is None and segments else 1
    segments = [Segment(start / unit, end / unit, label) for start, end, label in segments]
    if path.suffix.lower() == ".states":
        return segments
    return _htk_states(segments, [words for _, words in lines]) or split_into_states(phones(segments))


def _units_a_second(segments: list[Segment], path: Path, sample_rate: int, seconds: float) -> float:
    """Fractions are seconds. Whole numbers are samples, or in .lab HTK's 100 ns, unless that leaves the audio bare."""
    if not all(segment.end.is_integer() for segment in segments):
        return 1
    end = max(segment.end for segment in segments)
    usual = HTK_UNITS if path.suffix.lower() == ".lab" else sample_rate
    if end / usual > max(0.02 * seconds, WINDOW / RATE):
        return usual
    if fitting := [unit for unit in (sample_rate, 1000, RATE / HOP, 1) if 0.5 < end / unit / seconds < 1.1]:
        return fitting[0]
    raise InputError(f"{path}: the labels end at {end:.0f}, which fits {seconds:.2f} s of audio in no known unit")


def _htk_states(segments: list[Segment], lines: list[list[str]]) -> list[Segment]:
    """HTK can give a line to each state, with the phone after the first one's score."""
    matches = [HTK_STATE.fullmatch(segment.label) for segment in segments]
    states, phone = [], None
    for segment, match, words in zip(segments, matches, lines):
        phone = next((word for word in words[3:] if not re.fullmatch(r"[-+\d.e]+", word)), phone)
        if not match or not (match[2] or phone):
            return []
        name = segment.label.rpartition("[")[0] if match[2] else phone
        states.append(segment._replace(label=f"{name}_{int(match[1] or match[2]) - 2}"))
    return states


def _textgrid(path: Path) -> list[Segment]:
    """The tier whose name has "phon" in it, or else the one with most intervals.

    In Praat's text files only quoted strings and free-standing numbers count, so one scan reads both forms.
    praatio refuses exponents, Windows text and tiers that share a name.
    """
    found = (match for match in PRAAT_TOKEN.finditer(read_text(path)) if match[0][0] != "!")
    tokens = iter([match[2] or match[1].replace('""', '"') for match in found][4:])
    tiers = []
    try:
        for _ in range(int(next(tokens))):
            kind, name, _, _, count = islice(tokens, 5)
            width = 3 if kind == "IntervalTier" else 2
            rows = [[next(tokens) for _ in range(width)] for _ in range(int(count))]
            if width == 3:
                tiers.append((name, [Segment(float(a), float(b), label.strip() or "sil") for a, b, label in rows]))
    except (StopIteration, ValueError):
        raise InputError(f"{path} is cut off, or is not a TextGrid saved as text") from None
    if not tiers:
        raise InputError(f"{path} has no interval tier")
    return max(tiers, key=lambda tier: ("phon" in tier[0].lower(), len(tier[1])))[1]


def read_ctm(path: Path) -> dict[str, list[Segment]]:
    """Segments by utterance, in lower case. Kaldi's marks of position in the word are dropped."""
    segments = defaultdict(list)
    for place, line in numbered_lines(path):
        if not line.startswith(";;"):
            if len(words := line.split()) < 5:
                raise InputError(
                    f"{place}: expected utterance, channel, start, duration and label, found {line[:60]!r}"
                )
            start, duration = numbers(words[2:4], 2, place)
            segments[name_key(words[0])].append(Segment(start, start + duration, re.sub(r"_[BIES]$", "", words[4])))
    return dict(segments)


def split_into_states(segments: list[Segment]) -> list[Segment]:
    return [
        Segment(first, end, f"{label}_{state}")
        for start, stop, label in segments
        for state, (first, end) in enumerate(pairwise(np.linspace(start, stop, N_STATES + 1)))
    ]


def seconds_of(n_frames: int) -> float:
    """The longest audio with this many frames."""
    return (n_frames * HOP + WINDOW) / RATE


def frame_labels(segments: list[Segment], n_frames: int, place: object) -> np.ndarray:
    """The label at each frame's centre, or None."""
    times = centres(n_frames)
    labels = np.full(n_frames, None)
    if not segments:
        raise InputError(f"{place} has no segments")
    end = max(segment.end for segment in segments)
    duration = seconds_of(n_frames)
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
    grid = textgrid.Textgrid()
    end = max(segments[-1].end for segments in tiers.values())
    for name, segments in tiers.items():
        grid.addTier(textgrid.IntervalTier(name, segments, 0, end))
    with atomic(path) as partial:
        grid.save(str(partial), "long_textgrid", includeBlankSpaces=True)

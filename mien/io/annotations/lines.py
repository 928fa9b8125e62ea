"""Spans as lines of text without a header: Audacity's labels, and ELAN's tab-delimited export."""

import re
from pathlib import Path

import pandas as pd

from mien.errors import InputError
from mien.io.annotations.spans import Span
from mien.io.files import atomic, numbered_lines

DECIMAL, FACE = r"\d+[.,]\d+", r"\d+:\d\d:\d\d\.\d+"
AUDACITY = re.compile(rf"({DECIMAL})\t(\d+(?:[.,]\d+)?)(?:\t([^\t]*))?")
# Audacity gives a span's frequencies on a line of their own, and ELAN may name its media first.
SKIPPED = ("\\", '"#', "#")


def read(path: Path) -> list[Span] | None:
    """None if the file is neither."""
    lines = [(place, line) for place, line in numbered_lines(path) if not line.startswith(SKIPPED)]
    for parsed in (_audacity, _elan):
        if lines and parsed(*lines[0]):
            spans = [parsed(*line) for line in lines]
            if None in spans:
                raise InputError(
                    f"{lines[spans.index(None)][0]}: expected a start, an end and a label, as on the first line"
                )
            return [span for span in spans if span]
    return None


def write_audacity(path: Path, bouts: pd.DataFrame) -> None:
    """From a start and an end in seconds, and a label."""
    rows = bouts[["start", "end", "label"]].to_numpy()
    text = "".join(f"{start:.6f}\t{end:.6f}\t{' '.join(str(label).split())}\n" for start, end, label in rows)
    with atomic(path) as partial:
        partial.write_text(text, "utf-8")


def _audacity(place: str, line: str) -> Span | None:
    if not (match := AUDACITY.fullmatch(line)):
        return None
    start, end = (float(text.replace(",", ".")) for text in match.groups()[:2])
    return Span(place, "", start, end, (match[3] or "").strip(), is_point=start == end)


def _elan(place: str, line: str) -> Span | None:
    """A tier, perhaps a participant, then the begin, the end and perhaps the duration, each in up to four ways."""
    words = [*line.split("\t"), ""]
    faces = [at for at, word in enumerate(words[:15]) if re.fullmatch(FACE, word)]
    if len(faces) > 1 and faces[0] in (1, 2):
        start, end = pd.to_timedelta([words[at] for at in faces[:2]]).total_seconds()
        last = faces[0] + (faces[1] - faces[0]) * len(faces[:3])
    elif len(words) > 4 and not re.match(r"\d", words[1]) and all(re.fullmatch(r"\d+\.\d+", w) for w in words[2:4]):
        start, end = map(float, words[2:4])
        last = 4 + (bool(re.fullmatch(r"\d+\.\d+", words[4])) and abs(float(words[4]) - end + start) < 0.002)
    else:
        return None
    subject = "" if faces[:1] == [1] else words[1]
    text = "".join(words[last : last + 1]).strip() or words[0]
    return Span(place, "", start, end, text, "seconds", subject, words[0])

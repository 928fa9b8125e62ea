"""ELAN's own files, .eaf."""

import io
from contextlib import redirect_stdout
from pathlib import Path

import pandas as pd

from mien.errors import optional
from mien.io.annotations.spans import Span
from mien.io.files import atomic, reading


def read(path: Path) -> list[Span]:
    """The tiers that have times of their own. An empty annotation is labelled by its tier."""
    elan = optional("pympi.Elan", "tracking")
    spans = []
    # pympi raises a plain Exception for broken XML, and prints a line on versions that it does not know.
    with reading(path, Exception), redirect_stdout(io.StringIO()):
        document = elan.Eaf(str(path))
        for tier, (aligned, _, attributes, _) in document.tiers.items():
            for name, (begin, end, value, _) in aligned.items():
                times = [document.timeslots[slot] for slot in (begin, end)]
                if None not in times:
                    label = (value or "").strip() or tier
                    subject = attributes.get("PARTICIPANT") or ""
                    start, stop = (time / 1000 for time in times)
                    spans.append(Span(f"{path}, annotation {name}", "", start, stop, label, "seconds", subject, tier))
    return spans


def write(path: Path, bouts: pd.DataFrame) -> None:
    """From a start and an end in seconds, and a label. Each label gets a tier, since a tier's spans cannot overlap."""
    document = optional("pympi.Elan", "tracking").Eaf(author="mien")
    for label, label_bouts in bouts.groupby(bouts["label"].astype(str)):
        document.add_tier(label)
        for start, end in (1000 * label_bouts[["start", "end"]]).astype(int).to_numpy().tolist():
            document.add_annotation(label, start, max(end, start + 1), label)
    with atomic(path) as partial:
        # pympi keeps a copy of a file that is already there.
        partial.unlink(missing_ok=True)
        document.to_file(str(partial))

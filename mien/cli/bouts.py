"""Bouts as files: tables, and the files that annotation tools open."""

from pathlib import Path
from typing import TYPE_CHECKING

import mien
from mien.cli.common import save_table
from mien.errors import InputError

if TYPE_CHECKING:
    import pandas as pd


def save_bouts(
    out: Path, bouts: "pd.DataFrame", sequences: "mien.Sequences", force: bool, audacity: bool = False
) -> None:
    """`bouts` is as `segment` gives spans. Frames become seconds where the rate is known."""
    from mien.data.label_parts import OTHER
    from mien.io.annotations import elan, lines

    rate = sequences.layout.frame_rate
    if rate and not sequences.times:
        bouts = bouts.assign(start=(bouts["start"] / rate).round(6), end=(bouts["end"] / rate).round(6), unit="seconds")
    if not audacity and out.suffix.lower() != ".eaf":
        save_table(out, bouts, force)
        return
    bouts = bouts[bouts["label"] != OTHER]
    if "unit" not in bouts:
        bouts = _from_each_start(bouts, sequences)
    names = {name: name.replace("/", "_").replace("\\", "_") for name in sequences.ids}
    folder = out.with_suffix("")
    paths = {name: out if len(names) == 1 else folder / f"{stem}{out.suffix}" for name, stem in names.items()}
    for path in (path for path in paths.values() if path.exists() and not force):
        raise InputError(f"{path} exists, and may hold spans that you edited; choose another name, or give --force")
    for name, path in paths.items():
        path.parent.mkdir(exist_ok=True)
        (lines.write_audacity if audacity else elan.write)(path, bouts[bouts["id"] == name])


def _from_each_start(bouts: "pd.DataFrame", sequences: "mien.Sequences") -> "pd.DataFrame":
    """On the data's own time axis, as seconds from each recording's first frame."""
    import pandas as pd

    from mien.io.data_frames import Given

    data = Given(sequences)
    rate = sequences.layout.frame_rate
    if not rate:
        raise InputError("annotation tools count in seconds, so give the frames a second as --rate")
    indices = {name: pd.Index([*data.index(row), *data.index_after(row, 1)]) for row, name in enumerate(sequences.ids)}
    ends = {
        end: [indices[name].get_loc(time) / rate for name, time in zip(bouts["id"], bouts[end])]
        for end in ("start", "end")
    }
    return bouts.assign(**ends)

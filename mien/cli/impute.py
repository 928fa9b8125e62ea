from dataclasses import replace
from pathlib import Path

import mien
from mien.cli import common
from mien.cli.common import MOTIONS, PICTURES, TABLES, Data, Device, Force, Model, Reading
from mien.cli.motion import Writing, read_take
from mien.errors import InputError
from mien.io import formats


def impute(
    model: Model,
    data: Data,
    /,
    *,
    out: Path,
    force: Force = False,
    gap: list[str] | None = None,
    joint: list[str] | None = None,
    writing: Writing | None = None,
    reading: Reading | None = None,
    device: Device = "cpu",
) -> None:
    """Fill the gaps. A table or a clip comes back as it was, with only its gaps changed.

    Example: mien impute walks.mien my_take.bvh --gap 40:100 --out mended.bvh

    Args:
        out: A table, .npz or .npy; .bvh or .glb for motion; or .png for a picture of the longest gap.
        gap: For motion, A:B makes frames A to B - 1 anew, counted from 0 in the file. Repeat for several.
        joint: Limit the gaps to this joint. Repeat for several.
    """

    kinds = formats.writable(formats.TABLE, formats.ARRAY, formats.MOTION)
    suffix = out.suffix.lower()
    common.check_output(out, (*kinds, *PICTURES), model, *common.sources(data, reading))
    common.check_outside(out, data, force)
    if joint and not gap:
        raise InputError("--joint limits a gap, so it needs --gap A:B")
    writing = writing or Writing()
    writing.check(out)
    is_motion = suffix in MOTIONS or writing.onto
    if gap and not is_motion:
        raise InputError(f"--gap is for motion, so the output must end in {' or '.join(MOTIONS)}")
    fitted = common.sequence_model(model, device)
    if is_motion:
        _mend(fitted, data, reading, [_span(text) for text in gap or []], joint or [], out, writing)
    elif suffix in PICTURES:
        common.save_picture(out, mien.plots.gaps, fitted, common.read(data, reading, fitted))
        print(f"wrote {out}")
    else:
        _fill(fitted, data, reading, out, force)


def _span(text: str) -> tuple[int, int]:
    start, _, stop = text.partition(":")
    if not (start.strip().isdecimal() and stop.strip().isdecimal()):
        raise InputError(f"--gap takes two frame numbers, as in 40:100; found {text!r}")
    return int(start), int(stop)


def _mend(
    fitted: "mien.SequenceModel",
    data: Path,
    reading: Reading | None,
    spans: list[tuple[int, int]],
    joints: list[str],
    out: Path,
    writing: Writing,
) -> None:
    from mien.io.takes import Take

    take = Take(data, fitted.layout_)
    take.add_gaps(spans, joints)
    writing.write(out, take.mended(fitted.impute(read_take(take, reading, fitted))[0]))
    print(f"wrote {out}: {0 if take.clip.gaps is None else take.clip.gaps.any(1).sum():,} frames mended")


def _fill(fitted: "mien.SequenceModel", data: Path, reading: Reading | None, out: Path, force: bool) -> None:
    import numpy as np

    from mien.io.results import first_row
    from mien.io.tables.filling import joined_table, write_filled
    from mien.io.writing import write_all

    source = common.read_source(data, reading, fitted)
    notes = list[str]()
    common.check_rows(out, source.sequences.lengths.sum())
    filled = replace(source.sequences, arrays=fitted.impute(common.known_to(fitted, source.sequences)))
    count = sum(int(np.isnan(array).sum()) for array in source.sequences)
    if out.suffix.lower() not in TABLES:
        write_all(out, filled)
    elif source.table and data.is_file():
        (grid,) = source.table.grids.values()
        if first_row(out) != first_row(data):
            common.check_table_output(out, grid.cells.columns, force)
        count = write_filled(out, source.table, filled.arrays, notes)
    else:
        common.save_table(out, joined_table(filled, source.table), force)
    common.say_notes(notes)
    print(f"wrote {out}: {count:,} cells filled")

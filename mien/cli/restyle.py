from dataclasses import replace
from pathlib import Path

import mien
from mien.cli import common
from mien.cli.common import MOTIONS, Data, Device, Force, Model, Reading
from mien.cli.motion import DRAWINGS, Writing, read_take
from mien.cli.styles import schedule
from mien.io import formats


def restyle(
    model: Model,
    data: Data,
    /,
    *,
    style: list[str],
    out: Path,
    force: Force = False,
    own_style: str | None = None,
    no_plant: bool = False,
    writing: Writing | None = None,
    reading: Reading | None = None,
    device: Device = "cpu",
) -> None:
    """Give the same performance in another style, with its timing, length and starting place.

    Example: mien restyle walks.mien my_take.bvh --style proud --out proud.bvh

    Args:
        style: The new style, a blend or a schedule, as for sample.
        out: Ends in .bvh or .glb; .png, .gif or .mp4 shows the clip before and after. Tables and arrays work too.
        own_style: The style that the clip has now. Left out, the classifier finds it.
        no_plant: Leave the feet as the network made them.
    """
    from mien.io.tables import content
    from mien.io.takes import Take
    from mien.io.writing import write_all

    kinds = formats.writable(formats.MOTION, formats.TABLE, formats.ARRAY)
    common.check_output(out, (*kinds, *DRAWINGS), model, *common.sources(data, reading))
    common.check_outside(out, data, force)
    fitted = common.sequence_model(model, device)
    suffix = out.suffix.lower()
    writing = writing or Writing()
    writing.check(out)
    take = Take(data, fitted.layout_) if suffix in (*MOTIONS, *DRAWINGS) else None
    sequences = read_take(take, reading, fitted) if take else common.read(data, reading, fitted)
    labels = None if own_style is None else [own_style] * len(sequences)
    restyled = fitted.restyle(sequences, schedule(style, fitted), labels, plant=not no_plant)
    if suffix in DRAWINGS and not writing.onto:
        mien.plots.animate({"before": fitted.impute(sequences)[0], " ".join(style): restyled[0]}, fitted).save(out)
    elif take:
        writing.write(out, take.replaced(restyled[0]), not no_plant)
    elif suffix in common.TABLES:
        common.save_table(out, content(replace(sequences, arrays=restyled)), force)
    else:
        write_all(out, replace(sequences, arrays=restyled))
    print(f"wrote {out}")

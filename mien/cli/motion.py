"""What the commands that write motion share."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import mien
from mien.cli.common import Reading, known_to, quietly_read, say
from mien.errors import InputError

if TYPE_CHECKING:
    from mien.io.takes import Take
    from mien.motion.skeleton import Clip


def read_take(
    take: "Take", reading: Reading | None, model: "mien.SequenceModel", to_the_end: bool = False
) -> "mien.Sequences":
    """The take's features, with whatever label its file has."""
    # A take keeps its own bones and calibration pose, so the reader's notes on those do not apply.
    sequences = known_to(model, quietly_read(take.path, reading, model).sequences)
    return replace(sequences, arrays=[take.features(to_the_end)])


def check_unit(out: Path, unit: float | None) -> None:
    if unit is not None and out.suffix.lower() != ".glb":
        raise InputError("--unit applies only to .glb")


def write_motion(out: Path, clip: "Clip", unit: float | None) -> None:
    from mien.io.motion import write_clip
    from mien.motion.units import metres_per_unit

    if unit is None and out.suffix.lower() == ".glb":
        unit = metres_per_unit(clip)
        say(f"note: from the figure's size, a unit was taken as {unit:.4g} m; --unit sets it")
    write_clip(out, clip, unit)

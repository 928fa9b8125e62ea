"""What the commands that write motion share."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from cyclopts import Parameter

import mien
from mien.cli.common import MOTIONS, Reading, check_output, known_to, quietly_read, say
from mien.errors import InputError

if TYPE_CHECKING:
    from mien.io.retargeting import Destination
    from mien.io.takes import Take
    from mien.motion.skeleton import Clip

DRAWINGS = (".gif", ".mp4", ".png")


def read_take(
    take: "Take", reading: Reading | None, model: "mien.SequenceModel", to_the_end: bool = False
) -> "mien.Sequences":
    """The take's features, with whatever label its file has."""
    # A take keeps its own bones and calibration pose, so the reader's notes on those do not apply.
    sequences = known_to(model, quietly_read(take.path, reading, model).sequences)
    return replace(sequences, arrays=[take.features(to_the_end)])


@Parameter(name="*", group="Writing motion")
@dataclass(frozen=True, kw_only=True)
class Writing:
    unit: float | None = None
    """For .glb, the metres in a unit of the motion, such as 0.01."""
    onto: Path | None = None
    """A .bvh file, or a glTF or VRM character, to put the motion on. A character is copied, with one more clip."""
    joints: Path | None = None
    """A table with the columns source and target, which corrects the match with that skeleton."""
    root_motion: bool = False
    """Put the travel on the joint above the hips, as game engines expect."""

    def check(self, out: Path) -> None:
        """Before any long work."""
        from mien.io.files import existing

        if self.unit is not None and out.suffix.lower() != ".glb":
            raise InputError("--unit applies only to .glb")
        if self.joints and not self.onto:
            raise InputError("--joints corrects a match, so it needs --onto")
        if self.onto or self.root_motion:
            check_output(out, (*MOTIONS, *DRAWINGS), *(existing(path) for path in (self.onto, self.joints) if path))

    def destination(self, plant: bool = True, is_loop: bool = False, keeps_route: bool = False) -> "Destination":
        from mien.io.files import existing
        from mien.io.retargeting import Destination

        onto = existing(self.onto) if self.onto else None
        return Destination(onto, self.joints, plant, self.root_motion, self.unit, is_loop, keeps_route)

    def write(
        self, out: Path, clip: "Clip", plant: bool = True, is_loop: bool = False, keeps_route: bool = False
    ) -> None:
        from mien.motion.units import metres_per_unit

        destination = self.destination(plant, is_loop, keeps_route)
        if self.unit is None and out.suffix.lower() == ".glb" and not self.onto:
            destination = replace(destination, unit=metres_per_unit(clip))
            say(f"note: from the figure's size, a unit was taken as {destination.unit:.4g} m; --unit sets it")
        for line in match_lines(write_or_show(destination, out, clip)):
            say(line)


def match_lines(match: dict[str, str]) -> list[str]:
    """The match as a table that --joints reads."""
    return [f"{theirs},{ours}" for ours, theirs in ({"target": "source"} | match).items()] if match else []


def write_or_show(destination: "Destination", out: Path, clip: "Clip", source: str = "the motion") -> dict[str, str]:
    """Write the clip, or for a picture's name draw the figure that would be written. Returns the match."""
    from mien.motion.clips import to_features
    from mien.motion.features import Rig

    if out.suffix.lower() not in DRAWINGS:
        return destination.write(out, clip, source)
    clip, match = destination.moved(clip, source) if destination.onto else (clip, {})
    rig = Rig.of([clip], clip.up)
    mien.plots.animate(to_features(rig, clip), rig.layout(clip.frame_rate)).save(out)
    return match

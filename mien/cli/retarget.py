from pathlib import Path
from typing import Literal

from mien.cli.common import MOTIONS, check_output
from mien.cli.motion import DRAWINGS, match_lines, write_or_show


def retarget(
    take: Path,
    /,
    *,
    onto: Path,
    out: Path,
    clip: str | None = None,
    joints: Path | None = None,
    up: Literal["y", "z"] | None = None,
    no_plant: bool = False,
    root_motion: bool = False,
) -> None:
    """Put a take on another skeleton of the same body plan, and print which joint follows which.

    Example: mien retarget dance.bvh --onto Knight.glb --out dancing.glb

    Args:
        take: A .bvh or .amc file, or a glTF character.
        onto: A .bvh file or a skinned glTF character.
        out: Ends in .bvh, .glb or .vrm. Onto a character, the last two are a copy of its file with one more clip.
            A .png, .gif or .mp4 shows the figure.
        clip: The name of the take, in a character that has several.
        joints: A table with the columns source and target, which corrects the match.
        up: The take's up axis. Left out, the motion decides.
        no_plant: Leave the feet as the turns of the joints put them.
        root_motion: Put the travel on the joint above the hips, as game engines expect.
    """
    from mien.io.files import existing
    from mien.io.retargeting import Destination, read_take

    check_output(out, (*MOTIONS, *DRAWINGS), take, onto, joints)
    destination = Destination(existing(onto), joints, not no_plant, root_motion)
    match = write_or_show(destination, out, read_take(existing(take), clip, up), str(take))
    print(*match_lines(match), f"wrote {out}", sep="\n")

from pathlib import Path
from typing import Literal

import mien
from mien.cli.common import MOTIONS, check_output
from mien.cli.motion import match_lines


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
        out: Ends in .bvh or .glb. Onto a character, a .glb is a copy of its file with one more clip.
        clip: The name of the take, in a character that has several.
        joints: A table with the columns source and target, which corrects the match.
        up: The take's up axis. Left out, the motion decides.
        no_plant: Leave the feet as the turns of the joints put them.
        root_motion: Put the travel on the joint above the hips, as game engines expect.
    """
    check_output(out, MOTIONS, take, onto, joints)
    match = mien.retarget(take, onto, out, clip=clip, joints=joints, up=up, plant=not no_plant, root_motion=root_motion)
    print(*match_lines(match), f"wrote {out}", sep="\n")

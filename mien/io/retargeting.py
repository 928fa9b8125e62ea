"""`retarget`: a take on another skeleton, from file to file."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from mien.data.names import name_key
from mien.errors import InputError
from mien.io import motion
from mien.io.files import PathLike, existing
from mien.io.formats import bvh
from mien.io.formats.character import Character
from mien.io.options import Options, listed, option
from mien.io.tables import cells, read_grid
from mien.motion.cleaning import starts_with_t_pose
from mien.motion.engines import closed, with_root_motion
from mien.motion.retargeting.body import Body
from mien.motion.retargeting.matching import Match, matched
from mien.motion.retargeting.transfer import transferred
from mien.motion.skeleton import Clip

Joints = PathLike | Mapping[str, str | None] | None


def retarget(
    take: PathLike,
    onto: PathLike,
    out: PathLike,
    *,
    clip: str | None = None,
    joints: Joints = None,
    up: str | None = None,
    plant: bool = True,
    root_motion: bool = False,
) -> dict[str, str]:
    """Put a take on another skeleton of the same body plan. It keeps its heading and its duration.

    Args:
        take: A .bvh or .amc file, or a glTF character.
        onto: A .bvh file, with or without frames, or a skinned glTF character.
        out: A new .bvh or .glb. Onto a character, a .glb is a copy of its file with one more clip.
        clip: The name of the take, in a character that has several.
        joints: Corrections of the match: the take's joint for a joint of `onto`, or None to leave it at rest. It may
            be a table with the columns source and target.
        up: The take's up axis, "y" or "z". Without it, the motion decides.
        plant: Whether to hold standing feet still and above the ground.
        root_motion: Put the travel on the joint above the hips, as game engines expect.

    Returns:
        The take's joint for each joint of `onto` that follows one.
    """
    path, up_axis = existing(take), Options.of(up=up).up_axis
    _check_not_input(out, path)
    found = motion.read_clip(path, clip)
    if found.gaps is not None:
        raise InputError(f"{path} has gaps; fill them with impute first")
    if path.suffix.lower() not in motion.CHARACTERS and starts_with_t_pose(found):
        found = found[1:]
    destination = Destination(existing(onto), joints, plant, root_motion)
    return destination.write(out, replace(found, up=up_axis or found.up), str(path))


@dataclass(frozen=True)
class Destination:
    """How motion is written: on its own skeleton, or `onto` that of another file."""

    onto: Path | None = None
    joints: Joints = None
    plant: bool = True
    root_motion: bool = False
    unit: float | None = None
    is_loop: bool = False
    """Whether the last frame repeats the first."""

    def write(self, path: PathLike, clip: Clip, source: str = "the motion") -> dict[str, str]:
        """Returns the match, which is empty if the skeleton stays."""
        target, character, match = Path(path).expanduser(), None, dict[str, str]()
        if self.onto:
            _check_not_input(path, self.onto)
            character = Character(self.onto) if self.onto.suffix.lower() in motion.CHARACTERS else None
            clip, match = self._moved(clip, character.at_rest() if character else _figure_in(self.onto), source)
        clip = closed(clip) if self.is_loop else clip
        if self.root_motion:
            if (rooted := with_root_motion(clip)) is None:
                warnings.warn("the skeleton has no free joint above its hips, so they carry the travel", stacklevel=3)
            clip = rooted or clip
        if character and target.suffix.lower() == ".glb":
            if self.unit is not None:
                raise InputError(f"{option('unit')} does not apply to a character, which has its own size")
            character.write_with(path, clip, target.stem)
        else:
            motion.write_clip(path, clip, self.unit)
        return match

    def _moved(self, clip: Clip, figure: Clip, name: str) -> tuple[Clip, dict[str, str]]:
        if self.joints is None and motion.is_same_figure(clip.skeleton, figure.skeleton):
            return replace(clip, skeleton=figure.skeleton), {}
        source, target = Body.of(clip), Body.of(figure)
        for body, called in ((source, name), (target, self.onto)):
            if not body.pairs:
                raise InputError(f"{called} cannot be matched: it has no pair of limbs under hips that can travel")
        if len(source.pairs) != len(target.pairs) or (source.plan != target.plan and self.joints is None):
            advice = f". If the take only has its hands on the floor, give {option('joints')}"
            raise InputError(
                f"the skeletons cannot be matched: {name} has {source.plan}, and {self.onto} has {target.plan}"
                + advice * (len(source.pairs) == len(target.pairs))
            )
        match = self._corrected(matched(source, target), clip, figure, name)
        names = {figure.skeleton[ours].name: clip.skeleton[theirs].name for ours, theirs in sorted(match.items())}
        return transferred(source, target, match, self.plant), names

    def _corrected(self, match: Match, clip: Clip, figure: Clip, name: str) -> Match:
        def joint_of(own: Clip, called: object, joint: str, place: str) -> int:
            names = [name_key(other.name) for other in own.skeleton]
            if not joint or name_key(joint) not in names:
                known = listed([other.name for other in own.skeleton if other.name], 80)
                raise InputError(f"{place}: {called} has no joint {joint!r}; it has {known}")
            return names.index(name_key(joint))

        for place, theirs, ours in _corrections(self.joints):
            match.pop(joint := joint_of(figure, self.onto, ours, place), None)
            match |= {joint: joint_of(clip, name, theirs, place)} if theirs else {}
        return match


def _check_not_input(out: PathLike, source: Path) -> None:
    if (target := Path(out).expanduser()).exists() and target.samefile(source):
        raise InputError(f"{out} is also an input; choose another name for the output")


def _figure_in(path: Path) -> Clip:
    """Its frames show how the figure stands. Some tools lay all bones along one axis at rest."""
    clip = bvh.read(path, may_rest=True) if path.suffix.lower() == ".bvh" else motion.read_clip(path)
    return clip[1:] if starts_with_t_pose(clip) else clip


def _corrections(joints: Joints) -> list[tuple[str, str | None, str]]:
    """Each one's place, source and target."""
    if joints is None or isinstance(joints, Mapping):
        return [("joints", theirs, ours) for ours, theirs in (joints or {}).items()]
    grid = read_grid(existing(joints), Options(), as_text=True)
    sources, targets = (cells.text(grid.cells[grid.column(name)]) for name in ("source", "target"))
    return [(grid.place(row), theirs, ours) for row, theirs, ours in zip(grid.cells.index, sources, targets)]

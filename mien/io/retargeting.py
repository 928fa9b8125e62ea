"""`retarget`: a take on another skeleton, from file to file."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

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
from mien.motion.retargeting.transfer import Transfer, scale_between, worst_miss
from mien.motion.skeleton import Clip

MOST_DEGREES = 35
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
    """Put a take on another skeleton of the same body plan. It keeps its duration, and forwards stays forwards.

    Args:
        take: A .bvh or .amc file, or a glTF character.
        onto: A .bvh file, with or without frames, or a skinned glTF character.
        out: A new .bvh, .glb or .vrm. Onto a character, the last two are a copy of its file with one more clip.
        clip: The name of the take, in a character that has several.
        joints: Corrections of the match: the take's joint for a joint of `onto`, or None to leave it at rest. It may
            be a table with the columns source and target.
        up: The take's up axis, "y" or "z". Without it, the motion decides.
        plant: Whether to hold standing feet still and above the ground.
        root_motion: Put the travel on the joint above the hips, as game engines expect.

    Returns:
        The take's joint for each joint of `onto` that follows one.
    """
    _check_not_input(out, existing(take))
    destination = Destination(existing(onto), joints, plant, root_motion)
    return destination.write(out, read_take(existing(take), clip, up), str(existing(take)))


def read_take(path: Path, clip: str | None, up: str | None) -> Clip:
    """A whole take, without its calibration pose. The arguments are those of `retarget`."""
    up_axis = Options.of(up=up).up_axis
    take = motion.read_clip(path, clip)
    if take.gaps is not None:
        raise InputError(f"{path} has gaps; fill them with impute first")
    if path.suffix.lower() not in motion.CHARACTERS and starts_with_t_pose(take):
        take = take[1:]
    return replace(take, up=up_axis or take.up)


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
    keeps_route: bool = False
    """Whether the travel was asked for, as a path or in place, so that the feet must not change it."""

    @cached_property
    def character(self) -> Character | None:
        return Character(self.onto) if self.onto and self.onto.suffix.lower() in motion.CHARACTERS else None

    @cached_property
    def figure(self) -> Clip:
        assert self.onto
        return self.character.at_rest() if self.character else _figure_in(self.onto)

    def scale(self, clip: Clip) -> float:
        """The units of the written file in one of the clip's."""
        if not self.onto or self._is_own(clip):
            return 1.0
        return scale_between(*self._bodies(clip, "the motion"))

    def write(self, path: PathLike, clip: Clip, source: str = "the motion") -> dict[str, str]:
        """Returns the match, which is empty if the skeleton stays."""
        target = Path(path).expanduser()
        character = self.character
        match = dict[str, str]()
        if self.onto:
            _check_not_input(path, self.onto)
            clip, match = self.moved(clip, source)
        if target.suffix.lower() == ".vrm" and not (character and character.declared):
            raise InputError(f"{path}: a .vrm is written as a copy of an avatar, so give one as {option('onto')}")
        clip = closed(clip) if self.is_loop else clip
        if self.root_motion:
            if (rooted := with_root_motion(clip)) is None:
                warnings.warn("the skeleton has no free joint above its hips, so they carry the travel", stacklevel=3)
            clip = rooted or clip
        if character and target.suffix.lower() in (".glb", ".vrm"):
            if self.unit is not None:
                raise InputError(f"{option('unit')} does not apply to a character, which has its own size")
            character.write_with(path, clip, target.stem)
        else:
            motion.write_clip(path, clip, self.unit)
        return match

    def moved(self, clip: Clip, name: str = "the motion") -> tuple[Clip, dict[str, str]]:
        """The clip on the other skeleton, and the match. A result that is unlike the clip is refused."""
        figure = self.figure
        if self._is_own(clip):
            return replace(clip, skeleton=figure.skeleton), {}
        transfer = self.transfer(clip, name)
        pairs = sorted(transfer.match.items())
        names = {figure.skeleton[ours].name: clip.skeleton[theirs].name for ours, theirs in pairs}
        moved = transfer.posed(clip)
        if self.plant and len(clip) > 2:
            moved = transfer.planted(moved)
        miss, joint = worst_miss(transfer.source, transfer.target, moved)
        if miss > MOST_DEGREES and self.joints is None:
            rows = "".join(f"\n{theirs},{ours}" for ours, theirs in names.items())
            raise InputError(
                f"on {self.onto}, {figure.skeleton[joint].name} would be {miss:.0f} degrees off; correct this match, "
                f"and give it as {option('joints')}:\nsource,target{rows}"
            )
        return moved, names

    def transfer(self, clip: Clip, name: str = "the motion") -> Transfer:
        """What puts frames like the clip's on the other skeleton."""
        source, target = self._bodies(clip, name)
        match = matched(source, target) | self._table(clip, name)
        match = {ours: theirs for ours, theirs in match.items() if theirs >= 0}
        return Transfer(source, target, match, self.keeps_route)

    def _is_own(self, clip: Clip) -> bool:
        return self.joints is None and motion.is_same_figure(clip.skeleton, self.figure.skeleton)

    def _bodies(self, clip: Clip, name: str) -> tuple[Body, Body]:
        """A table that names the three main joints of every limb gives the target its limbs."""
        source = Body.of(clip)
        follower = {theirs: ours for ours, theirs in reversed(self._table(clip, name).items())}
        given: list[Any] = [
            (*(tuple(follower.get(joint) for joint in limb[1:]) for limb in pair.limbs), pair.stands)
            for pair in source.pairs
        ]
        is_whole = all(None not in (*left, *right) for left, right, _ in given)
        target = Body.of(self.figure, (self.character and self.character.declared) or None, given if is_whole else None)
        advice = f"name the shoulders, elbows, wrists, hips, knees and ankles in a table for {option('joints')}"
        for body, called in ((source, name), (target, self.onto)):
            if not body.pairs:
                raise InputError(f"{called} cannot be matched: it has no pair of limbs under hips that can travel")
        if len(source.pairs) != len(target.pairs) or (source.plan != target.plan and self.joints is None):
            raise InputError(
                f"the skeletons cannot be matched: {name} has {source.plan}, and {self.onto} has {target.plan}; "
                f"if that is wrong, or the take only has its hands on the floor, {advice}"
            )
        return source, target

    def _table(self, clip: Clip, name: str) -> Match:
        """The user's match, with -1 for a joint that is to stay at rest."""

        def joint_of(figure: Clip, called: object, joint: str, place: str) -> int:
            names = [name_key(other.name) for other in figure.skeleton]
            if not joint or name_key(joint) not in names:
                known = listed([other.name for other in figure.skeleton if other.name], 80)
                raise InputError(f"{place}: {called} has no joint {joint!r}; it has {known}")
            return names.index(name_key(joint))

        return {
            joint_of(self.figure, self.onto, ours, place): joint_of(clip, name, theirs, place) if theirs else -1
            for place, theirs, ours in _corrections(self.joints)
        }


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

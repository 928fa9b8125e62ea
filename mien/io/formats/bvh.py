"""Biovision hierarchy files."""

import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from mien.errors import InputError, check_limit
from mien.io.files import PathLike, atomic, numbered_lines, numbers
from mien.motion.channels import from_channels, to_channels
from mien.motion.skeleton import AXES, Clip, Joint, Skeleton

CHANNELS = {axis + kind for axis in AXES for kind in ("position", "rotation", "scale")}
Lines = Iterator[tuple[str, str]]


def read(path: Path, may_rest: bool = False) -> Clip:
    """With `may_rest`, a skeleton without frames gives one frame of its rest pose."""
    lines = numbered_lines(path)
    skeleton = _hierarchy(lines, path)
    n_frames = _setting(lines, "frames", path)
    frame_time = _setting(lines, "frame time", path)
    check_limit("frames in a sequence", n_frames, path)
    width = sum(len(joint.channels) for joint in skeleton)
    rows = [numbers(line.split(), width, place, gaps=True) for place, line in lines]
    if len(rows) < n_frames:
        raise InputError(f"{path} is cut off: it declares {n_frames:.0f} frames but holds {len(rows)}")
    if not rows and may_rest:
        return Clip.at_rest(skeleton, 1, 30.0)
    if not rows:
        raise InputError(f"{path} has a skeleton but no frames")
    if not 1e-4 <= frame_time <= 10:
        raise InputError(f"{path}: a frame time of {frame_time:g} seconds is not between 0.0001 and 10")
    # Files round the frame time: 0.033 means 30 frames a second.
    rate = 1 / frame_time
    rate = round(rate) if math.isclose(rate, round(rate), rel_tol=0.012) else rate
    return _without_scales(from_channels(skeleton, np.array(rows), rate), np.array(rows), path)


def _without_scales(clip: Clip, rows: np.ndarray, path: Path) -> Clip:
    """A joint's scale, if it is one steady number, goes into the bones below it."""
    owners = [i if "scale" in name else -1 for i, joint in enumerate(clip.skeleton) for name in joint.channels]
    sizes = {-1: 1.0}
    joints = []
    for index, joint in enumerate(clip.skeleton):
        scales = rows[:, np.equal(owners, index)]
        above = sizes[joint.parent]
        if scales.size and np.nanmax(scales) - np.nanmin(scales) > 1e-3 * np.nanmax(np.abs(scales)):
            raise InputError(f"{path}: the scale of {joint.name} changes, or differs by axis; export without scale")
        sizes[index] = above * (float(np.nanmean(scales)) if scales.size else 1.0)
        clip.translations[:, index] *= above
        channels = tuple(name for name in joint.channels if "scale" not in name)
        joints.append(replace(joint, offset=tuple(above * value for value in joint.offset), channels=channels))
    return replace(clip, skeleton=tuple(joints))


def _hierarchy(lines: Lines, path: Path) -> Skeleton:
    joints: list[Joint] = []
    open_joints: list[int] = []
    for place, line in lines:
        if line.upper() == "MOTION":
            if open_joints or not any(joint.channels for joint in joints):
                problem = "a joint is not closed by }" if open_joints else "no joint has channels"
                raise InputError(f"{place}: {problem}")
            return tuple(joints)
        for statement in filter(None, map(str.strip, line.replace("{", "\n").replace("}", "\n}\n").split("\n"))):
            word, *rest = statement.split()
            keyword = word.upper()
            if keyword in ("ROOT", "JOINT", "END") and (keyword == "ROOT") != bool(open_joints):
                name = "" if keyword == "END" else statement[len(word) :].strip()
                parent = open_joints[-1] if open_joints else -1
                joints.append(Joint(name, parent, (0.0, 0.0, 0.0), (), keyword == "END"))
                open_joints.append(len(joints) - 1)
                check_limit("joints", len(joints), place)
                check_limit("levels of joints", len(open_joints), place)
            elif keyword == "}" and open_joints:
                open_joints.pop()
            elif keyword == "OFFSET" and open_joints:
                offset = tuple(numbers(rest, 3, place).tolist())
                joints[open_joints[-1]] = replace(joints[open_joints[-1]], offset=offset)
            elif keyword == "CHANNELS" and open_joints:
                channels = tuple(name.capitalize() for name in rest[1:])
                are_valid = CHANNELS.issuperset(channels) and len(set(channels)) == len(channels)
                if not are_valid or rest[:1] != [str(len(channels))]:
                    raise InputError(
                        f"{place}: expected a count and that many different channels such as Xrotation, "
                        f"found {' '.join(rest)[:80]!r}"
                    )
                joints[open_joints[-1]] = replace(joints[open_joints[-1]], channels=channels)
            elif keyword != "HIERARCHY" and (joints or keyword in ("JOINT", "OFFSET", "CHANNELS")):
                raise InputError(f"{place}: {word[:40]!r} does not belong here in a BVH hierarchy")
    raise InputError(f"{path} is cut off or is not BVH: it has no MOTION section")


def _setting(lines: Lines, name: str, path: Path) -> float:
    place, line = next(lines, (f"{path}, at its end", ""))
    key, _, value = line.partition(":")
    if key.lower().split() != name.split():
        raise InputError(f"{place}: expected '{name.title()}:', found {line[:40]!r}")
    return float(numbers(value.split(), 1, place)[0])


def write(path: PathLike, clip: Clip) -> None:
    lines = ["HIERARCHY"]
    open_joints: list[int] = []

    def close_to(parent: int) -> None:
        while open_joints and open_joints[-1] != parent:
            open_joints.pop()
            lines.append("\t" * len(open_joints) + "}")

    for index, joint in enumerate(clip.skeleton):
        close_to(joint.parent)
        title = "End Site" if joint.is_end else f"{'JOINT' if open_joints else 'ROOT'} {joint.name}"
        block = [title, "{", "\tOFFSET " + " ".join(f"{value:.6f}" for value in joint.offset)]
        if not joint.is_end:
            block.append(" ".join(["\tCHANNELS", str(len(joint.channels)), *joint.channels]))
        lines += ["\t" * len(open_joints) + line for line in block]
        open_joints.append(index)
    close_to(-1)
    lines += ["MOTION", f"Frames: {len(clip)}", f"Frame Time: {1 / clip.frame_rate:.7f}"]
    with atomic(path) as partial:
        np.savetxt(partial, to_channels(clip), fmt="%.6f", header="\n".join(lines), comments="", encoding="utf-8")

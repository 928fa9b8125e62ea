"""Acclaim skeletons (ASF) and motions (AMC), as in the CMU database."""

from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from mien.errors import InputError, check_limit
from mien.io.files import numbered_lines, numbers
from mien.motion.skeleton import AXES, Clip, Joint

# The format does not state one.
FRAME_RATE = 120.0
TURNS = ("Zrotation", "Yrotation", "Xrotation")
Fields = dict[str, list[str]]


class Bone(NamedTuple):
    vector: np.ndarray
    axis: Rotation
    freedoms: list[str]


def read_amc(path: Path) -> Clip:
    """The skeleton is the folder's only ASF file, or the one whose name this file's starts with."""
    found = [file for file in path.parent.iterdir() if file.suffix.lower() == ".asf" and not file.name.startswith(".")]
    named = [file for file in found if path.stem.lower().startswith(file.stem.lower())]
    if not named and len(found) != 1:
        raise InputError(
            f"{path} needs its skeleton: put one .asf file beside it, or name one as the clip's name starts"
        )
    joints, bones, degrees = _read_asf(max(named or found, key=lambda file: len(file.stem)))
    frames, degrees = _read_frames(path, bones, degrees)
    clip = Clip.at_rest(tuple(joints), len(frames), FRAME_RATE)
    for index, joint in enumerate(joints):
        if joint.is_end or not (bone := bones[joint.name]).freedoms:
            continue
        values, turn = np.array([frame[joint.name] for frame in frames]), Rotation.identity()
        for freedom, column in zip(bone.freedoms, values.T):
            if freedom[0] == "R":
                turn = Rotation.from_euler(freedom[1], column[:, None], degrees=degrees) * turn
            elif freedom[0] == "T" and not index:
                clip.translations[:, 0, AXES.index(freedom[1])] = column
        clip.rotations[:, index] = (bone.axis * turn * bone.axis.inv()).as_quat()
    return clip


def _read_frames(path: Path, bones: dict[str, Bone], degrees: bool) -> tuple[list[dict[str, np.ndarray]], bool]:
    frames: list[dict[str, np.ndarray]] = []
    for place, line in numbered_lines(path):
        name, *words = line.split()
        if name[0] in ":#":
            degrees = {":DEGREES": True, ":RADIANS": False}.get(name.upper(), degrees)
        elif name.isdigit() and not words:
            frames.append({})
        elif name not in bones or not frames:
            raise InputError(f"{place}: expected a frame number or a bone of the skeleton, found {name[:40]!r}")
        else:
            frames[-1][name] = numbers(words, len(bones[name].freedoms), place)
    if not frames:
        raise InputError(f"{path} has no frames")
    for number, frame in enumerate(frames, 1):
        if absent := [name for name, bone in bones.items() if bone.freedoms and name not in frame]:
            raise InputError(f"{path} is cut off or incomplete: frame {number} has no values for {absent[0]}")
    return frames, degrees


def _read_asf(path: Path) -> tuple[list[Joint], dict[str, Bone], bool]:
    sections: dict[str, Fields] = defaultdict(dict)
    records: list[tuple[str, Fields]] = []
    section = ""
    for place, line in numbered_lines(path):
        key, *words = line.split()
        if key[0] == ":":
            section = key.lower()
        elif section == ":bonedata" and key.lower() == "begin":
            records.append((place, {}))
            check_limit("joints", len(records), place)
        elif section == ":bonedata" and records:
            records[-1][1][key.lower()] = words
        elif key[0] != "#" and words:
            sections[section].setdefault(key if section == ":hierarchy" else key.lower(), []).extend(words)
    degrees, root = not "".join(sections[":units"].get("angle", [])).lower().startswith("rad"), sections[":root"]
    if not root or not records or not sections[":hierarchy"]:
        raise InputError(f"{path} is cut off or is not ASF: it needs :root, :bonedata and :hierarchy")
    axis = root.get("orientation", ["0"] * 3) + root.get("axis", ["XYZ"])
    records.append(
        (
            f"{path}, :root",
            {"name": ["root"], "direction": ["0"] * 3, "length": ["0"], "axis": axis, "dof": root.get("order", [])},
        )
    )
    bones = {" ".join(fields.get("name", [])): _bone(fields, degrees, place) for place, fields in records}
    joints: list[Joint] = []

    def add(name: str, parent: int, offset: np.ndarray, depth: int) -> None:
        check_limit("levels of joints", depth, path)
        if name not in bones or any(joint.name == name for joint in joints):
            raise InputError(f"{path}: the hierarchy names {name!r} twice, or it is not a bone")
        index, places = len(joints), () if joints else ("Xposition", "Yposition", "Zposition")
        joints.append(Joint(name, parent, tuple(offset.tolist()), places + TURNS))
        for child in sections[":hierarchy"].get(name, []):
            add(child, index, bones[name].vector, depth + 1)
        if len(joints) == index + 1:
            joints.append(Joint("", index, tuple(bones[name].vector.tolist()), (), True))

    add("root", -1, np.zeros(3), 1)
    return joints, bones, degrees


def _bone(fields: Fields, degrees: bool, place: str) -> Bone:
    vector = numbers(fields.get("direction", []), 3, f"{place}, direction") * numbers(
        fields.get("length", []), 1, f"{place}, length"
    )
    *angles, order = fields.get("axis") or [""]
    freedoms = [word.upper() for word in fields.get("dof", [])]
    if sorted(order.upper()) != list(AXES) or not {"L", *(kind + axis for kind in "RT" for axis in AXES)}.issuperset(
        freedoms
    ):
        raise InputError(f"{place}: expected an axis order such as XYZ, and freedoms such as rx ry rz")
    by_axis = numbers(angles, 3, f"{place}, axis")[list(map(AXES.index, order.upper()))]
    return Bone(vector, Rotation.from_euler(order.lower(), by_axis, degrees=degrees), freedoms)

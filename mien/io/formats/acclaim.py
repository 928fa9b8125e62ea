"""Acclaim skeletons (ASF) and motions (AMC), as in the CMU database."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from mien.errors import InputError, check_limit
from mien.io.files import numbered_lines, numbers
from mien.motion.skeleton import AXES, SLIDES, Clip, Joint

# Unless the file states one.
FRAME_RATE = 120.0
TURNS = ("Zrotation", "Yrotation", "Xrotation")
Fields = dict[str, list[str]]


class Bone(NamedTuple):
    vector: np.ndarray
    axis: Rotation
    freedoms: list[str]

    @property
    def stretches(self) -> bool:
        return "L" in self.freedoms

    @property
    def slides(self) -> bool:
        return any(freedom[0] == "T" for freedom in self.freedoms)


def read(path: Path) -> Clip:
    """The skeleton is the folder's only ASF file, or the one whose name this file's starts with."""
    visible = [file for file in path.parent.iterdir() if not file.name.startswith(".")]
    skeletons = [file for file in visible if file.suffix.lower() == ".asf"]
    named = [file for file in skeletons if path.stem.lower().startswith(file.stem.lower())]
    if not named and len(skeletons) != 1:
        raise InputError(
            f"{path} needs its skeleton: put one .asf file beside it, or name one as the clip's name starts"
        )
    joints, bones, degrees = _read_asf(max(named or skeletons, key=lambda file: len(file.stem)))
    frames, degrees, rate = _read_frames(path, bones, degrees)
    clip = Clip.at_rest(tuple(joints), len(frames), rate)
    for index, joint in enumerate(joints):
        if joint.name not in bones or not (bone := bones[joint.name]).freedoms:
            continue
        values = np.array([frame[joint.name] for frame in frames])
        turn = Rotation.identity()
        for freedom, column in zip(bone.freedoms, values.T):
            if freedom[0] == "R":
                turn = Rotation.from_euler(freedom[1], column[:, None], degrees=degrees) * turn
            elif freedom[0] == "T":
                along = np.eye(3)[AXES.index(freedom[1])]
                clip.translations[:, index] += np.outer(column, bone.axis.apply(along) if index else along)
            else:
                below = [child for child, other in enumerate(joints) if other.parent == index]
                along_bone = bone.vector / (np.linalg.norm(bone.vector) or 1)
                clip.translations[:, below] += np.outer(column, along_bone)[:, None]
        # The root's axis is its orientation, which turns the whole figure.
        clip.rotations[:, index] = (bone.axis * turn * bone.axis.inv() if index else bone.axis * turn).as_quat()
    return clip


def _lines(path: Path) -> Iterator[tuple[str, list[str]]]:
    """The words of each line. Comments are dropped, and commas and brackets count as spaces."""
    for place, line in numbered_lines(path):
        if words := re.sub(r"[()]|,(?!\d)|(?<!\d),", " ", line.partition("#")[0]).split():
            yield place, words


def _read_frames(path: Path, bones: dict[str, Bone], degrees: bool) -> tuple[list[dict[str, np.ndarray]], bool, float]:
    frames: list[dict[str, np.ndarray]] = []
    rate = FRAME_RATE
    for place, (name, *words) in _lines(path):
        if name.upper() == ":SAMPLES-PER-SECOND":
            if not 0.1 <= (rate := float(numbers(words, 1, place)[0])) <= 1e4:
                raise InputError(f"{place}: {rate:g} samples a second is not between 0.1 and 10,000")
        elif name[0] == ":":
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
    return frames, degrees, rate


def _read_asf(path: Path) -> tuple[list[Joint], dict[str, Bone], bool]:
    sections: dict[str, Fields] = defaultdict(dict)
    records: list[tuple[str, Fields]] = []
    section = ""
    for place, (key, *words) in _lines(path):
        if key[0] == ":":
            section = key.lower()
        elif section == ":bonedata" and key.lower() == "begin":
            records.append((place, {}))
            check_limit("joints", len(records), place)
        elif section == ":bonedata" and records:
            records[-1][1][key.lower()] = words
        elif words:
            sections[section].setdefault(key if section == ":hierarchy" else key.lower(), []).extend(words)
    degrees = not "".join(sections[":units"].get("angle", [])).lower().startswith("rad")
    root = sections[":root"]
    if not root or not records or not sections[":hierarchy"]:
        raise InputError(f"{path} is cut off or is not ASF: it needs :root, :bonedata and :hierarchy")
    axis = root.get("orientation", ["0"] * 3) + root.get("axis", ["XYZ"])
    record = {"name": ["root"], "direction": ["0"] * 3, "length": ["0"], "axis": axis, "dof": root.get("order", [])}
    records.append((f"{path}, :root", record))
    bones = {" ".join(fields.get("name", [])): _bone(fields, degrees, place) for place, fields in records}
    joints: list[Joint] = []

    def add(name: str, parent: int, offset: np.ndarray, depth: int) -> None:
        check_limit("levels of joints", depth, path)
        if name not in bones or any(joint.name == name for joint in joints):
            raise InputError(f"{path}: the hierarchy names {name!r} twice, or it is not a bone")
        index = len(joints)
        bone = bones[name]
        moves = parent < 0 or bone.slides or bones[joints[parent].name].stretches
        joints.append(Joint(name, parent, tuple(offset.tolist()), (*SLIDES, *TURNS) if moves else TURNS))
        for child in sections[":hierarchy"].get(name, []):
            add(child, index, bone.vector, depth + 1)
        if len(joints) == index + 1 and bone.stretches:
            # An end site cannot move, so the tip of a bone that stretches is a joint.
            joints.append(Joint(f"{name} tip", index, tuple(bone.vector.tolist()), SLIDES))
            joints.append(Joint("", index + 1, (0.0, 0.0, 0.0), (), True))
        elif len(joints) == index + 1:
            joints.append(Joint("", index, tuple(bone.vector.tolist()), (), True))

    add("root", -1, numbers(root.get("position", ["0"] * 3), 3, f"{path}, position"), 1)
    return joints, bones, degrees


def _bone(fields: Fields, degrees: bool, place: str) -> Bone:
    direction = numbers(fields.get("direction", []), 3, f"{place}, direction")
    length = numbers(fields.get("length", []), 1, f"{place}, length")
    *angles, order = fields.get("axis") or [""]
    freedoms = [word.upper() for word in fields.get("dof", [])]
    if sorted(order.upper()) != list(AXES) or not all(re.fullmatch("L|[RT][XYZ]", word) for word in freedoms):
        raise InputError(f"{place}: expected an axis order such as XYZ, and freedoms such as rx ry rz")
    by_axis = numbers(angles, 3, f"{place}, axis")[list(map(AXES.index, order.upper()))]
    return Bone(direction * length, Rotation.from_euler(order.lower(), by_axis, degrees=degrees), freedoms)

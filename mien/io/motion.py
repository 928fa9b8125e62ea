"""Motion files as sequences of pose features."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import islice, zip_longest
from pathlib import Path

import numpy as np

from mien.data.names import name_key
from mien.data.sequences import Layout, Sequences
from mien.errors import InputError
from mien.io.files import PathLike
from mien.io.formats import MOTION, format_of, readable, reader_of, writable
from mien.io.formats.character import Character
from mien.io.options import Options, listed, option
from mien.motion.cleaning import starts_with_t_pose
from mien.motion.clips import to_clip, to_features
from mien.motion.features import Rig
from mien.motion.skeleton import AXES, Clip, Skeleton

FRAME_RATE, HIGHEST_RATE = 30.0, 1000
CHARACTERS = (".glb", ".gltf", ".vrm")


def read_clip(path: Path, name: str | None = None) -> Clip:
    """One take. `name` picks a character's clip."""
    kind = reader_of(path)
    if not kind or kind.kind != MOTION:
        raise InputError(f"{path}: a single take is read from one of {' '.join(readable(MOTION))}")
    if kind.name != "character":
        if name is not None:
            raise InputError(f"{option('clip')} does not apply to {path}, which is one take")
        return kind.module.read(path)
    clips = (clip for *_, clip in _clips_in({"": path}, () if name is None else (name,), FRAME_RATE))
    if len(first := list(islice(clips, 2))) != 1:
        raise InputError(f"{path} has {'several clips' if first else 'no clip'}, and one take is needed; see --clip")
    return first[0]


def _clips_in(
    files: Mapping[str, Path], wanted: tuple[str, ...], rate: float
) -> Iterator[tuple[str, Path, str | None, Clip]]:
    """Each clip's id, file and label. A character's clips have their names as labels."""
    keys = set(map(name_key, wanted))
    known = list[str]()
    for name, path in files.items():
        if path.suffix.lower() not in CHARACTERS:
            yield name, path, None, read_clip(path)
            continue
        character = Character(path)
        known += character.names
        for clip_name in (one for one in dict.fromkeys(character.names) if not keys or keys & _keys_of(one)):
            # In a folder with a clip in each file, labels come from the folder as they do for BVH.
            is_alone = len(character.names) == 1 and len(files) > 1
            full_name = name if is_alone else f"{name}/{clip_name}"
            yield full_name, path, None if is_alone else clip_name, character.clip(clip_name, rate)
    if lacking := [asked for asked in wanted if not any(name_key(asked) in _keys_of(name) for name in known)]:
        raise InputError(f"there is no clip {lacking[0]!r}; the clips are {listed(known, 100) or 'none'}")


def _keys_of(name: str) -> set[str]:
    """Blender puts the armature's name before a clip's, as in AnimalArmature|Gallop."""
    return {name_key(name), name_key(name.rpartition("|")[2])}


def write_clip(path: PathLike, clip: Clip, unit: float | None = None) -> None:
    kind = format_of(Path(path))
    if not kind or kind.kind != MOTION or not kind.writes:
        raise InputError(f"{path}: motion is written as one of {' '.join(writable(MOTION))}")
    if Path(path).suffix.lower() == ".vrm":
        raise InputError(f"{path}: a .vrm is written as a copy of an avatar, so give one as {option('onto')}")
    if unit is not None and (kind.name != "gltf" or not 0 < unit < np.inf):
        raise InputError(f"{option('unit')} is a number of metres above 0, and applies only to .glb")
    kind.module.write(path, replace(clip, metres=unit))


def content(sequences: Sequences) -> Clip:
    (frames,) = sequences
    return as_clip(frames, sequences.layout)


def as_clip(frames: np.ndarray, layout: Layout) -> Clip:
    if layout.kind != "motion" or not layout.frame_rate:
        raise InputError("BVH, glTF and animations need a skeleton: a model or sequences that came from motion files")
    if not np.isfinite(frames).all():
        raise InputError("the frames have gaps; fill them with impute first")
    return to_clip(Rig.from_layout(layout), frames, layout.frame_rate)


def combine(files: Mapping[str, Path], options: Options, like: Layout | None) -> Sequences:
    like = like if like and like.kind == "motion" else None
    rate = (like.frame_rate if like else options.frame_rate) or FRAME_RATE
    if options.frame_rate not in (None, rate) or rate > HIGHEST_RATE:
        allowed = f"{rate:g}, the model's" if like else f"at most {HIGHEST_RATE}"
        raise InputError(f"{option('frame_rate')} must be {allowed}, not {options.frame_rate:g}")
    rig = Rig.from_layout(like) if like else None
    reference = (rig.skeleton, "the model") if rig else None
    clips = []
    posed = []
    resized = []
    labels = dict[str, str | None]()
    for name, path, label, clip in _clips_in(files, options.clips, rate):
        labels[name] = label
        reference = reference or (clip.skeleton, str(path))
        clip = clip.in_order_of(reference[0])
        check_same(clip.skeleton, path, *reference)
        bones = [pair for pair in zip(clip.skeleton[1:], reference[0][1:]) if not pair[0].axes("position")]
        if any(np.abs(np.subtract(ours.offset, theirs.offset)).max() > 1e-2 for ours, theirs in bones):
            resized.append(name)
        if path.suffix.lower() not in CHARACTERS and starts_with_t_pose(clip):
            clip = clip[1:]
            posed.append(name)
        clips.append(clip.resampled(rate))
    if not clips:
        raise InputError(f"{listed(list(files))} has no animation")
    if rig and options.up_axis not in (None, rig.up):
        raise InputError(f"{option('up')} must be {AXES[rig.up].lower()}, the model's")
    is_guessed = not (rig or options.up)
    rig = rig or Rig.of(clips, options.up_axis or clips[0].up)
    notes = []
    if posed:
        notes.append(f"left out a calibration pose in the first frame of {len(posed)} clip(s), such as {posed[0]}")
    if is_guessed and rig.up != 1:
        notes.append(f"from how the figure stands and moves, Z was taken as up; {option('up', 'y')} overrides it")
    if resized:
        notes.append(
            f"{len(resized)} clip(s), such as {resized[0]}, have other bone lengths; output uses the first clip's"
        )
    arrays = [to_features(rig, clip) for clip in clips]
    return Sequences(arrays, list(labels), list(labels.values()), layout=rig.layout(rate), notes=tuple(notes))


def check_same(skeleton: Skeleton, path: Path, expected: Skeleton, source: str) -> None:
    for ours, wanted in zip_longest(_outline(skeleton), _outline(expected), fillvalue="no further joint"):
        if ours != wanted:
            raise InputError(f"{path} has a different skeleton from {source}: {ours}, in place of {wanted}")


def is_same_figure(skeleton: Skeleton, other: Skeleton) -> bool:
    """Whether they have the same tree and the same bones, whatever their names."""
    if [(j.parent, len(j.channels)) for j in skeleton] != [(j.parent, len(j.channels)) for j in other]:
        return False
    first, second = (np.array([joint.offset for joint in joints]) for joints in (skeleton, other))
    return bool(np.abs(first - second).max() <= 1e-4 * np.abs(first).max())


def _outline(joints: Skeleton) -> list[str]:
    """The order of a joint's channels is left out, since features do not depend on it."""
    return [
        f"{joint.name or 'an end site'}{f' under {joints[joint.parent].name}' if joint.parent >= 0 else ''} with "
        f"{len(joint.channels)} channels"
        for joint in joints
    ]

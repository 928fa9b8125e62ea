"""Motion files as sequences of pose features."""

from itertools import zip_longest
from pathlib import Path

from mien.data.sequences import Layout, Sequences
from mien.errors import InputError
from mien.io.acclaim import read_amc
from mien.io.bvh import read_bvh
from mien.motion.cleaning import starts_with_t_pose
from mien.motion.features import Rig
from mien.motion.skeleton import Skeleton

FRAME_RATE = 30.0


def read_motion(files: dict[str, Path], like: Layout | None, frame_rate: float | None) -> Sequences:
    rate = (like.frame_rate if like else frame_rate) or FRAME_RATE
    rig = Rig.from_layout(like) if like else None
    reference = (rig.skeleton, "the model") if rig else None
    clips, posed, resized = [], [], []
    for name, path in files.items():
        clip = read_amc(path) if path.suffix.lower() == ".amc" else read_bvh(path)
        reference = reference or (clip.skeleton, str(path))
        _check_same(clip.skeleton, path, *reference)
        if any(
            max(abs(a - b) for a, b in zip(x.offset, y.offset)) > 1e-2
            for x, y in zip(clip.skeleton[1:], reference[0][1:])
        ):
            resized.append(name)
        if starts_with_t_pose(clip):
            clip = clip[1:]
            posed.append(name)
        clips.append(clip.resampled(rate))
    rig = rig or Rig.of(clips)
    notes = (
        [f"left out a calibration pose in the first frame of {len(posed)} clip(s), such as {posed[0]}"] if posed else []
    )
    if resized:
        notes.append(
            f"{len(resized)} clip(s), such as {resized[0]}, have other bone lengths; output uses the first clip's"
        )
    arrays = [rig.features(clip) for clip in clips]
    return Sequences(arrays, list(files), [None] * len(files), layout=rig.layout(rate), notes=tuple(notes))


def _check_same(skeleton: Skeleton, path: Path, expected: Skeleton, source: str) -> None:
    """The order of a joint's channels may differ, since features do not depend on it."""

    def outline(joints: Skeleton) -> list[str]:
        return [
            f"{joint.name or 'an end site'}{f' under {joints[joint.parent].name}' * (joint.parent >= 0)} with "
            f"{len(joint.channels)} channels"
            for joint in joints
        ]

    for found, wanted in zip_longest(outline(skeleton), outline(expected), fillvalue="no further joint"):
        if found != wanted:
            raise InputError(f"{path} has a different skeleton from {source}: {found}, in place of {wanted}")

"""One motion file that is to be changed: a model reads it at its own rate, and it comes back at the file's."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from mien.data.names import name_key
from mien.data.sequences import Layout
from mien.errors import InputError
from mien.io.motion import check_same, read_clip
from mien.io.options import listed
from mien.motion.cleaning import starts_with_t_pose
from mien.motion.clips import spliced, to_clip, to_features
from mien.motion.features import Rig
from mien.motion.routes import known_route, moves, placed, travelled
from mien.motion.skeleton import Clip


class Take:
    def __init__(self, path: Path, like: Layout) -> None:
        if like.kind != "motion" or not like.frame_rate:
            raise InputError(f"{path} is motion, and the model is not of motion")
        if path.is_dir():
            raise InputError(f"{path} is a folder; a motion file is made from one clip")
        self.path = path
        self.whole = read_clip(path)
        rig = Rig.from_layout(like)
        self.rate = like.frame_rate
        check_same(self.whole.skeleton, path, rig.skeleton, "the model")
        self.rig = replace(rig, skeleton=self.whole.skeleton)
        self.n_posed = int(starts_with_t_pose(self.whole))

    @property
    def clip(self) -> Clip:
        """Without a calibration pose."""
        return self.whole[self.n_posed :]

    def add_gaps(self, spans: Sequence[tuple[int, int]], joints: Sequence[str]) -> None:
        """Forget these frames of the file, for these joints or else for all."""
        names = [name_key(joint.name) for joint in self.whole.skeleton]
        skeleton = self.whole.skeleton
        if unknown := [name for name in joints if not name or name_key(name) not in names]:
            known = listed([joint.name for joint in skeleton if joint.name], 40)
            raise InputError(f"{self.path} has no joint {unknown[0]!r}; it has {known}")
        gaps = np.zeros(self.whole.rotations.shape[:2], bool) if self.whole.gaps is None else self.whole.gaps.copy()
        for start, stop in spans:
            if not 0 <= start < stop <= len(gaps):
                raise InputError(f"the gap {start}:{stop} is not within the {len(gaps)} frames of {self.path}")
            gaps[start:stop, np.isin(names, list(map(name_key, joints))) | (not joints)] = True
        if gaps[self.n_posed :, [bool(joint.channels) for joint in skeleton]].all():
            raise InputError(f"the gaps leave nothing of {self.path}; to make a whole clip, use sample")
        self.whole = replace(self.whole, gaps=gaps)

    def features(self, to_the_end: bool = False) -> np.ndarray:
        """At the model's rate. They start on the clip's first frame, or else end on its last."""
        clip = self.clip
        step = self.clip.frame_rate / self.rate
        if to_the_end:
            return to_features(self.rig, clip.at(np.arange(len(clip) - 1, -1e-6, -step)[::-1], self.rate))
        return to_features(self.rig, clip.at(step * np.arange(np.ceil((len(clip) - 1) / step - 1e-6) + 1), self.rate))

    def mended(self, frames: np.ndarray) -> Clip:
        """The file with its gaps taken from `frames`, which are `features` without gaps."""
        if self.clip.gaps is None:
            return self.whole
        return self._whole(spliced(self.rig, self.clip, to_clip(self.rig, frames, self.rate), self.clip.gaps))

    def replaced(self, frames: np.ndarray) -> Clip:
        """`frames` in place of `features`, with the file's length, rate and bones."""
        rate = self.clip.frame_rate
        return self._whole(to_clip(self.rig, frames, self.rate).at(np.arange(len(self.clip)) * self.rate / rate, rate))

    def continued(self, frames: np.ndarray) -> Clip:
        """`frames` that follow the file's last, at its rate and with its bones."""
        last = self.features(to_the_end=True)[-1:]
        rate = self.clip.frame_rate
        joined = np.r_[np.where(np.isnan(last), frames[:1], last), frames]
        route = known_route(last)
        joined = placed(joined, route and travelled(*moves(self.rig, joined), *route.take(0)))
        times = np.arange(1, max(1, round(len(frames) * rate / self.rate)) + 1) * self.rate / rate
        return to_clip(self.rig, joined, self.rate).at(times, rate)

    def joined(self, frames: np.ndarray, n_made: int, other: "Take") -> Clip:
        """The file, `n_made` frames, and the other take from where the rest of `frames` has it."""
        if self.clip.gaps is not None:
            raise InputError(f"{self.path} has gaps; fill them with impute first")
        clip = self.continued(frames)
        rate = self.clip.frame_rate
        if (route := known_route(frames)) and other.clip.gaps is None:
            # The other take keeps the detail that the model's rate would lose.
            second = np.asarray(to_features(self.rig, other.clip.resampled(rate)))
            second = placed(second, travelled(*moves(self.rig, second), *route.take(n_made)))
            clip = _end_to_end(clip[: round((n_made + 1) * rate / self.rate) - 1], to_clip(self.rig, second, rate))
        return _end_to_end(self.whole, clip)

    def _whole(self, clip: Clip) -> Clip:
        return _end_to_end(self.whole[: self.n_posed], clip)


def _end_to_end(first: Clip, second: Clip) -> Clip:
    translations = np.r_[first.translations, second.translations]
    rotations = np.r_[first.rotations, second.rotations]
    return replace(second, translations=translations, rotations=rotations, gaps=None)

"""Dances, fights and creatures, measured as ratios to their own clips, beside patch matching.

Feet are found here by their names, and not as the library finds them.
"""

import re
import time
import warnings

import numpy as np
import pandas as pd
from datasets import command, show
from scipy.ndimage import zoom
from scipy.spatial.distance import cdist
from world import CMU_UNIT, report

import mien
from mien.io.motion import as_clip
from mien.motion.cleaning import without_still_ends
from mien.motion.features import Rig

RATE, SEEDS = 30, range(4)


class Judge:
    def __init__(self, real, layout, feet=None):
        self.layout, self.rig = layout, Rig.from_layout(layout)
        names = [joint.name.lower() for joint in self.rig.skeleton]
        self.feet = [i for i, name in enumerate(names) if re.search("foot(?!steps)|toe|ankle|b_.*(hand|finger)", name)]
        self.feet = self.feet if feet is None else feet
        self.body = [i for i, name in enumerate(names) if name and not re.search("finger|thumb|steps", name)]
        self.body = self.body[self.rig.carrier :]
        places = self.places(real)
        self.size, self.floors = (
            np.ptp(places[:, self.body], axis=1).max(1).mean(),
            np.percentile(places[:, self.feet, 1], 5, 0),
        )
        self.real, self.real_poses = self.measure(real), self.poses(real)
        self.spread = np.sqrt(self.real_poses.var(0).sum())

    def places(self, frames):
        return as_clip(np.asarray(frames), self.layout).positions()

    def poses(self, frames):
        """(time, 3 joint) about the hips, with the heading taken out."""
        places, headings = self.places(frames), self.rig.route(np.asarray(frames))[1]
        about = places[:, self.body] - places[:, [self.rig.carrier]]
        return (about @ self.rig.yaw(headings).as_matrix()).reshape(len(places), -1)

    def measure(self, frames):
        places = self.places(frames)
        sliding = np.linalg.norm(np.diff(places[:, self.feet][..., [0, 2]], axis=0), axis=2).min(1).mean()
        acceleration = np.linalg.norm(np.diff(places[:, self.body], 2, axis=0), axis=2).mean()
        return np.array([sliding, acceleration, np.sqrt(self.poses(frames).var(0).sum())])

    def nearest(self, poses):
        """For each second of the real clip, the distance to the nearest of these, in the clip's spreads."""
        squares = cdist(self.real_poses, poses, "sqeuclidean")
        n, m = np.array(squares.shape) - RATE + 1
        return np.sqrt(sum(squares[k : k + n, k : k + m] for k in range(RATE)).min(1) / RATE) / self.spread

    def judge(self, samples):
        ratios = np.mean([self.measure(frames) for frames in samples], 0) / self.real
        poses = [self.poses(frames) for frames in samples]
        heights = np.concatenate([self.places(frames)[:, self.feet, 1] for frames in samples])
        return dict(zip(("sliding", "acceleration", "range"), ratios)) | {
            "sunk": (heights < self.floors - 0.015 * self.size).any(1).mean(),
            "covered": np.mean(np.min([self.nearest(own) for own in poses], 0) < 0.5),
            "covered_by_one": np.mean([self.nearest(own) < 0.5 for own in poses]),
            "variety": np.sqrt(np.var(poses, 0, ddof=1).sum(1).mean()) / self.spread,
        }


def patch_matching(real, n_frames, seed, width=11):
    """Li et al. 2023: from noise at a coarse time scale, each window becomes a real one, at ever finer scales."""
    mean, deviation = real.mean(0), real.std(0) + 1e-6
    # Angles keep their sizes, and lengths are brought to that of an angle.
    scale = np.maximum(deviation / 0.5, 1)
    real, share = (np.asarray(real) - mean) / scale, min(1, 4 * width / len(real))
    made = np.random.default_rng(seed).normal(size=(round(n_frames * share), real.shape[1])) * real.std(0)
    while True:
        coarse = zoom(real, (share, 1), order=1)
        made = zoom(made, (round(n_frames * share) / len(made), 1), order=1)
        n, m = len(made) - width + 1, len(coarse) - width + 1
        for _ in range(3):
            squares = ((made**2).sum(1)[:, None] + (coarse**2).sum(1) - 2 * made @ coarse.T) / real.shape[1]
            apart = sum(squares[k : k + n, k : k + m] for k in range(width)) / width
            chosen = (apart / (0.01 + apart.min(0))).argmin(1)
            made, counts = np.zeros_like(made), np.convolve(np.ones(n), np.ones(width))
            for k in range(width):
                made[k : k + n] += coarse[chosen + k] / counts[k : k + n, None]
        if share == 1:
            return made * scale + mean
        share = min(1, share * 4 / 3)


def fitted(clips):
    start = time.process_time()
    model = mien.SequenceModel(random_state=0, progress=False).fit(clips)
    show("fit", cpu_seconds=time.process_time() - start)
    return model


def compared(model, clips, name, style=None):
    real = without_still_ends(clips)[clips.labels.index(style)]
    judge, count = Judge(real, clips.layout), 2 * len(real)
    show(name, **judge.judge([model.sample(count, style, random_state=seed) for seed in SEEDS]))
    show("  the clip itself", sunk=judge.judge([real, real])["sunk"])
    bare = [model.sample(count, style, random_state=seed, temperature=0) for seed in SEEDS]
    show("  without the frames' detail", **judge.judge(bare))
    show("  patch matching", **judge.judge([patch_matching(real, count, seed) for seed in SEEDS]))


def dance(folder):
    clips = mien.read_sequences(folder / "moves" / "dance.bvh")
    compared(fitted(clips), clips, "dance")


def dogs(folder):
    for path in sorted((folder / "moves" / "dog").glob("*.bvh")):
        clips = mien.read_sequences(path)
        compared(fitted(clips), clips, path.stem)


def fights(folder):
    clips = mien.read_sequences(folder / "moves" / "fights")
    model = fitted(clips)
    for style in clips.classes:
        compared(model, clips, style, style)


def gaps(folder):
    """One-second gaps at every half second of the other takes. The error is of the joints' places about the hips."""
    clips = mien.read_sequences(folder / "moves" / "fights")
    model, takes = fitted(clips), mien.read_sequences(folder / "moves" / "fights_test", like=clips)
    mended(model, takes)


def mended(model, takes):
    for name, real in zip(takes.ids, takes):
        judge, clip, rows = Judge(real, takes.layout), as_clip(real, takes.layout), []
        for start in range(RATE, len(real) - 2 * RATE, RATE // 2):
            broken, gap, times = real.copy(), slice(start, start + RATE), np.arange(len(real), dtype=float)
            broken[gap] = np.nan
            ends = clip.at(np.delete(times, gap), RATE)
            plain = judge.rig.features(ends.at(np.interp(times, np.delete(times, gap), times[: len(ends)]), RATE))
            made, truth = model.impute([broken])[0], judge.poses(real)[gap]
            errors = [
                np.linalg.norm((judge.poses(own)[gap] - truth).reshape(RATE, -1, 3), axis=2).mean()
                for own in (made, plain)
            ]
            rows.append([*errors, *(judge.measure(own[gap])[0] for own in (made, real, plain))])
        error, slerp, sliding, real_sliding, slerp_sliding = np.mean(rows, 0)
        show(name, error=error / slerp, sliding=sliding / real_sliding, slerp_sliding=slerp_sliding / real_sliding)


def live(folder):
    """Each CMU style for 20 s at its own speed with a turn in the middle, and then a stop."""
    clips = mien.read_sequences(folder / "mocap10")
    model, rows = fitted(clips), []
    for style, real in zip(clips.labels, without_still_ends(clips)):
        stream, judge, places, times = model.stream(), Judge(real, clips.layout), [], []
        for frame in range(23 * RATE):
            start = time.perf_counter()
            stream.generate(style, speed=None if frame < 20 * RATE else 0, turn=30 * (8 < frame / RATE < 12))
            pose = stream.pose
            times.append(time.perf_counter() - start)
            places.append(pose.positions[[bool(re.search("foot|toe", name)) for name in pose.names]])
        speeds = np.linalg.norm(np.diff(np.array(places)[..., [0, 2]], axis=0), axis=2)
        sliding, stopped = speeds[: 20 * RATE].min(1).mean(), speeds[-3 * RATE // 2 :].max() * RATE * CMU_UNIT * 100
        timing = {"median_ms": 1e3 * np.median(times), "mean_ms": 1e3 * np.mean(times[1:])}
        rows.append({"sliding": sliding / judge.real[0], "stopped_cm_a_second": stopped} | timing)
    report("live", rows)


def single_walks(folder):
    """Five minutes from one clip. `farthest` is from the nearest real pose, in the clip's spreads."""
    walks, rows = mien.read_sequences(folder / "mocap10"), []
    exported = [mien.read_sequences(path) for path in sorted((folder / "bvh_exporters").glob("[cm][mo]*.bvh"))]
    for clips in [walks[[index]] for index in (0, 3, 7)] + exported:
        model, judge = fitted(clips), Judge(without_still_ends(clips)[0], clips.layout)
        for seed in range(10):
            frames = model.sample(300 * RATE, random_state=seed)
            farthest = cdist(judge.poses(frames), judge.real_poses).min(1).max() / judge.spread
            rows.append(
                {"clip": clips.ids[0], "sliding": judge.measure(frames)[0] / judge.real[0], "farthest": farthest}
            )
    print(pd.DataFrame(rows).groupby("clip").max().round(2))


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    command([dance, dogs, fights, single_walks, gaps, live])

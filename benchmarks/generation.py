"""Generation from the CMU clips, judged on the BVH files that a user would get."""

import tempfile
from itertools import permutations
from pathlib import Path

import numpy as np
import world
from datasets import command, show
from scipy.ndimage import uniform_filter1d
from scipy.spatial import cKDTree
from sklearn.ensemble import ExtraTreesClassifier

import mien
from mien.io.motion import as_clip
from mien.motion.cleaning import without_still_ends

SEEDS = (0, 1, 2)


class Judge:
    """Measures frames against each style's real walking: the clips without their still ends."""

    def __init__(self, clips):
        self.clips = walking = without_still_ends(clips)
        self.layout, self.real = clips.layout, {}
        for style in walking.classes:
            self.real[style] = [array for array, label in zip(walking, walking.labels) if label == style]
        frames = np.concatenate(walking.arrays)
        self.joints = np.array([" rotation " in name for name in self.layout.columns]) & (frames.std(0) > 1e-4)
        self.frames = frames[:, self.joints]
        self.tree = cKDTree(self.frames)
        self.trees = ExtraTreesClassifier(100, random_state=0).fit(
            self.frames, np.repeat(walking.labels, walking.lengths)
        )
        self.largest_step = max(self.steps(array).max() for array in walking)
        self.measured = {style: np.mean([self.measure(a) for a in arrays], 0) for style, arrays in self.real.items()}

    def through_bvh(self, frames):
        with tempfile.TemporaryDirectory() as folder:
            mien.write_sequence(Path(folder) / "sample.bvh", frames, self.clips)
            return mien.read_sequences(Path(folder) / "sample.bvh", like=self.clips)[0]

    def styles(self, frames):
        return self.trees.predict(frames[:, self.joints])

    def steps(self, frames):
        return np.linalg.norm(np.diff(frames[:, self.joints], axis=0), axis=1)

    def nearest(self, frames, style):
        """The usual distance to the closest training frame, in the style's real frame-to-frame steps."""
        real_step = np.median(np.concatenate([self.steps(array) for array in self.real[style]]))
        return np.median(self.tree.query(frames[::10, self.joints])[0]) / real_step

    def measure(self, frames):
        """Range, speed, acceleration, ground speed, stride period and foot sliding."""
        angles, names = frames[:, self.joints], [joint["name"] for joint in self.layout.details["skeleton"]]
        columns = list(self.layout.columns)
        thighs = frames[:, columns.index("lfemur rotation X")] - frames[:, columns.index("rfemur rotation X")]
        frequencies = np.fft.rfftfreq(8192, 1 / 30)
        power = np.abs(np.fft.rfft(thighs - thighs.mean(), 8192)) ** 2
        power = uniform_filter1d(power, 27) * (frequencies > 0.25)
        feet = as_clip(frames, self.layout).positions()[:, [names.index("ltoes"), names.index("rtoes")]]
        sliding = np.linalg.norm(np.diff(feet[..., [0, 2]], axis=0), axis=-1).min(1).mean()
        ground = np.hypot(frames[:, 0], frames[:, 2]).mean()
        changes = [np.abs(np.diff(angles, order, axis=0)).mean() for order in (1, 2)]
        return np.array([np.median(angles.std(0)), *changes, ground, 1 / frequencies[power.argmax()], sliding])

    def ratios(self, frames, style):
        whole = self.measure(frames) / self.measured[style]
        ending = self.measure(frames[-300:]) / self.measured[style]
        names = ("range", "speed", "acceleration", "ground", "stride", "sliding")
        extra = {"last_ground": ending[3], "last_stride": ending[4], "nearest_in_steps": self.nearest(frames, style)}
        return {"recognised": (self.styles(frames) == style).mean(), **dict(zip(names, whole)), **extra}


def transitions(model, judge, seed):
    arrived, largest = [], 0.0
    for first, second in permutations(model.classes_, 2):
        frames = model.sample(240, [(0, first), (90, second)], random_state=seed)
        arrived.append((judge.styles(frames[150:]) == second).mean())
        largest = max(largest, judge.steps(frames).max())
    return {
        "arrived": int((np.array(arrived) >= 0.9).sum()),
        "worst_share": min(arrived),
        "largest_step": largest / judge.largest_step,
    }


def blends(model, judge, seed):
    """How many of the pairs move from one mean pose to the other without turning back."""
    steady, pairs = 0, [(a, b) for a, b in permutations(model.classes_, 2) if a < b]
    for first, second in pairs:
        means = [
            model.sample(600, {first: 1 - w, second: w}, random_state=seed, n_chains=2, plant=False)[
                ..., judge.joints
            ].mean((0, 1))
            for w in np.linspace(0, 1, 5)
        ]
        steady += (np.diff(np.array(means) @ (means[-1] - means[0])) > 0).all()
    return {"steady_blends": int(steady), "of": len(pairs)}


def ten_styles(folder):
    clips = mien.read_sequences(folder / "mocap10")
    judge, rows = Judge(clips), {style: [] for style in clips.classes}
    model = world.fitted(clips, 0)
    for seed in SEEDS:
        for style, found in rows.items():
            found.append(judge.ratios(judge.through_bvh(model.sample(900, style, random_state=seed)), style))
        long_run = model.sample(20_000, "drunk", random_state=seed)
        reach = np.abs(long_run[:, judge.joints]).max() / np.abs(judge.frames).max()
        show(
            f"seed {seed}",
            **transitions(model, judge, seed),
            long_run_reach=reach,
        )
    show("blends", **blends(model, judge, 0))
    for style, found in rows.items():
        show(style, **{name: np.mean([row[name] for row in found]) for name in found[0]})
    every = [row for found in rows.values() for row in found]
    for name, extreme in (("lowest", min), ("highest", max)):
        show(f"{name} of all 30 samples", **{key: extreme(row[key] for row in every) for key in every[0]})


def walk_and_run(folder):
    clips = mien.read_sequences(folder / "mocap2")
    judge, firsts = Judge(clips), [clips.labels.index(style) for style in clips.classes]
    labels = [label if index in firsts else None for index, label in enumerate(clips.labels)]
    for seed in SEEDS:
        model = mien.SequenceModel(random_state=seed, progress=False).fit(clips, labels)
        show(f"seed {seed}", clips_labelled_right=(model.predict(clips) == np.array(clips.labels)).mean())
        for style, other in permutations(clips.classes):
            change = model.sample(300, [(0, style), (90, other)], random_state=seed)
            figures = judge.ratios(judge.through_bvh(model.sample(900, style, random_state=seed)), style)
            chains = model.sample(200, style, random_state=seed, n_chains=100)
            figures["farthest_of_100"] = max(judge.nearest(chain, style) for chain in chains)
            show(f"  {style}", **figures, **{f"then_{other}": (judge.styles(change[150:]) == other).mean()})


if __name__ == "__main__":
    command([ten_styles, walk_and_run])

"""Generated motion as a figure in the world, measured on the BVH files that a user would get.

Feet are found here by their names, and not as the library finds them.
"""

import re
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from datasets import command, show, timed
from scipy.ndimage import gaussian_filter1d
from sklearn.ensemble import ExtraTreesClassifier

import mien
from mien.data.gaps import interpolated
from mien.io.motion import as_clip
from mien.motion.cleaning import without_still_ends
from mien.motion.features import Rig

SEEDS, RATE = (0, 1, 2), 30
CMU_UNIT = 0.0254 / 0.45


class World:
    def __init__(self, clips, metres):
        self.clips, self.metres, self.rig = without_still_ends(clips), metres, Rig.from_layout(clips.layout)
        names = [joint.name.lower() for joint in self.rig.skeleton]
        self.feet, self.toes = (
            [i for i, name in enumerate(names) if re.search(word, name)] for word in ("foot|toe", "toe")
        )
        thigh = next(i for i, name in enumerate(names) if re.search("femur|upperleg", name))
        frames = np.concatenate(self.clips.arrays)
        self.thigh = max(self.rig.channels(thigh, "rotation"), key=lambda channel: np.diff(frames[:, channel]).std())
        self.angles = np.array([" rotation " in name for name in clips.columns]) & (frames.std(0) > 1e-4)
        self.trees = ExtraTreesClassifier(50, random_state=0).fit(
            frames[:, self.angles], np.repeat(self.clips.labels, self.clips.lengths)
        )
        self.real, self.floors = {}, {}
        for style in clips.classes:
            own = [self.places(clip) for clip, label in zip(self.clips, self.clips.labels) if label == style]
            self.real[style] = np.average([self.measure(one) for one in own], 0, list(map(len, own)))
            self.floors[style] = np.percentile(np.concatenate(own)[:, self.toes, 1], 5, axis=0)

    def places(self, frames):
        return self.metres * as_clip(frames, self.clips.layout).positions()

    def written(self, frames):
        with tempfile.TemporaryDirectory() as folder:
            mien.write_sequence(Path(folder) / "sample.bvh", frames, self.clips)
            return mien.read_sequences(Path(folder) / "sample.bvh", like=self.clips)[0]

    def ground(self, places):
        return places[:, self.rig.carrier, 0] + 1j * places[:, self.rig.carrier, 2]

    def measure(self, places):
        """Sliding, jerk and ground speed."""
        sliding = np.linalg.norm(np.diff(places[:, self.feet][..., [0, 2]], axis=0), axis=2).min(1).mean()
        jerk = np.linalg.norm(np.diff(places[:, self.rig.carrier :], 3, axis=0), axis=2).mean()
        return np.array([sliding, jerk, np.abs(np.diff(self.ground(places))).mean() * RATE])

    def styles(self, frames):
        return self.trees.predict(frames[:, self.angles])

    def judge(self, model, style, seed):
        frames = self.written(model.sample(20 * RATE, style, random_state=seed))
        places = self.places(frames)
        (sliding, jerk, _), ground = self.measure(places) / self.real[style], self.ground(places)
        return {
            "sliding": sliding,
            "jerk": jerk,
            "sunk": (places[:, self.toes, 1] < self.floors[style] - 0.01).any(1).mean(),
            "degrees": abs(np.angle((ground[-1] - ground[-121]) / (ground[120] - ground[0]), deg=True)),
            "last_speed": self.measure(places[-10 * RATE :])[2] / self.real[style][2],
            "recognised": np.mean(self.styles(frames) == style),
        }

    def steer(self, model, style, seed):
        circle = 4 * np.exp(1j * np.linspace(0, np.pi, 50))
        found = {}
        for name, points in (("circle", circle), ("square", 5.5 * np.array([0, 1, 1 + 1j, 1j, 0]))):
            path = np.c_[points.real, points.imag] / self.metres
            ground = self.ground(self.places(self.written(model.sample(None, style, path=path, random_state=seed))))
            found[f"{name}_end"] = abs(ground[-1] - points[-1])
            if name == "circle":
                found["off_circle"] = np.abs(np.abs(ground) - 4).max()
        own = [clip for clip, label in zip(self.clips, self.clips.labels) if label == style]
        speeds = (
            np.concatenate([gaussian_filter1d(np.abs(np.diff(self.ground(self.places(clip)))), 15) for clip in own])
            * RATE
        )
        misses = [
            self.measure(self.places(model.sample(300, style, speed=speed / self.metres, random_state=seed)))[2] / speed
            - 1
            for speed in np.percentile(speeds, [10, 90])
        ]
        loop = self.places(self.written(model.sample(4 * RATE, style, loop=True, in_place=True, random_state=seed)))
        rough = np.linalg.norm(np.diff(np.r_[loop[-2:], loop, loop[:2]], 2, axis=0), axis=2).mean(1)
        return found | {"speed_miss": np.abs(misses).max(), "seam": rough[:2].max() / rough[2:-2].max()}


def report(name, rows):
    """The mean and the extremes, over styles and seeds."""
    table = pd.DataFrame(rows)
    for statistic in ("mean", "min", "max"):
        show(f"{name} {statistic}", **table.agg(statistic))


def fitted(clips, seed):
    model, seconds = timed(lambda: mien.SequenceModel(random_state=seed, progress=False).fit(clips))
    show(f"seed {seed}", fit_seconds=seconds)
    return model


def samples(name, clips, metres):
    world, model = World(clips, metres), fitted(clips, 0)
    report(
        name,
        [
            world.judge(model, style, seed) | world.steer(model, style, seed)
            for seed in SEEDS
            for style in clips.classes
        ],
    )
    return world, model


def cmu(folder):
    samples("mocap10", mien.read_sequences(folder / "mocap10"), CMU_UNIT)


def walks(folder):
    samples("walks", mien.read_sequences(folder / "bandai" / "walks"), 0.01)


def restyled(world, model, takes):
    rows, styles = [], {label.split("+")[1] for label in takes.classes}
    for frames, label in zip(takes, takes.labels):
        for style in sorted(styles - {label.split("+")[1]}):
            made = world.written(model.restyle([frames], f"{label.split('+')[0]}+{style}")[0])
            recognised = np.mean([found.endswith(style) for found in world.styles(made)])
            rows.append(
                {"recognised": recognised, "thigh": np.corrcoef(made[:, world.thigh], frames[:, world.thigh])[0, 1]}
            )
    return rows


def mended(world, model, takes):
    rows = []
    for frames in (frames[:150] for frames in takes if len(frames) >= 90):
        gap, broken = slice(len(frames) // 2 - 30, len(frames) // 2 + 30), frames.copy()
        broken[gap] = np.nan
        made, plain = model.impute([broken])[0], interpolated(np.asarray(broken))
        errors = [np.mean((filled - frames)[gap, world.angles] ** 2) for filled in (made, plain)]
        slides = [world.measure(world.places(own)[gap])[0] for own in (made, frames)]
        rows.append({"sliding": slides[0] / slides[1], "error_over_interpolation": errors[0] / errors[1]})
    return rows


def actions(folder):
    clips = mien.read_sequences(folder / "bandai" / "actions" / "train", label=["action", "style"])
    takes = without_still_ends(
        mien.read_sequences(folder / "bandai" / "actions" / "test", label=["action", "style"], like=clips)
    )
    world, model = samples("actions", clips, 0.01)
    report("restyled", restyled(world, model, takes))
    report("mended", mended(world, model, takes))


def unseen_pair(folder):
    clips = mien.read_sequences(folder / "bandai" / "actions" / "train", label=["action", "style"])
    world, pair = World(clips, 0.01), "run+elderly"
    model, rows = fitted(clips[np.array(clips.labels) != pair], 0), []

    def flight(frames):
        return np.mean((world.places(frames)[:, world.toes, 1] > world.floors[pair] + 0.03).all(1))

    for seed in SEEDS:
        frames = model.sample(600, pair, random_state=seed)
        elderly = np.mean([found.endswith("elderly") for found in world.styles(frames)])
        rows.append(world.judge(model, pair, seed) | {"as_elderly": elderly, "flight": flight(frames)})
    report(pair, rows)
    for label in (pair, "run+normal", "walk+elderly"):
        show(f"real {label}", speed=world.real[label][2], flight=flight(clips[clips.labels.index(label)]))


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    command([cmu, walks, actions, unseen_pair])

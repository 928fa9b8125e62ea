"""Generated motion beside real motion, as a figure in the world."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from mien.data.sequences import Sequences
from mien.data.windows import Corpus
from mien.diagnostics.findings import Finding, finding
from mien.estimators.sequence_model import SequenceModel
from mien.motion.cleaning import without_still_ends
from mien.motion.features import Rig
from mien.motion.quality import quality
from mien.prediction.scoring import with_likely_labels

SECONDS, MOST_STYLES, MOST_CLIPS = 20, 12, 10
# A centimetre on a person, as a share of the hips' height.
SUNK = 0.011


@dataclass(frozen=True)
class MotionChecks:
    table: pd.DataFrame
    """For each style: sliding, jerk and speed as ratios to its real clips, the share of sunk frames, and veering."""
    findings: list[Finding]
    samples: dict[str, np.ndarray]
    real: dict[str, np.ndarray]


def check_motion(model: SequenceModel, data: Sequences) -> MotionChecks | None:
    """Sample each style that `data` has clips of. None unless the model is of motion."""
    fitted, rate = model.fitted_, model.layout_.frame_rate
    if model.layout_.kind != "motion" or not rate:
        return None
    rig, corpus = (
        Rig.from_layout(model.layout_),
        with_likely_labels(fitted, Corpus(without_still_ends(data), fitted.schema)),
    )
    feet, clips = np.unique(fitted.gait.legs.feet) if fitted.gait else np.zeros(0, int), dict[int, list[np.ndarray]]()
    for array, labels in zip(corpus.arrays, corpus.labels):
        if len(array) > 3 and np.isfinite(array).all() and not np.ptp(labels):
            clips.setdefault(labels[0], []).append(array[: round(SECONDS * rate)])
    rows, samples, real = {}, {}, {}
    for label, own in list(clips.items())[:MOST_STYLES] if rig.carrier >= 0 else ():
        style = fitted.schema.classes[label] if label >= 0 else None
        name, seen = (
            "all" if style is None else str(style),
            [quality(rig, clip, feet, rate) for clip in own[:MOST_CLIPS]],
        )
        samples[name], real[name] = model.sample(round(SECONDS * rate), style, random_state=0), max(own, key=len)
        made, lengths = quality(rig, samples[name], feet, rate), [len(one.heights) for one in seen]
        usual = {
            key: np.average([getattr(one, key) for one in seen], weights=lengths)
            for key in ("sliding", "jerk", "speed")
        }
        floor = np.percentile(np.concatenate([one.heights for one in seen]), 5, axis=0)
        height = np.abs(real[name][:, rig.channels(rig.carrier, "position")[rig.up]].mean() - floor.min(initial=np.inf))
        # A figure that stays where it is has no steps to judge.
        travels = len(feet) == 0 or usual["speed"] * rate > 0.15 * height
        rows[name] = {
            key: getattr(made, key) / value if value > 0 and (travels or key == "jerk") else np.nan
            for key, value in usual.items()
        }
        rows[name] |= {"sunk frames": (made.heights < floor - SUNK * height).any(1).mean(), "veering": made.veering}
    table = pd.DataFrame(rows).T
    return MotionChecks(table, _findings(table), samples, real) if rows else None


def _findings(table: pd.DataFrame) -> list[Finding]:
    more = "give that style more clips, or train longer"
    limits = {
        "sliding": (0, 2, "feet slide {:.1f} times as much as real ones"),
        "sunk frames": (0, 0.03, "a foot is under the ground in {:.1%} of the frames"),
        "jerk": (0, 1.5, "joints jerk {:.1f} times as much as real ones"),
        "speed": (0.7, 1.3, "the figure travels at {:.2f} of the real speed"),
        "veering": (0, 15, f"the heading changes by {{:.0f}} degrees in {SECONDS} seconds"),
    }
    found = []
    for name, (low, high, text) in limits.items():
        if len(values := table[name].dropna()):
            worst = np.maximum(values - high, low - values if low else -np.inf).idxmax()
            found.append(
                finding(name, low <= values[worst] <= high, f"at worst ({worst}), {text.format(values[worst])}", more)
            )
    return found

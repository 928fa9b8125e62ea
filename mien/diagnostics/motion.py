"""Generated motion beside real motion, as a figure in the world. What cannot be measured is never passed."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from mien.core.scoring import with_likely_labels
from mien.data.sequences import Sequences
from mien.data.windows import Corpus
from mien.diagnostics.findings import Finding, finding
from mien.estimators.sequence_model import SequenceModel
from mien.motion.cleaning import with_cycles_repeated, without_still_ends
from mien.motion.contacts import with_travel
from mien.motion.features import Rig
from mien.motion.quality import Quality, nearest_windows, quality, spread

# Seconds of a sample: the least, and the most. Between them it is as long as its style's clips.
SHORTEST, LONGEST = 20, 60
N_SAMPLES, MOST_STYLES = 3, 12
# As shares of the figure's size: how deep a sunk foot is, and sliding in a second that nobody sees.
SUNK, UNSEEN = 0.015, 0.005
LIMITS = {
    "sliding": (0, 1.5, "feet slide {:.1f} times as much as real ones"),
    "sunk frames": (0, 0.03, "a foot is under the ground in {:.1%} of the frames"),
    "acceleration": (0.8, 1.25, "joints accelerate {:.2f} times as much as real ones"),
    "jerk": (0, 1.5, "joints jerk {:.1f} times as much as real ones"),
    "range": (0.85, 1.15, "poses have {:.2f} of the real range"),
    "covered": (0.8, np.inf, "{:.0%} of the clips' seconds come back in samples"),
    "variety": (0.7, np.inf, "samples differ from each other by {:.2f} of the real range"),
    "speed": (0.7, 1.3, "the figure travels at {:.2f} of the real speed"),
    "veering": (0, 15, "the heading changes by {:.0f} degrees"),
}
# These say nothing of a style that stays where it is.
OF_TRAVEL = ("speed", "veering")


@dataclass(frozen=True)
class MotionChecks:
    table: pd.DataFrame
    """A row for each style and a column for each measure, with NaN where it could not be taken."""
    findings: list[Finding]
    samples: dict[str, np.ndarray]
    real: dict[str, np.ndarray]


def check_motion(model: SequenceModel, data: Sequences) -> MotionChecks | None:
    """Sample each style that `data` has clips of. None unless the model is of motion."""
    fitted, rate = model.fitted_, model.layout_.frame_rate
    if model.layout_.kind != "motion" or not rate:
        return None
    rig = Rig.from_layout(model.layout_)
    gait = fitted.gait
    clips = dict[int, list[np.ndarray]]()
    corpus = with_likely_labels(fitted.network, Corpus(without_still_ends(with_cycles_repeated(data)), fitted.schema))
    for array, labels in zip(corpus.arrays, corpus.labels):
        room = round(LONGEST * rate) - sum(map(len, clips.get(labels[0], [])))
        if min(room, len(array)) > 3 and np.isfinite(array).all() and not np.ptp(labels):
            clips.setdefault(labels[0], []).append(with_travel(rig, array[:room], rate) if gait else array[:room])
    feet = np.unique(gait.legs.feet) if gait else np.zeros(0, int)
    rows = {}
    samples = {}
    real = {}
    for label, style_clips in list(clips.items())[:MOST_STYLES]:
        style = fitted.schema.classes[label] if label >= 0 else None
        name = "all" if style is None else str(style)
        length = max(round(SHORTEST * rate), sum(map(len, style_clips)))
        made = model.sample(length, style, random_state=0, n_chains=N_SAMPLES)
        samples[name] = made[0]
        real[name] = max(style_clips, key=len)
        size = np.ptp(rig.clip(style_clips[0], rate).positions()[:, max(rig.carrier, 0) :], axis=1).max(1).mean()
        seen, sampled = ([quality(rig, clip, feet, rate) for clip in each] for each in (style_clips, made))
        rows[name] = _measures(seen, sampled, size, rate)
        if not (gait and gait.velocities[max(label, 0)].any()):
            rows[name] |= dict.fromkeys(OF_TRAVEL, np.nan)
    table = pd.DataFrame.from_dict(rows, "index", columns=list(LIMITS))
    results = _findings(table)
    if len(clips) > MOST_STYLES:
        text = f"{len(clips) - MOST_STYLES} of {len(clips)} styles were not measured"
        results.append(finding("other styles", False, text, "check their clips apart"))
    return MotionChecks(table, results, samples, real)


def _measures(real: list[Quality], made: list[Quality], size: float, rate: float) -> dict[str, float]:
    lengths = [len(one.poses) for one in real]
    measures = {}
    for key in ("sliding", "acceleration", "jerk", "speed"):
        usual = np.average([getattr(one, key) for one in real], weights=lengths)
        usual = max(usual, UNSEEN * size / rate) if key == "sliding" else usual
        measures[key] = np.mean([getattr(one, key) for one in made]) / usual if usual > 1e-9 * size else np.nan
    if real[0].heights.size:
        floor = np.percentile(np.concatenate([one.heights for one in real]), 5, axis=0)
        measures["sunk frames"] = np.mean([(one.heights < floor - SUNK * size).any(1) for one in made])
    if (usual := spread(np.concatenate([one.poses for one in real]))) > 1e-9 * size:
        nearest = [np.min([nearest_windows(one.poses, run.poses, round(rate)) for run in made], 0) for one in real]
        measures["range"] = np.mean([spread(one.poses) for one in made]) / usual
        measures["covered"] = np.mean(np.concatenate(nearest) < usual / 2)
        measures["variety"] = np.sqrt(np.var([one.poses for one in made], 0, ddof=1).sum(1).mean()) / usual
    return measures | {"veering": np.max([one.veering for one in made])}


def _findings(table: pd.DataFrame) -> list[Finding]:
    if table.empty:
        return [finding("motion", False, "not measured", "give clips of one style each, without gaps")]
    results = []
    for name, (low, high, text) in LIMITS.items():
        values = table[name].astype(float).dropna()
        if name not in OF_TRAVEL and len(values) < len(table):
            cause = "no legs were found" if name in ("sliding", "sunk frames") else "its clips do not move"
            lacking = table.index.difference(values.index)[0]
            results.append(finding(name, False, f"not measured ({lacking}), since {cause}", "look at a sample"))
        elif len(values):
            worst = np.maximum(values - high, low - values if low else -np.inf).idxmax()
            words = f"at worst ({worst}), {text.format(values[worst])}"
            advice = "the model lacks some of these moves" if name == "covered" else "give that style more clips"
            results.append(finding(name, low <= values[worst] <= high, words, advice))
    return results

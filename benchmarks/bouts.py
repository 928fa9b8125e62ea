"""Frames labelled from marked bouts, suggestions of what to mark, and change points."""

import time
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
from datasets import command, show
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import adjusted_mutual_info_score, f1_score

import mien
from mien.data.gaps import interpolated
from mien.diagnostics.labellers import running_features
from mien.diagnostics.predictive import calibration_error

RATES = {"tug": 100, "phone": 50, "mouse": 30, "mouse_2": 30}
FEW = ("few_0", "few_1", "few_2")
SOME = (
    ("tug", "STANDING_UP SITTING_DOWN"),
    ("tug", "TURNING"),
    ("tug", "WALKING"),
    ("phone", "WALKING_UPSTAIRS WALKING_DOWNSTAIRS"),
    ("phone", "LAYING"),
    ("phone", "SIT_TO_STAND STAND_TO_SIT"),
    ("mouse", "freezing"),
    ("mouse_2", "freezing"),
)
SPLICED = ("ACSF1", "ArrowHead", "BasicMotions", "ItalyPowerDemand", "PickupGestureWiimoteZ")
warnings.simplefilter("ignore", UserWarning)


def recordings(folder, name, labels):
    """The training and the test recordings."""
    place = folder / "bouts" / name
    data = mien.read_sequences(place / "signals.csv", labels=place / f"{labels}.csv")
    is_training = pd.read_csv(place / "split.csv", index_col="recording")["split"][data.ids].to_numpy() == "train"
    return data[is_training], data[~is_training]


def truth_of(data):
    return np.concatenate([np.broadcast_to(np.array(own, object), n) for own, n in zip(data.labels, data.lengths)])


def judged(chances, classes, test, scored=None):
    """Macro F1 of the `scored` labels, or of all that the test has, and the calibration error."""
    known, classes = pd.notna(truth := truth_of(test)), list(classes)
    indices = np.array([classes.index(label if label in classes else "other") for label in truth[known]])
    scored = [classes.index(label) for label in scored] if scored else np.unique(indices)
    f1 = f1_score(indices, chances[known].argmax(1), labels=scored, average="macro")
    return f1, calibration_error(chances[known], indices)


def fitted(training, **options):
    return mien.Labeller(random_state=0, progress=False, **options).fit(training)


def ours(training, test, scored=None):
    start = time.process_time()
    model = fitted(training)
    middle, chances = time.process_time(), np.concatenate(model.segment_proba(test))
    speed = (time.process_time() - middle) * 1e5 / test.lengths.sum()
    return *judged(chances, model.classes_, test, scored), middle - start, speed


def boosting(training, test, rate):
    rows, others = (
        np.concatenate([running_features(interpolated(own), [rate // 2, 2 * rate]) for own in data])
        for data in (training, test)
    )
    known = pd.notna(labels := truth_of(training))
    trees = HistGradientBoostingClassifier(random_state=0).fit(rows[known], labels[known].astype(str))
    return judged(trees.predict_proba(others), trees.classes_, test)


def keeping(data, names):
    """With only the marks of these labels."""
    return replace(
        data, labels=[own if own is None else np.where(np.isin(own, names), own, None) for own in data.labels]
    )


def _every_label(folder, files):
    for name, rate in RATES.items():
        test = recordings(folder, name, "annotations")[1]
        sets = [recordings(folder, name, file)[0] for file in files]
        keys = "f1", "calibration_error", "fit_seconds", "seconds_for_100_000"
        show(name, **dict(zip(keys, np.mean([ours(own, test) for own in sets], 0))))
        show("  boosting", **dict(zip(keys, np.mean([boosting(own, test, rate) for own in sets], 0))))


def few_bouts(folder):
    _every_label(folder, FEW)


def all_bouts(folder):
    _every_label(folder, ["annotations"])


def some_labels(folder):
    for name, text in SOME:
        test, scored = recordings(folder, name, "annotations")[1], text.split()
        sets = [keeping(recordings(folder, name, file)[0], scored) for file in FEW]
        found = np.mean([ours(own, test, None if "mouse" in name else scored) for own in sets], 0)
        show(f"{name}: {text}", f1=found[0], calibration_error=found[1])


def strangers(folder):
    """The share of frames that get a marked label."""
    for name in RATES:
        training, test = recordings(folder, name, "few_0")
        model, values = fitted(training), interpolated(test[0])
        noise = np.random.default_rng(0).normal(values.mean(0), values.std(0), values.shape)
        noise, large, real = (np.mean(own != "other") for own in model.segment([noise, 1000 * values, values]))
        show(name, noise=noise, too_large=large, real=real)


def discovery(folder):
    for name, n_recordings, count in (("tug", 24, 5), ("phone", 4, 6), ("mouse", 2, 2), ("mouse_2", 2, 2)):
        place = folder / "bouts" / name
        data = mien.read_sequences(place / "signals.csv", labels=place / "annotations.csv")[:n_recordings]
        known, blind = pd.notna(truth := truth_of(data)), replace(data, labels=[None] * len(data))
        for n_regimes in (count, "auto"):
            model = fitted(blind, n_regimes=n_regimes)
            found = np.concatenate(model.segment(blind))[known].astype(str)
            show(f"{name}, {n_regimes}", ami=adjusted_mutual_info_score(truth[known], found), found=len(model.classes_))


def spliced(folder):
    """Sets that no setting for bouts was chosen on. Up to 150 series in random order are the bouts of one recording."""

    def recording(clips, seed, n_marked=None):
        order = np.random.default_rng(seed).permutation(len(clips))[:150]
        labels = pd.Series(np.array(clips.labels, object)[order])
        labels = labels.where(labels.groupby(labels).cumcount() < (n_marked or np.inf), None).to_numpy(object)
        return mien.Sequences([np.concatenate(clips[order].arrays)], ["all"], [labels.repeat(clips.lengths[order])])

    for name in SPLICED:
        training, test = (mien.read_sequences(folder / "shapes" / f"{name}_{part}.ts") for part in ("TRAIN", "TEST"))
        test, rate = recording(test, 0), int(np.median(training.lengths)) // 3
        for amount, sets in (
            ("few", [recording(training, seed, 3) for seed in range(3)]),
            ("all", [recording(training, 0)]),
        ):
            found = np.mean([[*ours(own, test)[:2], boosting(own, test, rate)[0]] for own in sets], 0)
            show(f"{name}, {amount}", **dict(zip(("f1", "calibration_error", "boosting"), found)))


def suggestions(folder):
    """One rare behaviour has three marks. Ten stretches get their true labels, as that behaviour or "other"."""
    for name, text in (SOME[1], SOME[5], *SOME[6:]):
        (training, test), scored, found = recordings(folder, name, "annotations"), text.split(), []
        truth = dict(zip(training.ids, np.split(truth_of(training), training.lengths.cumsum()[:-1])))
        for draw, file in enumerate(FEW):
            first = keeping(recordings(folder, name, file)[0], scored)
            picked = fitted(first).suggest(first, 10).iloc[:, :3].to_numpy().tolist()
            length, rng = int(np.median([end - start for _, start, end in picked])), np.random.default_rng(draw)
            starts = [(own, rng.integers(len(truth[own]) - length)) for own in rng.choice(training.ids, 10)]
            found.append([ours(first, test, scored)[0]])
            for spans in (picked, [(own, start, start + length) for own, start in starts]):
                labels = dict(zip(first.ids, np.split(truth_of(first), first.lengths.cumsum()[:-1])))
                for own, start, end in spans:
                    labels[own][start:end] = np.where(np.isin(truth[own], scored), truth[own], "other")[start:end]
                found[-1].append(ours(replace(first, labels=list(labels.values())), test, scored)[0])
        show(f"{name}: {text}", **dict(zip(("before", "suggested", "random"), np.mean(found, 0))))


def covering(changes, labels):
    true, found = ([0, *edges, len(labels)] for edges in (changes, np.flatnonzero(np.diff(labels)) + 1))
    (starts, ends), (firsts, lasts) = ((np.array(edges[:-1]), np.array(edges[1:])) for edges in (true, found))
    shared = (np.minimum(ends[:, None], lasts) - np.maximum(starts[:, None], firsts)).clip(0)
    return (ends - starts) @ (shared / ((ends - starts)[:, None] + lasts - firsts - shared)).max(1) / len(labels)


def changes(folder):
    table = pd.read_csv(folder / "changes.csv", dtype={"changes": str})
    for row, (name, text) in enumerate(zip(table["series"], table["changes"].fillna(""))):
        values, true = pd.read_csv(folder / "changes" / f"{name}.csv").to_numpy(float), [*map(int, text.split())]
        for key, count in (("known", len(true) + 1), ("unknown", "auto")):
            model = fitted([values], n_regimes=count)
            table.loc[row, key] = covering(true, model.segment([values])[0])
    for title, part in (("all", table), ("in view", table[::2]), ("held aside", table[1::2])):
        show(title, **part.mean(numeric_only=True))


if __name__ == "__main__":
    command([few_bouts, all_bouts, some_labels, strangers, discovery, spliced, suggestions, changes])

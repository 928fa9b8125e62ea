"""Frames labelled from marked bouts, suggestions of what to mark, and change points."""

import time
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
from datasets import command, show
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import f1_score

import mien
from mien.data.gaps import interpolated
from mien.diagnostics.labellers import running_features
from mien.diagnostics.predictive import calibration_error

RATES = {"tug": 100, "mouse": 30}
SPLICED = ("ACSF1", "ArrowHead", "BasicMotions", "ItalyPowerDemand", "PickupGestureWiimoteZ")
warnings.simplefilter("ignore", UserWarning)


def recordings(folder, name, labels, step=1):
    """The training and the test recordings, each `step` frames averaged into one."""
    place = folder / "bouts" / name
    data = mien.read_sequences(place / "signals.csv", labels=place / f"{labels}.csv")
    if step > 1:
        arrays = [own[: len(own) // step * step].reshape(-1, step, own.shape[1]).mean(1) for own in data]
        labels = [own if np.ndim(own) == 0 else own[step // 2 :: step][: len(a)] for own, a in zip(data.labels, arrays)]
        data = replace(data, arrays=arrays, labels=labels)
    is_training = pd.read_csv(place / "split.csv", index_col="recording")["split"][data.ids].to_numpy() == "train"
    return data[is_training], data[~is_training]


def truth_of(data):
    return np.concatenate([np.broadcast_to(np.array(own, object), n) for own, n in zip(data.labels, data.lengths)])


def judged(chances, classes, test):
    known = pd.notna(truth := truth_of(test))
    indices, chances = np.searchsorted(classes, truth[known].astype(str)), chances[known]
    return f1_score(indices, chances.argmax(1), average="macro"), calibration_error(chances, indices)


def ours(training, test, **options):
    start = time.process_time()
    model = mien.SequenceModel(random_state=0, progress=False, **options).fit(training)
    middle, chances = time.process_time(), np.concatenate(model.segment_proba(test))
    speed = (time.process_time() - middle) * 1e5 / test.lengths.sum()
    return *judged(chances, model.classes_, test), middle - start, speed


def boosting(training, test, rate):
    rows, others = (
        np.concatenate([running_features(interpolated(own), [rate // 2, 2 * rate]) for own in data])
        for data in (training, test)
    )
    known = pd.notna(labels := truth_of(training))
    trees = HistGradientBoostingClassifier(random_state=0).fit(rows[known], labels[known].astype(str))
    return judged(trees.predict_proba(others), trees.classes_, test)


def marked_only(data):
    """The recordings that have a marked bout."""
    return data[[own is not None for own in data.labels]]


def frames(folder):
    for name, step in (("tug", 1), ("tug", 10), ("mouse", 1)):
        test = recordings(folder, name, "annotations", step)[1]
        for amount, files in (("few", ["few_0", "few_1", "few_2"]), ("all", ["annotations"])):
            sets = [recordings(folder, name, file, step)[0] for file in files]
            keys = "f1", "calibration_error", "fit_seconds", "seconds_for_100_000"
            show(f"{name} / {step}, {amount}", **dict(zip(keys, np.mean([ours(own, test) for own in sets], 0))))
            show(
                "  boosting", **dict(zip(keys, np.mean([boosting(own, test, RATES[name] // step) for own in sets], 0)))
            )
            if name == "tug" and amount == "few":
                show("  untrained", f1=np.mean([ours(own, test, max_steps=0)[0] for own in sets]))
                show(
                    "  unmarked recordings left out",
                    f1=np.mean([ours(marked_only(own), test, max_steps=0)[0] for own in sets]),
                )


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
            found = np.mean([[*ours(own, test, max_steps=0)[:2], boosting(own, test, rate)[0]] for own in sets], 0)
            show(f"{name}, {amount}", **dict(zip(("f1", "calibration_error", "boosting"), found)))


def suggestions(folder):
    """Each draw marks two bouts a class at random, and adds the true labels of ten stretches."""
    for name in RATES:
        (training, test), found = recordings(folder, name, "annotations"), []
        table = pd.read_csv(folder / "bouts" / name / "annotations.csv")
        table, rows = table[table["recording"].isin(training.ids)], {own: row for row, own in enumerate(training.ids)}

        def marked(spans, training=training, rows=rows):
            labels = [np.full(n, None, object) for n in training.lengths]
            for own, start, end in spans:
                labels[rows[own]][start:end] = np.broadcast_to(training.labels[rows[own]], len(labels[rows[own]]))[
                    start:end
                ]
            return replace(training, labels=labels)

        for draw in range(10):
            first = table.groupby("label").sample(2, random_state=draw).iloc[:, :3].to_numpy().tolist()
            model = mien.SequenceModel(max_steps=0, random_state=0, progress=False).fit(marked(first))
            picked = model.suggest(marked(first), 10).iloc[:, :3].to_numpy().tolist()
            length = max(end - start for _, start, end in picked)
            unmarked = [
                (own, start, start + length)
                for own, labels in zip(training.ids, marked(first).labels)
                for start in range(0, len(labels) - length + 1, length)
                if pd.isna(labels[start : start + length]).all()
            ]
            random = [unmarked[at] for at in np.random.default_rng(draw).choice(len(unmarked), 10, replace=False)]
            found.append([ours(marked(first + own), test, max_steps=0)[0] for own in (picked, random)])
        gains = -np.diff(found)[:, 0]
        show(name, **dict(zip(("suggested", "random"), np.mean(found, 0))), standard_error=gains.std(ddof=1) / 10**0.5)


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
            model = mien.SequenceModel(n_regimes=count, max_steps=0, random_state=0, progress=False).fit([values])
            table.loc[row, key] = covering(true, model.segment([values])[0])
    for title, part in (("all", table), ("in view", table[::2]), ("held aside", table[1::2])):
        show(title, **part.mean(numeric_only=True))


if __name__ == "__main__":
    command([frames, spliced, suggestions, changes])

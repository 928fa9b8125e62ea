"""Few labels, segmentation and gaps. The first seed alone is used where fits are many."""

import numpy as np
import pandas as pd
from datasets import command, mocap10, show
from hmmlearn.hmm import GaussianHMM
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import Ridge

import mien
from mien.data.gaps import interpolated
from mien.diagnostics.predictive import calibration_error

SEEDS = (0, 1, 2)


def model(seed, **options):
    return mien.SequenceModel(random_state=seed, progress=False, **options)


def _share(folder, share, unlabelled=True, seeds=SEEDS[:1], **options):
    styles, count = mocap10(folder), int(292 * share)
    sequences, labels = [array[:count] for array in styles.values()], list(styles)
    if unlabelled:
        sequences += [
            array[start : min(start + 30, 292)] for array in styles.values() for start in range(count, 292, 30)
        ]
        labels += [None] * (len(sequences) - len(labels))
    windows = [array[start : start + 7] for array in styles.values() for start in range(292, 386)]
    truth = np.repeat(list(styles), 94)
    rows = []
    for seed in seeds:
        fitted = model(seed, **options).fit(sequences, labels)
        chances, indices = fitted.predict_proba(windows), np.searchsorted(fitted.classes_, truth)
        rows.append(((chances.argmax(1) == indices).mean(), calibration_error(chances, indices)))
    show(
        f"share {share}, unlabelled {unlabelled} {options or ''}",
        **dict(zip(("accuracy", "calibration_error"), np.mean(rows, 0))),
    )


def shares(folder):
    for share in (0.1, 0.25, 0.5, 0.75):
        _share(folder, share)
    _share(folder, 0.1, unlabelled=False)


def basic_motions(folder, seeds=SEEDS, **options):
    table = pd.read_csv(folder / "sensors" / "basic_motions.csv")
    training, test = (
        mien.read_sequences(table[table.split == split], id="sequence", label="label", time="t")
        for split in ("train", "test")
    )
    found = []
    for seed in seeds:
        known = {np.flatnonzero(np.array(training.labels) == label)[seed] for label in training.classes}
        fitted = model(seed, **options).fit(
            training, [label if index in known else None for index, label in enumerate(training.labels)]
        )
        found.append((fitted.predict(test) == np.array(test.labels)).mean())
    show(f"one labelled recording a class {options or ''}", accuracy=np.mean(found), first_seed=found[0])


def _peers(training, test, seed):
    def windows(array):
        return array[np.clip(np.arange(len(array))[:, None] + np.arange(-5, 6), 0, len(array) - 1)].reshape(
            len(array), -1
        )

    frames, labels = np.concatenate(training.arrays), np.concatenate(training.labels)
    trees = ExtraTreesClassifier(200, random_state=seed).fit(np.concatenate(list(map(windows, training))), labels)
    classes, indices = np.unique(labels, return_inverse=True)
    chain, counts = GaussianHMM(len(classes), "full"), np.full((len(classes),) * 2, 0.1)
    np.add.at(counts, (indices[:-1], indices[1:]), 1)
    chain.startprob_ = np.full(len(classes), 1 / len(classes))
    chain.transmat_ = counts / counts.sum(1, keepdims=True)
    chain.means_ = np.array([frames[labels == label].mean(0) for label in classes])
    chain.covars_ = np.array([np.cov(frames[labels == label].T) + 0.05 * np.diag(frames.var(0)) for label in classes])
    return trees.predict(windows(test)), classes[chain.predict(test)]


def exercises(folder, seeds=SEEDS[:1], **options):
    data = mien.read_sequences(folder / "sensors" / "mocap6_exercises.csv", id="sequence", label="label", time="t")
    rows = []
    for seed in seeds:
        for left_out in range(len(data)):
            training, test = data[np.arange(len(data)) != left_out], data[left_out : left_out + 1]
            guesses = model(seed, **options).fit(training).segment(test)[0], *_peers(training, test[0], seed)
            rows.append(np.array(guesses) == test.labels[0])
    show(
        f"leaving out one recording {options or ''}",
        **dict(zip(("model", "extra_trees", "hmmlearn"), np.hstack(rows).mean(1))),
    )


def window_codes(folder):
    """The classifier without its codes of windows, with the first seed alone."""
    options = {"seeds": SEEDS[:1], "label_features": "levels"}
    for share in (0.1, 0.5):
        _share(folder, share, **options)
    basic_motions(folder, **options)
    exercises(folder, **options)


def gap_errors(fitted, styles, starts):
    """Twelve adjacent channels are hidden for 30 frames in the middle of each style's frames from `starts` on."""
    training, rows = np.concatenate([array[:start] for array, start in zip(styles.values(), starts)]), []
    for first in range(0, 58, 12):
        hidden = np.isin(np.arange(69), np.arange(first, first + 12))
        ridge = Ridge(10.0).fit(training[:, ~hidden], training[:, hidden])
        for (style, array), start in zip(styles.items(), starts):
            gap, holed = slice(middle := (start + len(array)) // 2 - 15, middle + 30), array.copy()
            holed[gap, hidden] = np.nan
            guesses = (
                fitted.impute([holed], [style])[0][gap, hidden],
                interpolated(holed)[gap, hidden],
                ridge.predict(array[gap, ~hidden]),
            )
            rows.append([((guess - array[gap, hidden]) ** 2).mean() for guess in guesses])
    return np.mean(rows, 0)


def gaps(folder):
    styles = mocap10(folder)
    starts = [int(0.9 * len(array)) for array in styles.values()]
    training = [array[:start] for array, start in zip(styles.values(), starts)]
    ours, line, ridge = np.mean(
        [gap_errors(model(seed).fit(training, list(styles)), styles, starts) for seed in SEEDS], 0
    )
    show("squared error", model=ours, interpolation=line, ridge=ridge, less_than_the_better=1 - ours / min(line, ridge))


if __name__ == "__main__":
    command([shares, basic_motions, exercises, window_codes, gaps])

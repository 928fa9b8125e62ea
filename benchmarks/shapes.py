"""Labelling whole series and finding regimes, beside MiniRocket (aeon) and hmmlearn."""

import numpy as np
import torch
from datasets import command, show, timed
from sklearn.linear_model import RidgeClassifierCV
from sklearn.metrics import adjusted_rand_score

import mien
from mien.diagnostics.predictive import calibration_error

SIX = ("GunPoint", "ItalyPowerDemand", "ArrowHead", "OSULeaf", "PickupGestureWiimoteZ", "ACSF1")


OTHERS = ("PLAID", "JapaneseVowels", "PigCVP", "Trace", "Coffee")


def _sets(folder, names=SIX):
    for name in names:
        yield name, *(mien.read_sequences(folder / "shapes" / f"{name}_{part}.ts") for part in ("TRAIN", "TEST"))


def _few(labels, seed):
    labels, rng = np.array(labels, object), np.random.default_rng(seed)
    kept = np.concatenate([rng.permutation(np.flatnonzero(labels == label))[:3] for label in sorted(set(labels))])
    return np.where(np.isin(np.arange(len(labels)), kept), labels, None).tolist()


def _minirocket(training, labels, test, seed):
    from aeon.classification.convolution_based import MiniRocketClassifier

    def padded(data):
        return np.stack([np.pad(array[:longest].T, ((0, 0), (0, max(0, longest - len(array))))) for array in data])

    known, longest = np.array([label is not None for label in labels]), training.lengths.max()
    model = MiniRocketClassifier(random_state=seed, n_jobs=torch.get_num_threads())
    return model.fit(padded(training[known]), np.array(labels)[known].astype(str)).predict(padded(test))


def _pipeline(training, labels, test, seed):
    known, coder = np.array([label is not None for label in labels]), mien.SeriesCoder(random_state=seed)
    ridge = RidgeClassifierCV(np.logspace(1, 4, 7))
    return ridge.fit(coder.fit_transform(training, labels)[known], np.array(labels)[known].astype(str)).predict(
        coder.transform(test)
    )


def _classifier(training, labels, test, seed):
    return mien.SeriesClassifier(mien.SeriesCoder(random_state=seed)).fit(training, labels).predict(test)


def _compare(folder, names):
    sets = list(_sets(folder, names))
    methods = {"SeriesClassifier": _classifier, "SeriesCoder and ridge": _pipeline, "MiniRocket": _minirocket}
    for title, method in methods.items():
        method(sets[0][1], sets[0][1].labels, sets[0][2], 0)
        runs = [timed(lambda a=a, b=b, m=method: np.mean(m(a, a.labels, b, 0) == b.labels)) for _, a, b in sets]
        few = [np.mean([method(a, _few(a.labels, s), b, s) == b.labels for s in range(3)]) for _, a, b in sets]
        accuracies, seconds = zip(*runs)
        show(title, all=np.mean(accuracies), few=np.mean(few), seconds=sum(seconds), **dict(zip(names, accuracies)))


def codes(folder):
    _compare(folder, SIX)
    for count, length in ((100, 1000), (1000, 1000), (100, 10_000)):
        data = np.random.default_rng(0).standard_normal((count, length))
        show(f"{count} series of {length}", seconds=timed(lambda d=data: mien.SeriesCoder().fit_transform(d))[1])


def others(folder):
    _compare(folder, OTHERS)


def _sequence_model(folder, **options):
    rows = []
    for name, training, test in _sets(folder):
        model = mien.SequenceModel(random_state=0, progress=False, **options)
        seconds = timed(lambda m=model, d=training: m.fit(d))[1]
        chances, truth = model.predict_proba(test), np.searchsorted(model.classes_, test.labels)
        few = [
            model.set_params(random_state=seed).fit(training, _few(training.labels, seed)).predict(test) == test.labels
            for seed in range(3)
        ]
        rows.append((np.mean(chances.argmax(1) == truth), np.mean(few), calibration_error(chances, truth), seconds))
        show(name, **dict(zip(("all", "few", "calibration_error", "seconds"), rows[-1])))
    show("mean", **dict(zip(("all", "few", "calibration_error", "seconds"), np.mean(rows, 0))))


def untrained(folder):
    _sequence_model(folder, max_steps=0)


def trained(folder):
    _sequence_model(folder)


def regimes(folder):
    from hmmlearn.hmm import GaussianHMM

    data = mien.read_sequences(folder / "sensors" / "mocap6_exercises.csv", id="sequence", label="label", time="t")
    truth, frames = np.concatenate(data.labels), np.concatenate(data.arrays)
    frames = (frames - frames.mean(0)) / frames.std(0)
    for seed in range(3):
        found = {
            "hmmlearn": GaussianHMM(12, "full", n_iter=50, random_state=seed)
            .fit(frames, data.lengths)
            .predict(frames, data.lengths)
        }
        for name, steps in (("untrained", 0), ("trained", None)):
            model = mien.SequenceModel(n_regimes=12, max_steps=steps, random_state=seed, progress=False)
            found[name] = np.concatenate(model.fit(data.arrays).segment(data.arrays))
        show(f"seed {seed}", **{name: adjusted_rand_score(truth, labels) for name, labels in found.items()})


if __name__ == "__main__":
    command([codes, others, untrained, trained, regimes])

"""Simple classifiers to set a model's labels beside. Each is cross-validated on the data being scored."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter1d
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, pairwise_distances_argmin
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from mien.data.names import name_key
from mien.data.sequences import Sequences, frame_labels
from mien.estimators.sequence_model import SequenceModel

N_FOLDS = 5
MOST_FRAMES = 5000
MOST_COMPARED_CELLS = 4000
MOST_BOOSTED = 100


class Judged(NamedTuple):
    """A case is a labelled sequence or, where labels change in time, a stretch with one label."""

    errors: dict[str, np.ndarray]
    """Each method's share of wrong labels in each case."""
    weights: np.ndarray
    balance: np.ndarray
    """Weights of the cases under which every class counts alike."""
    f1: dict[str, dict[str, float]]
    """By method and class."""
    bouts: dict[str, dict[str, int]]
    """By class, for the "truth" and the "model", within the labelled frames."""


def judge_labels(model: SequenceModel, data: Sequences, filled: list[np.ndarray], firsts: np.ndarray) -> Judged:
    """The model's labels beside simple classifiers', from each sequence's `firsts` on. `filled` has no gaps."""
    names = frame_labels(data)
    starts = np.r_[0, data.lengths.cumsum()[:-1]]
    per_frame = any(isinstance(labels, np.ndarray) for labels in data.labels)
    is_new = np.arange(len(names)) >= (starts + firsts).repeat(data.lengths)
    changes = (names[1:] != names[:-1]) | (per_frame & (is_new[1:] != is_new[:-1]))
    edges = np.union1d(starts, np.flatnonzero(changes) + 1)
    owners = np.arange(len(edges)).repeat(np.diff(edges, append=len(names)))
    keys = np.array(["" if name is None else name_key(name) for name in names[edges]])
    known = keys != ""
    classes, truth = np.unique(keys, return_inverse=True)
    if per_frame:
        ours = np.concatenate(model.segment(data))
    else:
        ours = model.predict(data.cut([slice(first, None) for first in firsts % data.lengths])).repeat(data.lengths)
    distinct, which = np.unique(ours.astype(str), return_inverse=True)
    positions = {key: index for index, key in enumerate(classes)}
    guesses = {"model": np.array([positions.get(name_key(name), -1) for name in distinct])[which]}
    guesses["commonest class"] = np.full(
        len(names), np.bincount(truth[known], np.bincount(owners)[known] ** per_frame).argmax()
    )
    # Each class's cases are dealt out to the folds in turn, so that no fold takes a class away from the others.
    folds = np.empty(len(edges), int)
    for label in range(len(classes)):
        folds[truth == label] = np.arange((truth == label).sum()) % N_FOLDS
    if len(set(truth[known & (folds > 0)])) > 1:
        guesses |= _fitted(filled, owners, np.where(known, truth, -1), folds, per_frame)
        if per_frame:
            by_frame = np.where(known, truth, -1)[owners]
            guesses["boosting"] = _boosted(filled, by_frame, folds[owners], np.bincount(owners)[known])
    sizes = np.bincount(owners)
    known &= np.bincount(owners, is_new) > 0
    errors = {name: (np.bincount(owners, guess != truth[owners]) / sizes)[known] for name, guess in guesses.items()}
    titles = {truth[case]: str(names[edges[case]]) for case in np.flatnonzero(known)}
    counted = np.flatnonzero(known[owners]) if per_frame else edges[known]
    f1 = {}
    for name, guess in guesses.items():
        by_class = f1_score(truth[owners[counted]], guess[counted], labels=[*titles], average=None)
        f1[name] = dict(zip(titles.values(), by_class.tolist()))
    bouts = {}
    for name, guess in {"truth": truth[owners], "model": guesses["model"]}.items() if per_frame else ():
        guess = np.where(known[owners], guess, -1)
        begun = guess[np.union1d(starts, np.flatnonzero(np.diff(guess)) + 1)]
        bouts[name] = {title: int((begun == label).sum()) for label, title in titles.items()}
    balance = 1 / np.bincount(truth[known])[truth[known]] if per_frame else np.ones(known.sum())
    return Judged(errors, sizes[known] ** per_frame, balance, f1, bouts)


def _fitted(
    filled: list[np.ndarray], owners: np.ndarray, truth: np.ndarray, folds: np.ndarray, per_frame: bool
) -> dict[str, np.ndarray]:
    """The softmax's and the nearest neighbour's class for every frame."""
    features = np.concatenate([np.c_[array, np.abs(np.diff(array, axis=0, prepend=array[:1]))] for array in filled])
    scale = features.std(0) + 1e-12
    points = features / scale if per_frame else _resampled(filled, scale[: filled[0].shape[1]])
    of_point = owners if per_frame else np.arange(len(filled))
    scores = np.full((len(owners), truth.max() + 1), -30.0)
    nearest = np.zeros(len(points), int)
    for fold in np.unique(folds):
        taught = (truth >= 0) & (folds != fold)
        rows = _thinned(np.flatnonzero(taught[owners]))
        held = folds[owners] == fold
        softmax = make_pipeline(StandardScaler(), LogisticRegression(C=0.1, max_iter=500, tol=1e-3))
        softmax.fit(features[rows], truth[owners[rows]])
        scores[np.ix_(held, softmax.classes_)] = np.log(softmax.predict_proba(features[held]) + 1e-9)
        rows = _thinned(np.flatnonzero(taught[of_point]))
        held = folds[of_point] == fold
        nearest[held] = truth[of_point[rows[pairwise_distances_argmin(points[held], points[rows])]]]
    if not per_frame:
        scores = np.add.reduceat(scores, np.flatnonzero(np.diff(owners, prepend=-1)))[owners]
        nearest = nearest[owners]
    return {"nearest neighbour": nearest, "softmax": scores.argmax(1)}


def running_features(values: np.ndarray, lengths: list[int]) -> np.ndarray:
    """Each channel's mean, spread and mean step, over each of these many frames."""
    parts = []
    moves = np.abs(np.diff(values, axis=0, prepend=values[:1]))
    for length in lengths:
        mean, square, move = (uniform_filter1d(part, length, 0) for part in (values, values**2, moves))
        parts += [mean, np.sqrt((square - mean**2).clip(0)), move]
    return np.hstack(parts)


def _boosted(filled: list[np.ndarray], truth: np.ndarray, folds: np.ndarray, bouts: np.ndarray) -> np.ndarray:
    """Every frame's class, by boosted trees on running features."""
    lengths = [max(3, round(share * np.median(bouts))) for share in (0.4, 1.5)]
    guesses = np.zeros(len(truth), int)
    features = np.concatenate([running_features(array[:, :MOST_BOOSTED], lengths) for array in filled])
    for fold in np.unique(folds):
        rows = _thinned(np.flatnonzero((truth >= 0) & (folds != fold)))
        trees = HistGradientBoostingClassifier(learning_rate=0.3, max_iter=30, early_stopping=False, random_state=0)
        guesses[folds == fold] = trees.fit(features[rows], truth[rows]).predict(features[folds == fold])
    return guesses


def _thinned(rows: np.ndarray) -> np.ndarray:
    return rows[:: 1 + len(rows) // MOST_FRAMES]


def _resampled(arrays: list[np.ndarray], scale: np.ndarray) -> np.ndarray:
    """Sequences stretched to one length, as rows."""
    length = max(1, min(int(np.median(list(map(len, arrays)))), MOST_COMPARED_CELLS // len(scale)))
    return np.stack([(a[np.linspace(0, len(a) - 1, length).round().astype(int)] / scale).ravel() for a in arrays])

"""Simple methods that a sequence model has to beat."""

from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from mien.data.sequences import Sequences, as_sequences
from mien.estimators.labels import accuracy
from mien.estimators.sequence_model import SequenceModel
from mien.inference.smoothing import history_of

N_FOLDS = 5
MAX_FRAMES = 10_000
MAX_INPUTS = 1000


def prediction_error(predictions: list[np.ndarray], sequences: Any) -> float:
    """Squared error summed over observed channels, averaged over frames 2..T and then over sequences."""
    errors = [
        np.nansum((guess - array)[1:] ** 2, 1).mean() for guess, array in zip(predictions, sequences) if len(array) > 1
    ]
    return float(np.mean(errors)) if errors else np.nan


def carried_forward(array: np.ndarray, start: np.ndarray) -> np.ndarray:
    """Gaps filled with the channel's last value, or with `start` before it has one."""
    values = np.vstack([start, array])
    latest = np.maximum.accumulate(np.where(np.isnan(values), 0, np.arange(len(values))[:, None]))
    return np.take_along_axis(values, latest, 0)[1:]


def against_baselines(model: SequenceModel, sequences: Any, labels: Any = None) -> dict[str, Any]:
    """The model's figures on these sequences beside the baselines', and a verdict in words.

    A model file does not hold its training data, so the ridge autoregression and the softmax are
    fitted to these sequences, by five-fold cross-validation.
    """
    data, schema = as_sequences(sequences, labels), model._fitted.schema
    predictions = model.predict_next(data)
    arrays = [np.asarray(array, dtype=float) for array in data]
    if schema.emission == "count":
        arrays = with_total(arrays, predictions[0][0].sum())
    filled = [carried_forward(array, schema.centre) for array in arrays]
    guesses = {"model": predictions, "last frame": [np.r_[array[:1], array[:-1]] for array in filled]}
    if data.lengths.sum() - len(data) >= 4 * N_FOLDS:
        guesses["ridge autoregression"] = _ridge(filled, arrays, model.pair_.shape.order)
    result: dict[str, Any] = {
        "sequences": len(data),
        "frames": int(data.lengths.sum()),
        "score": model.score(data),
        "verdict": [],
    }
    if data.lengths.max() > 1:
        result["prediction_error"] = errors = {name: prediction_error(guess, arrays) for name, guess in guesses.items()}
        result["verdict"].append(
            _verdict("predicting the next frame", {name: -error for name, error in errors.items()})
        )
    if len(model.classes_) > 1 and data.classes:
        result["label_accuracy"] = accuracies = _label_accuracy(model, data, filled)
        result["accuracy"] = accuracies["model"]
        if len(accuracies) > 1:
            result["verdict"].append(_verdict("labelling", accuracies))
    return result


def with_total(arrays: list[np.ndarray], total: float) -> list[np.ndarray]:
    """A model of counts predicts shares and not totals, so frames are compared at one total."""
    return [array * total / np.nansum(array, 1, keepdims=True).clip(1e-9) for array in arrays]


def _verdict(task: str, merits: dict[str, float]) -> str:
    ours, others = merits["model"], {name: merit for name, merit in merits.items() if name != "model"}
    if better := [name for name, merit in others.items() if merit > ours]:
        return f"The model loses to {' and '.join(better)} at {task}."
    return f"The model {'ties with the best baseline' if ours in others.values() else 'beats the baselines'} at {task}."


def _ridge(filled: list[np.ndarray], arrays: list[np.ndarray], order: int) -> list[np.ndarray]:
    values, width = np.concatenate(filled), filled[0].shape[1]
    centre, scale = values.mean(0), values.std(0) + 1e-9
    order = max(1, min(max(order, 3), MAX_INPUTS // width))
    inputs = np.concatenate([history_of(((array - centre) / scale).astype(np.float32), order) for array in filled])
    targets, guesses = (values - centre) / scale, np.empty_like(values)
    folds = np.concatenate(
        [(np.arange(len(array)) * N_FOLDS // len(array) + index) % N_FOLDS for index, array in enumerate(filled)]
    )
    usable = np.concatenate([(np.arange(len(array)) > 0) & ~np.isnan(array).all(1) for array in arrays])
    for fold in np.unique(folds):
        rows = np.flatnonzero(usable & (folds != fold))
        rows = rows[:: 1 + len(rows) // MAX_FRAMES] if len(rows) > 1 else np.arange(len(values))
        ridge = RidgeCV(alphas=np.logspace(-2, 4, 7), alpha_per_target=True).fit(
            inputs[rows].astype(float), targets[rows]
        )
        guesses[folds == fold] = ridge.predict(inputs[folds == fold]).reshape(-1, width)
    return np.split(guesses * scale + centre, np.cumsum([len(array) for array in filled])[:-1])


def _label_accuracy(model: SequenceModel, data: Sequences, filled: list[np.ndarray]) -> dict[str, float]:
    """By frame if any sequence has several labels, and by sequence otherwise."""
    per_frame = any(isinstance(labels, np.ndarray) for labels in data.labels)
    names = np.concatenate(
        [np.broadcast_to(np.array(labels, object), len(array)) for labels, array in zip(data.labels, filled)]
    )
    found = {
        "model": accuracy(np.concatenate(model.segment(data)), names)
        if per_frame
        else accuracy(model.predict(data), data.labels)
    }
    owners = np.arange(len(data)).repeat(data.lengths)
    known = np.array([name is not None for name in names])
    features = np.concatenate([np.c_[array, np.abs(np.diff(array, axis=0, prepend=array[:1]))] for array in filled])
    # Whole sequences are left out, unless that would leave a class with nothing to learn from.
    several = per_frame or min(data.labels.count(label) for label in data.classes) > 1
    folds = (
        owners % N_FOLDS
        if several and len(data) > 1
        else np.concatenate([np.arange(n) * N_FOLDS // n for n in data.lengths])
    )
    classes, targets = np.unique(names.astype(str), return_inverse=True)
    scores = np.full((len(names), len(classes)), -30.0)
    for fold in np.unique(folds):
        rows = np.flatnonzero(known & (folds != fold))
        rows = rows[:: 1 + len(rows) // 5000]
        if len(set(targets[rows])) < 2:
            return found
        softmax = make_pipeline(StandardScaler(), LogisticRegression(C=0.1, max_iter=500, tol=1e-3)).fit(
            features[rows], targets[rows]
        )
        scores[np.ix_(folds == fold, softmax.classes_)] = np.log(softmax.predict_proba(features[folds == fold]) + 1e-9)
    if not per_frame:
        scores = np.add.reduceat(scores, np.r_[0, data.lengths.cumsum()[:-1]])
    return found | {"softmax": accuracy(classes[scores.argmax(1)], names if per_frame else data.labels)}

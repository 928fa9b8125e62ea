"""Simple methods that a sequence model has to beat."""

from typing import Any

import numpy as np
from sklearn.linear_model import RidgeCV

from mien.core.scoring import without_units
from mien.core.surprise import log_densities, surprise
from mien.data.sequences import Labels, SequenceData, Sequences
from mien.data.windows import Corpus, span_lengths, tiles
from mien.diagnostics.labellers import judge_labels
from mien.diagnostics.unseen import Trial, fair_trial
from mien.diagnostics.verdicts import verdict
from mien.errors import InputError
from mien.estimators.labeller import Labeller
from mien.estimators.sequence_model import SequenceModel
from mien.io.data_frames import as_read_by
from mien.linear.smoothing import history_of

N_FOLDS = 5
MAX_FRAMES = 10_000
MAX_INPUTS = UNITS_FRAMES = 1000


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


def against_baselines(
    model: SequenceModel | Labeller, sequences: SequenceData, labels: Labels = None
) -> dict[str, Any]:
    """The model's figures on these sequences beside the baselines', and a verdict in words.

    Only frames that the model was not fitted on count. If too few are new, a copy is fitted without a part of
    them and judged in its place, and "note" says so. The baselines are cross-validated on all the sequences.

    Args:
        model: A fitted model.
        sequences, labels: As in `SequenceModel.fit`.

    Returns:
        "score" by the filter, what the "units_add" to it, "note", "verdict" in sentences, and each method's
        "prediction_error" and "label_accuracy". A labeller has only what is of labels.
        With labels there is also each class's "f1" by method, and the number of its "bouts" beside the truth.
    """
    data = as_read_by(model.layout_, sequences, labels)
    return judged(fair_trial(model, data), data)


def judged(trial: Trial, data: Sequences) -> dict[str, Any]:
    """What `against_baselines` returns."""
    model, firsts = trial.model, trial.firsts
    arrays = [np.asarray(array, dtype=float) for array in data]
    n_new = data.lengths - firsts
    result: dict[str, Any] = {"sequences": int((n_new > 0).sum()), "frames": int(n_new.sum()), "note": trial.note}
    result["verdict"] = []
    if isinstance(model, Labeller):
        if not trial.new_part(data).classes:
            raise InputError("a labeller is scored on marks that it has not seen, and these frames have none")
        filled = [carried_forward(array, model.schema_.centre[: array.shape[1]]) for array in arrays]
        return _with_labels(result, trial, data, filled)
    schema = model.fitted_.schema
    predictions = model.predict_next(data)
    if model.pair_.model.emission.has_fixed_total:
        arrays = with_total(arrays, predictions[0][0].sum())
    filled = [carried_forward(array, schema.centre) for array in arrays]
    guesses = {"model": predictions, "last frame": [np.r_[array[:1], array[:-1]] for array in filled]}
    if data.lengths.sum() - len(data) >= 4 * N_FOLDS:
        guesses["ridge autoregression"] = _ridge(filled, arrays, model.pair_.shape.order)

    def new(parts: list[np.ndarray]) -> list[np.ndarray]:
        """With the frame before, since a first frame is never judged."""
        return [part[max(0, first - 1) :] for part, first in zip(parts, firsts)]

    result["score"] = float(new_scores(model, data, firsts).sum() / n_new.sum())
    result["units_add"] = units_add(model, trial.new_part(data))
    if max(map(len, new(arrays))) > 1:
        truth = new(arrays)
        result["prediction_error"] = {name: prediction_error(new(guess), truth) for name, guess in guesses.items()}
        errors = {name: _stretch_errors(new(guess), new(arrays)) for name, guess in guesses.items()}
        result["verdict"].append(verdict("predicting the next frame", errors, "stretches"))
    has_labels = len(model.classes_) > 1 and trial.new_part(data).classes
    return _with_labels(result, trial, data, filled) if has_labels else result


def _with_labels(result: dict[str, Any], trial: Trial, data: Sequences, filled: list[np.ndarray]) -> dict[str, Any]:
    errors, weights, balance, result["f1"], bouts = judge_labels(trial.model, data, filled, trial.firsts)
    result |= {"bouts": bouts} if bouts else {}
    result["label_accuracy"] = {name: float(1 - np.average(e, weights=weights)) for name, e in errors.items()}
    result["accuracy"] = result["label_accuracy"]["model"]
    errors = {name: losses * balance for name, losses in errors.items()}
    result["verdict"].append(verdict("labelling", errors, "labelled stretches" if weights.max() > 1 else "sequences"))
    return result


def new_scores(model: SequenceModel, data: Sequences, firsts: np.ndarray) -> np.ndarray:
    """(sequence,) nats of the frames from `firsts` on, given those before, by the particle filter."""
    return log_densities(model.fitted_.network, Corpus(data, model.fitted_.schema), firsts)


def units_add(model: SequenceModel, data: Sequences) -> float:
    """The nats a frame that are lost when each unit is held at its mean, on a sample of the frames."""
    network = model.fitted_.network
    corpus = Corpus(data, network.schema)
    spans = tiles(corpus.whole(), UNITS_FRAMES // 4, UNITS_FRAMES)
    scores = [
        sum(surprise(variant, corpus, span, skips_spikes=False)[0].sum() for span in spans)
        for variant in (without_units(network, corpus.cut(spans)), network)
    ]
    return float((scores[0] - scores[1]) / span_lengths(spans).sum())


def with_total(arrays: list[np.ndarray], total: float) -> list[np.ndarray]:
    """A model of counts predicts shares and not totals, so frames are compared at one total."""
    return [array * total / np.nansum(array, 1, keepdims=True).clip(1e-9) for array in arrays]


def _stretch_errors(predictions: list[np.ndarray], arrays: list[np.ndarray]) -> np.ndarray:
    """The squared error in each of up to 30 stretches, which are long enough to count as independent."""
    errors = np.concatenate([np.nansum((guess - array)[1:] ** 2, 1) for guess, array in zip(predictions, arrays)])
    return np.array([part.mean() for part in np.array_split(errors, np.clip(len(errors) // 4, 1, 30))])


def _ridge(filled: list[np.ndarray], arrays: list[np.ndarray], order: int) -> list[np.ndarray]:
    values = np.concatenate(filled)
    width = filled[0].shape[1]
    centre = values.mean(0)
    scale = values.std(0) + 1e-9
    order = max(1, min(max(order, 3), MAX_INPUTS // width))
    inputs = np.concatenate([history_of(((array - centre) / scale).astype(np.float32), order) for array in filled])
    targets = (values - centre) / scale
    guesses = np.empty_like(values)
    folds = np.concatenate(
        [(np.arange(len(array)) * N_FOLDS // len(array) + index) % N_FOLDS for index, array in enumerate(filled)]
    )
    usable = np.concatenate([(np.arange(len(array)) > 0) & ~np.isnan(array).all(1) for array in arrays])
    for fold in np.unique(folds):
        rows = np.flatnonzero(usable & (folds != fold))
        rows = rows[:: 1 + len(rows) // MAX_FRAMES] if len(rows) > 1 else np.arange(len(values))
        ridge = RidgeCV(alphas=np.logspace(-2, 4, 7), alpha_per_target=True)
        ridge.fit(inputs[rows].astype(float), targets[rows])
        guesses[folds == fold] = ridge.predict(inputs[folds == fold]).reshape(-1, width)
    return np.split(guesses * scale + centre, np.cumsum([len(array) for array in filled])[:-1])

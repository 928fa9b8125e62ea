"""The report on a model: plain sentences first, then the figures."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.base import BaseEstimator

from mien import diagnostics
from mien.data.names import name_key
from mien.data.sequences import SequenceData, Sequences
from mien.diagnostics import findings
from mien.diagnostics.baselines import judged
from mien.diagnostics.motion import MotionChecks, check_motion
from mien.diagnostics.unseen import fair_trial
from mien.diagnostics.verdicts import LEVEL
from mien.errors import InputError
from mien.estimators.codes.image_coder import ImageCoder
from mien.estimators.labeller import Labeller
from mien.estimators.sequence_model import SequenceModel
from mien.io.data_frames import as_read_by
from mien.io.files import PathLike, atomic, check_writable
from mien.io.images import Images
from mien.io.speech import Speech, flat_labels
from mien.plots import checks as figures
from mien.plots import codes, sequences, series
from mien.plots.animation import animate
from mien.plots.ground import paths
from mien.plots.page import Page

LONGEST_HORIZON, PLAYED_SECONDS = 48, 4


def report(
    model: BaseEstimator,
    data: SequenceData | Images | Speech,
    path: PathLike,
    title: str = "Model report",
    *,
    horizon: int | None = None,
) -> None:
    """Write one HTML page that says how good a model is.

    Args:
        model: A sequence model, a labeller, an image coder, or a classifier of images, speech or series.
        data: What to judge it on, best unseen in training.
        path: The page to write.
        title: Its heading.
        horizon: Frames ahead for a backtest. Tables and arrays of real values get one without being asked.
    """
    check_writable(path)
    is_sequence = isinstance(model, SequenceModel)
    if horizon is not None and not is_sequence:
        raise InputError("a horizon applies only to a sequence model")
    if isinstance(model, Labeller):
        page = _labeller_page(model, data, title)
    else:
        page = _sequence_page(model, data, title, horizon) if is_sequence else _codes_page(model, data, title)
    with atomic(path) as partial_file:
        partial_file.write_text(page.html(), encoding="utf-8")


def _labeller_page(model: Labeller, data: Any, title: str) -> Page:
    data = as_read_by(model.layout_, data)
    scores = diagnostics.against_baselines(model, data) if data.classes else {}
    page = Page(title, [*filter(None, [scores.get("note")]), *scores.get("verdict", ["There is no mark to judge by."])])
    if scores:
        page.section("F1 of each label", "Baselines are cross-validated on this data.")
        page.table(pd.DataFrame(scores["f1"]))
    page.section("Labels over time")
    page.figure(partial(sequences.ethogram, model, data), wide=True)
    return page


def _sequence_page(model: SequenceModel, data: Any, title: str, horizon: int | None) -> Page:
    data = as_read_by(model.layout_, data)
    if horizon is None and model.fitted_.schema.support == "real" and model.layout_.kind in ("table", "array"):
        horizon = int(min(LONGEST_HORIZON, data.lengths.max() // 10)) or None
    trial = fair_trial(model, data, horizon or 1)
    scores = judged(trial, data)
    checks = diagnostics.check(trial.model, data)
    tested = None if horizon is None else diagnostics.backtest(trial.model, data, horizon)
    if checks.motion and trial.model is not model:
        # Samples are meant to be like the clips that were learned, all of them.
        motion = check_motion(model, data)
        others = [result for result in checks.findings if result not in checks.motion.findings]
        checks = replace(checks, findings=others + (motion.findings if motion else []), motion=motion)
    summary = [
        *filter(None, [trial.note]),
        *scores["verdict"],
        *([f"{horizon} steps ahead: {tested.verdict}"] if tested else []),
        f"Its one-step predictions are {'not ' if 'calibration' in checks.failed else ''}calibrated.",
    ]
    summary += [f"Flagged, {name}: {text}." for name, passed, text in checks.findings if not passed] or [
        "No check was flagged."
    ]
    page = Page(title, summary)
    page.section(
        "Beside simple baselines",
        f"{scores['sequences']:,} sequences, {scores['frames']:,} frames; the log-likelihood is "
        f"{scores['score']:.2f} nats a frame, of which the hidden units add {scores['units_add']:.2f}. "
        "Baselines are cross-validated on this data.",
    )
    shown = [name for name in ("prediction_error", "label_accuracy") if name in scores]
    page.table(pd.DataFrame({name.replace("_", " "): scores[name] for name in shown}))
    if tested:
        _forecast_section(page, model, data, tested)
    if checks.motion and checks.motion.real:
        _motion_section(page, model, checks.motion)
    page.section("Checks")
    rows = {name: {"result": "ok" if passed else "flagged", "finding": text} for name, passed, text in checks.findings}
    page.table(pd.DataFrame(rows).T)
    groups = {
        "Predictions and free runs": (figures.pit, figures.marginals, figures.autocorrelation, figures.spectrum),
        "Training and the guide": (figures.training, figures.signal_variance, figures.pareto_k, figures.unit_use),
    }
    for heading, group in groups.items():
        page.section(heading)
        for figure in group:
            page.figure(partial(figure, checks))
    if len(checks.label_truth):
        _label_section(page, checks.label_chances, checks.label_truth, model.classes_)
    if model.n_regimes or model.fitted_.network.tuning.switch_rate:
        page.section("Labels over time")
        page.figure(partial(sequences.regimes, model, data), wide=True)
    if model.pair_.model.emission.has_fixed_total:
        page.section("Topics", "The words that each hidden unit raises most, and when it is on.")
        page.figure(partial(sequences.topics, model, data), wide=True)
        page.table(diagnostics.top_words(model).agg(" ".join, axis=1).to_frame("words"))
    return page


def _forecast_section(page: Page, model: SequenceModel, data: Sequences, tested: diagnostics.Backtest) -> None:
    page.section(
        "Forecasts",
        f"From {tested.n_origins:,} origins in the last part of the data. 90% intervals hold {tested.coverage:.0%} "
        f"of the values. Seasonal naive repeats the last {tested.season} frames.",
    )
    page.table(pd.DataFrame({"squared error, as a share of the variance": tested.errors}))
    page.figure(partial(series.errors_by_step, tested))
    horizon = len(tested.by_step)
    longest = data[[int(data.lengths.argmax())]]
    known = longest.covariates and [longest.covariates[0][-horizon:]]
    past = longest.cut([slice(-horizon)])
    page.figure(partial(series.forecast, model, past, horizon, future_covariates=known), wide=True)


def _motion_section(page: Page, model: SequenceModel, motion: MotionChecks) -> None:
    page.section(
        "The figure in the world",
        "Most figures are ratios of three samples to that style's real clips. Sunk frames and covered are shares, and "
        "veering is in degrees. Speed and veering are only for styles that travel.",
    )
    page.table(motion.table.round(3))
    if model.fitted_.gait:
        page.figure(lambda ax: paths(motion.samples, model, ax).set_title("Samples from above"))
        page.figure(lambda ax: paths(motion.real, model, ax).set_title("Real clips from above"))
    name = next(iter(motion.real))
    length = round(PLAYED_SECONDS * (model.layout_.frame_rate or 1))
    clips = {f"{name}, real": motion.real[name][:length], f"{name}, sampled": motion.samples[name][:length]}
    page.animation(animate(clips, model))


def _label_section(page: Page, chances: np.ndarray, truth: np.ndarray, classes: Any) -> None:
    page.section("Labels")
    page.figure(partial(figures.label_calibration, chances, truth))
    page.figure(partial(figures.confusion, chances, truth, classes))


def _codes_page(model: Any, data: Any, title: str) -> Page:
    coder = getattr(model, "coder_", model)
    summary = []
    truth = np.zeros(0, int)
    if coder is not model and any(label is not None for label in data.labels):
        chances = model.predict_proba(data)
        labels = data.labels
        if isinstance(chances, list):
            chances = np.concatenate(chances)
            labels = flat_labels(data, True)
        positions = {name_key(label): index for index, label in enumerate(model.classes_)}
        truth = np.array([positions.get(name_key(label), -1) for label in labels])
        chances = chances[truth >= 0]
        truth = truth[truth >= 0]
    if len(truth):
        right = np.mean(chances.argmax(1) == truth)
        common = np.bincount(truth).max() / len(truth)
        chance = stats.binomtest(round(right * len(truth)), len(truth), common, "greater").pvalue
        outcome = "beats" if chance < LEVEL else "does not beat"
        calibrated = findings.labels(chances, truth)
        summary.append(
            f"The model gets {right:.1%} of {len(truth):,} labels right, "
            f"which {outcome} always giving the commonest ({common:.1%})."
        )
        summary.append(f"Its probabilities are {'' if calibrated.passed else 'not '}calibrated: {calibrated.text}.")
    if isinstance(coder, ImageCoder):
        error = diagnostics.kernel_error(coder, data).kernel
        summary.append(f"Its {coder.n_atoms:,} atoms leave a relative error of {error:.1%} in the patch kernel.")
    page = Page(title, [*summary, "To see what more atoms would buy, run mien codes curve on the training data."])
    if len(truth):
        _label_section(page, chances, truth, model.classes_)
    page.section("The dictionary")
    page.figure(partial(codes.atoms, coder))
    if isinstance(coder, ImageCoder):
        page.figure(partial(codes.metric, diagnostics.nystrom_metric(coder, data)))
    return page

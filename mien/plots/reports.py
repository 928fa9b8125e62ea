"""The report on a model: plain sentences first, then the figures."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from mien import diagnostics
from mien.data.names import name_key
from mien.data.sequences import as_sequences
from mien.diagnostics import findings
from mien.diagnostics.verdicts import LEVEL
from mien.estimators.image_coder import ImageCoder
from mien.estimators.sequence_model import SequenceModel
from mien.io.files import PathLike, atomic, check_writable
from mien.io.speech import flat_labels
from mien.plots import checks as figures
from mien.plots import codes, sequences
from mien.plots.page import Page


def report(model: Any, data: Any, path: PathLike, title: str = "Model report") -> None:
    """Write one HTML page on a sequence model, an image coder, or an image or speech classifier."""
    check_writable(path)
    page = (_sequence_page if isinstance(model, SequenceModel) else _codes_page)(model, data, title)
    with atomic(path) as partial_file:
        partial_file.write_text(page.html(), encoding="utf-8")


def _sequence_page(model: SequenceModel, data: Any, title: str) -> Page:
    data = as_sequences(data)
    scores, checks = diagnostics.against_baselines(model, data), diagnostics.check(model, data)
    summary = [
        *scores["verdict"],
        f"Its one-step predictions are {'not ' * ('calibration' in checks.failed)}calibrated.",
    ]
    summary += [f"Flagged, {name}: {text}." for name, passed, text in checks.findings if not passed] or [
        "No check was flagged."
    ]
    page = Page(title, summary)
    page.section(
        "Beside simple baselines",
        f"{len(data):,} sequences, {scores['frames']:,} frames; the ELBO is {scores['score']:.2f} nats a frame. "
        "Baselines are cross-validated on this data. If the model was trained on it, its own figures flatter it.",
    )
    page.table(
        pd.DataFrame(
            {name.replace("_", " "): scores[name] for name in ("prediction_error", "label_accuracy") if name in scores}
        )
    )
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
    if model.n_regimes or model.fitted_.tuning.switch_rate:
        page.section("Labels over time")
        page.figure(partial(sequences.regimes, model, data), wide=True)
    if model.pair_.model.emission.has_fixed_total:
        page.section("Topics", "The words that each hidden unit raises most, and when it is on.")
        page.figure(partial(sequences.topics, model, data), wide=True)
        page.table(diagnostics.top_words(model).agg(" ".join, axis=1).to_frame("words"))
    return page


def _label_section(page: Page, chances: np.ndarray, truth: np.ndarray, classes: Any) -> None:
    page.section("Labels")
    page.figure(partial(figures.label_calibration, chances, truth))
    page.figure(partial(figures.confusion, chances, truth, classes))


def _codes_page(model: Any, data: Any, title: str) -> Page:
    coder, summary, truth = getattr(model, "coder_", model), [], np.zeros(0, int)
    if coder is not model and any(label is not None for label in data.labels):
        chances, labels = model.predict_proba(data), data.labels
        if isinstance(chances, list):
            chances, labels = np.concatenate(chances), flat_labels(data, True)
        positions = {name_key(label): index for index, label in enumerate(model.classes_)}
        truth = np.array([positions.get(name_key(label), -1) for label in labels])
        chances, truth = chances[truth >= 0], truth[truth >= 0]
    if len(truth):
        right, common = np.mean(chances.argmax(1) == truth), np.bincount(truth).max() / len(truth)
        outcome, calibrated = (
            "beats"
            if stats.binomtest(round(right * len(truth)), len(truth), common, "greater").pvalue < LEVEL
            else "does not beat",
            findings.labels(chances, truth),
        )
        summary.append(
            f"The model gets {right:.1%} of {len(truth):,} labels right, "
            f"which {outcome} always giving the commonest ({common:.1%})."
        )
        summary.append(f"Its probabilities are {'not ' * (not calibrated.passed)}calibrated: {calibrated.text}.")
    if isinstance(coder, ImageCoder):
        summary.append(
            f"Its {coder.n_atoms:,} atoms leave a relative error of "
            f"{diagnostics.kernel_error(coder, data).kernel:.1%} in the patch kernel."
        )
    page = Page(title, [*summary, "To see what more atoms would buy, run mien codes curve on the training data."])
    if len(truth):
        _label_section(page, chances, truth, model.classes_)
    page.section("The dictionary")
    page.figure(partial(codes.atoms, coder))
    if isinstance(coder, ImageCoder):
        page.figure(partial(codes.metric, diagnostics.nystrom_metric(coder, data)))
    return page

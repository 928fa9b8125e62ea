"""Checks of a sequence model on data, each able to say that the model is bad."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from mien.core import posterior, scoring
from mien.core.network import Network
from mien.data.sequences import Labels, SequenceData, Sequences
from mien.data.windows import Corpus, tiles
from mien.diagnostics import findings, predictive
from mien.diagnostics.baselines import new_scores, with_total
from mien.diagnostics.motion import MotionChecks, check_motion
from mien.diagnostics.unseen import FEWEST_NEW, Trial, fair_trial, first_new
from mien.errors import InputError
from mien.estimators.sequence_model import SequenceModel
from mien.io.data_frames import as_read_by
from mien.io.inference_data import pareto_k

MAX_SEQUENCES, MAX_FRAMES, MAX_CELLS = 40, 3000, 500_000
N_DRAWS, N_WEIGHTS = 19, 100
SHORT = 4


@dataclass(frozen=True, repr=False)
class Checks:
    """What `check` measured. `findings` puts it in words, and `mien.plots` draws it."""

    findings: list[findings.Finding]
    weights: pd.DataFrame
    """Per sequence: length, ELBO, importance bound and Pareto k."""
    pit: np.ndarray
    free_running: dict[str, tuple[np.ndarray, np.ndarray]]
    """The data's and the model's "values", "deviation", "autocorrelation" and "spectrum"."""
    unit_use: np.ndarray
    history: list[dict[str, float]]
    label_chances: np.ndarray
    """(case, class), with `label_truth` the index of the right class. Empty without labels."""
    label_truth: np.ndarray
    motion: MotionChecks | None = None
    """For motion: samples of each style, and how they fare in the world."""

    @property
    def failed(self) -> list[str]:
        return [finding.name for finding in self.findings if not finding.passed]

    def __repr__(self) -> str:
        return "\n".join(f"{'ok  ' if passed else 'FLAG'} {name}: {text}" for name, passed, text in self.findings)


def check(model: SequenceModel, sequences: SequenceData, labels: Labels = None) -> Checks:
    """Run every check, on at most 40 of the sequences and 3,000 frames.

    These checks are of the model as it stands. Frames that are new to it are used if there are any. Training frames
    can show a bad fit but not a good one, so on those the calibration and the labels get no verdict unless they fail.

    Args:
        model: A fitted model.
        sequences, labels: As in `SequenceModel.fit`.

    Returns:
        What was measured. It prints as a list of findings.
    """
    whole = as_read_by(model.layout_, sequences, labels)
    rng = np.random.default_rng(0)
    network = model.fitted_.network
    firsts = first_new(model, whole)
    is_new = (whole.lengths - firsts).sum() >= FEWEST_NEW or not firsts.any()
    new = Trial(model, firsts, "").new_part(whole) if is_new else whole
    data = _part(new)
    corpus = Corpus(data, network.schema)
    corpus = scoring.with_likely_labels(network, corpus)
    schema = network.schema
    draws = posterior.draws(model.fitted_.generator, corpus, N_DRAWS)
    real = [schema.encode(np.asarray(array, dtype=float)) for array in data]
    if network.pair.model.emission.has_fixed_total:
        real = [np.floor(array + rng.random(array.shape)) for array in with_total(real, draws[0]["values"][0, 0].sum())]
    predicted = (schema.encode(part["values"]) for part in draws)
    ranks = np.concatenate([predictive.pit(guesses, array, rng) for guesses, array in zip(predicted, real)])
    log_weights = scoring.log_weights(network, corpus, N_WEIGHTS)
    rows = [(scoring.elbo(w), scoring.importance_bound(w), pareto_k(w[:, 0])) for w in log_weights]
    weights = pd.DataFrame(rows, data.ids, ["elbo", "importance", "pareto_k"]).assign(length=data.lengths)
    free = _free_running(real, [schema.encode(run) for part in draws for run in part["free_running"][:4]])
    units = np.concatenate(scoring.unit_means(network, corpus))
    chances, truth = _labels(model, new)
    results = [
        findings.guide(_short_gap(network, corpus), weights.pareto_k.to_numpy()),
        findings.calibration(ranks),
        *findings.free_running(free),
        findings.units(units),
    ]
    if len(truth):
        results.append(findings.labels(chances, truth))
    if not is_new:
        results = [result for result in results if not result.passed or result.name not in ("calibration", "labels")]
    motion = check_motion(model, whole)
    results += motion.findings if motion else []
    return Checks(results, weights, ranks, free, units.mean(0), model.history_, chances, truth, motion)


def _part(data: Sequences) -> Sequences:
    data = data[np.unique(np.linspace(0, len(data) - 1, MAX_SEQUENCES).astype(int))]
    length = max(2 * SHORT, min(MAX_FRAMES, MAX_CELLS // data.n_channels) // len(data))
    return data.cut([slice(max(0, (n - length) // 2), (n + length) // 2) for n in data.lengths])


def _short_gap(network: Network, corpus: Corpus) -> float:
    """Importance weights degenerate with length under any guide, so a guide is judged on short stretches."""
    short = corpus.cut(tiles(corpus.whole(), SHORT, 30 * SHORT))
    log_weights = scoring.log_weights(network, short, 2 * N_WEIGHTS)
    return sum(scoring.importance_bound(w) - scoring.elbo(w) for w in log_weights) / short.lengths.sum()


def _free_running(real: list[np.ndarray], runs: list[np.ndarray]) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    length = int(min(64, np.median([len(array) for array in real])))
    varies = np.nan_to_num(np.concatenate(real)).std(0) > 0
    real, runs = ([array[:, varies | ~varies.any()] for array in arrays] for arrays in (real, runs))
    statistics: dict[str, Any] = {
        "values": lambda arrays: np.concatenate(arrays).ravel(),
        "deviation": lambda arrays: np.nanstd(np.concatenate(arrays), 0),
        "autocorrelation": lambda arrays: predictive.autocorrelation(arrays, min(length, max(2, length // 2))),
        "spectrum": lambda arrays: predictive.spectrum(arrays, length),
    }
    return {name: (statistic(real), statistic(runs)) for name, statistic in statistics.items()}


def _labels(model: SequenceModel, data: Sequences) -> tuple[np.ndarray, np.ndarray]:
    if len(model.classes_) < 2 or not data.classes:
        return np.zeros((0, 0)), np.zeros(0, int)
    data = data[:: 1 + int(data.lengths.sum()) // 20_000]
    labels = Corpus(data, model.fitted_.schema).labels
    if all(len(indices) == 1 for indices in labels):
        chances = model.predict_proba(data)
        truth = np.concatenate(labels)
    else:
        chances = np.concatenate(model.segment_proba(data))
        truth = np.concatenate([np.broadcast_to(i, n) for i, n in zip(labels, data.lengths)])
    return chances[truth >= 0], truth[truth >= 0]


def compare(models: dict[str, SequenceModel], sequences: SequenceData, labels: Labels = None) -> pd.DataFrame:
    """Held-out log-likelihood per frame, by the particle filter, best first.

    Standard errors are over sequences, and paired for differences.

    Args:
        models: Fitted models by name.
        sequences, labels: As in `SequenceModel.fit`.

    Returns:
        A row for each model, with its "score", its "difference" from the best, and their standard errors.
        Then come the totals under ArviZ's names: "rank", "elpd", "se", "elpd_diff" and "dse". They are of held-out
        frames, and not of leaving one out. `mien.plots.comparison` draws them.
    """
    kinds = {(model.fitted_.schema.support, model.fitted_.schema.active.tobytes()) for model in models.values()}
    if len(kinds) != 1:
        raise InputError("scores compare only between models of one kind of value and the same varying channels")
    data = {name: as_read_by(model.layout_, sequences, labels) for name, model in models.items()}
    trials = {name: fair_trial(model, data[name]) for name, model in models.items()}
    firsts = np.max([trial.firsts for trial in trials.values()], 0)
    lengths = next(iter(data.values())).lengths - firsts
    if not lengths.any():
        raise InputError("each of these frames was in the training of one of the models; give other data")
    scores = pd.DataFrame({name: new_scores(trial.model, data[name], firsts) for name, trial in trials.items()})
    scores = scores[lengths > 0]
    lengths = lengths[lengths > 0]
    table = pd.DataFrame()
    for name, totals in (("score", scores), ("difference", scores.sub(scores[scores.sum().idxmax()], axis=0))):
        table[name] = totals.sum() / lengths.sum()
        table[f"{name}_se"] = (totals - np.outer(lengths, table[name])).std() * np.sqrt(len(lengths)) / lengths.sum()
    table = table.sort_values("score", ascending=False)
    totals = (table * lengths.sum()).set_axis(["elpd", "se", "elpd_diff", "dse"], axis=1)
    return pd.concat([table.assign(rank=range(len(table))), totals.assign(elpd_diff=totals["elpd_diff"].abs())], axis=1)

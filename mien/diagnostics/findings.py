"""Measurements as verdicts, with advice where a check fails."""

from typing import NamedTuple

import numpy as np

from mien.diagnostics.predictive import calibration_error

# A unit moves if the standard deviation of its chance is at least this.
LEAST_MOVING = 0.05


class Finding(NamedTuple):
    name: str
    passed: bool
    text: str


def finding(name: str, passed: object, text: str, advice: str) -> Finding:
    return Finding(name, bool(passed), text if passed else f"{text}; {advice}")


def guide(gap: float, pareto_k: np.ndarray) -> Finding:
    text = (
        f"on short stretches the importance bound is {gap:.2f} nats a frame above the ELBO, and "
        f"{(pareto_k > 0.7).sum()} of {len(pareto_k)} whole sequences have Pareto k over 0.7"
    )
    advice = "the guide is far from the posterior, so scores are loose: train longer or use fewer units"
    return finding("guide", gap < 1.5, text, advice)


def calibration(ranks: np.ndarray) -> Finding:
    covered = np.mean(np.abs(ranks - 0.5) < 0.45)
    advice = "it is too sure: give it more data or fewer steps" if covered < 0.9 else "it is too vague: train longer"
    text = f"90% intervals of the next frame hold {covered:.0%} of the values"
    return finding("calibration", abs(covered - 0.9) <= 0.05 + 0.6 / np.sqrt(len(ranks)), text, advice)


def free_running(free: dict[str, tuple[np.ndarray, np.ndarray]]) -> list[Finding]:
    spread = np.median(free["deviation"][1] / free["deviation"][0].clip(1e-12))
    memory = np.abs(np.subtract(*free["autocorrelation"]))[:6].max()
    real, sampled = (power + 1e-3 * free["spectrum"][0].mean() + 1e-30 for power in free["spectrum"])
    factor = np.exp(np.abs(np.log(sampled / real)).mean())
    of_spread = f"free runs vary {spread:.2f} times as much as the data"
    of_memory = f"over the first lags, free runs differ from the data by up to {memory:.2f}"
    of_power = f"free runs differ from the data's power by a typical factor of {factor:.1f}"
    return [
        finding("marginals", 0.6 < spread < 1.5, of_spread, "try more steps"),
        finding("autocorrelation", memory < 0.2, of_memory, "check the order of the frames, or raise order"),
        finding("spectrum", factor < 2.5, of_power, "try another order, or a lower temperature when sampling"),
    ]


def units(means: np.ndarray) -> Finding:
    """From (time, unit) chances. A single unit is there to be idle."""
    n_still = int((means.std(0) < LEAST_MOVING).sum())
    n_units = means.shape[1]
    text = f"{n_still} of {n_units} hidden units do not move"
    passed = n_still <= n_units / 2 or n_units == 1
    return finding("units", passed, text, "use fewer, or look for causes with CauseModel")


def labels(chances: np.ndarray, truth: np.ndarray) -> Finding:
    text = f"{np.mean(chances.argmax(1) == truth):.0%} are right, at a mean confidence of {chances.max(1).mean():.0%}"
    passed = calibration_error(chances, truth) < 0.05 + 0.5 / np.sqrt(len(truth))
    return finding("labels", passed, text, "label more data before trusting the probabilities")

"""Figures of what `mien.diagnostics.check` measured, and of label probabilities."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from mien.diagnostics import Checks
from mien.plots.canvas import DATA, GUIDE, MODEL, axes, plain


def training(checks: Checks, ax: Axes | None = None) -> Axes:
    """The ELBO on training and held-out data, step by step.

    Args:
        checks: From `mien.diagnostics.check`.
        ax: Where to draw.

    Returns:
        The axes.
    """
    ax = axes(ax, title="Training", xlabel="step", ylabel="ELBO a frame, standardised")
    for name, colour in (("training", DATA), ("held_out", MODEL)):
        values = [row[name] for row in checks.history]
        if np.isfinite(values).any():
            ax.plot([row["step"] for row in checks.history], values, color=colour, label=name.replace("_", " "))
            ax.legend(frameon=False)
    return ax


def signal_variance(checks: Checks, ax: Axes | None = None) -> Axes:
    """The variance of NVIL's learning signal, step by step.

    Args:
        checks: From `mien.diagnostics.check`.
        ax: Where to draw.

    Returns:
        The axes.
    """
    ax = axes(ax, title="NVIL's learning signal", xlabel="step", ylabel="variance after the baseline")
    ax.plot(*np.reshape([(row["step"], row["signal_variance"]) for row in checks.history[1:]], (-1, 2)).T, color=MODEL)
    return ax


def pareto_k(checks: Checks, ax: Axes | None = None) -> Axes:
    """Each sequence's Pareto k against its length.

    Args:
        checks: From `mien.diagnostics.check`.
        ax: Where to draw.

    Returns:
        The axes.
    """
    ax = axes(ax, title="Importance weights", xlabel="frames in the sequence", ylabel="Pareto k (trust under 0.7)")
    ax.axhline(0.7, color=GUIDE, linestyle="--")
    ax.plot(checks.weights.length, checks.weights.pareto_k, "o", color=MODEL, alpha=0.7)
    return ax


def pit(checks: Checks, ax: Axes | None = None) -> Axes:
    """Where real values rank among one-step draws. A flat histogram is right; a U is too sure.

    Args:
        checks: From `mien.diagnostics.check`.
        ax: Where to draw.

    Returns:
        The axes.
    """
    ax = axes(ax, title="One-step calibration (flat is right)")
    ax.set(xlabel="rank of the value among its predictions", ylabel="density")
    ax.hist(checks.pit, 20, range=(0, 1), density=True, color=MODEL)
    ax.axhline(1, color=DATA, linestyle="--")
    return ax


def marginals(checks: Checks, ax: Axes | None = None) -> Axes:
    """The values of free runs beside those of the data.

    Args:
        checks: From `mien.diagnostics.check`.
        ax: Where to draw.

    Returns:
        The axes.
    """
    ax = axes(ax, title="Values in free runs", xlabel="value, standardised", ylabel="density", yscale="log")
    parts = [values[~np.isnan(values)] for values in checks.free_running["values"]]
    low, high = np.percentile(np.concatenate(parts), [0.1, 99.9])
    for values, colour, label in zip(parts, (DATA, MODEL), ("data", "model")):
        ax.hist(values, 40, range=(low, high), density=True, histtype="step", color=colour, label=label)
    ax.legend(frameon=False)
    return ax


def autocorrelation(checks: Checks, ax: Axes | None = None) -> Axes:
    """The autocorrelation of free runs beside the data's.

    Args:
        checks: From `mien.diagnostics.check`.
        ax: Where to draw.

    Returns:
        The axes.
    """
    ax = axes(ax, title="Autocorrelation in free runs", xlabel="lag in frames", ylabel="mean over channels")
    return _pair(ax, checks.free_running["autocorrelation"], 1)


def spectrum(checks: Checks, ax: Axes | None = None) -> Axes:
    """The spectrum of free runs beside the data's.

    Args:
        checks: From `mien.diagnostics.check`.
        ax: Where to draw.

    Returns:
        The axes.
    """
    ax = axes(ax, title="Spectrum of free runs", xlabel="cycles a frame", ylabel="power", yscale="log")
    return _pair(ax, checks.free_running["spectrum"], 0.5 / max(1, len(checks.free_running["spectrum"][0]) - 1))


def _pair(ax: Axes, lines: tuple[np.ndarray, np.ndarray], step: float) -> Axes:
    for line, colour, label in zip(lines, (DATA, MODEL), ("data", "model")):
        ax.plot(step * np.arange(len(line)), line, color=colour, label=label)
    ax.legend(frameon=False)
    return ax


def unit_use(checks: Checks, ax: Axes | None = None) -> Axes:
    """How often each hidden unit is on.

    Args:
        checks: From `mien.diagnostics.check`.
        ax: Where to draw.

    Returns:
        The axes.
    """
    ax = axes(ax, title="Hidden units", xlabel="unit, sorted", ylabel="share of frames on", ylim=(0, 1))
    ax.stairs(np.sort(checks.unit_use), fill=True, color=MODEL)
    return ax


def label_calibration(chances: np.ndarray, truth: np.ndarray, ax: Axes | None = None) -> Axes:
    """How often labels are right, against their confidence. Dots grow with their cases.

    Args:
        chances: (case, class) probabilities.
        truth: (case,) the index of each case's right class.
        ax: Where to draw.

    Returns:
        The axes.
    """
    ax = axes(ax, title="Label calibration", xlabel="probability given", ylabel="share right")
    ax.set(xlim=(0, 1.05), ylim=(-0.05, 1.08))
    confidence = chances.max(1)
    _, bins, counts = np.unique((10 * confidence).astype(int).clip(max=9), return_inverse=True, return_counts=True)
    ax.plot([0, 1], [0, 1], color=GUIDE, linestyle="--")
    right = np.bincount(bins, chances.argmax(1) == truth) / counts
    ax.scatter(np.bincount(bins, confidence) / counts, right, 15 + 200 * counts / counts.sum(), MODEL)
    return ax


def confusion(chances: np.ndarray, truth: np.ndarray, classes: Sequence[object], ax: Axes | None = None) -> Axes:
    """Which labels are taken for which.

    Args:
        chances: (case, class) probabilities.
        truth: (case,) the index of each case's right class.
        classes: (class,) names.
        ax: Where to draw.

    Returns:
        The axes.
    """
    ax = axes(ax, title="Confusion", xlabel="label given", ylabel="right label")
    counts = np.zeros((len(classes),) * 2)
    np.add.at(counts, (truth, chances.argmax(1)), 1)
    ax.imshow(counts / counts.sum(1, keepdims=True).clip(1), cmap="Blues", vmin=0, vmax=1)
    if len(classes) <= 20:
        ax.set_xticks(range(len(classes)), map(plain, classes), rotation=60, ha="right", fontsize=8)
        ax.set_yticks(range(len(classes)), map(plain, classes), fontsize=8)
    return ax


def comparison(table: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Each model's held-out log density with its standard error, and in grey that of its difference from the best.

    Args:
        table: What `mien.diagnostics.compare` returns.
        ax: Where to draw.

    Returns:
        The axes.
    """
    ax = axes(ax, title="Model comparison", xlabel="held-out log density; higher is better")
    rows = -table["rank"]
    ax.errorbar(table["elpd"], rows, xerr=table["se"].fillna(0), fmt="o", color=MODEL)
    ax.errorbar(table["elpd"][1:], rows[1:] + 0.25, xerr=table["dse"][1:].fillna(0), fmt="^", color=GUIDE)
    ax.axvline(table["elpd"].max(), color=GUIDE, ls="--", lw=0.8)
    ax.set_yticks(rows, map(plain, table.index))
    return ax

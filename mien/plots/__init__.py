"""Figures, animation and the HTML report. Each figure takes and returns matplotlib axes."""

from mien.plots.animation import Animation, animate
from mien.plots.causes import causes
from mien.plots.checks import (
    autocorrelation,
    comparison,
    confusion,
    label_calibration,
    marginals,
    pareto_k,
    pit,
    signal_variance,
    spectrum,
    training,
    unit_use,
)
from mien.plots.codes import atoms, curve, metric
from mien.plots.ground import paths
from mien.plots.reports import report
from mien.plots.sequences import ethogram, piano_roll, regimes, topics
from mien.plots.series import forecast, gaps, surprise

__all__ = [
    "Animation",
    "animate",
    "atoms",
    "autocorrelation",
    "causes",
    "comparison",
    "confusion",
    "curve",
    "ethogram",
    "forecast",
    "gaps",
    "label_calibration",
    "marginals",
    "metric",
    "pareto_k",
    "paths",
    "piano_roll",
    "pit",
    "regimes",
    "report",
    "signal_variance",
    "spectrum",
    "surprise",
    "topics",
    "training",
    "unit_use",
]

"""Is the model any good? Baselines, predictive checks, comparisons and the analysis of codes."""

from mien.diagnostics.backtests import Backtest, backtest
from mien.diagnostics.baselines import against_baselines
from mien.diagnostics.checks import Checks, check, compare
from mien.diagnostics.codes import accuracy_curve, gp_to_arviz, kernel_error, nystrom_metric
from mien.diagnostics.topics import top_words
from mien.io.inference_data import pareto_k

__all__ = [
    "Backtest",
    "Checks",
    "accuracy_curve",
    "against_baselines",
    "backtest",
    "check",
    "compare",
    "gp_to_arviz",
    "kernel_error",
    "nystrom_metric",
    "pareto_k",
    "top_words",
]

"""The two generations of ArviZ behind one pair of functions."""

import warnings
from typing import Any

import numpy as np

MIN_WEIGHTS = 30


def _arviz() -> Any:
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        import arviz
    return arviz


def inference_data(groups: dict[str, Any], coords: dict[str, Any], dims: dict[str, Any]) -> Any:
    """An InferenceData under ArviZ 0.x, and a DataTree under 1.x."""
    arviz = _arviz()
    if arviz.__version__.startswith("0."):
        return arviz.from_dict(**groups, coords=coords, dims=dims)
    return arviz.from_dict(groups, coords=coords, dims=dims)


def pareto_k(log_weights: np.ndarray) -> float:
    """Judge importance weights. Under 0.7 their mean can be trusted.

    Args:
        log_weights: (draw,) logarithms of the weights.

    Returns:
        Their tail index, or NaN where they are too few or too tied to tell.
    """
    if len(np.unique(log_weights)) < MIN_WEIGHTS:
        return np.nan
    arviz = _arviz()
    values = np.array(log_weights, dtype=np.float64)
    with warnings.catch_warnings(action="ignore"):
        if arviz.__version__.startswith("0."):
            k = arviz.psislw(values)[1]
        else:
            from arviz_stats.base import array_stats

            try:
                # This generation takes log-likelihoods, whose negatives are the weights.
                k = array_stats.psislw(-values, axis=-1)[1]
            except ValueError:
                return np.nan
    return float(k) if np.isfinite(k) else np.nan

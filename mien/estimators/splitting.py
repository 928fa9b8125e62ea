"""Whether scikit-learn may stratify the labels that it is about to split."""

import inspect

import numpy as np


def can_stratify() -> bool:
    """False inside cross-validation of labels that have None, or that change in time.

    scikit-learn stratifies for any classifier, and raises on such labels. It does not show an estimator the
    labels when it asks, so they are read from the calling frame.
    """
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        if frame.f_globals.get("__name__", "").startswith("sklearn.model_selection") and "y" in frame.f_locals:
            labels = frame.f_locals["y"]
            return labels is None or all(isinstance(label, str | int | np.integer | np.bool_) for label in labels)
    return True

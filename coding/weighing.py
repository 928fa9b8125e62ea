"""How much each group of features counts, from the evidence of a Gaussian process for the labels."""

import numpy as np

# The labels' own noise at the start, beside a kernel whose diagonal is 1, and the variance of the intercept.
NOISE, INTERCEPT = 0.1, 10.0
# The usual weights count for as much as this many labels' worth of evidence in each group.
FIRMNESS = 1.0
N_ROUNDS, OVERSHOOT = 8, 1.5


def weigh_kernels(kernels: np.ndarray, labels: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """(group,) weights of (group, row, row) kernels with diagonals near 1, for (row,) class indices.

    Each round is MacKay's update: a weight grows by the ratio of what its group explains to the degrees of freedom
    that it uses. The weights stay near the `usual` ones where the labels say little.
    """
    targets = (labels[:, None] == np.unique(labels)).astype(float)
    n_rows, n_classes = targets.shape
    # A class of one row shows nothing of what rows of a class share, and would favour groups that are mere noise.
    strength = (n_classes - 1) * (1 - n_classes / n_rows) ** 2
    targets -= targets.mean(0)
    flat = np.concatenate([kernels, np.eye(n_rows)[None]]).reshape(len(kernels) + 1, -1)
    weights = usual = np.r_[usual / usual.sum(), NOISE]
    for _ in range(N_ROUNDS if strength else 0):
        inverse = np.linalg.inv((weights @ flat).reshape(n_rows, n_rows) + INTERCEPT)
        duals = inverse @ targets
        explained, freedom = (weights * (flat @ part.ravel()) for part in (duals @ duals.T, inverse))
        explained *= freedom.sum() / explained.sum()
        ratios = (strength * explained + FIRMNESS * usual / weights) / (strength * freedom + FIRMNESS)
        weights = weights * ratios**OVERSHOOT
        weights *= usual.sum() / weights.sum()
    return weights[:-1] / weights[:-1].sum()

"""What training saw, so that frames unlike all of it can be told."""

import warnings
from typing import NamedTuple

import numpy as np
from scipy.ndimage import median_filter
from sklearn.cluster import KMeans
from sklearn.metrics import pairwise_distances_argmin_min

N_CENTRES, CELLS_A_CENTRE, MOST_CELLS = 32, 20, 3000
# A cell is strange at this many times the distance within which this share of the training cells lie.
MARGIN, SHARE = 1.25, 0.99
# Neighbouring cells are alike, so only one in this many tells something new of a covariance.
CELLS_A_CASE = 8
SHORTEST_STRANGE = 11


class Known(NamedTuple):
    columns: np.ndarray
    """(statistic, signal) places among the features, whose means over the signals are read. Empty: all is known."""
    whitening: np.ndarray
    """(statistic, statistic). Noise can have a usual level and spread, but not with their usual relations."""
    centres: np.ndarray
    """(centre, statistic): the whitened means of groups of cells, in units of the distance at which one is strange."""

    @classmethod
    def of(cls, features: np.ndarray, columns: np.ndarray) -> "Known":
        """From (cell, feature) rows."""
        rows = features[:: 1 + len(features) // MOST_CELLS, columns].mean(-1, float)
        centred = rows - rows.mean(0)
        covariance = centred.T @ centred / len(rows)
        floor = covariance.diagonal().mean() * len(columns) * CELLS_A_CASE / len(features) + 1e-9
        whitening = np.linalg.inv(np.linalg.cholesky(covariance + floor * np.eye(len(columns)))).T
        count = int(np.clip(len(rows) // CELLS_A_CENTRE, 1, N_CENTRES))
        with warnings.catch_warnings(action="ignore"):
            means = KMeans(count, n_init=1, random_state=0).fit(rows @ whitening)
        # The centres lie closer to their own cells than to new ones, the more so the fewer cases each number has.
        optimism = np.sqrt(1 + means.cluster_centers_.size * CELLS_A_CASE / len(features))
        reach = MARGIN * optimism * np.quantile(means.transform(rows @ whitening).min(1), SHARE) + 1e-6
        return cls(columns, (whitening / reach).astype(np.float32), (means.cluster_centers_ / reach).astype(np.float32))

    def strangeness(self, features: np.ndarray) -> np.ndarray:
        """(cell,) above 0 for those of the (cell, feature) rows that are strange."""
        if not self.columns.size:
            return np.full(len(features), -np.inf)
        distances = pairwise_distances_argmin_min(features[:, self.columns].mean(-1) @ self.whitening, self.centres)[1]
        # An edge between two bouts can be rare too, but it is brief.
        return median_filter(np.log(distances + 1e-9), SHORTEST_STRANGE)

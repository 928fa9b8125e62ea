"""Fixed-width codes of whole series."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from coding.series_kernel import POOLS
from coding.team import Team
from mien.data.randomness import Seed
from mien.data.sequences import Layout, SequenceData, Sequences, as_sequences
from mien.data.summary import Summary
from mien.errors import InputError, check_limit, check_memory
from mien.estimators.checks import check_count
from mien.estimators.labels import class_indices
from mien.estimators.sequence_storage import layout_from, layout_record
from mien.estimators.stored import Stored
from mien.io.model_file import Arrays
from mien.linear.series import N_ATOMS, SeriesCodes


class SeriesCoder(TransformerMixin, Stored):
    """Learns atoms of 9-value windows at up to 32 dilations, and pools their threshold codes over each series.

    Series may differ in length, have several channels, and have gaps, which are bridged by straight lines.

    Args:
        n_atoms: Atoms for each view. One channel has 32 views, and four or more have 128.
        random_state: The seed.
    """

    _kind = "series_coder"

    def __init__(self, n_atoms: int = N_ATOMS, random_state: Seed = None) -> None:
        self.n_atoms, self.random_state = n_atoms, random_state

    def fit(self, series: SequenceData, labels: object = None) -> Self:
        """Learn the atoms.

        Args:
            series: A (case, time) or (case, time, channel) array, a list of arrays, or `Sequences`.
            labels: A class for each series, or None. They set how much each kind of code counts.

        Returns:
            The coder.
        """
        self.fit_transform(series, labels)
        return self

    def fit_transform(self, series: SequenceData, labels: object = None) -> np.ndarray:
        """`fit`, and the (case, code) rows of the same `series` and `labels`."""
        data = as_series(series)
        check_limit("atoms", check_count("n_atoms", self.n_atoms))
        check_memory(4 * len(data) * 1280 * self.n_atoms, f"the codes of {len(data):,} series", "fit to fewer")
        summary = Summary(data)
        self.layout_: Layout = data.layout
        self.mean_, self.deviation_ = summary.mean, np.where(summary.deviation > 0, summary.deviation, np.inf)
        rng = np.random.default_rng(Team.current().seed(self.random_state))
        self.codes_, rows = SeriesCodes.learn(self._standardised(data), self.n_atoms, rng, _classes(labels, len(data)))
        return rows

    def transform(self, series: SequenceData) -> np.ndarray:
        """(case, code) float32 features of `series`, which take the forms that `fit` does."""
        check_is_fitted(self)
        data = as_series(series)
        check_memory(4 * len(data) * self.n_outputs, f"the codes of {len(data):,} series", "transform them in batches")
        return self.codes_(self._standardised(data))

    def encoder(self, series: SequenceData) -> Callable[[np.ndarray | slice], np.ndarray]:
        """A function from indices of `series` to their features, for more features than memory holds."""
        data = as_series(series)
        return lambda rows: self.transform(data[rows])

    @property
    def n_outputs(self) -> int:
        """The width of a row of codes."""
        return len(self.codes_.centre)

    def get_feature_names_out(self, input_features: object = None) -> np.ndarray:
        """A name for each code, such as view3_max+_atom7. `input_features` is not used."""
        check_is_fitted(self)
        places = np.ndindex(*self.codes_.gains.shape, 2, self.n_atoms)
        return np.array([f"view{v}_{POOLS[pool]}{'+-'[side]}_atom{a}" for v, pool, side, a in places], object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.three_d_array = True
        return tags

    def _standardised(self, data: Sequences) -> list[np.ndarray]:
        if data.n_channels != len(self.mean_):
            raise InputError(f"the coder has {len(self.mean_)} channel(s), but the series have {data.n_channels}")
        return [(array - self.mean_) / self.deviation_ for array in data.in_order_of(self.layout_.columns)]

    def _pack(self) -> tuple[dict[str, Any], Arrays]:
        document, arrays = super()._pack()[0], {"mean": self.mean_, "deviation": self.deviation_}
        return document | {"layout": layout_record(self.layout_)}, arrays | self.codes_.arrays()

    @classmethod
    def _restore(cls, document: dict[str, Any], arrays: Arrays, device: str) -> Self:
        coder = super()._restore(document, arrays, device)
        coder.layout_, coder.mean_, coder.deviation_ = (
            layout_from(document["layout"]),
            arrays["mean"],
            arrays["deviation"],
        )
        coder.codes_ = SeriesCodes.from_arrays(arrays, len(coder.mean_))
        return coder


def as_series(series: SequenceData, labels: Any = None) -> Sequences:
    """Here a 2-D array or a DataFrame has a series on each row."""
    if isinstance(series, pd.DataFrame | np.ndarray) and series.ndim == 2:
        series = list(series.to_numpy() if isinstance(series, pd.DataFrame) else series)
    return as_sequences(series, labels)


def _classes(labels: Any, n_series: int) -> np.ndarray | None:
    """Class indices. A pipeline may also pass the targets of a regression, which are not used."""
    if labels is None:
        return None
    if len(labels) != n_series:
        raise InputError(f"there are {len(labels):,} labels for {n_series:,} series")
    try:
        return class_indices(labels, n_series)[1]
    except (InputError, TypeError):
        return None

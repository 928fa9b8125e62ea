"""Fixed-width codes of whole series."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.base import TransformerMixin
from sklearn.utils import Tags, TransformerTags
from sklearn.utils.metadata_routing import UNUSED
from sklearn.utils.validation import check_is_fitted

from coding.series import learn_series_book
from coding.series_codes import N_ATOMS, SeriesCodes
from coding.series_kernel import POOLS
from coding.team import Team
from mien.data.gaps import interpolated
from mien.data.randomness import Seed
from mien.data.sequences import Layout, SequenceData, Sequences, as_pandas, as_sequences
from mien.data.summary import Summary
from mien.errors import InputError, check_count, check_limit, check_memory
from mien.estimators.codes.labels import class_indices
from mien.estimators.stored import Stored
from mien.storage.model_file import Arrays
from mien.storage.schemas import layout_from, layout_record

FEWEST_SUSPECT_CHANNELS = 8


@dataclass(repr=False, eq=False)
class SeriesCoder(TransformerMixin, Stored):
    """Learns atoms of 9-value windows at up to 32 dilations, and pools their threshold codes over each series.

    Series may differ in length, have several channels, and have gaps, which are bridged by straight lines.

    Args:
        n_atoms: Atoms for each view. One channel has 32 views, and four or more have 128.
        random_state: The seed.
    """

    _kind = "series_coder"
    __metadata_request__fit = __metadata_request__fit_transform = dict.fromkeys(("series", "labels"), UNUSED)
    __metadata_request__transform = dict.fromkeys(("series",), UNUSED)

    n_atoms: int = N_ATOMS
    random_state: Seed = None

    def fit(self, series: SequenceData, labels: object = None, *, y: object = None) -> Self:
        """Learn the atoms.

        Args:
            series: A (case, time) or (case, time, channel) array, a list of arrays, or `Sequences`.
            labels: A class for each series, or None. They set how much each kind of code counts.
            y: scikit-learn's name for the labels.

        Returns:
            The coder.
        """
        self.fit_transform(series, labels, y=y)
        return self

    def fit_transform(self, series: SequenceData, labels: object = None, *, y: object = None) -> np.ndarray:
        """`fit`, and the (case, code) rows of the same `series` and `labels` or `y`."""
        data = as_series(series)
        labels = y if labels is None else labels
        check_limit("atoms", check_count("n_atoms", self.n_atoms))
        check_memory(4 * len(data) * 1280 * self.n_atoms, f"the codes of {len(data):,} series", "fit to fewer")
        summary = Summary(data)
        self.layout_: Layout = data.layout
        self.mean_ = summary.mean
        self.deviation_ = np.where(summary.deviation > 0, summary.deviation, np.inf)
        rng = np.random.default_rng(Team.current().seed(self.random_state))
        arrays = self._standardised(data)
        classes = _classes(labels, len(data))
        self.codes_, rows = SeriesCodes.learn(arrays, learn_series_book(arrays, self.n_atoms, rng), rng, classes)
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
        tags.transformer_tags = TransformerTags(preserves_dtype=["float32"])
        return tags

    def _standardised(self, data: Sequences) -> list[np.ndarray]:
        if data.n_channels != len(self.mean_):
            raise InputError(f"the coder has {len(self.mean_)} channel(s), but the series have {data.n_channels}")
        data = data.in_order_of(self.layout_.columns)
        return [interpolated((array - self.mean_) / self.deviation_) for array in data]

    def _pack(self) -> tuple[dict[str, Any], Arrays]:
        document = super()._pack()[0]
        arrays = {"mean": self.mean_, "deviation": self.deviation_}
        return document | {"layout": layout_record(self.layout_)}, arrays | self.codes_.arrays()

    @classmethod
    def _restore(cls, document: dict[str, Any], arrays: Arrays, device: str) -> Self:
        coder = super()._restore(document, arrays, device)
        coder.layout_ = layout_from(document["layout"])
        coder.mean_ = arrays["mean"]
        coder.deviation_ = arrays["deviation"]
        coder.codes_ = SeriesCodes.from_arrays(arrays, len(coder.mean_))
        return coder


def _taking_series(method: Callable) -> Callable:
    """scikit-learn's wrapper for `set_output` renames the first argument X. This takes it under either name."""

    @wraps(method)
    def call(self: SeriesCoder, *given: Any, **named: Any) -> Any:
        return method(self, *([named.pop("series")] if "series" in named else []), *given, **named)

    return call


for _name in ("transform", "fit_transform"):
    setattr(SeriesCoder, _name, _taking_series(getattr(SeriesCoder, _name)))


def as_series(series: SequenceData, labels: Any = None) -> Sequences:
    """Here a 2-D array or a DataFrame has a series on each row."""
    series = as_pandas(series)
    if issparse(series):
        raise InputError("sparse input is not supported; give a dense (case, time) array")
    if isinstance(series, pd.DataFrame):
        is_numeric = all(dtype.kind in "fiub" for dtype in series.dtypes)
        series = series.to_numpy(float, na_value=np.nan) if is_numeric else series.to_numpy()
    if hasattr(series, "__array__") and not isinstance(series, pd.Series):
        series = np.asanyarray(series)
        if series.dtype.kind == "c":
            raise InputError("Complex data not supported; give the real and imaginary parts as two channels")
        if series.ndim == 3 and series.shape[2] > max(series.shape[1], FEWEST_SUSPECT_CHANNELS):
            message = (
                f"took an array of shape {series.shape} as (case, time, channel); "
                "if it is in aeon's order (case, channel, time), pass array.swapaxes(1, 2)"
            )
            warnings.warn(message, UserWarning, stacklevel=3)
        series = list(series) if series.ndim == 2 else series
    return as_sequences(series, labels)


def _classes(labels: Any, n_series: int) -> np.ndarray | None:
    """Class indices. A pipeline may also pass the targets of a regression, which are not used."""
    if labels is None:
        return None
    labels = labels if hasattr(labels, "__len__") else np.asarray(labels)
    if len(labels) != n_series:
        raise InputError(f"there are {len(labels):,} labels for {n_series:,} series")
    try:
        return class_indices(labels, n_series)[1]
    except (InputError, TypeError):
        return None

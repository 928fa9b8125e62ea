"""How an estimator is stored."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from mien.io.files import PathLike
from mien.storage.model_file import Arrays, under, write_model


class Stored(BaseEstimator):
    """A subclass lists the arrays, plain values and estimators that it keeps, or has its own `_pack` and `_restore`."""

    _kind: ClassVar[str]
    _arrays: ClassVar[tuple[str, ...]] = ()
    _values: ClassVar[tuple[str, ...]] = ()
    _parts: ClassVar[dict[str, type["Stored"]]] = {}

    def save(self, path: PathLike) -> None:
        """Write one file, which `mien.load` reads.

        Args:
            path: Any name; .mien is usual.
        """
        check_is_fitted(self)
        write_model(path, self._kind, *self._pack())

    def _pack(self) -> tuple[dict[str, Any], Arrays]:
        arguments = self.get_params(deep=False)
        parameters = {name: value for name, value in arguments.items() if not isinstance(value, Stored)}
        document = {"parameters": parameters} | {name: getattr(self, f"{name}_") for name in self._values}
        if hasattr(self, "feature_names_in_"):
            document["feature_names_in"] = self.feature_names_in_.tolist()
        arrays = {name: getattr(self, f"{name}_") for name in self._arrays}
        for name in self._parts:
            document[name], part_arrays = getattr(self, f"{name}_")._pack()
            arrays |= {f"{name}.{key}": array for key, array in part_arrays.items()}
        return document, arrays

    @classmethod
    def _restore(cls, document: dict[str, Any], arrays: Arrays, device: str) -> Self:
        parameters = stored_parameters(document)
        model = cls(**parameters | ({"device": device} if "device" in parameters else {}))
        for name in cls._arrays:
            setattr(model, f"{name}_", arrays[name])
        for name in cls._values:
            setattr(model, f"{name}_", label_array(document[name]) if name == "classes" else document[name])
        if "feature_names_in" in document:
            model.feature_names_in_ = np.array(document["feature_names_in"], object)
        for name, kind in cls._parts.items():
            setattr(model, f"{name}_", kind._restore(document[name], under(f"{name}.", arrays), device))
        model._check_restored()
        return model

    def _check_restored(self) -> None:
        """Raise if the stored parts do not fit together."""


def stored_parameters(document: dict[str, Any]) -> dict[str, Any]:
    """An estimator's arguments. JSON has turned its tuples into lists."""
    return {name: tuple(value) if isinstance(value, list) else value for name, value in document["parameters"].items()}


def label_array(labels: list[Any]) -> np.ndarray:
    """Labels as an array, without turning numbers among strings into text."""
    return np.array(labels, dtype=object if len(set(map(type, labels))) > 1 else None)

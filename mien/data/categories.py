"""Covariates that are categories. In arrays, each is the place of its name in the layout's "categories"."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mien.data.names import name_key
from mien.data.sequences import Layout
from mien.errors import InputError

MOST_CATEGORIES = 100


def coded(layout: Layout, name: str, values: ArrayLike) -> np.ndarray:
    """The values of the covariate `name` as numbers, with NaN for an empty one."""
    known = layout.details.get("categories", {}).get(name)
    return np.asarray(values) if known is None else codes_of(values, known, name)


def names_of(values: ArrayLike, name: str) -> list[str]:
    """The categories that occur, in order. Spellings that differ only in case or spaces are one."""
    spellings = {name_key(text): text for text in reversed(_distinct(values)[1]) if text}
    if (count := len(spellings)) > MOST_CATEGORIES:
        raise InputError(f"the covariate {name!r} has {count:,} categories, past the limit of {MOST_CATEGORIES}")
    return sorted(spellings.values())


def codes_of(values: ArrayLike, known: list[str], name: str) -> np.ndarray:
    which, texts = _distinct(values)
    places = {name_key(text): float(place) for place, text in enumerate(known)}
    if new := [text for text in texts if text and name_key(text) not in places]:
        raise InputError(f"the covariate {name!r} is {new[0]!r}, which training never saw; it knows {', '.join(known)}")
    codes = np.array([*(places[name_key(text)] if text else np.nan for text in texts), np.nan])
    return codes[which].reshape(np.shape(values))


def _distinct(values: ArrayLike) -> tuple[np.ndarray, list[str]]:
    which, distinct = pd.factorize(np.ravel(np.asarray(values, object)))
    return which, [f"{value:g}" if isinstance(value, float) else str(value).strip() for value in distinct]

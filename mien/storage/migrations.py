"""Each function brings the contents of a model file one version up, in place. Loaders see only today's layout."""

from collections.abc import Callable
from typing import Any

import numpy as np

Document = dict[str, Any]
Arrays = dict[str, np.ndarray]
# Where a covariate's range was not stored, it is taken to reach this many standard deviations.
USUAL_REACH = 6


def migrate(document: Document, arrays: Arrays, version: int) -> None:
    for start, step in MIGRATIONS.items():
        if version <= start:
            step(document, arrays)


def _from_5(document: Document, arrays: Arrays) -> None:
    if document["kind"] == "checkpoint":
        document.setdefault("options", {})
    if document["kind"] == "sequence":
        is_guess = document["parameters"]["emission"] == "auto"
        _network_from_5(document, arrays, "", is_guess)
        if "sampler" in document:
            _network_from_5(document["sampler"], arrays, "sampler.", is_guess)


def _network_from_5(document: Document, arrays: Arrays, prefix: str, is_guess: bool) -> None:
    steps, emission = document.get("transforms", []), document["architecture"]["emission"]
    document["gives_way"] = is_guess and document["layout"]["kind"] in ("array", "table") and emission != "count"
    centre, scale = arrays[f"{prefix}scaling.covariate_centre"], arrays[f"{prefix}scaling.covariate_scale"]
    is_switch = np.isclose(scale**2, centre * (1 - centre))
    usual = centre + np.outer([-USUAL_REACH, USUAL_REACH], scale)
    added = {"scaling.covariate_range": np.where(is_switch, [[0.0], [1.0]], usual)}
    added |= {f"training_rows.{name}": np.zeros(0, np.uint64) for name in ("wholes", "endings", "stretches")}
    if "count_level" in steps:
        steps.insert(0, "counting")
        ones = arrays[f"{prefix}scaling.scale"]
        added |= {"transforms.counting.offset": 0 * ones, "transforms.counting.unit": ones}
        added["transforms.counting.highest"] = np.array(np.inf)
    if "power" in steps:
        parts = (arrays[f"{prefix}transforms.{name}"] for name in ("power.power", "scaling.scale"))
        added["transforms.local_level.curve"] = np.stack(list(parts))
    for old, new in (("openings", "starts.values"), ("opening_ends", "starts.ends")):
        if prefix + old in arrays:
            added[new] = arrays.pop(prefix + old)
    arrays |= {prefix + name: array for name, array in added.items()}


MIGRATIONS: dict[int, Callable[[Document, Arrays], None]] = {5: _from_5}
"""By the version that each starts from."""

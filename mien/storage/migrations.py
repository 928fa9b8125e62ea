"""Each function brings the contents of a model file one version up, in place. Loaders see only today's layout.

Versions 1 to 5 only ever added keys, and a model that was saved again kept the keys that it had. So a file of any of
them may lack any later key, and one step serves them all.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from mien.data.names import name_key
from mien.data.time_axis import QUARTER
from mien.data.time_text import YEAR_PARTS

Document = dict[str, Any]
Arrays = dict[str, np.ndarray]
# Where a covariate's range was not stored, it is taken to reach this many standard deviations.
USUAL_REACH = 6
# The parts of each classifier of codes, and their kinds.
PARTS = {
    "image_classifier": {"coder": "image_coder"},
    "speech_classifier": {"coder": "frame_coder"},
    "series_classifier": {"coder": "series_coder"},
}
WATCHED = ("gaussian", "student_t", "negative_binomial")
EARLIER = "as an earlier release fitted it"


def migrate(document: Document, arrays: Arrays, version: int) -> None:
    for start, step in MIGRATIONS.items():
        if version <= start:
            step(document, arrays)


def _from_5(document: Document, arrays: Arrays) -> None:
    if document["kind"] == "checkpoint":
        document["options"] = document.get("options", {})
        document["run_covers_settings"] = True
    elif document["kind"] == "sequence":
        parameters = document["parameters"]
        if parameters.get("autoregressive") == "damped":
            parameters["autoregressive"] = "auto"
        _network(document, arrays, "", parameters["emission"] == "auto")
    else:
        _coder(document["kind"], document, arrays, "")


def _coder(kind: str, document: Document, arrays: Arrays, prefix: str) -> None:
    if kind in ("image_coder", "frame_coder", "speech_classifier"):
        document["parameters"].setdefault("precision", "float32")
    if kind == "image_coder":
        document.setdefault("threshold", None)
        document.setdefault("contrast", 1.0)
        for name in ("first_filters", "first_offsets", "projection"):
            arrays.setdefault(prefix + name, np.zeros((0, 0), np.float32))
    if kind == "frame_coder":
        arrays.setdefault(prefix + "levels", np.zeros((2, 0), np.float32))
    if kind == "series_coder":
        _layout(document["layout"])
        _series_codes(arrays, prefix)
    for name, own_kind in PARTS.get(kind, {}).items():
        _coder(own_kind, document[name], arrays, f"{prefix}{name}.")


def _series_codes(arrays: Arrays, prefix: str) -> None:
    """The first codes of series had two pools, the mean and the maximum, above half a standard deviation."""
    n_views, n_atoms = arrays[prefix + "offsets"].shape
    arrays.setdefault(prefix + "thresholds", np.full((n_views, 2, n_atoms), 0.5, np.float32))
    arrays.setdefault(prefix + "gains", np.ones((n_views, 2), np.float32))


def _network(document: Document, arrays: Arrays, prefix: str, is_guess: bool) -> None:
    sizes = document["architecture"]
    tuning = document["tuning"]
    is_table = document["layout"]["kind"] in ("array", "table")
    document["gives_way"] = is_guess and is_table and sizes["emission"] != "count"
    document.setdefault("calendar", {})
    tuning.setdefault("robust_gaps", False)
    if sizes["autoregression"] == "damped":
        # Its filter is part of the stored linear prediction.
        sizes["autoregression"], tuning["temperature"] = "none", 0.7
    chosen = {"emission": sizes["emission"], "order": sizes["order"], "n_hidden": sum(sizes["n_hidden"])}
    document["plan"] = [[name, value, EARLIER] for name, value in chosen.items()]
    # A watch learns the ranges of a table's channels from the first rows that it sees.
    is_watched = is_table and sizes["emission"] in WATCHED
    width = sizes["n_channels"] if is_watched and not prefix and "memory.taps" not in arrays else 0
    arrays[f"{prefix}usual.ranges"] = np.tile([np.inf, -np.inf], (width, 6, 1))
    has_level = any("level" in name for name in document.get("transforms", ()))
    arrays[f"{prefix}usual.slow_spans"] = np.full(width, 256.0 if has_level else 0.0)
    _layout(document["layout"])
    _scaling(arrays, prefix)
    _transforms(document, arrays, prefix)
    _labels(document, arrays, prefix)
    if "sampler" in document:
        _network(document["sampler"], arrays, "sampler.", is_guess)


def _layout(layout: Document) -> None:
    """Later files are read as the first release read those of training."""
    details = layout["details"]
    if layout["kind"] == "motion":
        details.setdefault("in_world", False)
        details.setdefault("followers", [])
    if layout["kind"] == "music":
        details.setdefault("pedal", False)
    time = [name_key(name) for name in details.get("roles", {}).get("time", ())]
    if len(time) == 2 and time[1] in YEAR_PARTS["quarter"] and QUARTER not in details["clock"]:
        # It took quarters for months.
        details.setdefault("options", {})["time_format"] = "%Y %m"


def _scaling(arrays: Arrays, prefix: str) -> None:
    centre = arrays[f"{prefix}scaling.covariate_centre"]
    scale = arrays[f"{prefix}scaling.covariate_scale"]
    is_switch = np.isclose(scale**2, centre * (1 - centre))
    usual = centre + np.outer([-USUAL_REACH, USUAL_REACH], scale)
    arrays[f"{prefix}scaling.covariate_range"] = np.where(is_switch, [[0.0], [1.0]], usual)
    for name in ("wholes", "endings", "stretches"):
        arrays[f"{prefix}training_rows.{name}"] = np.zeros(0, np.uint64)


def _transforms(document: Document, arrays: Arrays, prefix: str) -> None:
    steps = document.setdefault("transforms", [])
    added = dict[str, np.ndarray]()
    centre = arrays[f"{prefix}scaling.centre"]
    scale = arrays[f"{prefix}scaling.scale"]
    if "count_level" in steps:
        steps.insert(0, "counting")
        added = {"counting.offset": 0 * scale, "counting.unit": scale, "counting.highest": np.array(np.inf)}
    if "power" in steps:
        parts = [arrays[f"{prefix}transforms.{name}"] for name in ("power.power", "scaling.scale")]
        added["local_level.curve"] = np.stack(parts)
    if f"{prefix}memory.taps" in arrays:
        steps += ["constants", "scaling", "stored_memory"]
        document["tuning"]["widening"] = float(arrays.pop(f"{prefix}memory.widening"))
        _rename(arrays, f"{prefix}memory.", f"{prefix}transforms.stored_memory.")
        varies = scale > 0
        follows = np.array(document["layout"]["kind"] != "motion")
        added = {"constants.is_constant": ~varies, "constants.values": centre[~varies], "constants.follows": follows}
        added |= {"scaling.centre": centre[varies], "scaling.scale": scale[varies]}
    arrays |= {f"{prefix}transforms.{name}": array for name, array in added.items()}
    _rename(arrays, f"{prefix}openings", f"{prefix}starts.values")
    _rename(arrays, f"{prefix}opening_ends", f"{prefix}starts.ends")


def _labels(document: Document, arrays: Arrays, prefix: str) -> None:
    classifier = f"{prefix}weights.classifier."
    features = document.setdefault("label_features", ["levels", "codes"])
    if classifier + "offsets" in arrays:
        features[features.index("codes")] = "window_codes"
        for name in ("atoms", "offsets"):
            _rename(arrays, classifier + name, f"{classifier}parts.window_codes.{name}")
    if classifier + "signals.places" in arrays:
        arrays[classifier + "signals.animals"] = np.zeros(0, np.int64)
    if f"{prefix}series.offsets" in arrays:
        _series_codes(arrays, f"{prefix}series.")
    if f"{prefix}labeller.transitions" in arrays:
        is_guide = classifier + "bout" in arrays
        document["labeller"] = {"kind": "bouts" if is_guide else "window_bouts", "classes": document["classes"]}
        arrays |= {f"{prefix}labeller.known.{name}": np.zeros(0) for name in ("columns", "whitening", "centres")}
        if is_guide:
            _rename(arrays, classifier, f"{prefix}labeller.classifier.")
            document["label_features"] = []


def _rename(arrays: Arrays, old: str, new: str) -> None:
    """Change the start of every name that has it."""
    for name in [name for name in arrays if name.startswith(old)]:
        arrays[new + name.removeprefix(old)] = arrays.pop(name)


MIGRATIONS: dict[int, Callable[[Document, Arrays], None]] = {5: _from_5}
"""By the version that each starts from."""

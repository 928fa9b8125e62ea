"""A fitted sequence model as the contents of a model file. Its stored keys are here and in `label_storage`."""

from dataclasses import asdict, fields, replace
from typing import Any

import torch

from guides.classifier import Classifier
from mien import transforms
from mien.data.calendar import Calendar
from mien.data.row_record import RowRecord
from mien.data.schema import Schema
from mien.data.sequences import Layout
from mien.errors import InputError
from mien.estimators.label_storage import pack_labels, unpack_classifier, unpack_labels
from mien.fitted import Fitted, Tuning
from mien.moments.library import Moments
from mien.motion.gait import Gait
from mien.storage.model_file import Arrays, under
from mien.training.defaults import check_size
from mien.transforms.base import Transform
from mien.transforms.stored_memory import StoredMemory
from ppl_models import Architecture
from ppl_models.emissions import BY_NAME

ARCHITECTURE = (
    "n_channels", "n_hidden", "n_classes", "n_covariates", "n_factors", "order", "emission", "autoregression",
    "coupled", "n_cues", "sees_size", "clipped",
)  # fmt: skip
LAYOUT = ("kind", "columns", "covariates", "frame_rate", "details")
TUNING = (
    "damping",
    "classifier_weight",
    "evidence_weight",
    "switch_rate",
    "linear_forecasts",
    "usual_surprise",
    "robust_gaps",
    "n_particles",
    "block",
)
GAIT = ("velocities", "speeds", "turns", "floors", "scales", "joints", "hinges")
SCALING = ("centre", "scale", "covariate_centre", "covariate_scale", "covariate_range")


def _named(record: object, keys: tuple[str, ...]) -> dict[str, Any]:
    return {key: getattr(record, key) for key in keys}


def _arrays(prefix: str, step: Any) -> Arrays:
    return {prefix + field.name: getattr(step, field.name) for field in fields(step)}


def _steps(document: dict[str, Any], arrays: Arrays, schema: Schema) -> tuple[Transform, ...]:
    if memory := under("memory.", arrays):
        return *schema.plain_steps, StoredMemory(**memory)
    names = document.get("transforms", ())
    return tuple(transforms.BY_NAME[name](**under(f"transforms.{name}.", arrays)) for name in names)


def layout_record(layout: Layout) -> dict[str, Any]:
    return _named(layout, LAYOUT)


def layout_from(record: dict[str, Any]) -> Layout:
    return replace(Layout(**record), columns=tuple(record["columns"]), covariates=tuple(record["covariates"]))


def pack(fitted: Fitted) -> tuple[dict[str, Any], Arrays]:
    schema = fitted.schema
    document: dict[str, Any] = {
        "architecture": _named(fitted.pair.shape, ARCHITECTURE),
        "layout": layout_record(schema.layout),
        "classes": schema.classes,
        "tuning": _named(fitted.tuning, TUNING),
        "history": fitted.history,
        "gives_way": schema.gives_way,
    }
    arrays = {f"weights.{name}": tensor.numpy(force=True) for name, tensor in fitted.pair.state_dict().items()}
    arrays |= {f"scaling.{name}": getattr(schema, name) for name in SCALING}
    arrays |= {f"training_rows.{name}": sums for name, sums in fitted.training_rows._asdict().items()}
    if isinstance(fitted.pair.classifier, Classifier):
        document["label_features"] = list(fitted.pair.classifier.parts)
    if schema.calendar.width:
        document["calendar"] = asdict(schema.calendar)
    if isinstance(schema.transforms.last, StoredMemory):
        arrays |= _arrays("memory.", schema.transforms.last)
    elif schema.steps:
        names = {kind: name for name, kind in transforms.BY_NAME.items()}
        document["transforms"] = [names[type(step)] for step in schema.steps]
        for name, step in zip(document["transforms"], schema.steps):
            arrays |= _arrays(f"transforms.{name}.", step)
    if schema.extremes.size:
        arrays["scaling.extremes"] = schema.extremes
    if fitted.openings.size:
        arrays |= {"starts.values": fitted.openings, "starts.ends": fitted.opening_ends.astype("int64")}
    if fitted.gait:
        arrays |= {f"gait.{name}": array for name, array in _named(fitted.gait, GAIT).items()}
    if fitted.moments:
        arrays |= _arrays("moments.", fitted.moments)
    if fitted.sampler:
        document["sampler"], more = pack(fitted.sampler)
        arrays |= {f"sampler.{name}": array for name, array in more.items()}
    return document, arrays | pack_labels(fitted) | {"classes.means": fitted.means, "classes.spread": fitted.spread}


def unpack(document: dict[str, Any], arrays: Arrays, device: str) -> Fitted:
    sizes, layout = document["architecture"], layout_from(document["layout"])
    if sizes["emission"] not in BY_NAME:
        raise InputError(f"it needs the emission {sizes['emission']!r}; import the module that defines it first")
    shape = Architecture(**sizes | {"n_hidden": tuple(sizes["n_hidden"])})
    weights = {name: torch.tensor(array, device=device) for name, array in under("weights.", arrays).items()}
    # The outline has no storage, so sizes that the file merely claims cost nothing.
    pair = check_size(shape, len(weights.get("classifier.offsets", ())))
    if shape.n_classes:
        pair.classifier = unpack_classifier(shape, document.get("label_features"), under("classifier.", weights))
    pair.load_state_dict(weights, assign=True)
    schema = Schema(
        layout, shape.emission, document["classes"], **under("scaling.", arrays), gives_way=document["gives_way"]
    )
    calendar: dict[str, Any] = {
        key: tuple(part) if isinstance(part, list) else part for key, part in document.get("calendar", {}).items()
    }
    schema = replace(schema, steps=_steps(document, arrays, schema), calendar=Calendar(**calendar))
    found = schema.transforms.check(len(schema.scale)), len(schema.classes), schema.transforms.last.n_cues
    if found != (shape.n_channels, shape.n_classes, shape.n_cues) or schema.active.sum() != shape.n_channels:
        raise ValueError("its channels or labels do not match its weights")
    tuning = Tuning(**document["tuning"], widening=float(arrays.get("memory.widening", 1)))
    sampler = unpack(document["sampler"], under("sampler.", arrays), device) if "sampler" in document else None
    fitted = Fitted(
        pair, schema, tuning, arrays["classes.means"], arrays["classes.spread"], document["history"], sampler
    )
    fitted.training_rows = RowRecord(**under("training_rows.", arrays))
    if starts := under("starts.", arrays):
        fitted.openings = starts["values"].reshape(len(starts["values"]), -1, len(schema.scale))
        fitted.opening_ends = starts["ends"].astype("datetime64[us]")
    if gait := under("gait.", arrays):
        fitted.gait = Gait(*(gait[key] for key in GAIT))
    if moments := under("moments.", arrays):
        fitted.moments = Moments(**moments)
    unpack_labels(fitted, arrays)
    return fitted

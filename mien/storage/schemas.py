"""A model's columns, labels, scaling and transforms as the contents of a model file."""

from dataclasses import asdict, fields, replace
from typing import Any

from mien.data.calendar import Calendar
from mien.data.scalings import Constants, Counting, Scaling
from mien.data.schema import Schema
from mien.data.sequences import Layout
from mien.series.transforms.bounds import Bounds
from mien.series.transforms.effects import Effects
from mien.series.transforms.level import CountLevel, LocalLevel
from mien.series.transforms.power import Power
from mien.storage.model_file import Arrays, under
from mien.storage.old.memory import StoredMemory

LAYOUT = ("kind", "columns", "covariates", "frame_rate", "details")
SCALING = ("centre", "scale", "covariate_centre", "covariate_scale", "covariate_range", "extremes")
TRANSFORMS: dict[str, Any] = {
    "bounds": Bounds,
    "constants": Constants,
    "counting": Counting,
    "power": Power,
    "scaling": Scaling,
    "effects": Effects,
    "local_level": LocalLevel,
    "count_level": CountLevel,
    "stored_memory": StoredMemory,
}


def layout_record(layout: Layout) -> dict[str, Any]:
    return {key: getattr(layout, key) for key in LAYOUT}


def layout_from(record: dict[str, Any]) -> Layout:
    return replace(Layout(**record), columns=tuple(record["columns"]), covariates=tuple(record["covariates"]))


def pack_schema(schema: Schema) -> tuple[dict[str, Any], Arrays]:
    names = {kind: name for name, kind in TRANSFORMS.items()}
    steps: dict[str, Any] = {names[type(step)]: step for step in schema.steps}
    document = {
        "layout": layout_record(schema.layout),
        "classes": schema.classes,
        "gives_way": schema.gives_way,
        "calendar": asdict(schema.calendar),
        "transforms": list(steps),
    }
    arrays = {f"scaling.{name}": getattr(schema, name) for name in SCALING}
    for name, step in steps.items():
        arrays |= {f"transforms.{name}.{field.name}": getattr(step, field.name) for field in fields(step)}
    return document, arrays


def unpack_schema(document: dict[str, Any], arrays: Arrays, emission: str) -> Schema:
    # JSON has turned tuples into lists.
    calendar: dict[str, Any] = {
        key: tuple(part) if isinstance(part, list) else part for key, part in document["calendar"].items()
    }
    return Schema(
        layout_from(document["layout"]),
        emission,
        document["classes"],
        **under("scaling.", arrays),
        steps=tuple(TRANSFORMS[name](**under(f"transforms.{name}.", arrays)) for name in document["transforms"]),
        calendar=Calendar(**calendar),
        gives_way=document["gives_way"],
    )

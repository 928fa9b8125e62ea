"""A fitted network, with all that was measured around it, as the contents of a model file."""

from dataclasses import asdict, fields
from typing import Any

import torch

from guides.classifier import Classifier
from mien.alarms.ranges import Usual
from mien.core.fitted import Fitted, Tuning, check_size
from mien.core.plan import Plan
from mien.data.row_record import RowRecord
from mien.errors import InputError
from mien.moments.library import Moments
from mien.motion.gait import Gait
from mien.storage import labellers
from mien.storage.model_file import Arrays, prefixed, under
from mien.storage.schemas import pack_schema, unpack_schema
from ppl_models import Architecture
from ppl_models.emissions import BY_NAME

GAIT = ("velocities", "speeds", "turns", "floors", "scales", "joints", "hinges")


def pack(fitted: Fitted) -> tuple[dict[str, Any], Arrays]:
    pair = fitted.pair
    document, arrays = pack_schema(fitted.schema)
    document |= {"architecture": asdict(pair.shape), "tuning": asdict(fitted.tuning), "history": fitted.history}
    document["plan"] = fitted.plan.entries
    weights = {name: tensor.numpy(force=True) for name, tensor in pair.state_dict().items()}
    if isinstance(pair.classifier, Classifier):
        document["label_features"] = list(pair.classifier.parts)
        arrays |= prefixed("series.", labellers.pack_vote(pair.classifier))
    else:
        # Any classifier is the labeller's, and is stored with it.
        document["label_features"] = []
        weights = {name: array for name, array in weights.items() if not name.startswith("classifier.")}
    arrays |= prefixed("weights.", weights) | prefixed("training_rows.", fitted.training_rows._asdict())
    arrays |= {"classes.means": fitted.means, "classes.spread": fitted.spread}
    arrays |= prefixed("usual.", fitted.usual._asdict())
    if fitted.openings.size:
        arrays |= {"starts.values": fitted.openings, "starts.ends": fitted.opening_ends.astype("int64")}
    if fitted.gait:
        arrays |= {f"gait.{name}": getattr(fitted.gait, name) for name in GAIT}
    if fitted.moments:
        arrays |= {f"moments.{field.name}": getattr(fitted.moments, field.name) for field in fields(Moments)}
    if fitted.labeller:
        document["labeller"], own = labellers.pack_labeller(fitted.labeller)
        arrays |= prefixed("labeller.", own)
    if fitted.sampler:
        document["sampler"], own = pack(fitted.sampler)
        arrays |= prefixed("sampler.", own)
    return document, arrays


def unpack(document: dict[str, Any], arrays: Arrays, device: str) -> Fitted:
    sizes = document["architecture"]
    if sizes["emission"] not in BY_NAME:
        raise InputError(f"it needs the emission {sizes['emission']!r}; import the module that defines it first")
    shape = Architecture(**sizes | {"n_hidden": tuple(sizes["n_hidden"])})
    schema, tuning = unpack_schema(document, arrays, shape.emission), Tuning(**document["tuning"])
    found = schema.transforms.check(len(schema.scale)), len(schema.classes), schema.transforms.last.n_cues
    if found != (shape.n_channels, shape.n_classes, shape.n_cues) or schema.active.sum() != shape.n_channels:
        raise ValueError("its channels or labels do not match its weights")
    weights = {name: torch.tensor(array, device=device) for name, array in under("weights.", arrays).items()}
    # The outline has no storage, so sizes that the file merely claims cost nothing.
    pair, classifier = check_size(shape, 0), None
    if shape.n_classes and document["label_features"]:
        classifier = labellers.classifier_outline(shape, document["label_features"], under("classifier.", weights))
    pair.classifier = classifier
    pair.load_state_dict(weights, assign=True)
    if classifier:
        labellers.unpack_vote(classifier, under("series.", arrays), shape.n_channels, tuning.classifier_weight)
    fitted = Fitted(pair, schema, tuning, arrays["classes.means"], arrays["classes.spread"], document["history"])
    fitted.usual = Usual(**under("usual.", arrays))
    if (width := len(fitted.usual.slow_spans)) not in (
        0,
        shape.n_channels,
    ) or fitted.usual.ranges.shape != Usual.unknown(width).ranges.shape:
        raise ValueError("its usual ranges do not match its channels")
    fitted.plan = Plan.of(document["plan"])
    fitted.training_rows = RowRecord(**under("training_rows.", arrays))
    if starts := under("starts.", arrays):
        fitted.openings = starts["values"].reshape(len(starts["values"]), -1, len(schema.scale))
        fitted.opening_ends = starts["ends"].astype("datetime64[us]")
    if gait := under("gait.", arrays):
        fitted.gait = Gait(*(gait[key] for key in GAIT))
    if moments := under("moments.", arrays):
        fitted.moments = Moments(**moments)
    if "labeller" in document:
        fitted.labeller = labellers.unpack_labeller(document["labeller"], under("labeller.", arrays), schema)
        fitted.labeller.classifier.n_classes = shape.n_classes
        pair.classifier = classifier or fitted.labeller.classifier.to(device)
    if "sampler" in document:
        fitted.sampler = unpack(document["sampler"], under("sampler.", arrays), device)
    return fitted

"""A fitted network, with all that was measured around it, as the contents of a model file."""

from dataclasses import asdict, fields
from typing import Any

import torch

from guides.classifier import Classifier
from mien.animation.figure import Figure
from mien.animation.moments.library import Moments
from mien.animation.moments.runs import MomentRuns
from mien.core.free_runs import FreeRuns
from mien.core.network import Network, check_size
from mien.core.plan import Plan
from mien.data.row_record import RowRecord
from mien.errors import InputError
from mien.fitted import Fitted
from mien.motion.gait import Gait
from mien.series.alarms.ranges import Usual
from mien.series.level_runs import LevelRuns
from mien.storage import labellers
from mien.storage.model_file import Arrays, prefixed, under
from mien.storage.old.samplers import StoredSampler
from mien.storage.old.tuning import StoredTuning
from mien.storage.schemas import pack_schema, unpack_schema
from ppl_models import Architecture
from ppl_models.emissions import BY_NAME


def pack(fitted: Fitted) -> tuple[dict[str, Any], Arrays]:
    document, arrays = _pack_network(fitted.network)
    document["plan"] = fitted.plan.entries
    arrays |= prefixed("training_rows.", fitted.training_rows._asdict())
    arrays |= prefixed("usual.", fitted.usual._asdict())
    generator = fitted.generator
    if isinstance(generator, LevelRuns):
        arrays |= {"starts.values": generator.openings, "starts.ends": generator.ends.astype("int64")}
    if fitted.gait:
        arrays |= prefixed("gait.", fitted.gait._asdict())
    if isinstance(generator, MomentRuns):
        moments = {field.name: getattr(generator.moments, field.name) for field in fields(Moments)}
        arrays |= prefixed("sampler.moments.", moments)
    if generator.sampler is not fitted.network:
        document["sampler"], weights = pack(Fitted(generator.sampler, FreeRuns(generator.sampler)))
        arrays |= prefixed("sampler.", weights)
    return document, arrays


def unpack(document: dict[str, Any], arrays: Arrays, device: str) -> Fitted:
    network = _unpack_network(document, arrays, device)
    usual = Usual(**under("usual.", arrays))
    width = len(usual.slow_spans)
    if width not in (0, network.pair.shape.n_channels) or usual.ranges.shape != Usual.unknown(width).ranges.shape:
        raise ValueError("its usual ranges do not match its channels")
    generator = _unpack_generator(network, document, arrays, device)
    return Fitted(network, generator, usual, Plan.of(document["plan"]), RowRecord(**under("training_rows.", arrays)))


def _unpack_generator(network: Network, document: dict[str, Any], arrays: Arrays, device: str) -> FreeRuns:
    if starts := under("starts.", arrays):
        openings = starts["values"].reshape(len(starts["values"]), -1, len(network.schema.scale))
        return LevelRuns(network, openings, starts["ends"].astype("datetime64[us]"))
    gait = Gait(**parts) if (parts := under("gait.", arrays)) else None
    if "sampler" not in document:
        return Figure(network, gait) if network.schema.layout.kind == "motion" else FreeRuns(network)
    sampler = _unpack_network(document["sampler"], under("sampler.", arrays), device)
    if moments := under("sampler.moments.", arrays):
        return MomentRuns(network, gait, sampler, Moments(**moments))
    return StoredSampler(network, gait, sampler)


def _pack_network(network: Network) -> tuple[dict[str, Any], Arrays]:
    pair = network.pair
    document, arrays = pack_schema(network.schema)
    document |= {"architecture": asdict(pair.shape), "tuning": asdict(network.tuning), "history": network.history}
    weights = {name: tensor.numpy(force=True) for name, tensor in pair.state_dict().items()}
    if isinstance(pair.classifier, Classifier):
        document["label_features"] = list(pair.classifier.parts)
        arrays |= prefixed("series.", labellers.pack_vote(pair.classifier))
    else:
        # Any classifier is the labeller's, and is stored with it.
        document["label_features"] = []
        weights = {name: array for name, array in weights.items() if not name.startswith("classifier.")}
    arrays |= prefixed("weights.", weights)
    arrays |= {"classes.means": network.means, "classes.spread": network.spread}
    if network.labeller:
        document["labeller"], labeller_arrays = labellers.pack_labeller(network.labeller)
        arrays |= prefixed("labeller.", labeller_arrays)
    return document, arrays


def _unpack_network(document: dict[str, Any], arrays: Arrays, device: str) -> Network:
    sizes = document["architecture"]
    if sizes["emission"] not in BY_NAME:
        raise InputError(f"it needs the emission {sizes['emission']!r}; import the module that defines it first")
    shape = Architecture(**sizes | {"n_hidden": tuple(sizes["n_hidden"])})
    schema = unpack_schema(document, arrays, shape.emission)
    tuning = StoredTuning(**document["tuning"])
    stated = schema.transforms.check(len(schema.scale)), len(schema.classes), schema.transforms.last.n_cues
    if stated != (shape.n_channels, shape.n_classes, shape.n_cues) or schema.active.sum() != shape.n_channels:
        raise ValueError("its channels or labels do not match its weights")
    weights = {name: torch.tensor(array, device=device) for name, array in under("weights.", arrays).items()}
    # The outline has no storage, so sizes that the file merely claims cost nothing.
    pair = check_size(shape, 0)
    classifier = None
    if shape.n_classes and document["label_features"]:
        classifier = labellers.classifier_outline(shape, document["label_features"], under("classifier.", weights))
    pair.classifier = classifier
    pair.load_state_dict(weights, assign=True)
    if classifier:
        labellers.unpack_vote(classifier, under("series.", arrays), shape.n_channels, tuning.classifier_weight)
    network = Network(pair, schema, tuning, arrays["classes.means"], arrays["classes.spread"], document["history"])
    if "labeller" in document:
        network.labeller = labellers.unpack_labeller(document["labeller"], under("labeller.", arrays), schema)
        network.labeller.classifier.n_classes = shape.n_classes
        pair.classifier = classifier or network.labeller.classifier.to(device)
    return network

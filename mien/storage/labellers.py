"""The parts of a model file that give labels."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from coding.series import SeriesBook
from coding.series_codes import SeriesCodes
from guides.classifier import Classifier, SeriesVote
from guides.features import FEATURES
from mien.data.schema import Schema
from mien.labels.chain import LabelChain
from mien.labels.classifier import BoutClassifier
from mien.labels.frame_labeller import FrameLabeller
from mien.labels.known import Known
from mien.labels.signals import Signals
from mien.storage.model_file import Arrays, prefixed, under
from mien.storage.old.bouts import StoredBouts
from mien.storage.old.finest_codes import FinestCodes
from ppl_models import Architecture

SERIES_VOTE = ("weights", "bias", "lengths", "local_share")
FEATURES["codes"] = FinestCodes


def pack_labeller(labeller: FrameLabeller) -> tuple[dict[str, Any], Arrays]:
    classifier = labeller.classifier
    if isinstance(classifier, StoredBouts):
        kind = "window_bouts"
        arrays = dict(classifier.arrays)
    else:
        kind = "bouts"
        arrays = {f"classifier.{name}": tensor.numpy(force=True) for name, tensor in classifier.state_dict().items()}
    arrays |= {"transitions": labeller.chain.transitions, "sharpness": labeller.chain.sharpness}
    return {"kind": kind, "classes": labeller.classes}, arrays | prefixed("known.", labeller.known._asdict())


def unpack_labeller(document: dict[str, Any], arrays: Arrays, schema: Schema) -> FrameLabeller:
    """The kernels check no index, so the sizes are checked here."""
    if document["kind"] == "window_bouts":
        classifier: BoutClassifier = StoredBouts(arrays, schema)
    else:
        weights = {name: torch.tensor(array) for name, array in under("classifier.", arrays).items()}
        classifier = BoutClassifier(Signals())
        classifier.weight.data = weights["weight"]
        classifier.bias.data = weights["bias"]
        classifier.load_state_dict(weights)
    if views := classifier.views:
        views.check(classifier.signals.width)
    phases = classifier.array("phases")
    n_states = len(classifier.bias)
    chain = LabelChain(arrays["transitions"], arrays["sharpness"], phases)
    fits = chain.transitions.shape == (n_states, n_states) and phases.sum() == n_states
    if not fits or len(phases) != len(document["classes"]) or phases.min() < 1:
        raise ValueError("its chain does not match its labels")
    return FrameLabeller(document["classes"], classifier, chain, Known(**under("known.", arrays)))


def pack_vote(classifier: Classifier) -> Arrays:
    """What the weights of a classifier of whole series do not hold."""
    if not (vote := classifier.series):
        return {}
    shared = SeriesBook._fields if _shared_views(classifier) else ()
    arrays = vote.codes.arrays() | {name: getattr(vote, name) for name in SERIES_VOTE}
    return {name: array for name, array in arrays.items() if name not in shared}


def unpack_vote(classifier: Classifier, arrays: Arrays, n_channels: int, frame_weight: float) -> None:
    """Give a classifier with its weights what `pack_vote` wrote."""
    width = classifier.signals.width if classifier.signals else n_channels
    if views := _shared_views(classifier):
        views.check(width)
    if arrays:
        codes = SeriesCodes.from_arrays((views._asdict() if views else {}) | arrays, width)
        weights, bias, lengths, share = (arrays[name] for name in SERIES_VOTE)
        classifier.series = SeriesVote(codes, weights, bias, lengths, share, frame_weight)


def _shared_views(classifier: Classifier) -> SeriesBook | None:
    """The dictionary that an older classifier's frames share with its vote."""
    return next((part.book.views for part in classifier.parts.values() if isinstance(part, FinestCodes)), None)


def classifier_outline(shape: Architecture, features: Sequence[str], weights: dict[str, Tensor]) -> Classifier:
    """One that takes these `weights`. It has no storage, so claimed sizes cost nothing."""
    signals = Signals()
    if signal_weights := under("signals.", weights):
        signals.load_state_dict(signal_weights)
    with torch.device("meta"):
        n_others = sum(FEATURES[name](signals.width or shape.n_channels, 0).width for name in features)
        n_atoms = (len(weights["centre"]) - n_others) // 2
        return Classifier(shape, n_atoms, features, signals if signal_weights else None)

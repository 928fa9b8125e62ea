"""The parts of a sequence model's file that give labels."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from coding.series import SeriesBook
from coding.series_codes import SeriesCodes
from guides.bouts import BoutClassifier
from guides.classifier import Classifier, SeriesVote
from guides.features import FEATURES
from guides.signals import Signals
from guides.stored import stored_classifier
from mien.fitted import Fitted
from mien.linear.label_chain import LabelChain
from mien.linear.stored_bouts import StoredBouts
from mien.storage.model_file import Arrays, under
from ppl_models import Architecture

# What the classifiers of files up to version 3 read.
FIRST_FEATURES = ("levels", "codes")
SERIES_VOTE = ("weights", "bias", "lengths", "local_share")


def pack_labels(fitted: Fitted) -> Arrays:
    """What the weights do not hold."""
    classifier, arrays = fitted.pair.classifier, dict[str, np.ndarray]()
    if fitted.chain:
        own = fitted.stored_bouts.arrays if fitted.stored_bouts else {}
        own = own | {"transitions": fitted.chain.transitions, "sharpness": fitted.chain.sharpness}
        arrays |= {f"labeller.{name}": array for name, array in own.items()}
    if isinstance(classifier, Classifier) and (vote := classifier.series):
        shared = SeriesBook._fields if classifier.views else ()
        own = vote.codes.arrays() | {name: getattr(vote, name) for name in SERIES_VOTE}
        arrays |= {f"series.{name}": array for name, array in own.items() if name not in shared}
    return arrays


def unpack_classifier(
    shape: Architecture, features: Sequence[str] | None, weights: dict[str, Tensor]
) -> Classifier | BoutClassifier:
    """An outline that takes these `weights` of a classifier. It has no storage, so claimed sizes cost nothing."""
    signals, features = Signals(), features or FIRST_FEATURES
    if own := under("signals.", weights):
        signals.load_state_dict(own)
    with torch.device("meta"):
        if "bout" in weights:
            bouts = BoutClassifier(signals)
            bouts.weight.data, bouts.bias.data = (torch.empty(weights[name].shape) for name in ("weight", "bias"))
            return bouts
        if "offsets" in weights:
            return stored_classifier(shape, len(weights["offsets"]), features)
        n_others = sum(FEATURES[name](signals.width or shape.n_channels, 0).width for name in features)
        return Classifier(shape, (len(weights["centre"]) - n_others) // 2, features, signals if own else None)


def unpack_labels(fitted: Fitted, arrays: Arrays) -> None:
    """Give a model with its weights what `pack_labels` wrote. The kernels check no index, so the sizes are checked."""
    classifier = fitted.pair.classifier
    if not classifier:
        return
    width = classifier.signals.width if classifier.signals else fitted.pair.shape.n_channels
    if views := classifier.views:
        views.check(width)
    if own := under("labeller.", arrays):
        fitted.stored_bouts = StoredBouts(own, fitted.schema) if "codes.filters" in own else None
        fitted.chain = LabelChain(own["transitions"], own["sharpness"], phases := fitted.bouts.array("phases"))
        sizes = [*fitted.chain.transitions.shape, phases.sum(), len(phases)]
        if sizes != [len(fitted.bouts.bias)] * 3 + [fitted.pair.shape.n_classes] or phases.min() < 1:
            raise ValueError("its chain does not match its labels")
    if isinstance(classifier, Classifier) and (own := under("series.", arrays)):
        codes = SeriesCodes.from_arrays((views._asdict() if views else {}) | own, width)
        weights, bias, lengths, share = (own[name] for name in SERIES_VOTE)
        classifier.series = SeriesVote(codes, weights, bias, lengths, share, fitted.tuning.classifier_weight)

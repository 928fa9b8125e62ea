"""`load`: any saved model."""

from typing import Any

from mien.errors import InputError
from mien.estimators.cause_model import CauseModel
from mien.estimators.checks import check_device
from mien.estimators.codes.frame_coder import FrameCoder
from mien.estimators.codes.image_classifier import ImageClassifier
from mien.estimators.codes.image_coder import ImageCoder
from mien.estimators.codes.linear_svm import LinearSVM
from mien.estimators.codes.series_classifier import SeriesClassifier
from mien.estimators.codes.series_coder import SeriesCoder
from mien.estimators.codes.speech_classifier import SpeechClassifier
from mien.estimators.labeller import Labeller
from mien.estimators.sequence_model import SequenceModel
from mien.estimators.streams.stream import Stream
from mien.io.files import PathLike
from mien.storage.model_file import read_model, unpacking

ESTIMATORS = (
    SequenceModel,
    CauseModel,
    Labeller,
    ImageCoder,
    FrameCoder,
    SeriesCoder,
    LinearSVM,
    ImageClassifier,
    SpeechClassifier,
    SeriesClassifier,
)
KINDS: dict[str, Any] = {estimator._kind: estimator for estimator in ESTIMATORS} | {"stream": Stream}


def load(path: PathLike, device: str = "cpu") -> Any:
    """Open a model. Nothing in the file is run.

    Args:
        path: A file that `save` or a fit command wrote.
        device: "cpu" or "cuda".

    Returns:
        The fitted estimator, of the class that was saved.
    """
    check_device(device)
    document, arrays = read_model(path)
    if document.get("kind") == "checkpoint":
        raise InputError(f"{path} is a training checkpoint; finish the run with --resume")
    with unpacking(path):
        return KINDS[document["kind"]]._restore(document, arrays, device)

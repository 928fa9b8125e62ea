"""Model sequences by style, and learn compact codes for images and speech.

Names load on first use, so that importing the package, or asking for help, does not import torch.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mien.data.balls import bouncing_balls as bouncing_balls
    from mien.data.pumps import pumps as pumps
    from mien.data.sequences import Sequences as Sequences
    from mien.errors import InputError as InputError
    from mien.estimators.cause_model import CauseModel as CauseModel
    from mien.estimators.codes.frame_coder import FrameCoder as FrameCoder
    from mien.estimators.codes.image_classifier import ImageClassifier as ImageClassifier
    from mien.estimators.codes.image_coder import ImageCoder as ImageCoder
    from mien.estimators.codes.linear_svm import LinearSVM as LinearSVM
    from mien.estimators.codes.series_classifier import SeriesClassifier as SeriesClassifier
    from mien.estimators.codes.series_coder import SeriesCoder as SeriesCoder
    from mien.estimators.codes.speech_classifier import SpeechClassifier as SpeechClassifier
    from mien.estimators.labeller import Labeller as Labeller
    from mien.estimators.loading import load as load
    from mien.estimators.sequence_model import SequenceModel as SequenceModel
    from mien.estimators.streams.stream import Stream as Stream
    from mien.io.images import Images as Images
    from mien.io.images import read_images as read_images
    from mien.io.reading import read_sequences as read_sequences
    from mien.io.retargeting import retarget as retarget
    from mien.io.speech import Speech as Speech
    from mien.io.speech import read_speech as read_speech
    from mien.io.writing import write_sequence as write_sequence
    from mien.motion.walker import walking_figures as walking_figures

__version__ = "0.6.0"

_HOMES = {
    "CauseModel": "estimators.cause_model",
    "FrameCoder": "estimators.codes.frame_coder",
    "ImageClassifier": "estimators.codes.image_classifier",
    "SpeechClassifier": "estimators.codes.speech_classifier",
    "read_speech": "io.speech",
    "ImageCoder": "estimators.codes.image_coder",
    "Images": "io.images",
    "Speech": "io.speech",
    "InputError": "errors",
    "Labeller": "estimators.labeller",
    "LinearSVM": "estimators.codes.linear_svm",
    "SequenceModel": "estimators.sequence_model",
    "SeriesClassifier": "estimators.codes.series_classifier",
    "SeriesCoder": "estimators.codes.series_coder",
    "Sequences": "data.sequences",
    "Stream": "estimators.streams.stream",
    "bouncing_balls": "data.balls",
    "pumps": "data.pumps",
    "load": "estimators.loading",
    "read_images": "io.images",
    "read_sequences": "io.reading",
    "retarget": "io.retargeting",
    "walking_figures": "motion.walker",
    "write_sequence": "io.writing",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name in ("diagnostics", "papers", "plots"):
        return importlib.import_module(f"mien.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'mien' has no attribute {name!r}")
    return getattr(importlib.import_module(f"mien.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "diagnostics", "papers", "plots"]

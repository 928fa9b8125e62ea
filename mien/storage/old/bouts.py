"""The classifier of bouts in stored models that code windows of all signals at once. Nothing fits it any more."""

import numpy as np
from scipy.ndimage import uniform_filter1d

from mien.data.schema import Schema
from mien.labels.classifier import BoutClassifier, Head
from mien.labels.signals import Signals, pose_signals

REACH, MOST_CODED, CONTRAST_FLOOR = 4, 24, 0.01


class StoredBouts(BoutClassifier):
    """From the `arrays` that a file has under "labeller.". Each scale codes a window, and then its shape alone."""

    def __init__(self, arrays: dict[str, np.ndarray], schema: Schema) -> None:
        super().__init__(Signals())
        self.arrays = arrays
        self.schema = schema
        empty = np.zeros(0, np.float32)
        self.hold(**{name: arrays[name] for name in ("bout", "pools", "centre", "scale", "gains")})
        head = Head(arrays["weights"].T, arrays["bias"], arrays.get("hidden", empty), arrays.get("readout", empty))
        self.take(head, np.ones(len(head.bias), np.int64))

    def read(self, values: np.ndarray) -> np.ndarray:
        places, size, centre, projection = self._stored("places", "size", "centre", "projection")
        values = self.schema.decode(values)
        values = pose_signals(values, places, float(size)) if len(places) else values
        return ((values - centre) @ projection).astype(np.float32)

    def codes(self, signals: np.ndarray) -> np.ndarray:
        starts = np.arange(0, len(signals), self.length)
        parts = [signals[:: self.length, :0]]
        for dilation, filters, offsets in zip(*self._stored("dilations", "filters", "offsets")):
            hop = min(self.length, max(1, dilation // 4))
            blurred = uniform_filter1d(signals[:, :MOST_CODED], dilation, 0)
            inner = range(hop // 2, self.length, hop)
            taps = starts[:, None] + dilation * np.arange(-REACH, REACH + 1)
            each = (self._coded(blurred.take(taps + shift, 0, mode="clip"), filters, offsets) for shift in inner)
            parts.append(sum(each, np.zeros(1, np.float32)) / len(inner))
        return np.hstack(parts)

    def _coded(self, windows: np.ndarray, filters: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        shapes = (windows - windows.mean(1, keepdims=True)).reshape(len(windows), -1)
        shapes /= np.sqrt((shapes**2).mean(1, keepdims=True) + CONTRAST_FLOOR)
        responses = np.c_[windows.reshape(shapes.shape) @ filters[0] + offsets[0], shapes @ filters[1] + offsets[1]]
        return np.maximum(np.c_[responses, -responses] - np.float32(*self._stored("threshold")), 0)

    def _stored(self, *names: str) -> list[np.ndarray]:
        return [self.arrays[f"codes.{name}"] for name in names]

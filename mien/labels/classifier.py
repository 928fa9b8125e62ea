"""The guide over labels, q(y | v), where training gave labels by the frame. It works on cells of a few frames."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from coding.series import SeriesBook, code_cells
from coding.series_kernel import TAPS
from guides.classifier import values_of
from guides.learned import Book, Learned
from mien.labels.cells import cell_length, pooled_codes, pools_in_cells, statistics
from mien.labels.signals import Signals
from ppl_models import Batch

CELLS_AT_ONCE = 8192


class Head(NamedTuple):
    """From features to logits. Its parts are all arrays or all tensors."""

    weight: Any
    bias: Any
    hidden: Any
    readout: Any
    """(feature + 1, unit) and (unit + 1, class), or empty. A layer's logits are averaged with the linear ones."""

    def __call__(self, features: Any) -> Any:
        logits = features @ self.weight.T + self.bias
        if not len(self.hidden):
            return logits
        units = (features @ self.hidden[:-1] + self.hidden[-1]).clip(0)
        return (logits + units @ self.readout[:-1] + self.readout[-1]) / 2


class BoutClassifier(Learned):
    """Running means of codes at several scales, and running statistics of the signals, go to a softmax.

    `bout` is the number of frames in a usual bout, of which the running means last the shares in `pools`.
    Where signals are many, the statistics are those of their (signal, component) `axes`.
    `centre`, `scale` and `gains` standardise the features. Its `Head` gives a logit for each of the (class,) `phases`.
    """

    names = ("bout", "pools", "axes", "centre", "scale", "gains", "hidden", "readout", "phases")

    def __init__(self, signals: Signals) -> None:
        super().__init__()
        self.signals = signals
        self.book = Book()
        self.n_classes: int | None = None
        """As the guide of a network, it gives the logits of that network's classes, and none for "other"."""
        self.weight = nn.Parameter(torch.zeros(0, 0))
        self.bias = nn.Parameter(torch.zeros(0))

    @property
    def views(self) -> SeriesBook | None:
        """The dictionary, if it has one."""
        return self.book.views

    @property
    def length(self) -> int:
        """The frames in a cell."""
        return cell_length(float(self.array("bout")))

    def take(self, head: Head, phases: np.ndarray) -> None:
        """From arrays."""
        self.hold(hidden=head.hidden, readout=head.readout, phases=phases)
        self.weight, self.bias = (nn.Parameter(self.bias.new_tensor(array)) for array in (head.weight, head.bias))

    def forward(self, batch: Batch) -> Tensor:
        """(sequence, time, class) logits, before the chain over labels smooths them."""
        logits = self.bias.new_zeros(*batch.mask.shape, len(self.bias))
        for row, values in enumerate(values_of(batch)):
            logits[row, : len(values)] = self.of_cells(values).repeat_interleave(self.length, 0)[: len(values)]
        by_class = logits.split(self.array("phases").tolist(), -1)[: self.n_classes]
        return torch.stack([weights.logsumexp(-1) for weights in by_class], -1)

    @property
    def head(self) -> Head:
        """Of arrays."""
        return Head(*(getattr(self, name).numpy(force=True) for name in Head._fields))

    def of_cells(self, values: np.ndarray) -> Tensor:
        """(cell, state) logits of (time, channel) values without gaps."""
        head = Head(self.weight, self.bias, self.hidden, self.readout)
        return torch.cat([head(torch.as_tensor(block).to(self.bias)) for block in self.feature_blocks(values)])

    def feature_blocks(self, values: np.ndarray) -> Iterator[np.ndarray]:
        """The (cell, feature) rows of (time, channel) values without gaps, some thousands at a time."""
        signals = self.read(values)
        length = self.length
        views = self.views
        widest = TAPS // 2 * int(views.dilations.max()) if views else 0
        margin = max(self._pools) + (widest + int(self.array("bout"))) // length + 2
        for start in range(0, -(-len(signals) // length), CELLS_AT_ONCE):
            first = max(0, start - margin)
            features = self.features(signals[first * length : (start + CELLS_AT_ONCE + margin) * length])
            yield features[start - first :][:CELLS_AT_ONCE]

    def read(self, values: np.ndarray) -> np.ndarray:
        """The (time, signal) signals of (time, channel) values without gaps."""
        return self.signals(values)

    def features(self, signals: np.ndarray) -> np.ndarray:
        """(cell, feature), standardised."""
        return self.standardised(self.raw_features(signals))

    def raw_features(self, signals: np.ndarray) -> np.ndarray:
        """(cell, feature): the pooled codes, and then the statistics."""
        axes = self.array("axes")
        coded = self.codes(signals)
        features = statistics(signals @ axes if len(axes) else signals, self.length, self._pools)
        return np.hstack([*pooled_codes(coded, self._pools), *features], dtype=np.float32)

    def codes(self, signals: np.ndarray) -> np.ndarray:
        """(cell, code)."""
        return code_cells([signals], views, self.length) if (views := self.views) else signals[:: self.length, :0]

    def standardised(self, raw: np.ndarray) -> np.ndarray:
        """In place."""
        raw -= self.array("centre")
        raw /= self.array("scale")
        # This is arcsinh, which NumPy takes several times as long for on most processors.
        np.copysign(np.log(np.abs(raw) + np.sqrt(raw * raw + 1)), raw, out=raw)
        raw *= self.array("gains")
        return raw

    @property
    def _pools(self) -> list[int]:
        return pools_in_cells(float(self.array("bout")), self.array("pools"))

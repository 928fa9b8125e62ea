"""Pictures of music and of word counts."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from mien.data.sequences import as_sequences
from mien.diagnostics import top_words
from mien.estimators.sequence_model import SequenceModel
from mien.io.formats.midi import KEYS
from mien.plots.canvas import axes, plain


def piano_roll(frames: np.ndarray, ax: Axes | None = None) -> Axes:
    """(time, channel) frames, with channels upwards. 88 channels are named as a piano's keys."""
    ax = axes(ax, xlabel="step")
    ax.imshow(frames.T, cmap="Blues", origin="lower", aspect="auto", interpolation="nearest")
    if frames.shape[1] == len(KEYS):
        ax.set_yticks(range(3, len(KEYS), 12), KEYS[3::12])
    return ax


def topics(model: SequenceModel, sequences: Any, ax: Axes | None = None, n_units: int = 20) -> Axes:
    """The use over the first sequence of the units that change most, each beside its top words."""
    data, words = as_sequences(sequences)[:1], top_words(model, 4)
    use = model.transform(data)[0][:, : len(words)]
    units = np.argsort(-use.std(0))[:n_units]
    units = units[np.argsort(np.arange(len(use)) @ use[:, units] / use[:, units].sum(0).clip(1e-9))]
    ax = axes(ax, title="Hidden units over time")
    ax.imshow(use[:, units].T, cmap="Blues", vmin=0, vmax=1, aspect="auto", interpolation="nearest")
    ax.set_yticks(range(len(units)), [plain(" ".join(words.loc[unit])) for unit in units], fontsize=8)
    if data.times:
        ticks = np.unique(np.linspace(0, len(use) - 1, 6).astype(int))
        ax.set_xticks(ticks, [plain(time)[:10] for time in data.times[0][ticks]])
    return ax

"""Pictures of music, word counts and regimes."""

from itertools import pairwise

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes

from mien.data.label_parts import OTHER
from mien.data.sequences import SequenceData
from mien.diagnostics import top_words
from mien.estimators.labeller import Labeller
from mien.estimators.sequence_model import SequenceModel
from mien.io.data_frames import as_read_by
from mien.io.formats.midi import KEYS
from mien.labels.tracks import parts_of
from mien.plots.canvas import DATA, GUIDE, axes, plain


def piano_roll(frames: np.ndarray, ax: Axes | None = None) -> Axes:
    """Frames as a picture, with channels upwards. 88 channels are named as a piano's keys.

    Args:
        frames: (time, channel) values.
        ax: Where to draw.

    Returns:
        The axes.
    """
    ax = axes(ax, xlabel="step")
    ax.imshow(frames.T, cmap="Blues", origin="lower", aspect="auto", interpolation="nearest")
    if frames.shape[1] == len(KEYS):
        ax.set_yticks(range(3, len(KEYS), 12), KEYS[3::12])
    return ax


def topics(model: SequenceModel, sequences: SequenceData, ax: Axes | None = None, n_units: int = 20) -> Axes:
    """The use over time of the units that change most, each beside its top words.

    Args:
        model: A fitted model.
        sequences: (time, word) counts. The first is drawn.
        ax: Where to draw.
        n_units: The most to show.

    Returns:
        The axes.
    """
    data = as_read_by(model.layout_, sequences)[:1]
    words = top_words(model, 4)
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


def regimes(
    model: Labeller | SequenceModel, sequences: SequenceData, ax: Axes | None = None, n_channels: int = 4
) -> Axes:
    """A series coloured by the model's label for each frame.

    Args:
        model: A fitted model.
        sequences: (time, channel) each. The first is drawn.
        ax: Where to draw.
        n_channels: The most to show.

    Returns:
        The axes.
    """
    data = as_read_by(model.layout_, sequences)[:1]
    indices, labels = pd.factorize(model.segment(data)[0], sort=False)
    values = np.asarray(data[0][:, :n_channels], float)
    ax = axes(ax, xlabel="frame", title=plain(data.ids[0]))
    spread = np.nanmax(values, 0) - np.nanmin(values, 0)
    ax.plot((values - np.nanmean(values, 0)) / spread.clip(1e-12) - np.arange(len(spread)), color=DATA, lw=0.7)
    ax.set_yticks(-np.arange(len(spread)), map(plain, data.columns[:n_channels]))
    edges = np.r_[0, np.flatnonzero(np.diff(indices)) + 1, len(indices)]
    for label in range(len(labels)):
        spans = [(start - 0.5, stop - start) for start, stop in pairwise(edges) if indices[start] == label]
        name = plain(labels[label])
        colour = _colour(labels[label], label)
        ax.broken_barh(spans, (0, 1), transform=ax.get_xaxis_transform(), color=colour, alpha=0.4, lw=0, label=name)
    ax.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1), fontsize=8)
    ax.margins(x=0)
    return ax


def ethogram(
    model: Labeller | SequenceModel, sequences: SequenceData, ax: Axes | None = None, n_rows: int = 40
) -> Axes:
    """A row for each recording, with a lane for each label. A band's height is its chance, and a line under it a mark.

    Args:
        model: A fitted model.
        sequences: (time, channel) each, with any marks.
        ax: Where to draw.
        n_rows: The most recordings to show. Those with marks come first.

    Returns:
        The axes.
    """
    whole = as_read_by(model.layout_, sequences)
    data = whole[np.sort(np.argsort([entry is None for entry in whole.labels], kind="stable")[:n_rows])]
    rate = data.layout.frame_rate
    lanes = [at for at, label in enumerate(model.classes_) if label != OTHER]
    title = f"{len(data)} of {len(whole)} recordings" if len(data) < len(whole) else ""
    ax = axes(ax, xlabel="seconds" if rate else "frame", title=title)
    height = 0.85 / len(lanes)
    for row, (chances, marks) in enumerate(zip(model.segment_proba(data), data.labels)):
        step = 1 + len(chances) // 2000
        times = np.arange(0, len(chances), step) / (rate or 1)
        marks = np.broadcast_to(np.array(marks, object), len(chances))[::step]
        for lane, place in enumerate(lanes):
            label = model.classes_[place]
            floor = -row - (lane + 1) * height
            name = None if row else plain(label)
            top = floor + height * chances[::step, place]
            ax.fill_between(times, floor, top, color=_colour(label, lane), lw=0, label=name)
            is_marked = [mark is not None and label in parts_of(mark) for mark in marks]
            ax.plot(times, np.where(is_marked, floor, np.nan), color="black", lw=1.5, solid_capstyle="butt")
    ax.set_yticks(-np.arange(len(data)) - 0.4, map(plain, data.ids), fontsize=7)
    ax.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1), fontsize=8)
    ax.margins(x=0, y=0.01)
    return ax


def _colour(label: object, number: int) -> str | tuple[float, ...]:
    return GUIDE if label == OTHER else colormaps["tab20"]((2 * number + number // 10) % 20)

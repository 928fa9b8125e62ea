"""The picture of hidden causes."""

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes

from mien.data.sequences import SequenceData
from mien.estimators.cause_model import CauseModel
from mien.io.data_frames import Given, as_read_by
from mien.plots.canvas import DATA, axes, plain

MOST_NAMED_CHANNELS, N_CYCLES = 16, 30


def causes(
    model: CauseModel, sequences: SequenceData, ax: Axes | None = None, n_channels: int = 6, n_frames: int | None = None
) -> Axes:
    """The data, a band for each cause that shows its chance of being on, and beside each band its signature.

    Args:
        model: A fitted model.
        sequences: (time, channel) each. The first is drawn.
        ax: Where to draw.
        n_channels: The most channels to show. They are those that the causes move most.
        n_frames: The most frames to show, from the start. The default is a few dozen usual spells.

    Returns:
        The axes.
    """
    cycles = model.causes_["frames_on"] + model.causes_["frames_off"]
    n_frames = n_frames or int(np.clip(N_CYCLES * cycles.median() if cycles.any() else np.inf, 200, 3000))
    data = as_read_by(model.layout_, sequences)[:1].cut([slice(n_frames)])
    values = np.asarray(data[0], float)
    chances = model.transform(data)[0]
    moved = np.abs(model.components_).sum(0) / model.fitted_.schema.scale.clip(1e-12)
    shown = np.sort(np.argsort(-moved)[:n_channels])
    title = {0: "No cause found", 1: "1 hidden cause"}.get(model.n_causes_, f"{model.n_causes_} hidden causes")
    ax = axes(ax, title=title)
    # The data takes the upper two fifths, in units of a band's height.
    height = max(1, model.n_causes_) * 2 / 3 / len(shown)
    levels = height * (np.arange(len(shown))[::-1] + 1.2)
    low = np.nanmin(values[:, shown], 0)
    high = np.nanmax(values[:, shown], 0)
    ax.plot(levels + height * ((values[:, shown] - low) / (high - low).clip(1e-12) - 0.5), color=DATA, lw=0.5)
    for cause, column in enumerate(chances.T):
        ax.fill_between(range(len(column)), -cause - 0.9, -cause - 0.9 + 0.8 * column, color=_colour(cause), lw=0)
    names = [f"{plain(name)} ({share:.0%} on)" for name, share in model.causes_["share_on"].items()]
    places = np.r_[levels, -np.arange(model.n_causes_) - 0.5]
    ax.set_yticks(places, [plain(data.columns[channel]) for channel in shown] + names, fontsize=7)
    ticks = np.linspace(0, len(values) - 1, 5).astype(int)
    ax.set_xticks(ticks, [plain(time)[:16] for time in Given(data).index(0)[ticks]], fontsize=7)
    ax.set(xlim=(0, len(values) - 1), ylim=(-model.n_causes_, levels[0] + height))
    if model.n_causes_:
        _signatures(ax.inset_axes((1.02, 0, 0.36, 1), sharey=ax), model.components_, data.columns)
    return ax


def _signatures(ax: Axes, components: np.ndarray, columns: list[str]) -> None:
    """Each as bars over the channels, with its largest size in the data's units."""
    for cause, row in enumerate(components):
        largest = row[np.abs(row).argmax()]
        ax.bar(range(len(row)), 0.45 * row / abs(largest or 1), bottom=-cause - 0.5, color=_colour(cause))
        ax.text(len(row), -cause - 0.5, f"{largest:+.3g}", fontsize=7, va="center")
    ax.set_xlim(-1, 1.5 * len(columns) + 0.5)
    named = columns if len(columns) <= MOST_NAMED_CHANNELS else []
    ax.set_xticks(range(len(named)), [plain(name)[:12] for name in named], fontsize=6)
    ax.tick_params(axis="x", rotation=90)
    ax.tick_params(axis="y", left=False, labelleft=False)
    ax.text(-0.5, 0.1, "what each adds", fontsize=8)
    ax.spines[:].set_visible(False)


def _colour(cause: int) -> tuple[float, ...]:
    return colormaps["tab10"](cause % 10)

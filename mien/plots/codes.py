"""Figures of dictionaries."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from coding.nystrom import diagonal_share
from coding.series import TAPS
from mien.estimators.codes.frame_coder import FrameCoder
from mien.estimators.codes.image_coder import ImageCoder
from mien.estimators.codes.series_coder import SeriesCoder
from mien.plots.canvas import DATA, MODEL, axes


def atoms(coder: ImageCoder | FrameCoder | SeriesCoder, ax: Axes | None = None, n_atoms: int = 160) -> Axes:
    """A dictionary: patches for images, rows for vectors and curves for series.

    Args:
        coder: A fitted coder.
        ax: Where to draw.
        n_atoms: The most to show.

    Returns:
        The axes.
    """
    if isinstance(coder, SeriesCoder):
        return _series_atoms(coder, axes(ax, title="Atoms of series", ylabel="frames spanned", xticks=[]), n_atoms)
    is_deep = isinstance(coder, ImageCoder) and coder.layers == 2
    whole = coder.first_filters_.T if is_deep else coder.atoms_
    shown = whole[:n_atoms] / np.abs(whole[:n_atoms]).max(1, keepdims=True).clip(1e-12)
    ax = axes(ax, title=f"{len(shown)} of {len(whole):,} atoms{' of the first layer' if is_deep else ''}")
    if isinstance(coder, FrameCoder):
        ax.imshow(shown, cmap="RdBu", vmin=-1, vmax=1, aspect="auto")
        return axes(ax, xlabel="input", ylabel="atom")
    size = round((shown.shape[1] / coder.image_shape_[2]) ** 0.5)
    across = int(np.ceil(np.sqrt(1.6 * len(shown))))
    tiles = shown.reshape(len(shown), size, size, -1)[..., : 3 if coder.image_shape_[2] >= 3 else 1] / 2 + 0.5
    tiles = np.pad(tiles, ((0, -len(shown) % across), (0, 1), (0, 1), (0, 0)), constant_values=1)
    sheet = np.vstack([np.hstack(list(row)) for row in np.split(tiles, len(tiles) // across)])
    ax.imshow(sheet, cmap="gray", interpolation="nearest")
    ax.set_axis_off()
    return ax


def _series_atoms(coder: SeriesCoder, ax: Axes, n_atoms: int) -> Axes:
    """A row for each dilation, from its view of normalised windows."""
    book = coder.codes_.book
    views = np.flatnonzero((book.floors > 0) & (book.channels[:, 0] < len(coder.mean_)))
    dilations, firsts = np.unique(book.dilations[views], return_index=True)
    for row, view in enumerate(views[firsts]):
        for column, taps in enumerate(book.filters[view, :TAPS].T[: max(1, min(12, n_atoms // len(firsts)))]):
            ax.plot(column + np.linspace(0, 0.8, TAPS), row + 0.4 * taps / (np.abs(taps).max() or 1), color=MODEL, lw=1)
    ax.set_yticks(range(len(dilations)), map(str, dilations * (TAPS - 1) + 1))
    return ax


def metric(matrix: np.ndarray, ax: Axes | None = None) -> Axes:
    """The Nystrom metric, Lambda.

    Args:
        matrix: (code, code), from `mien.diagnostics.nystrom_metric`.
        ax: Where to draw.

    Returns:
        The axes.
    """
    ax = axes(ax, title=f"Lambda: {diagonal_share(matrix):.0%} on the diagonal", xlabel="code", ylabel="code")
    limit = np.median(matrix.diagonal())
    ax.imshow(matrix[:100, :100], cmap="RdBu_r", vmin=-limit, vmax=limit, interpolation="nearest")
    return ax


def curve(table: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Accuracy against the number of atoms.

    Args:
        table: From `mien.diagnostics.accuracy_curve`.
        ax: Where to draw.

    Returns:
        The axes.
    """
    ax = axes(ax, title="Accuracy against dictionary size", xlabel="atoms", ylabel="held-out accuracy, %", xscale="log")
    ax.plot(table.index, 100 * table.extrapolated, "--", color=DATA, label="$a + b\\,c^{-1/4}$")
    ax.plot(table.index, 100 * table.accuracy, "o", color=MODEL, label="measured")
    ax.set_xticks(table.index, map(str, table.index))
    ax.minorticks_off()
    ax.legend(frameon=False)
    return ax

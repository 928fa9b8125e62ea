"""What all figures share."""

from collections.abc import Callable
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mien.io.files import PathLike, atomic

DATA, MODEL, GUIDE = "#444444", "#1f6fb4", "#b0b0b0"
SIZE = (4.8, 3.3)


def axes(ax: Axes | None, **settings: Any) -> Axes:
    """The given axes, or new ones from pyplot, with these titles and labels."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=SIZE, layout="constrained")[1]
    ax.set(**settings)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def plain(name: object) -> str:
    """A user's name, safe from being read as mathematics."""
    return str(name)[:60].replace("$", r"\$")


def drawn(draw: Callable[[Axes], object], size: tuple[float, float] = SIZE) -> Figure:
    """A figure that pyplot does not know of."""
    figure = Figure(figsize=size, layout="constrained")
    draw(figure.add_subplot())
    return figure


def save(path: PathLike, draw: Callable[[Axes], object]) -> None:
    with atomic(path) as partial:
        drawn(draw, (8, 4.8)).savefig(partial, dpi=130)

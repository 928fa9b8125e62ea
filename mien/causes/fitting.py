"""A whole fit of causes: the search on a part of the data, the marked causes, and the last steps on every weight."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.ndimage import binary_dilation

from mien.causes import moves, search
from mien.causes.explanation import Draft, Explanation, Fitter
from mien.causes.impostors import without_spikes
from mien.causes.pace import on_all_frames
from mien.causes.proposals import Step
from mien.causes.real import Additive
from mien.causes.recordings import UNMARKED, Recordings, correlations
from mien.causes.sampler import Emission, Weights
from mien.causes.switching import Switching

# The search reads at most so many frames, or cells, in stretches of this length.
MOST_FRAMES, MOST_CELLS, STRETCH = 12_000, 600_000, 1500
# One in five of forty blocks is held out.
N_BLOCKS, HELD_ONE_IN = 40, 5
# A cause takes a name if it is on for this much more of the marked frames than of those around them.
LEAST_CONTRAST = 0.6
# A signature that has this much more of one sign than of the other raises or lowers the values.
ONE_SIGNED = 0.5


class Found(NamedTuple):
    weights: Weights
    data: Recordings
    """The frames that were searched."""
    states: np.ndarray
    """(time, cause), one draw."""
    found_again: np.ndarray
    """(cause,) the share of the search's starts that found each by themselves; NaN after a single start."""


def fit_causes(
    data: Recordings,
    blank: Emission,
    n_causes: int | None,
    adds_up: bool,
    rng: np.random.Generator,
    on_draw: Callable[[], object],
    keeps_order: bool = False,
    stride: int = 1,
) -> Found:
    """`n_causes` is None for any number. `adds_up` says that the values are amounts, which a cause adds to.

    The search reads one frame in `stride`. What it finds then settles on all frames.
    """
    data = searchable(data, blank)
    read = data.every(stride)
    fitter = Fitter(replace(read, marks=read.marks[:, :0]), rng, on_draw, keeps_order=keeps_order)
    fit, starts = search.search(fitter, blank)
    if read.marks.size:
        fit = _with_marked_first(fitter, fit, read.marks)
        fitter = Fitter(read, rng, on_draw, keeps_order=keeps_order)
        fit = search.improved(fitter, fitter.settled(fit), 2)
    if n_causes is not None:
        fit = search.with_count(fitter, fit, n_causes)
    fitter = Fitter(replace(data, is_held=np.zeros(len(data), bool)), rng, on_draw)
    fit = fitter.settled(Draft(fit.emission, on_all_frames(fit.states, data, stride)), 8)
    starts = [on_all_frames(start, data, stride) for start in starts]
    emission, states = fit.recoded(_in_order(fit, fitter.n_marked, adds_up))
    seen = [np.abs(correlations(start, states)).max(0, initial=0) >= search.SAME for start in starts]
    found_again = np.mean(seen, 0) if len(starts) > 1 else np.full(fit.n_causes, np.nan)
    return Found(Weights(emission, Switching.in_full(fitter.data, states)), data, states, found_again)


def searchable(data: Recordings, emission: Emission) -> Recordings:
    """Stretches from all over the data, and all that have marks, with some held out and without lone spikes."""
    most = min(MOST_FRAMES, max(2 * STRETCH, MOST_CELLS // data.values.shape[1]))
    stretches = np.cumsum(data.age % STRETCH == 0) - 1
    n_kept = max(1, round((stretches[-1] + 1) * min(1, most / len(data))))
    kept = np.linspace(0, stretches[-1], n_kept).round()
    marked = np.unique(stretches[(data.marks != UNMARKED).any(1)])[:n_kept]
    data = data.part(np.flatnonzero(np.isin(stretches, np.r_[kept, marked])))
    is_held = np.arange(len(data)) * N_BLOCKS // len(data) % HELD_ONE_IN == 2
    values = without_spikes(data.values) if isinstance(emission, Additive) else data.values
    return replace(data, values=values, is_held=is_held)


def _with_marked_first(fitter: Fitter, account: Explanation, marks: np.ndarray) -> Explanation:
    """Each name goes to the cause that is on in its marks and off around them, or else to a new one."""
    for place, is_on in enumerate((marks == 1).T):
        is_around = binary_dilation(is_on, iterations=3) & ~is_on if not is_on.all() else is_on
        contrasts = account.states[is_on].mean(0) - account.states[is_around].mean(0) / 2 - account.states.mean(0) / 2
        contrasts[:place] = 0
        if np.abs(contrasts).max(initial=0) < LEAST_CONTRAST / 2:
            errors, to_signature = account.emission.on(fitter.data, account.states).pulls()
            edges = np.diff(1.0 * is_on, prepend=is_on[0])
            step = edges @ errors / max(1, np.abs(edges).sum())
            step = step if account.emission.order else errors[is_on].mean(0) - errors[is_around].mean(0)
            account = moves.with_guess(fitter, account, Step(step @ to_signature, 0.02))
            contrasts = np.r_[0 * contrasts, account.states[is_on, -1].mean() - account.states[:, -1].mean() + 1e-9]
        cause = int(np.abs(contrasts).argmax())
        order = np.arange(account.n_causes)
        order[[place, cause]] = cause, place
        states = account.states[:, order]
        states[:, place] = (states[:, place] ^ (contrasts[cause] < 0)) | is_on
        account = Explanation(*account.recoded(states), account.score, account.held_out)
    return account


def _in_order(account: Explanation, n_marked: int, adds_up: bool) -> np.ndarray:
    """The states with the marked causes first, and the others from the largest. On adds to amounts, or is the rarer."""
    signatures = account.emission.signatures
    shares = account.states.mean(0)
    leaning = signatures.sum(1) / (np.abs(signatures).sum(1) + 1e-12)
    largest = np.take_along_axis(signatures, np.abs(signatures).argmax(1)[:, None], 1)[:, 0]
    is_upside_down = np.where(np.abs(shares - 0.5) > 0.03, shares > 0.5, largest < 0)
    is_upside_down = np.where(adds_up & (np.abs(leaning) > ONE_SIGNED), leaning < 0, is_upside_down)
    is_upside_down[:n_marked] = False
    sizes = shares * (1 - shares) * (signatures**2).sum(1)
    # Causes of about one size go by the channel that they move most, so that two seeds agree.
    keys = np.c_[np.abs(signatures).argmax(1), -np.round(np.log2(sizes + 1e-12) * 2)]
    order = np.r_[:n_marked, n_marked + np.lexsort(keys[n_marked:].T)].astype(int)
    return (account.states ^ is_upside_down)[:, order]

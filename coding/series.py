"""Threshold codes of short windows at several dilations, pooled over whole series or over cells of a few frames."""

from itertools import cycle, product
from typing import NamedTuple

import numpy as np

from coding.dictionary import learn_atoms
from coding.series_kernel import POOLS, TAPS, margin_of, pool_cells, pool_views
from coding.threads import in_threads
from coding.whitening import Whitening

N_DILATIONS, N_KINDS = 32, 4
N_WINDOWS, N_ROUNDS = 1000, 2
# Each side of each atom has a threshold that a share of the windows in this range exceeds. One level for all, such
# as half a deviation, would leave the codes of quiet series blank wherever a set also has loud ones.
FIRING_SHARES = (0.02, 0.5)
# Flat stretches all give one response, which rounding must not put now above a threshold and now below.
TIE_MARGIN = 1e-5
# A window is divided by the root of its variance plus this share of the usual one, so flat stretches stay flat.
CONTRAST_SHARE = 0.003
# With several channels, a view reads one of these numbers of them, and there are up to this many views of each kind.
CHANNEL_COUNTS = 1, 2, 3, 6, 12
MOST_GROUPS = 4
# Wide windows that start close together are alike, so a cell takes this many for each of their dilations.
WINDOWS_A_DILATION = 4
CELLS_AT_ONCE = 1024


class SeriesBook(NamedTuple):
    """A dictionary for each view. A view is a dilation, some channels, and a way to prepare its windows."""

    dilations: np.ndarray
    channels: np.ndarray
    """(view, slot) channels, with -1 in unused slots. Past the data's own come their differences."""
    floors: np.ndarray
    """What is added to a window's variance to normalise it, or 0 for windows that are left as they are."""
    filters: np.ndarray
    """(view, slot * tap, atom), giving responses of unit variance."""
    offsets: np.ndarray
    thresholds: np.ndarray
    """(view, side, atom)."""

    @property
    def kinds(self) -> np.ndarray:
        """(view,) 0 to 3: the views' four ways to prepare a window, which they take in turn."""
        return np.arange(len(self.floors)) * N_DILATIONS // len(self.floors) % N_KINDS

    def finest(self, n_atoms: int) -> "SeriesBook":
        """The narrowest views of each kind, with evenly spaced atoms that come to `n_atoms` in all or a few more."""
        part = SeriesBook(*(array[: len(array) * N_KINDS // N_DILATIONS] for array in self))
        kept = np.linspace(0, self.offsets.shape[1] - 1, -(-n_atoms // len(part.floors))).round().astype(int)
        return SeriesBook(*part[:3], *(array.take(kept, -1) for array in part[3:]))

    def check(self, n_channels: int) -> None:
        """Raise unless the parts fit together. The kernel does not check its indices."""
        n_views, n_slots = self.channels.shape
        n_atoms = self.offsets.shape[1]
        shapes = [(n_views,), (n_views, n_slots), (n_views,), (n_views, n_slots * TAPS, n_atoms), (n_views, n_atoms)]
        shapes += [(n_views, 2, n_atoms)]
        if [part.shape for part in self] != shapes or self.channels.max() >= 2 * n_channels or self.dilations.min() < 1:
            raise ValueError("its views do not match its channels")


def count_views(n_channels: int) -> int:
    return N_DILATIONS * min(n_channels, MOST_GROUPS)


def learn_series_book(
    series: list[np.ndarray], n_atoms: int, rng: np.random.Generator, span: float | None = None
) -> SeriesBook:
    """From standardised (time, channel) series without gaps.

    The widest windows `span` so many frames, and every frame counts alike.
    Without a `span` they are as long as the usual series, and every series counts alike.
    """
    lengths = np.array(list(map(len, series)))
    width = series[0].shape[1]
    widest = max(1.0, ((span or np.median(lengths)) - 1) / (TAPS - 1))
    groups = min(width, MOST_GROUPS)
    kinds = cycle(product((0, 1), (False, True)))
    dilations = np.geomspace(1, widest, N_DILATIONS).round().astype(int)
    views = [(dilation, *kind) for dilation, kind in zip(dilations, kinds) for _ in range(groups)]
    slots = min(width, CHANNEL_COUNTS[-1])
    turns = rng.permutation(width)
    book = SeriesBook(
        np.array([view[0] for view in views]),
        np.full((len(views), slots), -1),
        np.zeros(len(views), np.float32),
        np.zeros((len(views), slots * TAPS, n_atoms), np.float32),
        np.zeros((len(views), n_atoms), np.float32),
        np.zeros((len(views), 2, n_atoms), np.float32),
    )
    ranks = (N_WINDOWS * np.linspace(*FIRING_SHARES, 2 * n_atoms + 1)[1::2]).astype(int)
    owners = rng.choice(len(series), N_WINDOWS, p=lengths / lengths.sum() if span else None)
    used, owners = np.unique(owners, return_inverse=True)
    values = np.concatenate([_with_steps(series[row]) for row in used], 1)
    lengths = lengths[used]
    starts = (lengths.cumsum() - lengths)[owners, None]
    margins = {dilation: np.array([margin_of(n, dilation) for n in lengths])[owners] for dilation in dilations}
    for index, (dilation, differenced, normalised) in enumerate(views):
        # Channels take turns to lead a view, so that none is left out by chance.
        turns = rng.permutation(width) if index % width == 0 else turns
        first = turns[index % width]
        shuffled = np.r_[first, rng.permutation(np.delete(np.arange(width), first))]
        drawn_channels = shuffled[: rng.choice(CHANNEL_COUNTS[:slots])] + differenced * width
        book.channels[index, : len(drawn_channels)] = drawn_channels
        centres = rng.integers(margins[dilation], lengths[owners] - margins[dilation])[:, None]
        times = starts + (centres + dilation * (np.arange(TAPS) - TAPS // 2)).clip(0, lengths[owners, None] - 1)
        windows = values[drawn_channels[:, None], times[:, None]]
        if normalised:
            book.floors[index] = CONTRAST_SHARE * windows.var(2).mean() + 1e-12
        rows = _prepared(windows, book.floors[index])
        whitening = Whitening.of(rows, float(rows.var(0).mean()) + 1e-12)
        white = whitening(rows)
        atoms = learn_atoms(white, n_atoms, n_iterations=N_ROUNDS, rng=rng)
        responses = np.sort(atoms @ white.T)
        spread = responses.std() + 1e-6
        each = np.arange(n_atoms)
        atoms /= spread
        book.thresholds[index] = np.array([responses[each, ~ranks], -responses[each, ranks]]) / spread + TIE_MARGIN
        book.filters[index, : rows.shape[1]], book.offsets[index] = whitening.fold(atoms)
    return book


def code_series(series: list[np.ndarray], book: SeriesBook) -> np.ndarray:
    """(series, view, pool, side, atom), for the `POOLS`. Means and wins are given as their roots."""
    out = np.zeros((len(series), len(book.offsets), len(POOLS), *book.thresholds.shape[1:]), np.float32)
    filters = np.ascontiguousarray(book.filters.swapaxes(1, 2))

    def work(part: slice) -> None:
        for array, codes in zip(series[part], out[part]):
            pool_views(_with_steps(array), *book._replace(filters=filters), codes)

    in_threads(work, len(series), 32)
    return out


def code_series_plain(array: np.ndarray, book: SeriesBook) -> np.ndarray:
    """The reference for one row of `code_series`."""
    values = _with_steps(array)
    pooled = []
    for view, dilation in enumerate(book.dilations):
        margin = margin_of(len(array), dilation)
        sides = _sides(values, np.arange(margin, len(array) - margin), book, view)
        codes = (sides - book.thresholds[view]).clip(0)
        wins = sides >= sides.max((1, 2), keepdims=True)
        early = codes * (1 - (2 * np.arange(len(sides)) + 1) / len(sides))[:, None, None]
        pooled.append([codes.mean(0) ** 0.5, codes.max(0), (codes > 0).mean(0), wins.mean(0) ** 0.5, early.mean(0)])
    return np.array(pooled)


def code_cells(series: list[np.ndarray], book: SeriesBook, length: int) -> np.ndarray:
    """(cell, view * side * atom): the mean codes of each `length` frames, for one series after another."""
    sizes = np.array(list(map(len, series)))
    counts = -(-sizes // length)
    ends = sizes.cumsum()
    starts = np.concatenate([np.arange(end - size, end, length) for size, end in zip(sizes, ends)])
    bounds = np.c_[ends - sizes, ends - 1].repeat(counts, 0)
    values = np.hstack(list(map(_with_steps, series)))
    filters = np.ascontiguousarray(book.filters.swapaxes(1, 2))
    out = np.empty((len(starts), *book.thresholds.shape), np.float32)
    hops = _hops(book, length)

    def work(part: slice) -> None:
        pool_cells(values, starts[part], bounds[part], length, hops, *book._replace(filters=filters), out[part])

    if len(starts) > CELLS_AT_ONCE:
        in_threads(work, len(starts), CELLS_AT_ONCE)
    else:
        work(slice(None))
    return out.reshape(len(out), -1)


def code_cells_plain(array: np.ndarray, book: SeriesBook, length: int) -> np.ndarray:
    """The reference for `code_cells` of one series."""
    values = _with_steps(array)
    starts = np.arange(0, len(array), length)
    found = []
    for view, hop in enumerate(_hops(book, length)):
        centres = starts[:, None] + np.arange(hop // 2, length, hop)
        codes = (_sides(values, centres.ravel(), book, view) - book.thresholds[view]).clip(0)
        found.append(codes.reshape(*centres.shape, -1).mean(1))
    return np.hstack(found)


def _hops(book: SeriesBook, length: int) -> np.ndarray:
    return (book.dilations // WINDOWS_A_DILATION).clip(1, length)


def _sides(values: np.ndarray, centres: np.ndarray, book: SeriesBook, view: int) -> np.ndarray:
    """(centre, side, atom): one view's responses, and their negatives."""
    times = (centres[:, None] + book.dilations[view] * (np.arange(TAPS) - TAPS // 2)).clip(0, values.shape[1] - 1)
    channels = book.channels[view]
    rows = _prepared(values[channels[channels >= 0, None], times[:, None]], book.floors[view])
    responses = rows @ book.filters[view, : rows.shape[1]] + book.offsets[view]
    return np.stack([responses, -responses], 1)


def _with_steps(array: np.ndarray) -> np.ndarray:
    """(2 * channel, time): the channels, and then their differences."""
    steps = np.diff(array, axis=0) if len(array) > 1 else 0 * array
    return np.ascontiguousarray(np.hstack([array, np.r_[steps[:1], steps][: len(array)]]).T, np.float32)


def _prepared(windows: np.ndarray, floor: float) -> np.ndarray:
    """(window, slot, tap) as rows."""
    if floor:
        windows = windows - windows.mean(2, keepdims=True)
        windows = windows / np.sqrt((windows**2).mean((1, 2), keepdims=True) + floor)
    return windows.reshape(len(windows), -1)

"""Pooled threshold codes of whole series, from short windows at several dilations."""

from itertools import cycle, product
from typing import NamedTuple

import numpy as np

from coding.dictionary import learn_atoms
from coding.threads import in_threads, kernel
from coding.whitening import Whitening

TAPS, N_DILATIONS = 9, 32
N_WINDOWS, N_ROUNDS = 3000, 4
# In standard deviations of a view's responses.
THRESHOLD = 0.5
# A window is divided by the root of its variance plus this share of the usual one, so flat stretches stay flat.
CONTRAST_SHARE = 0.003
# With several channels, a view reads up to this many, and there are up to this many views of each kind.
MOST_CHANNELS, MOST_GROUPS = 3, 4
TILE = 256
POOLS = ("mean+", "mean-", "max+", "max-")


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

    @property
    def n_codes(self) -> int:
        return len(POOLS) * self.offsets.size

    def check(self, n_channels: int) -> None:
        """Raise unless the parts fit together. The kernel does not check its indices."""
        (n_views, n_slots), n_atoms = self.channels.shape, self.offsets.shape[1]
        shapes = [(n_views,), (n_views, n_slots), (n_views,), (n_views, n_slots * TAPS, n_atoms), (n_views, n_atoms)]
        if [part.shape for part in self] != shapes or self.channels.max() >= 2 * n_channels or self.dilations.min() < 1:
            raise ValueError("its views do not match its channels")


def learn_series_book(series: list[np.ndarray], n_atoms: int, rng: np.random.Generator) -> SeriesBook:
    """From standardised (time, channel) series without gaps."""
    lengths, width = np.array(list(map(len, series))), series[0].shape[1]
    widest = max(1.0, (np.median(lengths) - 1) / (TAPS - 1))
    groups = min(width, MOST_GROUPS)
    kinds = cycle(product((0, 1), (False, True)))
    dilations = np.geomspace(1, widest, N_DILATIONS).round().astype(int)
    views = [(dilation, *kind) for dilation, kind in zip(dilations, kinds) for _ in range(groups)]
    slots, turns = min(width, MOST_CHANNELS), rng.permutation(width)
    book = SeriesBook(
        np.array([view[0] for view in views]),
        np.full((len(views), slots), -1),
        np.zeros(len(views), np.float32),
        np.zeros((len(views), slots * TAPS, n_atoms), np.float32),
        np.zeros((len(views), n_atoms), np.float32),
    )
    owners = rng.integers(len(series), size=N_WINDOWS)
    used, owners = np.unique(owners, return_inverse=True)
    values, lengths = np.concatenate([_with_steps(series[row]) for row in used], 1), lengths[used]
    starts = (lengths.cumsum() - lengths)[owners, None]
    for index, (dilation, differenced, normalised) in enumerate(views):
        # Channels take turns to lead a view, so that none is left out by chance.
        turns = rng.permutation(width) if index % width == 0 else turns
        first = turns[index % width]
        own = np.r_[first, rng.permutation(np.delete(np.arange(width), first))][: rng.integers(slots) + 1]
        book.channels[index, : len(own)] = own = own + differenced * width
        margins = np.array([_margin(length, dilation) for length in lengths])[owners]
        centres = rng.integers(margins, lengths[owners] - margins)[:, None]
        times = starts + (centres + dilation * (np.arange(TAPS) - TAPS // 2)).clip(0, lengths[owners, None] - 1)
        windows = values[own[:, None], times[:, None]]
        if normalised:
            book.floors[index] = CONTRAST_SHARE * windows.var(2).mean() + 1e-12
        rows = _prepared(windows, book.floors[index])
        whitening = Whitening.of(rows, float(rows.var(0).mean()) + 1e-12)
        white = whitening(rows)
        atoms = learn_atoms(white, n_atoms, n_iterations=N_ROUNDS, rng=rng)
        atoms /= (white[:500] @ atoms.T).std() + 1e-6
        book.filters[index, : rows.shape[1]], book.offsets[index] = whitening.fold(atoms)
    return book


def code_series(series: list[np.ndarray], book: SeriesBook) -> np.ndarray:
    """(series, view * pool * atom): the root of each side's mean code, and its largest."""
    out = np.zeros((len(series), len(book.offsets), len(POOLS), book.offsets.shape[1]), np.float32)

    def work(part: slice) -> None:
        for array, codes in zip(series[part], out[part]):
            _code(_with_steps(array), *book, codes)

    in_threads(work, len(series), 32)
    np.sqrt(out[:, :, :2], out=out[:, :, :2])
    return out.reshape(len(series), -1)


def code_series_plain(array: np.ndarray, book: SeriesBook) -> np.ndarray:
    """The reference for one row of `code_series`."""
    values, found = _with_steps(array), []
    for dilation, channels, floor, filters, offsets in zip(*book):
        margin = _margin(len(array), dilation)
        times = np.arange(margin, len(array) - margin)[:, None] + dilation * (np.arange(TAPS) - TAPS // 2)
        rows = _prepared(values[channels[channels >= 0, None], times.clip(0, len(array) - 1)[:, None]], floor)
        responses = rows @ filters[: rows.shape[1]] + offsets
        codes = (np.stack([responses, -responses]) - THRESHOLD).clip(0)
        found += [np.sqrt(codes.mean(1)), codes.max(1)]
    return np.concatenate(found).ravel()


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


@kernel
def _margin(length: int, dilation: int) -> int:
    """Frames at each end that are no window's centre. Wide windows overhang, and repeat the end frame."""
    return min(TAPS // 2 * dilation, length // 4)


@kernel
def _code(
    values: np.ndarray,
    dilations: np.ndarray,
    channels: np.ndarray,
    floors: np.ndarray,
    filters: np.ndarray,
    offsets: np.ndarray,
    out: np.ndarray,
) -> None:
    length, n_atoms, zero, threshold = values.shape[1], offsets.shape[1], np.float32(0), np.float32(THRESHOLD)
    for view in range(len(dilations)):
        own, margin = channels[view][channels[view] >= 0], _margin(length, dilations[view])
        up, down, top, bottom = out[view, 0], out[view, 1], out[view, 2], out[view, 3]
        for start in range(margin, length - margin, TILE):
            columns = np.empty((len(own) * TAPS, min(TILE, length - margin - start)), np.float32)
            for slot in range(len(own)):
                for tap in range(TAPS):
                    source, row = values[own[slot]], columns[slot * TAPS + tap]
                    first = start + dilations[view] * (tap - TAPS // 2)
                    for t in range(len(row)):
                        row[t] = source[min(max(first + t, 0), length - 1)]
            if floors[view]:
                _normalise(columns, floors[view])
            responses, shift = np.dot(columns.T, filters[view, : len(columns)]), offsets[view]
            for t in range(len(responses)):
                now = responses[t]
                for j in range(n_atoms):
                    above, below = max(now[j] + shift[j] - threshold, zero), max(-now[j] - shift[j] - threshold, zero)
                    up[j] += above
                    down[j] += below
                    top[j], bottom[j] = max(top[j], above), max(bottom[j], below)
        out[view, :2] /= length - 2 * margin


@kernel
def _normalise(columns: np.ndarray, floor: float) -> None:
    """`_prepared`, for windows in the columns."""
    count = columns.shape[1]
    mean, power = np.empty(count, np.float32), np.zeros(count, np.float32)
    for first in range(0, len(columns), TAPS):
        mean[:] = 0
        for i in range(first, first + TAPS):
            for t in range(count):
                mean[t] += columns[i, t] * np.float32(1 / TAPS)
        for i in range(first, first + TAPS):
            for t in range(count):
                columns[i, t] -= mean[t]
                power[t] += columns[i, t] ** 2
    for t in range(count):
        power[t] = 1 / np.sqrt(power[t] / np.float32(len(columns)) + floor)
    for i in range(len(columns)):
        for t in range(count):
            columns[i, t] *= power[t]

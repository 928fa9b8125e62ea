"""The compiled loops of `coding.series`: windows, their responses, and the pooling of their codes over time."""

import numpy as np

from coding.jit import finite_kernel

TAPS = 9
# A code's mean and largest value; how often it fires; how often its atom matches best; and how early it comes.
POOLS = ("mean", "max", "share", "wins", "early")
MEAN, MAX, SHARE, WINS, EARLY = range(len(POOLS))
# Windows are taken a tile at a time, padded to a multiple of what one turn of a vectorised loop takes.
TILE, TURN = 256, 16


@finite_kernel
def margin_of(length: int, dilation: int) -> int:
    """Frames at each end that are no window's centre. Wide windows overhang, and repeat the end frame."""
    return min(TAPS // 2 * dilation, length // 4)


@finite_kernel
def pool_views(
    values: np.ndarray,
    dilations: np.ndarray,
    channels: np.ndarray,
    floors: np.ndarray,
    filters: np.ndarray,
    offsets: np.ndarray,
    thresholds: np.ndarray,
    out: np.ndarray,
) -> None:
    """Fill (view, pool, side, atom) zeros from (channel, time) values and (view, atom, slot * tap) filters."""
    length = values.shape[1]
    for view in range(len(dilations)):
        margin = margin_of(length, dilations[view])
        own_filters = _used(channels[view], filters[view])
        count = length - 2 * margin
        for start in range(0, count, TILE):
            width = min(TILE, (count - start + TURN - 1) // TURN * TURN)
            columns = np.empty((own_filters.shape[1], width), np.float32)
            for i in range(len(columns)):
                first = margin + start + dilations[view] * (i % TAPS - TAPS // 2)
                _shifted(values[channels[view, i // TAPS]], first, columns[i])
            if floors[view]:
                _normalise(columns, floors[view])
            _pool(np.dot(own_filters, columns), offsets[view], thresholds[view], start, count, out[view])
        for side in range(2):
            for j in range(out.shape[3]):
                cell = out[view, :, side, j]
                cell[MEAN], cell[WINS] = np.sqrt(cell[MEAN] / count), np.sqrt(cell[WINS] / count)
                cell[SHARE], cell[EARLY] = cell[SHARE] / count, cell[EARLY] / count


@finite_kernel
def pool_cells(
    values: np.ndarray,
    starts: np.ndarray,
    bounds: np.ndarray,
    length: int,
    hops: np.ndarray,
    dilations: np.ndarray,
    channels: np.ndarray,
    floors: np.ndarray,
    filters: np.ndarray,
    offsets: np.ndarray,
    thresholds: np.ndarray,
    out: np.ndarray,
) -> None:
    """Fill (cell, view, side, atom) with the mean codes of the `length` frames from each of the `starts`.

    A cell's windows lie a view's hop apart, and repeat the frames at its (cell, 2) `bounds` in place of any beyond.
    """
    for view in range(len(dilations)):
        own_filters = _used(channels[view], filters[view])
        hop = hops[view]
        each = (length - hop // 2 + hop - 1) // hop
        step = max(1, TILE // each)
        for first in range(0, len(starts), step):
            n_cells = min(step, len(starts) - first)
            # Unsigned indices spare the check for negative ones.
            times = np.empty(n_cells * each, np.uint32)
            columns = np.empty((own_filters.shape[1], len(times)), np.float32)
            for tap in range(TAPS):
                for cell in range(n_cells):
                    low = bounds[first + cell, 0]
                    high = bounds[first + cell, 1]
                    start = starts[first + cell] + hop // 2 + dilations[view] * (tap - TAPS // 2)
                    for k in range(each):
                        times[k * n_cells + cell] = min(max(start + k * hop, low), high)
                for slot in range(len(columns) // TAPS):
                    source = values[channels[view, slot]]
                    row = columns[slot * TAPS + tap]
                    for t in range(len(times)):
                        row[t] = source[times[t]]
            if floors[view]:
                _normalise(columns, floors[view])
            responses = np.dot(own_filters, columns)
            sums = np.empty(n_cells, np.float32)
            for j in range(len(responses)):
                for side in range(2):
                    sign = np.float32(1 - 2 * side)
                    shift = sign * offsets[view, j] - thresholds[view, side, j]
                    sums[:] = 0
                    for k in range(each):
                        row = responses[j, k * n_cells : (k + 1) * n_cells]
                        for cell in range(n_cells):
                            sums[cell] += max(sign * row[cell] + shift, np.float32(0))
                    for cell in range(n_cells):
                        out[first + cell, view, side, j] = sums[cell] / np.float32(each)


@finite_kernel
def _used(channels: np.ndarray, filters: np.ndarray) -> np.ndarray:
    """One view's (atom, slot * tap) filters without the unused slots."""
    n_slots = 0
    while n_slots < len(channels) and channels[n_slots] >= 0:
        n_slots += 1
    used = np.empty((len(filters), n_slots * TAPS), np.float32)
    for j in range(len(used)):
        for i in range(used.shape[1]):
            used[j, i] = filters[j, i]
    return used


@finite_kernel
def _shifted(source: np.ndarray, first: int, row: np.ndarray) -> None:
    """Copy from frame `first` on, repeating the end frames."""
    begin = min(max(-first, 0), len(row))
    end = min(max(len(source) - first, 0), len(row))
    inner = source[max(first, 0) :]
    target = row[begin:end]
    for t in range(begin):
        row[t] = source[0]
    for t in range(len(target)):
        target[t] = inner[t]
    for t in range(end, len(row)):
        row[t] = source[-1]


@finite_kernel
def _pool(
    responses: np.ndarray, offsets: np.ndarray, thresholds: np.ndarray, start: int, count: int, out: np.ndarray
) -> None:
    """Add a tile of (atom, window) responses to the sums. It begins at window `start` of `count`."""
    width = responses.shape[1]
    zero = np.float32(0)
    one = np.float32(1)
    live = np.empty(width, np.float32)
    early = np.empty(width, np.float32)
    best = np.empty(width, np.float32)
    for t in range(width):
        live[t] = start + t < count
        early[t] = 1 - (2 * (start + t) + 1) / count
        best[t] = 0 if start + t < count else 1e30
    for j in range(len(responses)):
        row = responses[j]
        offset = offsets[j]
        for t in range(width):
            row[t] = (row[t] + offset) * live[t]
            best[t] = max(best[t], abs(row[t]))
    for j in range(len(responses)):
        for side in range(2):
            row = responses[j]
            sign = np.float32(1 - 2 * side)
            threshold = thresholds[side, j]
            total = share = wins = lean = zero
            # Codes are not negative, so they order as their bits do, and integer maxima vectorise.
            top = np.int32(0)
            for t in range(width):
                code = np.float32(max(sign * row[t] - threshold, zero) * live[t])
                total += code
                lean += code * early[t]
                share += one if code > 0 else zero
                wins += one if sign * row[t] >= best[t] else zero
                top = np.int32(max(top, np.float32(code).view(np.int32)))
            out[MEAN, side, j] += total
            out[MAX, side, j] = max(out[MAX, side, j], np.int32(top).view(np.float32))
            out[SHARE, side, j] += share
            out[WINS, side, j] += wins
            out[EARLY, side, j] += lean


@finite_kernel
def _normalise(columns: np.ndarray, floor: float) -> None:
    """Centre each channel of the windows in the columns, and divide by the root of their variance plus `floor`."""
    count = columns.shape[1]
    mean = np.empty(count, np.float32)
    power = np.zeros(count, np.float32)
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

"""The compiled loops of `coding.series`: windows, their responses, and the pooling of their codes over time."""

import numpy as np

from coding.threads import kernel

TAPS = 9
# A code's mean and largest value; how often it fires; how often its atom matches best; and how early it comes.
POOLS = ("mean", "max", "share", "wins", "early")
MEAN, MAX, SHARE, WINS, EARLY = range(len(POOLS))
# Windows are taken a tile at a time, padded to a multiple of what one turn of a vectorised loop takes.
TILE, TURN = 256, 16


@kernel
def margin_of(length: int, dilation: int) -> int:
    """Frames at each end that are no window's centre. Wide windows overhang, and repeat the end frame."""
    return min(TAPS // 2 * dilation, length // 4)


@kernel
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
        margin, n_slots = margin_of(length, dilations[view]), 0
        while n_slots < channels.shape[1] and channels[view, n_slots] >= 0:
            n_slots += 1
        count = length - 2 * margin
        for start in range(0, count, TILE):
            width = min(TILE, (count - start + TURN - 1) // TURN * TURN)
            columns = np.empty((filters.shape[2], width), np.float32)
            for i in range(n_slots * TAPS):
                first = margin + start + dilations[view] * (i % TAPS - TAPS // 2)
                _shifted(values[channels[view, i // TAPS]], first, columns[i])
            if floors[view]:
                _normalise(columns[: n_slots * TAPS], floors[view])
            for i in range(n_slots * TAPS, len(columns)):
                for t in range(width):
                    columns[i, t] = 0
            _pool(np.dot(filters[view], columns), offsets[view], thresholds[view], start, count, out[view])
        for side in range(2):
            for j in range(out.shape[3]):
                own = out[view, :, side, j]
                own[MEAN], own[WINS] = np.sqrt(own[MEAN] / count), np.sqrt(own[WINS] / count)
                own[SHARE], own[EARLY] = own[SHARE] / count, own[EARLY] / count


@kernel
def _shifted(source: np.ndarray, first: int, row: np.ndarray) -> None:
    """Copy from frame `first` on, repeating the end frames."""
    begin, end = min(max(-first, 0), len(row)), min(max(len(source) - first, 0), len(row))
    inner, target = source[max(first, 0) :], row[begin:end]
    for t in range(begin):
        row[t] = source[0]
    for t in range(len(target)):
        target[t] = inner[t]
    for t in range(end, len(row)):
        row[t] = source[-1]


@kernel
def _pool(
    responses: np.ndarray, offsets: np.ndarray, thresholds: np.ndarray, start: int, count: int, out: np.ndarray
) -> None:
    """Add a tile of (atom, window) responses to the sums. It begins at window `start` of `count`."""
    width, zero, one = responses.shape[1], np.float32(0), np.float32(1)
    live, early, best = np.empty(width, np.float32), np.empty(width, np.float32), np.empty(width, np.float32)
    for t in range(width):
        live[t], early[t], best[t] = (
            start + t < count,
            1 - (2 * (start + t) + 1) / count,
            0 if start + t < count else 1e30,
        )
    for j in range(len(responses)):
        row, offset = responses[j], offsets[j]
        for t in range(width):
            row[t] = (row[t] + offset) * live[t]
            best[t] = max(best[t], abs(row[t]))
    for j in range(len(responses)):
        for side in range(2):
            row, sign, threshold = responses[j], np.float32(1 - 2 * side), thresholds[side, j]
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


@kernel
def _normalise(columns: np.ndarray, floor: float) -> None:
    """Centre each channel of the windows in the columns, and divide by the root of their variance plus `floor`."""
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

"""The compiled loops around the integer product: pooled codes of images, codes of rows, and rows' best atoms."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from coding.eight_bit.instructions import KERNELS, ROWS, available, multiply, pool_run, round_sixteen, share_out
from coding.eight_bit.rounding import GAIN, Rounded
from coding.jit import finite_kernel
from coding.omp import largest
from coding.whitening import CONTRAST_FLOOR

# Patches whose sums cannot overflow 32 bits, and patches that stay in the processor's cache.
LONGEST_RUN, BAND = 128, 512
# Rows whose responses stay in that cache.
BLOCK = 32
RUN = np.dtype([(name, np.int64) for name in ("cell", "start", "count")])
"""Patches of one cell. They take the rows from `start` on, padded to a multiple of `ROWS`."""


class Compiled(NamedTuple):
    pool: Callable[..., None]
    respond: Callable[..., None]


@cache
def best_kernel() -> str | None:
    """The quickest kernel that this processor has, if it multiplies a trial exactly."""
    rng = np.random.default_rng(0)
    rows = rng.integers(-GAIN, GAIN, (BLOCK, 150))
    atoms = Rounded.of(rng.standard_normal((150, 70)))
    exact = (name for name in available() if np.array_equal(products(rows, atoms, name), rows @ atoms.weights))
    return next(exact, None)


def products(rows: np.ndarray, atoms: Rounded, name: str) -> np.ndarray:
    """At most `BLOCK` rows of whole numbers times the weights, plus the offsets."""
    packed = atoms.packed(name)
    octets, responses = _scratch(atoms, name)
    octets[: len(rows), : rows.shape[1]] = rows + 128
    _compiled(name).respond(octets, *packed, responses)
    return responses[: len(rows), : len(atoms.steps)]


def pool(
    pixels: np.ndarray,
    size: int,
    cells: np.ndarray,
    atoms: Rounded,
    maximum: bool,
    name: str,
    shares: np.ndarray | None = None,
) -> np.ndarray:
    """(image, cell, side, atom) codes of float32 images in steps, with spare atoms. `cells` has each patch's cell.

    With (cell, window) `shares`, the result has the windows' weighted sums in place of the cells.
    """
    order = np.argsort(cells, kind="stable")
    counts = np.bincount(cells)
    pieces = -(-counts // LONGEST_RUN)
    runs = np.zeros(pieces.sum(), RUN)
    owners = np.arange(len(counts)).repeat(pieces)
    done = LONGEST_RUN * (np.arange(len(runs)) - (pieces.cumsum() - pieces)[owners])
    runs["cell"] = owners
    runs["count"] = np.minimum(counts[owners] - done, LONGEST_RUN)
    padded = -(-runs["count"] // ROWS) * ROWS
    runs["start"] = padded.cumsum() - padded
    ends = runs["count"].cumsum()
    rows = np.arange(padded.sum()) + (ends - runs["count"] - runs["start"]).repeat(padded)
    # A spare row repeats the last patch for a maximum, and is blank for a sum.
    places = np.where(maximum | (rows < ends.repeat(padded)), order[np.minimum(rows, (ends - 1).repeat(padded))], -1)
    packed = atoms.packed(name)
    octets = np.zeros((BAND + LONGEST_RUN + 16, packed.atoms.shape[1] * (packed.atoms.shape[2] - 1) * 4), np.uint8)
    shares = np.zeros((0, len(counts)), np.float32) if shares is None else np.ascontiguousarray(shares)
    out = np.zeros((len(pixels), shares.shape[1], 2, packed.limits[:, 0].size), np.float32)
    _compiled(name).pool(
        pixels, size, places, runs, *packed, maximum, shares, octets, np.zeros(pixels[0].size + 16, np.float32), out
    )
    return out


def code(
    rows: np.ndarray,
    levels: np.ndarray,
    atoms: Rounded,
    offsets: np.ndarray,
    threshold: float,
    out: np.ndarray,
    name: str,
) -> None:
    """(row, code) `out` of rows that the (2, value) means and deviations in `levels` standardise."""
    octets, responses = _scratch(atoms, name)
    packed = atoms.packed(name)
    respond = _compiled(name).respond
    sizes = np.empty(BLOCK, np.float32)
    spare = np.zeros(rows.shape[1] + 16, np.float32)
    inverse = 1 / levels[1]
    for start in range(0, len(rows), BLOCK):
        _round_rows(rows[start : start + BLOCK], levels[0], inverse, spare, octets, sizes)
        respond(octets, *packed, responses)
        _rectify(responses, sizes, atoms.steps, offsets, np.float32(threshold), out[start : start + BLOCK])


def assigned_sums(rows: np.ndarray, atoms: Rounded, signed: bool, name: str) -> np.ndarray:
    """As `coding.dictionary.assigned_sums`."""
    octets, responses = _scratch(atoms, name)
    packed = atoms.packed(name)
    respond = _compiled(name).respond
    sizes = np.empty(BLOCK, np.float32)
    spare = np.zeros(rows.shape[1] + 16, np.float32)
    zeros = np.zeros(rows.shape[1], np.float32)
    ones = np.ones(rows.shape[1], np.float32)
    sums = np.zeros((len(atoms.steps), rows.shape[1]), np.float32)
    for start in range(0, len(rows), BLOCK):
        block = rows[start : start + BLOCK]
        _round_rows(block, zeros, ones, spare, octets, sizes)
        respond(octets, *packed, responses)
        _assign(responses, sizes, atoms.steps, block, signed, sums)
    return sums


def _scratch(atoms: Rounded, name: str) -> tuple[np.ndarray, np.ndarray]:
    """Rows of bytes, with room for a write past the last, and their responses."""
    n_tiles, n_chunks, n_lines, width, _ = atoms.packed(name).atoms.shape
    return np.zeros((BLOCK + 4, 4 * n_chunks * (n_lines - 1)), np.uint8), np.empty((BLOCK, n_tiles * width), np.int32)


@cache
def _compiled(name: str) -> Compiled:
    which = list(KERNELS).index(name)
    width = KERNELS[name].width
    both = 2 * width
    n_rows = KERNELS[name].rows

    def pool(
        images: np.ndarray,
        size: int,
        places: np.ndarray,
        runs: np.ndarray,
        atoms: np.ndarray,
        limits: np.ndarray,
        maximum: bool,
        shares: np.ndarray,
        octets: np.ndarray,
        pixels: np.ndarray,
        out: np.ndarray,
    ) -> None:
        run = np.zeros(2 * width, np.float32)
        windows = np.zeros((out.shape[1], 2 * width), np.float32)
        for index in range(len(images)):
            means, gains = _contrast(images[index], size, pixels)
            first = 0
            while first < len(runs):
                top = runs[first].start
                last = first + 1
                while last < len(runs) and runs[last].start < top + BAND:
                    last += 1
                bottom = runs[last].start if last < len(runs) else len(places)
                _round_patches(pixels, images.shape[2], images.shape[3], size, places[top:bottom], means, gains, octets)
                for number in range(len(atoms)):
                    tile = _tile(atoms, limits, number)
                    sums = np.intp(out[index].ctypes.data) + 4 * width * number
                    for at in range(first, last):
                        rows = np.intp(octets.ctypes.data) + (runs[at].start - top) * octets.shape[1]
                        target = sums + runs[at].cell * out.strides[1]
                        if maximum:
                            pool_run(which, True, rows, runs[at].count, tile, target, out.strides[2])
                            continue
                        # A run's sums are shared out at once, so that no array holds those of every cell.
                        target, stride = (
                            (np.intp(run.ctypes.data), 4 * width) if len(shares) else (target, out.strides[2])
                        )
                        pool_run(which, False, rows, runs[at].count, tile, target, stride)
                        if len(shares):
                            share_out(
                                np.intp(run.ctypes.data),
                                np.intp(shares[runs[at].cell].ctypes.data),
                                len(windows),
                                np.intp(windows.ctypes.data),
                                both,
                            )
                    for window in range(len(windows) if len(shares) else 0):
                        for side in range(2):
                            for j in range(width):
                                out[index, window, side, width * number + j] += windows[window, side * width + j]
                                windows[window, side * width + j] = 0
                first = last

    def respond(octets: np.ndarray, atoms: np.ndarray, limits: np.ndarray, out: np.ndarray) -> None:
        for number in range(len(atoms)):
            tile = _tile(atoms, limits, number)
            target = np.intp(out.ctypes.data) + 4 * width * number
            for row in range(0, len(out), n_rows):
                rows = np.intp(octets.ctypes.data) + row * octets.shape[1]
                multiply(which, rows, tile, target + row * out.strides[0], out.strides[0])

    return Compiled(finite_kernel(pool), finite_kernel(respond))


@finite_kernel
def _tile(atoms: np.ndarray, limits: np.ndarray, number: int) -> tuple:
    return np.intp(atoms[number].ctypes.data), np.intp(limits[number].ctypes.data), atoms.shape[1], atoms.shape[2] - 1


@finite_kernel
def _contrast(image: np.ndarray, size: int, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each patch's mean and gain, from running sums. The image is also copied to `pixels`."""
    height, width, colours = image.shape
    flat = image.reshape(-1)
    sums = np.zeros((height + 1, width + 1, 2))
    for i in range(len(flat)):
        pixels[i] = flat[i]
    for y in range(height):
        total = square = 0.0
        for x in range(width):
            for colour in range(colours):
                total += np.float64(image[y, x, colour])
                square += np.float64(image[y, x, colour]) ** 2
            sums[y + 1, x + 1, 0], sums[y + 1, x + 1, 1] = sums[y, x + 1, 0] + total, sums[y, x + 1, 1] + square
    across = width - size + 1
    count = size * size * colours
    means = np.empty((height - size + 1) * across, np.float32)
    gains = np.empty((height - size + 1) * across, np.float32)
    for y in range(height - size + 1):
        for x in range(across):
            total = sums[y + size, x + size, 0] - sums[y, x + size, 0] - sums[y + size, x, 0] + sums[y, x, 0]
            square = sums[y + size, x + size, 1] - sums[y, x + size, 1] - sums[y + size, x, 1] + sums[y, x, 1]
            variance = max(square - total * total / count, 0) / max(1, count - 1)
            means[y * across + x] = total / count
            gains[y * across + x] = GAIN / np.sqrt(variance + CONTRAST_FLOOR)
    return means, gains


@finite_kernel
def _round_patches(
    pixels: np.ndarray,
    width: int,
    colours: int,
    size: int,
    places: np.ndarray,
    means: np.ndarray,
    gains: np.ndarray,
    octets: np.ndarray,
) -> None:
    """Each write may run past its line. What it spoils is written later, or meets weights of zero."""
    run = size * colours
    source = np.intp(pixels.ctypes.data)
    target = np.intp(octets.ctypes.data)
    for row in range(len(places)):
        place = max(places[row], 0)
        top, left = divmod(np.uint32(place), np.uint32(width - size + 1))
        mean = means[place]
        gain = gains[place] if places[row] >= 0 else np.float32(0)
        for line in range(size):
            start = source + 4 * ((np.intp(top) + line) * width + np.intp(left)) * colours
            for i in range(0, run, 16):
                round_sixteen(start + 4 * i, target + row * octets.shape[1] + line * run + i, mean, gain)


@finite_kernel
def _round_rows(
    rows: np.ndarray, means: np.ndarray, inverse: np.ndarray, spare: np.ndarray, octets: np.ndarray, sizes: np.ndarray
) -> None:
    """Each row is divided by a size of its own."""
    count = rows.shape[1]
    source = np.intp(spare.ctypes.data)
    target = np.intp(octets.ctypes.data)
    for row in range(len(rows)):
        square = np.float32(0)
        bits = np.int32(0)
        for i in range(count):
            value = np.float32((rows[row, i] - means[i]) * inverse[i])
            spare[i] = value
            square = square + value * value
            bits = max(bits, np.float32(abs(value)).view(np.int32))
        sizes[row] = max(np.sqrt(square / count), np.int32(bits).view(np.float32) * GAIN / 127, 1e-20)
        for i in range(0, count, 16):
            round_sixteen(
                source + 4 * i, target + row * octets.shape[1] + i, np.float32(0), np.float32(GAIN / sizes[row])
            )


@finite_kernel
def _rectify(
    responses: np.ndarray, sizes: np.ndarray, steps: np.ndarray, offsets: np.ndarray, threshold: float, out: np.ndarray
) -> None:
    n_atoms = len(steps)
    zero = np.float32(0)
    for row in range(len(out)):
        row_responses = responses[row]
        size = sizes[row]
        for side in range(out.shape[1] // n_atoms):
            codes = out[row, side * n_atoms :]
            sign = np.float32(1 - 2 * side)
            for j in range(n_atoms):
                codes[j] = max(sign * (np.float32(row_responses[j]) * steps[j] * size + offsets[j]) - threshold, zero)


@finite_kernel
def _assign(
    responses: np.ndarray, sizes: np.ndarray, steps: np.ndarray, rows: np.ndarray, signed: bool, sums: np.ndarray
) -> None:
    values = np.empty(len(steps), np.float32)
    scratch = np.empty(len(steps), np.int32)
    for row in range(len(rows)):
        for j in range(len(steps)):
            values[j] = np.float32(responses[row, j]) * steps[j]
        best = largest(values, scratch, signed)
        weight = np.float32(1) if signed else values[best] * sizes[row]
        for i in range(rows.shape[1]):
            sums[best, i] += weight * rows[row, i]

"""Threshold codes of vectors, and pooled codes of images. Each has a plain torch version for any device."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from coding.eight_bit import kernels
from coding.eight_bit.rounding import GAIN, Rounded
from coding.jit import finite_kernel
from coding.pooling import Pooling
from coding.threads import in_threads
from coding.whitening import CONTRAST_FLOOR

# Responses of this many patches to this many atoms stay in the processor's cache, as do this many sums.
TILE_PATCHES, TILE_ATOMS, TILE_SUMS = 768, 400, 2**20
PLAIN_CELLS = 2**25
# Up to this many Gaussian windows are summed inside the kernel. More are quicker one axis at a time.
MOST_SHARED = 16


class Codebook(NamedTuple):
    """Atoms with the whitening folded in: a row's responses are row @ filters + offsets."""

    filters: np.ndarray
    offsets: np.ndarray
    threshold: float = 0.25
    two_sided: bool = True
    rounded: Rounded | None = None
    """With it, rows and atoms are rounded to eight bits, alike on every machine."""
    levels: np.ndarray | None = None
    """(2, value) means and deviations that standardise plain rows before they are rounded."""

    @property
    def n_codes(self) -> int:
        """Positive sides come first, then negative sides."""
        return len(self.offsets) * (1 + self.two_sided)

    def for_patches(self) -> "Codebook":
        """In eight bits, for `code_images`."""
        return self._replace(rounded=Rounded.of(self.filters, self.offsets, self.threshold))

    def for_rows(self, levels: np.ndarray) -> "Codebook":
        """In eight bits, for `code_rows`."""
        return self._replace(rounded=Rounded.of(levels[1][:, None] * self.filters), levels=levels)


def code_rows(rows: np.ndarray, book: Codebook, device: str = "cpu") -> np.ndarray:
    """(row, code)."""
    out = np.empty((len(rows), book.n_codes), np.float32)
    name = kernels.best_kernel() if book.rounded and device == "cpu" else None

    def in_floats(part: slice) -> None:
        np.matmul(np.asarray(rows[part], np.float32), book.filters, out=out[part, : len(book.offsets)])
        _rectify(out[part], book.offsets, np.float32(book.threshold))

    def in_bytes(part: slice) -> None:
        assert name and book.rounded and book.levels is not None
        block = np.ascontiguousarray(rows[part], np.float32)
        kernels.code(block, book.levels, book.rounded, offsets, book.threshold, out[part], name)

    if device == "cpu" and (name or not book.rounded):
        # Not BLAS, whose idle threads would spin and take the cores from those below.
        offsets = book.offsets + (0 if book.levels is None else np.einsum("i,ij->j", book.levels[0], book.filters))
        in_threads(in_bytes if name else in_floats, len(rows), 1024)
        return out
    step = max(1, PLAIN_CELLS // book.n_codes)
    for start in range(0, len(rows), step):
        block = torch.tensor(rows[start : start + step], device=device).float()
        out[start : start + step] = code_plain(block, book).numpy(force=True)
    return out


def code_plain(rows: Tensor, book: Codebook) -> Tensor:
    filters, offsets = book.filters, book.offsets
    if book.rounded and book.levels is not None:
        rows = (rows - rows.new_tensor(book.levels[0])) / rows.new_tensor(book.levels[1])
        least = rows.abs().amax(-1) * GAIN / 127
        sizes = torch.maximum(rows.square().mean(-1).sqrt(), least).clamp(min=1e-20)[..., None]
        rows = (GAIN * rows / sizes).round() * sizes
        filters = book.rounded.weights * book.rounded.steps
        offsets = offsets + book.levels[0] @ book.filters
    responses = rows @ rows.new_tensor(filters) + rows.new_tensor(offsets)
    return ((torch.cat([responses, -responses], -1) if book.two_sided else responses) - book.threshold).relu_()


def code_images(
    images: np.ndarray, book: Codebook, pooling: Pooling, device: str = "cpu", gain: float = 1.0
) -> np.ndarray:
    """(image, cell, code) from (image, height, width, colour) pixels, which `gain` brings to the 0-255 scale."""
    if device != "cpu":
        return pooled_on(device, images, book, pooling, gain).numpy(force=True)
    out = np.empty((len(images), np.prod(pooling.grid), 1 + book.two_sided, len(book.offsets)), np.float32)
    down, across = (np.repeat(np.arange(len(edges) - 1), np.diff(edges)) for edges in pooling.edges(images))
    blocks = (down[:, None] * (across[-1] + 1) + across).ravel()
    shape = down[-1] + 1, across[-1] + 1
    filters, steps, thresholds = _in_steps(book)
    windows = pooling.windows(images)
    name = kernels.best_kernel() if book.rounded else None
    # Patches are taken block by block, so that several in a row add to the same sums.
    places = np.argsort(blocks, kind="stable")
    tiles = None if name else _tiles(filters)

    is_shared = name and pooling.smooth and out.shape[1] <= MOST_SHARED
    shares = np.kron(*windows).T if is_shared else None

    def work(part: slice) -> None:
        pixels = np.array(images[part], np.float32, order="C") * np.float32(gain)
        if name and book.rounded:
            sums = kernels.pool(pixels, pooling.patch_size, blocks, book.rounded, pooling.maximum, name, shares)
        else:
            sums = np.zeros((len(pixels), shape[0] * shape[1], *steps.shape), np.float32)
            rounds = bool(book.rounded)
            _pool(pixels, pooling.patch_size, places, blocks[places], tiles, thresholds, rounds, pooling.maximum, sums)
        merged = sums
        if not pooling.maximum and not is_shared:
            merged = sums.reshape(len(pixels), shape[0], -1)
            merged = windows[1] @ (windows[0] @ merged).reshape(len(pixels), -1, shape[1], sums[0, 0].size)
        merged = merged.reshape(len(pixels), -1, *sums.shape[2:])[:, :, : len(steps), : steps.shape[1]]
        np.multiply(merged, steps, out=out[part])

    n_sums = (out.shape[1] if is_shared else shape[0] * shape[1]) * book.n_codes
    in_threads(work, len(images), int(np.clip(TILE_SUMS // n_sums, 4, 64)))
    return out.reshape(len(images), -1, book.n_codes)


def pooled_on(device: str, images: np.ndarray | Tensor, book: Codebook, pooling: Pooling, gain: float = 1.0) -> Tensor:
    """`code_images` as a tensor that stays on the device. Bytes travel there as bytes."""
    if device == "cpu":
        return torch.from_numpy(code_images(np.asarray(images), book, pooling, gain=gain))
    if not isinstance(images, Tensor):
        images = torch.from_numpy(np.array(images, np.uint8 if images.dtype == np.uint8 else np.float32, order="C"))
    return pool_plain(images.to(device) * gain, book, pooling)


def _in_steps(book: Codebook) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(value + 1, atom) filters above their offsets, the (side, atom) worth of their units, and thresholds."""
    rounded = book.rounded
    ones = np.ones(len(book.offsets), np.float32)
    parts: tuple = (*book[:2], ones, book.threshold * ones)
    if rounded:
        parts = rounded.weights, rounded.offsets, rounded.steps, rounded.thresholds
    both_sides = np.tile(parts[2], (1 + book.two_sided, 1))
    return np.vstack(parts[:2], dtype=np.float32), both_sides, parts[3].astype(np.float32)


def _tiles(filters: np.ndarray) -> np.ndarray:
    n_tiles = -(-filters.shape[1] // TILE_ATOMS)
    width = -(-filters.shape[1] // (16 * n_tiles)) * 16
    padded = np.pad(filters, ((0, 0), (0, n_tiles * width - filters.shape[1])))
    return np.ascontiguousarray(padded.reshape(len(padded), n_tiles, width).swapaxes(0, 1))


def pool_plain(images: np.ndarray | Tensor, book: Codebook, pooling: Pooling, device: str = "cpu") -> Tensor:
    """`code_images` in torch: its reference, and what a GPU runs. Images and results stay on the device.

    Both sides and the threshold are one matrix product, and pooling is another. On a GPU an eight-bit codebook
    is multiplied in half precision.
    """
    pixels = images if isinstance(images, Tensor) else torch.tensor(np.ascontiguousarray(images), device=device)
    kind = torch.float16 if book.rounded and pixels.is_cuda else torch.float32
    filters, steps, thresholds = _in_steps(book)
    size = pooling.patch_size
    count = len(book.filters)
    sides = np.hstack([filters, -filters]) if book.two_sided else np.array(filters)
    sides[-1] -= np.tile(thresholds, 1 + book.two_sided)
    # Tensor cores want a multiple of eight values.
    spare = -(count + 1) % 8
    edges = pooling.edges(pixels)  # type: ignore[arg-type]
    matrix = torch.tensor(np.pad(sides * steps.ravel(), ((0, spare), (0, 0))), device=pixels.device, dtype=kind)
    down, across = (
        matrix.new_tensor(weights.repeat(np.diff(cuts), 1))
        for weights, cuts in zip(pooling.windows(pixels), edges)  # type: ignore[arg-type]
    )
    most = (32 if pixels.is_cuda else 1) * PLAIN_CELLS // (edges[0][-1] * edges[1][-1] * max(matrix.shape))
    pooled = []
    for part in pixels.split(max(1, int(most))):
        patches = part.float().unfold(1, size, 1).unfold(2, size, 1).movedim(3, -1).flatten(3)
        # layer_norm divides the variance by n, and ours by n - 1.
        share = max(1, count - 1) / count
        patches = functional.layer_norm(patches, [count], eps=CONTRAST_FLOOR * share) * share**0.5
        patches = (GAIN * patches).round_().clamp_(-127, 127) if book.rounded else patches
        codes = (functional.pad(patches.to(kind), (0, 1 + spare), value=1) @ matrix).relu_()
        if pooling.maximum:
            bands = [band.amax(1) for band in codes.split(np.diff(edges[0]).tolist(), 1)]
            maxima = [cell.amax(1) for band in bands for cell in band.split(np.diff(edges[1]).tolist(), 1)]
            pooled.append(torch.stack(maxima, 1))
        else:
            pooled.append((across @ (down @ codes.flatten(2)).unflatten(2, codes.shape[2:])).flatten(1, 2))
    return torch.cat(pooled).float()


@finite_kernel
def _rectify(codes: np.ndarray, offsets: np.ndarray, threshold: float) -> None:
    """Turn the products at the start of each row into its codes."""
    n_atoms = len(offsets)
    zero = np.float32(0)
    for index in range(len(codes)):
        positive = codes[index, :n_atoms]
        negative = codes[index, n_atoms:]
        for j in range(len(negative)):
            negative[j] = max(-positive[j] - offsets[j] - threshold, zero)
        for j in range(n_atoms):
            positive[j] = max(positive[j] + offsets[j] - threshold, zero)


@finite_kernel
def _pool(
    images: np.ndarray,
    size: int,
    places: np.ndarray,
    cells: np.ndarray,
    tiles: np.ndarray,
    thresholds: np.ndarray,
    rounds: bool,
    maximum: bool,
    out: np.ndarray,
) -> None:
    """Multiply a band of patches by a tile of atoms, and pool the responses while they are in cache."""
    n_tiles, depth, width = tiles.shape
    patches = np.ones((TILE_PATCHES, depth), np.float32)
    buffer = np.empty((TILE_PATCHES, width), np.float32)
    for index in range(len(images)):
        for start in range(0, len(places), TILE_PATCHES):
            count = min(TILE_PATCHES, len(places) - start)
            _gather(images[index], size, places[start : start + count], rounds, patches)
            for tile in range(n_tiles):
                responses = np.dot(patches[:count], tiles[tile], buffer[:count])
                row = 0
                limits = thresholds[tile * width :]
                while row < count:
                    cell = cells[start + row]
                    step = 4 if row + 4 <= count and cells[start + row + 3] == cell and not maximum else 1
                    for side in range(out.shape[2]):
                        sums = out[index, cell, side, tile * width : (tile + 1) * width]
                        _add(responses[row : row + step], np.float32(1 - 2 * side), limits, maximum, sums)
                    row += step


@finite_kernel
def _gather(image: np.ndarray, size: int, places: np.ndarray, rounds: bool, patches: np.ndarray) -> None:
    """Write normalised patches, leaving the 1 in the last column that brings in the offsets."""
    _, image_width, colours = image.shape
    pixels = image.reshape(-1)
    run = size * colours
    count = patches.shape[1] - 1
    for index in range(len(places)):
        top, left = divmod(places[index], image_width - size + 1)
        patch = patches[index, :count]
        for line in range(size):
            source = pixels[((top + line) * image_width + left) * colours :]
            target = patch[line * run :]
            for i in range(run):
                target[i] = source[i]
        total = square = np.float32(0)
        for i in range(count):
            total += patch[i]
        mean = total / np.float32(count)
        for i in range(count):
            square += (patch[i] - mean) ** 2
        gain = np.float32(1 / np.sqrt(square / max(1, count - 1) + CONTRAST_FLOOR))
        for i in range(count):
            patch[i] = (patch[i] - mean) * gain
        for i in range(count if rounds else 0):
            patch[i] = min(max(np.rint(np.float32(GAIN) * patch[i]), np.float32(-127)), np.float32(127))


@finite_kernel
def _add(responses: np.ndarray, sign: float, thresholds: np.ndarray, maximum: bool, sums: np.ndarray) -> None:
    zero = np.float32(0)
    a = responses[0]
    if len(responses) == 4:
        b = responses[1]
        c = responses[2]
        d = responses[3]
        for j in range(len(sums)):
            threshold = thresholds[j]
            sums[j] += (max(sign * a[j] - threshold, zero) + max(sign * b[j] - threshold, zero)) + (
                max(sign * c[j] - threshold, zero) + max(sign * d[j] - threshold, zero)
            )
    elif maximum:
        for j in range(len(sums)):
            sums[j] = max(sums[j], sign * a[j] - thresholds[j])
    else:
        for j in range(len(sums)):
            sums[j] += max(sign * a[j] - thresholds[j], zero)

"""Threshold codes of vectors, and pooled codes of images. Each has a plain torch version for CUDA."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from coding.threads import in_threads, kernel
from coding.whitening import CONTRAST_FLOOR

# Responses of this many patches to this many atoms stay in the processor's cache.
TILE_PATCHES = 768
TILE_ATOMS = 400
PLAIN_CELLS = 2**25


class Codebook(NamedTuple):
    """Atoms with the whitening folded in: a row's responses are row @ filters + offsets."""

    filters: np.ndarray
    offsets: np.ndarray
    threshold: float = 0.25
    two_sided: bool = True

    @property
    def n_codes(self) -> int:
        """Positive sides come first, then negative sides."""
        return len(self.offsets) * (1 + self.two_sided)


class Pooling(NamedTuple):
    patch_size: int = 6
    grid: tuple[int, int] = (2, 2)
    maximum: bool = False

    def edges(self, images: np.ndarray) -> list[np.ndarray]:
        """Where the cells start and end among the patch positions, down and across."""
        return [
            -(-np.arange(cells + 1) * (size - self.patch_size + 1) // cells)
            for size, cells in zip(images.shape[1:3], self.grid)
        ]


def code_rows(rows: np.ndarray, book: Codebook, device: str = "cpu") -> np.ndarray:
    """(row, code)."""
    out = np.empty((len(rows), book.n_codes), np.float32)

    def work(part: slice) -> None:
        np.matmul(np.asarray(rows[part], np.float32), book.filters, out=out[part, : len(book.offsets)])
        _rectify(out[part], book.offsets, np.float32(book.threshold))

    if device == "cpu":
        in_threads(work, len(rows), 1024)
        return out
    step = max(1, PLAIN_CELLS // book.n_codes)
    for start in range(0, len(rows), step):
        out[start : start + step] = code_plain(
            torch.tensor(rows[start : start + step], device=device).float(), book
        ).numpy(force=True)
    return out


def code_plain(rows: Tensor, book: Codebook) -> Tensor:
    responses = rows @ torch.tensor(book.filters).to(rows) + torch.tensor(book.offsets).to(rows)
    return ((torch.cat([responses, -responses], -1) if book.two_sided else responses) - book.threshold).relu_()


def code_images(
    images: np.ndarray, book: Codebook, pooling: Pooling, device: str = "cpu", gain: float = 1.0
) -> np.ndarray:
    """(image, cell, code) from (image, height, width, colour) pixels, which `gain` brings to the 0-255 scale."""
    out = np.zeros((len(images), pooling.grid[0] * pooling.grid[1], book.n_codes), np.float32)
    if device != "cpu":
        step = max(1, 8 * PLAIN_CELLS // (images.shape[1] * images.shape[2] * book.n_codes))
        for start in range(0, len(images), step):
            out[start : start + step] = pool_plain(
                images[start : start + step] * np.float32(gain), book, pooling, device
            ).numpy(force=True)
        return out
    down, across = (np.repeat(np.arange(len(edges) - 1), np.diff(edges)) for edges in pooling.edges(images))
    cells = (down[:, None] * pooling.grid[1] + across).ravel()
    # Patches are taken cell by cell, so that several in a row add to the same sums.
    places = np.argsort(cells, kind="stable")
    n_tiles = -(-len(book.offsets) // TILE_ATOMS)
    width = -(-len(book.offsets) // (16 * n_tiles)) * 16
    padded = np.pad(np.vstack([book.filters, book.offsets]), ((0, 0), (0, n_tiles * width - len(book.offsets))))
    tiles = np.ascontiguousarray(padded.reshape(len(padded), n_tiles, width).swapaxes(0, 1), np.float32)

    def work(part: slice) -> None:
        pixels = np.array(images[part], np.float32, order="C") * np.float32(gain)
        sides = out[part].reshape(len(pixels), out.shape[1], 1 + book.two_sided, -1)
        _pool(
            pixels, pooling.patch_size, places, cells[places], tiles, np.float32(book.threshold), pooling.maximum, sides
        )
        if not pooling.maximum:
            out[part] /= np.bincount(cells).astype(np.float32)[:, None]

    in_threads(work, len(images), 64)
    return out


def pool_plain(images: np.ndarray, book: Codebook, pooling: Pooling, device: str = "cpu") -> Tensor:
    """The reference for `code_images`. It holds all unpooled codes of these images."""
    size, (down, across) = pooling.patch_size, pooling.edges(images)
    pixels = torch.tensor(np.ascontiguousarray(images), device=device).float()
    patches = pixels.unfold(1, size, 1).unfold(2, size, 1).movedim(3, -1).flatten(3)
    count = patches.shape[-1]
    # layer_norm divides the variance by n, and ours by n - 1.
    share = max(1, count - 1) / count
    codes = code_plain(functional.layer_norm(patches, [count], eps=CONTRAST_FLOOR * share) * share**0.5, book)
    cells = [
        cell for band in codes.split(np.diff(down).tolist(), 1) for cell in band.split(np.diff(across).tolist(), 2)
    ]
    return torch.stack([cell.amax((1, 2)) if pooling.maximum else cell.mean((1, 2)) for cell in cells], 1)


@kernel
def _rectify(codes: np.ndarray, offsets: np.ndarray, threshold: float) -> None:
    """Turn the products at the start of each row into its codes."""
    n_atoms, zero = len(offsets), np.float32(0)
    for index in range(len(codes)):
        positive, negative = codes[index, :n_atoms], codes[index, n_atoms:]
        for j in range(len(negative)):
            negative[j] = max(-positive[j] - offsets[j] - threshold, zero)
        for j in range(n_atoms):
            positive[j] = max(positive[j] + offsets[j] - threshold, zero)


@kernel
def _pool(
    images: np.ndarray,
    size: int,
    places: np.ndarray,
    cells: np.ndarray,
    tiles: np.ndarray,
    threshold: float,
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
            _gather(images[index], size, places[start : start + count], patches)
            for tile in range(n_tiles):
                responses, row = np.dot(patches[:count], tiles[tile], buffer[:count]), 0
                while row < count:
                    cell = cells[start + row]
                    step = 4 if row + 4 <= count and cells[start + row + 3] == cell and not maximum else 1
                    for side in range(out.shape[2]):
                        sums = out[index, cell, side, tile * width : (tile + 1) * width]
                        _add(responses[row : row + step], np.float32(1 - 2 * side), threshold, maximum, sums)
                    row += step


@kernel
def _gather(image: np.ndarray, size: int, places: np.ndarray, patches: np.ndarray) -> None:
    """Write normalised patches, leaving the 1 in the last column that brings in the offsets."""
    _, image_width, colours = image.shape
    pixels, run, count = image.reshape(-1), size * colours, patches.shape[1] - 1
    for index in range(len(places)):
        top, left = divmod(places[index], image_width - size + 1)
        patch = patches[index, :count]
        for line in range(size):
            source, target = pixels[((top + line) * image_width + left) * colours :], patch[line * run :]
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


@kernel
def _add(responses: np.ndarray, sign: float, threshold: float, maximum: bool, sums: np.ndarray) -> None:
    zero, a = np.float32(0), responses[0]
    if len(responses) == 4:
        b, c, d = responses[1], responses[2], responses[3]
        for j in range(len(sums)):
            sums[j] += (max(sign * a[j] - threshold, zero) + max(sign * b[j] - threshold, zero)) + (
                max(sign * c[j] - threshold, zero) + max(sign * d[j] - threshold, zero)
            )
    elif maximum:
        for j in range(len(sums)):
            sums[j] = max(sums[j], sign * a[j] - threshold)
    else:
        for j in range(len(sums)):
            sums[j] += max(sign * a[j] - threshold, zero)

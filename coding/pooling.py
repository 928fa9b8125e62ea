"""How codes are pooled over an image."""

from typing import NamedTuple

import numpy as np

# A Gaussian window's deviation, in cells.
DEVIATION = 0.5


class Pooling(NamedTuple):
    patch_size: int = 6
    grid: tuple[int, int] = (2, 2)
    maximum: bool = False
    smooth: bool = False
    """Overlapping Gaussian windows in place of boxes."""

    def edges(self, images: np.ndarray) -> list[np.ndarray]:
        """Where the blocks start and end among the patch positions, down and across.

        A box is one block. A Gaussian window is level over blocks of about a quarter of a cell.
        """
        borders = []
        for size, cells in zip(images.shape[1:3], self.grid):
            count = size - self.patch_size + 1
            side = min(2 * max(1, round(count / cells / 8)), count // cells)
            n_blocks = -(-count // side)
            smooth = (np.arange(n_blocks + 1) * side - (n_blocks * side - count) // 2).clip(0, count)
            borders.append(smooth if self.smooth else -(-np.arange(cells + 1) * count // cells))
        return borders

    def windows(self, images: np.ndarray) -> list[np.ndarray]:
        """(cell, block) down and across: what a patch in each block counts for in each cell's mean."""
        by_axis = []
        for edges, cells in zip(self.edges(images), self.grid):
            apart = (edges[1:] + edges[:-1]) / 2 * cells / edges[-1] - np.arange(cells)[:, None] - 0.5
            weights = np.exp(-0.5 * (apart / DEVIATION) ** 2) * (np.abs(apart) < 3) if self.smooth else np.eye(cells)
            by_axis.append((weights / (weights @ np.diff(edges))[:, None]).astype(np.float32))
        return by_axis

"""The first of two layers: images as half-size maps of pooled codes, which the second layer codes in turn."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from coding.dictionary import learn_atoms
from coding.encoder import Codebook, pooled_on
from coding.patches import sample_patches
from coding.pooling import Pooling
from coding.team import Team
from coding.whitening import CONTRAST_FLOOR, WHITENING_FLOOR, Whitening, normalise_contrast

N_ATOMS, N_COMPONENTS, N_PATCHES = 64, 32, 100_000
SECOND_PATCH = 3
# In mean eigenvalues of the second patches. Their weak directions are mostly noise, so they are whitened only lightly.
SECOND_FLOOR = 0.5
# The second threshold, in standard deviations of the responses.
SECOND_THRESHOLD = 0.75
# The maps' mean variance over the contrast floor. At 1, a patch of usual strength is half normalised.
CONTRAST = 1.0


class FirstLayer(NamedTuple):
    filters: np.ndarray
    offsets: np.ndarray
    projection: np.ndarray
    """(code + 1, component): the principal components of the codes' roots, above their intercepts."""

    @classmethod
    def learn(
        cls, images: np.ndarray, size: int, threshold: float, gain: float, rng: np.random.Generator, team: Team
    ) -> "FirstLayer":
        """From a sample of (image, height, width, colour) pixels, which `gain` brings to the 0-255 scale."""
        patches = normalise_contrast(sample_patches(images, size, N_PATCHES, rng) * np.float32(gain))
        whitening = Whitening.of(patches, WHITENING_FLOOR)
        filters, offsets = whitening.fold(learn_atoms(whitening(patches), N_ATOMS, rng=rng, team=team))
        few = images[: 1 + 4 * N_PATCHES // (images.shape[1] * images.shape[2])]
        codes = _roots(few, Codebook(filters, offsets, threshold), size, "cpu", gain).flatten(0, 2).numpy()
        spectrum, basis = np.linalg.eigh(np.cov(codes.T))
        mean_variance = spectrum[-N_COMPONENTS:].mean() + 1e-12
        basis = basis[:, -N_COMPONENTS:] * np.sqrt(CONTRAST * CONTRAST_FLOOR / mean_variance)
        return cls(filters, offsets, np.vstack([basis, -codes.mean(0) @ basis], dtype=np.float32))

    def maps(self, images: np.ndarray, book: Codebook, size: int, device: str, gain: float) -> Tensor:
        """(image, height / 2, width / 2, component) on the device. `book` is this layer's."""
        roots = _roots(images, book, size, device, gain)
        return roots @ roots.new_tensor(self.projection[:-1]) + roots.new_tensor(self.projection[-1])


def _roots(images: np.ndarray, book: Codebook, size: int, device: str, gain: float) -> Tensor:
    margin = (size - 1) // 2, size // 2
    half = images.shape[1] // 2, images.shape[2] // 2
    padded = np.pad(images, ((0, 0), margin, margin, (0, 0)), "reflect")
    return torch.unflatten(pooled_on(device, padded, book, Pooling(size, half, smooth=True), gain).sqrt_(), 1, half)

"""Pooled threshold codes of images."""

from collections.abc import Callable, Iterator
from typing import Any, Self

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted
from tqdm import tqdm

from coding import nystrom, selection
from coding.dictionary import learn_atoms
from coding.encoder import Codebook, Pooling, code_images
from coding.patches import sample_patches
from coding.team import Team
from coding.whitening import Whitening, normalise_contrast
from mien.data.pixels import as_pixels, gain_of, with_colours
from mien.errors import InputError, check_memory
from mien.estimators.checks import check_choice, check_count, check_dictionary
from mien.estimators.labels import class_indices
from mien.estimators.stored import Stored

WHITENING_FLOOR = 0.1
PATCHES_PER_ATOM = 250
SELECTION_IMAGES = 20_000
SCALING_IMAGES = 1000
BATCH_CELLS = 2**24


class ImageCoder(TransformerMixin, Stored):
    """Learns atoms from whitened patches, thresholds their responses, pools them on a grid and standardises.

    Images are (image, height, width[, colour]) arrays, as 0-255, 16-bit or floats in 0-1.

    Args:
        pool_from: Learn this many atoms, and keep the `n_atoms` whose pooled outputs serve best.
        two_sided: Also code each atom's negative, which doubles the outputs.
        grid: Pooling cells per side, or (down, across).
        pooling: "average" or "max".
        power: Pooled codes are raised to it. The paper's is 1.
        dictionary: "omp", "kmeans" or "random".
        n_nonzero: Atoms per patch while OMP learns.
        selection: "supervised", "greedy" or the paper's "affinity". "auto" is the first when there are labels.
        metric: Multiply each cell's codes by the square root of the Nystrom metric, Lambda.
    """

    _kind, _values = "image_coder", ("image_shape", "gain", "radius")
    _arrays = ("atoms", "patch_mean", "whitening", "mixing", "centre", "scale")

    def __init__(
        self,
        n_atoms: int = 200,
        pool_from: int | None = None,
        two_sided: bool = True,
        random_state: Any = None,
        *,
        patch_size: int = 6,
        grid: int | tuple[int, int] = 2,
        pooling: str = "average",
        threshold: float = 0.25,
        power: float = 0.5,
        dictionary: str = "omp",
        n_nonzero: int = 1,
        selection: str = "auto",
        metric: bool = False,
        device: str = "cpu",
        progress: bool = False,
    ) -> None:
        self.n_atoms, self.pool_from, self.two_sided, self.random_state = n_atoms, pool_from, two_sided, random_state
        self.patch_size = patch_size
        self.grid = grid
        self.pooling = pooling
        self.threshold = threshold
        self.power = power
        self.dictionary, self.n_nonzero, self.selection, self.metric = dictionary, n_nonzero, selection, metric
        self.device, self.progress = device, progress

    def fit(self, images: Any, labels: Any = None) -> Self:
        """Labels, which may be None for some images, only help to choose among `pool_from` atoms."""
        images, team = as_pixels(images), Team.current()
        n_learned = self._check(images)
        indices = (
            np.full(len(images), -1) if labels is None or not self.pool_from else class_indices(labels, len(images))[1]
        )
        if self.pool_from and self.selection == "supervised" and indices.max() < 1:
            raise InputError("supervised selection needs labels of at least two classes")
        rng, self.gain_ = np.random.default_rng(team.seed(self.random_state)), gain_of(images)
        self.image_shape_ = [*images.shape[1:3], 3 if images.shape[3] == 4 else images.shape[3]]
        images = with_colours(images, self.image_shape_[2])
        n_patches = max(int(np.clip(PATCHES_PER_ATOM * n_learned, 100_000, 400_000)), 2 * n_learned)
        patches = normalise_contrast(sample_patches(images, self.patch_size, n_patches, rng) * np.float32(self.gain_))
        whitening = Whitening.of(patches, WHITENING_FLOOR)
        patches, (self.patch_mean_, self.whitening_) = whitening(patches), whitening
        self.radius_ = float(np.linalg.norm(patches[:10_000], axis=1).mean())
        self.atoms_ = learn_atoms(patches, n_learned, self.dictionary, self.n_nonzero, rng=rng, team=team)
        self.mixing_ = np.zeros((0, 0), np.float32)
        if n_learned > self.n_atoms:
            self._select(images, indices, rng, team)
        elif self.metric:
            self.mixing_ = nystrom.square_root(self._metric(patches[:20_000])).astype(np.float32)
        sample = self._pooled(images[np.sort(rng.permutation(len(images))[:SCALING_IMAGES])], self.gain_)
        variance = sample.var(0)
        self.centre_ = sample.mean(0)
        self.scale_ = np.sqrt(variance + 0.01 * variance.mean() + np.float32(1e-12))
        return self

    def transform(self, images: Any) -> np.ndarray:
        """(image, cell * code) float32 features."""
        images = as_pixels(images)
        check_is_fitted(self)
        check_memory(
            4 * len(images) * self.n_outputs,
            f"the features of {len(images):,} images",
            "transform them in batches, or use fewer atoms",
        )
        out, encode = np.empty((len(images), self.n_outputs), np.float32), self.encoder(images)
        for rows in self._slices(len(images), "encoding"):
            out[rows] = encode(rows)
        return out

    def get_feature_names_out(self, input_features: object = None) -> np.ndarray:
        """A name for each feature, such as cell0_atom7+. `input_features` is not used."""
        check_is_fitted(self)
        cells, sides = range(int(np.prod(self._pooling.grid))), "+-"[: 1 + self.two_sided]
        return np.array(
            [f"cell{c}_atom{a}{side}" for c in cells for side in sides for a in range(self.n_atoms)], object
        )

    @property
    def n_outputs(self) -> int:
        return int(np.prod(self._pooling.grid)) * self.n_atoms * (1 + self.two_sided)

    @property
    def codebook_(self) -> Codebook:
        """It reads contrast-normalised patches."""
        return Codebook(*Whitening(self.patch_mean_, self.whitening_).fold(self.atoms_), self.threshold, self.two_sided)

    @property
    def _pooling(self) -> Pooling:
        down, across = np.broadcast_to(self.grid, 2).tolist()
        return Pooling(self.patch_size, (down, across), self.pooling == "max")

    def encoder(self, images: Any) -> Callable[[np.ndarray | slice], np.ndarray]:
        """A function from indices of `images` to their features, for more features than memory holds.

        The scale of the pixels is judged once, on all the images.
        """
        pixels = as_pixels(images)
        gain = self._gain(pixels)
        return lambda rows: self._features(pixels[rows], gain)

    def _slices(self, n_images: int, title: str) -> Iterator[slice]:
        step = int(np.clip(BATCH_CELLS * self.n_atoms // (self.n_outputs * len(self.atoms_)), 16, 2048))
        with tqdm(
            desc=title, total=n_images, unit="image", disable=not (self.progress and Team.current().leads)
        ) as bar:
            for start in range(0, n_images, step):
                yield slice(start, start + step)
                bar.update(min(step, n_images - start))

    def _gain(self, images: np.ndarray) -> float:
        """A dark batch cannot show that it has 16 bits, so the training data's scale decides."""
        gain = gain_of(images)
        return self.gain_ if gain == 1 and self.gain_ < 1 and images.dtype != np.uint8 else gain

    def _features(self, images: np.ndarray, gain: float) -> np.ndarray:
        pooled = self._pooled(images, gain)
        pooled -= self.centre_
        pooled /= self.scale_
        return pooled.reshape(len(images), -1)

    def _pooled(self, images: np.ndarray, gain: float) -> np.ndarray:
        self._check_size(images)
        pooled = code_images(
            with_colours(images, self.image_shape_[2]), self.codebook_, self._pooling, self.device, gain
        )
        pooled **= self.power
        return pooled @ self.mixing_ if self.mixing_.size else pooled

    def _select(self, images: np.ndarray, indices: np.ndarray, rng: np.random.Generator, team: Team) -> None:
        method = self.selection if self.selection != "auto" else "supervised" if indices.max() > 0 else "greedy"
        rows = rng.permutation(np.flatnonzero(indices >= 0) if method == "supervised" else len(images))[
            :SELECTION_IMAGES
        ]
        rows = np.sort(rows[team.share(len(rows))])
        one_hot = (indices[rows, None] == np.arange(max(1, indices.max() + 1))).astype(np.float32)
        batches = (
            (self._pooled(images[rows[part]], self.gain_), one_hot[part])
            for part in self._slices(len(rows), "comparing atoms")
        )
        moments, n_learned = selection.Moments.of(batches, team), len(self.atoms_)
        kept = selection.select(moments, n_learned, self.n_atoms, method)
        self.atoms_ = self.atoms_[kept]
        if self.metric:
            codes = np.r_[kept, kept + n_learned] if self.two_sided else kept
            columns = moments.correlation[:, codes]
            self.mixing_ = (
                nystrom.square_root(nystrom.metric(columns, columns[codes])) / moments.deviation[codes, None]
            ).astype(np.float32)

    def _metric(self, whitened: np.ndarray) -> np.ndarray:
        points, landmarks = nystrom.on_sphere(whitened, self.radius_), self._landmarks()
        columns, block = (nystrom.code_matrix(rows, landmarks, self.threshold) for rows in (points, landmarks))
        return nystrom.metric(columns, block, nystrom.best_rank(points[:2000], landmarks, self.threshold)) / len(points)

    def _landmarks(self) -> np.ndarray:
        return nystrom.on_sphere(np.r_[self.atoms_, -self.atoms_] if self.two_sided else self.atoms_, self.radius_)

    def _check(self, images: np.ndarray) -> int:
        """Refuse what cannot work, and return how many atoms to learn."""
        check_choice("pooling", self.pooling, ("average", "max"))
        check_choice("selection", self.selection, ("auto", *selection.METHODS))
        for cells in self._pooling.grid:
            check_count("grid", cells)
        if not 0 < self.power <= 4:
            raise InputError(f"power must be above 0 and at most 4, not {self.power}")
        size, n_atoms = check_count("patch_size", self.patch_size), check_count("n_atoms", self.n_atoms)
        n_learned = n_atoms if self.pool_from is None else check_count("pool_from", self.pool_from, n_atoms)
        self._check_size(images)
        n_images, height, width, colours = images.shape
        check_dictionary(
            self, n_learned, n_images * (height - size + 1) * (width - size + 1), "patches", size**2 * colours
        )
        if n_learned > n_atoms or self.metric:
            check_memory(
                40 * (n_learned * (1 + self.two_sided)) ** 2, f"the covariance of {n_learned:,} atoms", "use fewer"
            )
        return n_learned

    def _check_size(self, images: np.ndarray) -> None:
        least = [self.patch_size + cells - 1 for cells in self._pooling.grid]
        if images.shape[1] < least[0] or images.shape[2] < least[1]:
            raise InputError(
                f"the images are {images.shape[1]} by {images.shape[2]} pixels, "
                f"but patches of {self.patch_size} on this grid "
                f"need {least[0]} by {least[1]}; enlarge them or use a smaller patch_size"
            )

    def _check_restored(self) -> None:
        if (
            self.atoms_.shape != (self.n_atoms, self.patch_size**2 * self.image_shape_[2])
            or self.centre_.size != self.n_outputs
        ):
            raise ValueError("its atoms do not match its settings")

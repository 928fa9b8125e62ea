"""Pooled threshold codes of images."""

from collections.abc import Callable, Iterator
from dataclasses import KW_ONLY, dataclass
from typing import Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted
from torch import Tensor
from tqdm import tqdm

from coding import nystrom, selection
from coding.dictionary import learn_atoms
from coding.encoder import Codebook, pooled_on
from coding.layers import N_COMPONENTS, SECOND_FLOOR, SECOND_PATCH, SECOND_THRESHOLD, FirstLayer
from coding.patches import sample_patches
from coding.pooling import Pooling
from coding.team import Team
from coding.whitening import WHITENING_FLOOR, Whitening, contrast_gain, normalise_contrast
from mien.data.pixels import as_pixels, gain_of, with_colours
from mien.data.randomness import Seed
from mien.errors import InputError, check_choice, check_count, check_memory
from mien.estimators.checks import PRECISIONS, check_dictionary
from mien.estimators.codes.labels import class_indices
from mien.estimators.stored import Stored
from mien.io.images import Images

PATCHES_PER_ATOM, FEWEST_PATCHES, MOST_PATCHES = 150, 100_000, 400_000
N_ROUNDS = 10
SELECTION_IMAGES = 20_000
SCALING_IMAGES, CONTRAST_PATCHES = 1000, 10_000
# Pixels of the images that both layers' dictionaries are learned from.
TWO_LAYER_PIXELS = 5_000_000
BATCH_CELLS = 2**24
NOTHING = np.zeros((0, 0), np.float32)


@dataclass(repr=False, eq=False)
class ImageCoder(TransformerMixin, Stored):
    """Learns atoms from whitened patches, thresholds their responses, pools them on a grid and standardises.

    With atom d and whitened patch x, a feature is (mean over a cell of max(0, +-d.x - threshold)) ** power.
    Images are (image, height, width[, colour]) arrays, as 0-255, 16-bit or floats in 0-1.

    Args:
        n_atoms: The dictionary's size. With two layers, the second one's.
        pool_from: Learn this many atoms, and keep the `n_atoms` whose pooled outputs serve best.
        two_sided: Also code each atom's negative, which doubles the outputs.
        random_state: The same seed gives the same atoms.
        patch_size: Pixels along a patch's side. With two layers, the first one's patches have half as many.
        grid: Pooling cells a side, or (down, across).
        pooling: "gaussian" windows that overlap, which is what "auto" gives; or "average" or "max" over boxes.
        threshold: What a response must exceed. A second layer's follows the spread of its responses.
        power: Pooled codes are raised to it. The paper's is 1.
        dictionary: "omp", "kmeans" or "random".
        n_nonzero: Atoms for each patch while OMP learns.
        selection: "supervised", "greedy" or the paper's "affinity". "auto" is the first when there are labels.
        metric: Multiply each cell's codes by the square root of the Nystrom metric, Lambda.
        device: "cpu" or "cuda".
        progress: Whether to show progress bars.
        precision: "auto" rounds patches and atoms to eight bits, which x86 processors multiply quicker and every
            machine rounds alike. "float32" rounds nothing.
        layers: 2 codes the pooled codes of a small first layer, which is more accurate for the same work.

    Attributes:
        atoms_: (atom, value) at unit length, for whitened patches.
    """

    _kind = "image_coder"
    _values = "image_shape", "gain", "radius", "threshold", "contrast"
    _first_layer = "first_filters", "first_offsets", "projection"
    _arrays = ("atoms", "patch_mean", "whitening", "mixing", "centre", "scale", *_first_layer)

    n_atoms: int = 200
    pool_from: int | None = None
    two_sided: bool = True
    random_state: Seed = None
    _: KW_ONLY
    patch_size: int = 6
    grid: int | tuple[int, int] = 2
    pooling: str = "auto"
    threshold: float = 0.25
    power: float = 0.5
    dictionary: str = "omp"
    n_nonzero: int = 1
    selection: str = "auto"
    metric: bool = False
    device: str = "cpu"
    progress: bool = False
    precision: str = "auto"
    layers: int = 1

    def fit(self, images: Images | ArrayLike, labels: ArrayLike | None = None) -> Self:
        """Learn the atoms.

        Args:
            images: (image, height, width[, colour]), or what `mien.read_images` returns.
            labels: (image,), with None for unknown. They only help to choose among `pool_from` atoms.

        Returns:
            The coder.
        """
        images = as_pixels(images)
        team = Team.current()
        n_learned = self._check(images)
        uses_labels = labels is not None and self.pool_from
        indices = class_indices(labels, len(images))[1] if uses_labels else np.full(len(images), -1)
        if self.pool_from and self.selection == "supervised" and indices.max() < 1:
            raise InputError("supervised selection needs labels of at least two classes")
        rng = np.random.default_rng(team.seed(self.random_state))
        self.gain_ = gain_of(images)
        self.image_shape_ = [*images.shape[1:3], 3 if images.shape[3] == 4 else images.shape[3]]
        images = with_colours(images, self.image_shape_[2])
        self.first_filters_ = self.first_offsets_ = self.projection_ = self.mixing_ = NOTHING
        size = self.patch_size if self.layers == 1 else self._first_size
        self.contrast_ = contrast_gain(sample_patches(images, size, CONTRAST_PATCHES, rng) * np.float32(self.gain_))
        gain = self.gain_ * self.contrast_
        if self.layers == 2:
            few = _few(images, TWO_LAYER_PIXELS // 5, rng)
            first = FirstLayer.learn(few, self._first_size, self.threshold, gain, rng, team)
            self.first_filters_, self.first_offsets_, self.projection_ = first
        count = max(int(np.clip(PATCHES_PER_ATOM * n_learned, FEWEST_PATCHES, MOST_PATCHES)), 2 * n_learned)
        patches = self._patches(images, gain, count, rng)
        floor = WHITENING_FLOOR if self.layers == 1 else SECOND_FLOOR * patches[:20_000].var(0).mean() + 1e-6
        self.patch_mean_, self.whitening_ = whitening = Whitening.of(patches, floor)
        patches = whitening(patches)
        rounds = self.precision == "auto"
        self.radius_ = float(np.linalg.norm(patches[:10_000], axis=1).mean())
        self.atoms_ = learn_atoms(
            patches,
            n_learned,
            self.dictionary,
            self.n_nonzero,
            N_ROUNDS,
            rng=rng,
            team=team,
            eight_bit=rounds,
            device=self.device,
        )
        self.threshold_ = SECOND_THRESHOLD * float((patches[:2000] @ self.atoms_.T).std()) if self.layers == 2 else None
        if n_learned > self.n_atoms:
            self._select(images, indices, rng, team)
        elif self.metric:
            self.mixing_ = nystrom.square_root(self._on_sphere(patches[:20_000]).metric()).astype(np.float32)
        sample = self._pooler(gain)(images[np.sort(rng.permutation(len(images))[:SCALING_IMAGES])]).numpy(force=True)
        variance = sample.var(0)
        self.centre_ = sample.mean(0)
        self.scale_ = np.sqrt(variance + 0.01 * variance.mean() + np.float32(1e-12))
        return self

    def transform(self, images: Images | ArrayLike) -> np.ndarray:
        """Encode images.

        Args:
            images: (image, height, width[, colour]), of any size that holds the grid.

        Returns:
            (image, cell * code) float32 features.
        """
        images = as_pixels(images)
        check_is_fitted(self)
        advice = "transform them in batches, or use fewer atoms"
        check_memory(4 * len(images) * self.n_outputs, f"the features of {len(images):,} images", advice)
        out = np.empty((len(images), self.n_outputs), np.float32)
        encode = self.encoder(images)
        for rows in self._slices(len(images), "encoding"):
            out[rows] = encode(rows)
        return out

    def get_feature_names_out(self, input_features: object = None) -> np.ndarray:
        """Name the features.

        Args:
            input_features: Not used.

        Returns:
            (feature,) names such as cell0_atom7+.
        """
        check_is_fitted(self)
        cells = range(int(np.prod(self._pooling.grid)))
        sides = "+-" if self.two_sided else "+"
        names = [f"cell{cell}_atom{atom}{side}" for cell in cells for side in sides for atom in range(self.n_atoms)]
        return np.array(names, object)

    @property
    def n_outputs(self) -> int:
        """The number of features."""
        return int(np.prod(self._pooling.grid)) * self.n_atoms * (1 + self.two_sided)

    @property
    def codebook_(self) -> Codebook:
        """The last layer's. It reads contrast-normalised patches."""
        folded = Whitening(self.patch_mean_, self.whitening_).fold(self.atoms_)
        return self._in_precision(Codebook(*folded, self._threshold, self.two_sided))

    def encoder(self, images: Images | ArrayLike) -> Callable[[np.ndarray | slice], np.ndarray]:
        """Encode on demand, for more features than memory holds.

        Args:
            images: (image, height, width[, colour]). The scale of the pixels is judged once, on all of them.

        Returns:
            A function from indices of the images to their (image, feature) rows.
        """
        pixels = as_pixels(images)
        features = self._featuriser(self._gain(pixels))
        return lambda rows: features(pixels[rows]).numpy(force=True)

    @property
    def _threshold(self) -> float:
        return self.threshold if self.threshold_ is None else self.threshold_

    @property
    def _first_size(self) -> int:
        return max(2, self.patch_size // 2)

    @property
    def _pooling(self) -> Pooling:
        down, across = np.broadcast_to(self.grid, 2).tolist()
        size = self.patch_size if self.layers == 1 else SECOND_PATCH
        return Pooling(size, (down, across), self.pooling == "max", self.pooling in ("auto", "gaussian"))

    def _in_precision(self, book: Codebook) -> Codebook:
        return book.for_patches() if self.precision == "auto" else book

    def _slices(self, n_images: int, title: str) -> Iterator[slice]:
        # On the CPU a small batch reuses its memory, where a large one waits for fresh pages.
        n_cells = BATCH_CELLS // 4 if self.device == "cpu" else BATCH_CELLS
        step = int(np.clip(n_cells * self.n_atoms // (self.n_outputs * len(self.atoms_)), 16, 2048))
        is_shown = self.progress and Team.current().leads
        with tqdm(desc=title, total=n_images, unit="image", disable=not is_shown) as bar:
            for start in range(0, n_images, step):
                yield slice(start, start + step)
                bar.update(min(step, n_images - start))

    def _gain(self, images: np.ndarray) -> float:
        """A dark batch cannot show that it has 16 bits, so the training data's scale decides."""
        gain = gain_of(images)
        return self.contrast_ * (self.gain_ if gain == 1 and self.gain_ < 1 and images.dtype != np.uint8 else gain)

    def _mapper(self, gain: float) -> Callable[[np.ndarray], Tensor]:
        first = FirstLayer(self.first_filters_, self.first_offsets_, self.projection_)
        book = self._in_precision(Codebook(first.filters, first.offsets, self.threshold))

        def maps(images: np.ndarray) -> Tensor:
            parts = np.array_split(images, min(len(images), 1 + 32 * images[..., 0].size // BATCH_CELLS))
            return torch.cat([first.maps(part, book, self._first_size, self.device, gain) for part in parts])

        return maps

    def _patches(self, images: np.ndarray, gain: float, count: int, rng: np.random.Generator) -> np.ndarray:
        """Contrast-normalised (patch, value) inputs of the last layer."""
        if self.layers == 2:
            images = self._mapper(gain)(_few(images, min(TWO_LAYER_PIXELS, 50 * count), rng)).numpy(force=True)
            gain = 1
        return normalise_contrast(sample_patches(images, self._pooling.patch_size, count, rng) * np.float32(gain))

    def _pooler(self, gain: float) -> Callable[[np.ndarray], Tensor]:
        """From images to (image, cell, code) on the device."""
        book = self.codebook_
        maps = self._mapper(gain) if self.layers == 2 else None

        def pooled(images: np.ndarray) -> Tensor:
            self._check_size(images)
            images = with_colours(images, self.image_shape_[2])
            codes = pooled_on(self.device, maps(images) if maps else images, book, self._pooling, 1 if maps else gain)
            codes.pow_(self.power)
            return codes @ codes.new_tensor(self.mixing_) if self.mixing_.size else codes

        return pooled

    def _featuriser(self, gain: float) -> Callable[[np.ndarray], Tensor]:
        pooled = self._pooler(gain)
        centre, scale = torch.tensor(np.array([self.centre_, self.scale_]), device=self.device)
        return lambda images: pooled(images).sub_(centre).div_(scale).flatten(1)

    def _select(self, images: np.ndarray, indices: np.ndarray, rng: np.random.Generator, team: Team) -> None:
        method = self.selection if self.selection != "auto" else "supervised" if indices.max() > 0 else "greedy"
        candidates = np.flatnonzero(indices >= 0) if method == "supervised" else np.arange(len(images))
        rows = rng.permutation(candidates)[:SELECTION_IMAGES]
        rows = np.sort(rows[team.share(len(rows))])
        one_hot = (indices[rows, None] == np.arange(max(1, indices.max() + 1))).astype(np.float32)
        pooled = self._pooler(self.gain_ * self.contrast_)
        parts = self._slices(len(rows), "comparing atoms")
        batches = ((pooled(images[rows[part]]).numpy(force=True), one_hot[part]) for part in parts)
        moments = selection.Moments.of(batches, team)
        n_learned = len(self.atoms_)
        kept = selection.select(moments, n_learned, self.n_atoms, method)
        self.atoms_ = self.atoms_[kept]
        if self.metric:
            codes = np.r_[kept, kept + n_learned] if self.two_sided else kept
            columns = moments.correlation[:, codes]
            root = nystrom.square_root(nystrom.metric(columns, columns[codes]))
            self.mixing_ = (root / moments.deviation[codes, None]).astype(np.float32)

    def _on_sphere(self, whitened: np.ndarray) -> nystrom.Sample:
        atoms = np.r_[self.atoms_, -self.atoms_] if self.two_sided else self.atoms_
        points, landmarks = (nystrom.on_sphere(rows, self.radius_) for rows in (whitened, atoms))
        return nystrom.Sample(points, landmarks, self._threshold)

    def _check(self, images: np.ndarray) -> int:
        """Refuse what cannot work, and return how many atoms to learn."""
        check_choice("pooling", self.pooling, ("auto", "gaussian", "average", "max"))
        check_choice("precision", self.precision, PRECISIONS)
        check_choice("layers", self.layers, (1, 2))
        check_choice("selection", self.selection, ("auto", *selection.METHODS))
        for cells in self._pooling.grid:
            check_count("grid", cells)
        if not 0 < self.power <= 4:
            raise InputError(f"power must be above 0 and at most 4, not {self.power}")
        size = check_count("patch_size", self.patch_size)
        n_atoms = check_count("n_atoms", self.n_atoms)
        n_learned = n_atoms if self.pool_from is None else check_count("pool_from", self.pool_from, n_atoms)
        self._check_size(images)
        n_images, height, width, colours = images.shape
        if self.layers == 2:
            height = height // 2
            width = width // 2
            colours = N_COMPONENTS
            size = SECOND_PATCH
        n_patches = n_images * (height - size + 1) * (width - size + 1)
        check_dictionary(self, n_learned, n_patches, "patches", size**2 * colours)
        if n_learned > n_atoms or self.metric:
            n_codes = n_learned * (1 + self.two_sided)
            check_memory(40 * n_codes**2, f"the covariance of {n_learned:,} atoms", "use fewer")
        return n_learned

    def _check_size(self, images: np.ndarray) -> None:
        least = [self.layers * (self._pooling.patch_size + cells - 1) for cells in self._pooling.grid]
        if images.shape[1] < least[0] or images.shape[2] < least[1]:
            raise InputError(
                f"the images are {images.shape[1]} by {images.shape[2]} pixels, "
                f"but patches of {self.patch_size} in {self.layers} layer(s) on this grid "
                f"need {least[0]} by {least[1]}; enlarge them or use a smaller patch_size or grid"
            )

    def _check_restored(self) -> None:
        colours = self.image_shape_[2]
        first = self.first_filters_.shape, self.projection_.shape
        if self.layers == 2:
            count = len(self.first_offsets_)
            if first != ((self._first_size**2 * colours, count), (2 * count + 1, N_COMPONENTS)):
                raise ValueError("its first layer does not match its settings")
        width = self._pooling.patch_size**2 * (colours if self.layers == 1 else N_COMPONENTS)
        shapes = self.atoms_.shape, self.whitening_.shape, self.centre_.size
        if shapes != ((self.n_atoms, width), (width, width), self.n_outputs):
            raise ValueError("its atoms do not match its settings")


def kernel_sample(coder: ImageCoder, images: Images | ArrayLike, n_patches: int) -> nystrom.Sample:
    """Patches of the images as the points of a Nystrom approximation, with the coder's atoms as its landmarks."""
    pixels = as_pixels(images)
    rng = np.random.default_rng(0)
    patches = coder._patches(with_colours(pixels, coder.image_shape_[2]), coder._gain(pixels), n_patches, rng)
    return coder._on_sphere(Whitening(coder.patch_mean_, coder.whitening_)(patches))


def _few(images: np.ndarray, n_pixels: int, rng: np.random.Generator) -> np.ndarray:
    return images[rng.permutation(len(images))[: 1 + n_pixels // (images.shape[1] * images.shape[2])]]

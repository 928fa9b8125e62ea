"""Images to labels: a coder and a linear SVM, in memory or batch by batch."""

from dataclasses import KW_ONLY, dataclass
from typing import ClassVar, Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin, clone
from sklearn.utils.validation import check_is_fitted
from tqdm import tqdm

from coding import skinny
from coding.streaming import fit_streaming
from coding.team import Team
from mien.data.pixels import as_pixels
from mien.errors import free_memory
from mien.estimators.codes.image_coder import ImageCoder
from mien.estimators.codes.labels import accuracy, check_two_classes, class_indices, held_out_rows
from mien.estimators.codes.linear_svm import LinearSVM
from mien.estimators.stored import Stored
from mien.io.images import Images

STREAMING_PASSES = 4
# More features than this are kept as bytes, which is a quarter of the memory to hold and to read.
MOST_FLOATS = 2**25
# The penalty times the number of images, near what the SVM chooses for itself on CIFAR-10.
STREAMING_PENALTY = 300.0


@dataclass(repr=False, eq=False)
class ImageClassifier(ClassifierMixin, Stored):
    """An `ImageCoder` and a `LinearSVM` in one model. Images whose label is None still train the dictionary.

    Args:
        coder: The settings of the coder. The default is `ImageCoder()`.
        flips: Average the features of each image and its mirror, where a mirror keeps the class.
        streaming: Encode batches as training goes, so that memory does not grow with the data.
            "auto" does so when the features would not fit.

    Attributes:
        classes_: (class,) labels.
        coder_: The fitted `ImageCoder`.
        svm_: The fitted `LinearSVM`.
    """

    _kind = "image_classifier"
    _values = ("classes",)
    _parts: ClassVar[dict[str, type[Stored]]] = {"coder": ImageCoder, "svm": LinearSVM}

    coder: ImageCoder | None = None
    _: KW_ONLY
    flips: bool = False
    streaming: bool | str = "auto"

    def fit(self, images: Images | ArrayLike, labels: ArrayLike | None = None) -> Self:
        """Learn the atoms and the classifier.

        Args:
            images: (image, height, width[, colour]), or what `mien.read_images` returns, with its own labels.
            labels: (image,), with None for unknown.

        Returns:
            The classifier.
        """
        labels = getattr(images, "labels", ()) if labels is None else labels
        images = as_pixels(images)
        team = Team.current()
        classes, indices = class_indices(labels, len(images))
        check_two_classes(classes)
        self.coder_ = coder = clone(self.coder or ImageCoder()).fit(images, labels)
        sources = np.flatnonzero(indices >= 0)
        features_of = coder._featuriser(coder._gain(images))
        rng = np.random.default_rng(team.seed(coder.random_state))

        def encode(rows: np.ndarray) -> torch.Tensor:
            pixels = images[sources[rows]]
            features = features_of(pixels)
            return features.add_(features_of(pixels[:, :, ::-1])).div_(2) if self.flips else features

        on_cpu = coder.device == "cpu"
        n_cells = len(sources) * coder.n_outputs
        in_bytes = on_cpu and coder.precision == "auto" and n_cells > MOST_FLOATS
        room = free_memory() if on_cpu else torch.cuda.mem_get_info(coder.device)[0] if "cuda" in coder.device else 0
        too_large = team.total(np.array([int(n_cells * (1 if in_bytes else 4) > 0.7 * room)]))[0] > 0
        self.svm_ = LinearSVM(device=coder.device)
        if too_large if self.streaming == "auto" else self.streaming:
            held_out = held_out_rows(len(sources), 0.03, sources, rng)
            n_passes = max(STREAMING_PASSES, min(20, 30_000 // len(sources)))
            total = n_passes * int((~held_out).sum())
            with tqdm(desc="training", total=total, unit="image", disable=not (coder.progress and team.leads)) as bar:
                linear = fit_streaming(
                    encode,
                    indices[sources],
                    len(classes),
                    held_out,
                    penalty=min(0.05, STREAMING_PENALTY / len(sources)),
                    n_passes=n_passes,
                    rng=rng,
                    team=team,
                    advance=bar.update,
                )
            self.svm_._adopt(linear, classes)
        else:
            held_out = held_out_rows(len(sources), 0.2, sources, rng)
            mine = np.arange(len(sources))[team.share(len(sources))]
            # NumPy asks for huge pages, which makes so large an array quicker to fill and to read.
            shape = len(mine), coder.n_outputs
            if on_cpu:
                features = torch.from_numpy(np.empty(shape, np.int8 if in_bytes else np.float32))
            else:
                features = torch.empty(shape, device=coder.device)
            for part in coder._slices(len(mine), "encoding"):
                features[part] = skinny.to_bytes(encode(mine[part])) if in_bytes else encode(mine[part])
            self.svm_._fit_share(features, indices[sources[mine]], held_out[mine], classes, team)
        self.classes_ = classes
        return self

    def predict_proba(self, images: Images | ArrayLike) -> np.ndarray:
        """Give the chance of each label.

        Args:
            images: (image, height, width[, colour]).

        Returns:
            (image, class) probabilities, in the order of `classes_`.
        """
        check_is_fitted(self)
        images = as_pixels(images)
        coder = self.coder_
        views = [coder.encoder(images)]
        if self.flips:
            views.append(coder.encoder(images[:, :, ::-1]))
        batches = (
            sum(encode(rows) for encode in views) / len(views) for rows in coder._slices(len(images), "encoding")
        )
        return np.concatenate([self.svm_.predict_proba(features) for features in batches])

    def predict(self, images: Images | ArrayLike) -> np.ndarray:
        """Label images.

        Args:
            images: (image, height, width[, colour]).

        Returns:
            (image,) labels.
        """
        best = self.predict_proba(images).argmax(1)
        return self.classes_[best]

    def score(self, images: Images | ArrayLike, labels: ArrayLike | None = None) -> float:
        """Judge the classifier.

        Args:
            images, labels: As in `fit`.

        Returns:
            The share of the labelled images that it gets right.
        """
        return accuracy(self.predict(images), getattr(images, "labels", ()) if labels is None else labels)

    def _check_restored(self) -> None:
        self.coder = clone(self.coder_)

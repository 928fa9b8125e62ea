"""Images to labels: a coder and a linear SVM, in memory or batch by batch."""

from typing import Any, ClassVar, Self

import numpy as np
import torch
from sklearn.base import ClassifierMixin, clone
from sklearn.utils.validation import check_is_fitted
from tqdm import tqdm

from coding.streaming import fit_streaming
from coding.team import Team
from mien.data.pixels import as_pixels
from mien.errors import free_memory
from mien.estimators.image_coder import ImageCoder
from mien.estimators.labels import accuracy, check_two_classes, class_indices, held_out_rows
from mien.estimators.linear_svm import LinearSVM
from mien.estimators.stored import Stored

STREAMING_PASSES = 4
# The penalty times the number of images, near what the SVM chooses for itself on CIFAR-10.
STREAMING_PENALTY = 300.0


class ImageClassifier(ClassifierMixin, Stored):
    """An `ImageCoder` and a `LinearSVM` in one model. Images whose label is None still train the dictionary.

    Args:
        flips: Also learn from each image's mirror, and average over both when predicting.
        streaming: Encode batches as training goes, so that memory does not grow with the data.
            "auto" does so when the features would not fit.
    """

    _kind, _values = "image_classifier", ("classes",)
    _parts: ClassVar[dict[str, type[Stored]]] = {"coder": ImageCoder, "svm": LinearSVM}

    def __init__(self, coder: ImageCoder | None = None, *, flips: bool = False, streaming: bool | str = "auto") -> None:
        self.coder, self.flips, self.streaming = coder, flips, streaming

    def fit(self, images: Any, labels: Any = None) -> Self:
        """`images` is an array, or what `mien.read_images` returns, which brings its own labels."""
        labels = getattr(images, "labels", ()) if labels is None else labels
        images = as_pixels(images)
        team = Team.current()
        classes, indices = class_indices(labels, len(images))
        check_two_classes(classes)
        self.coder_ = coder = clone(self.coder or ImageCoder()).fit(images, labels)
        # With flips, row 2i is image i and row 2i + 1 its mirror.
        sources, gain = np.flatnonzero(indices >= 0).repeat(1 + self.flips), coder._gain(images)
        rng = np.random.default_rng(team.seed(coder.random_state))

        def encode(rows: np.ndarray) -> np.ndarray:
            pixels = images[sources[rows]]
            return coder._features(
                np.where((rows % 2 == 1)[:, None, None, None], pixels[:, :, ::-1], pixels) if self.flips else pixels,
                gain,
            )

        too_large = team.total(np.array([int(4 * len(sources) * coder.n_outputs > 0.7 * free_memory())]))[0] > 0
        self.svm_ = LinearSVM(device=coder.device)
        if too_large if self.streaming == "auto" else self.streaming:
            held_out = held_out_rows(len(sources), 0.03, sources, rng)
            n_passes = max(STREAMING_PASSES, min(20, 30_000 // len(sources)))
            with tqdm(
                desc="training",
                total=n_passes * int((~held_out).sum()),
                unit="image",
                disable=not (coder.progress and team.leads),
            ) as bar:
                linear = fit_streaming(
                    lambda rows: torch.as_tensor(encode(rows), device=coder.device),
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
            features = np.empty((len(mine), coder.n_outputs), np.float32)
            for part in coder._slices(len(mine), "encoding"):
                features[part] = encode(mine[part])
            self.svm_._fit_share(features, indices[sources[mine]], held_out[mine], classes, team)
        self.classes_ = classes
        return self

    def predict_proba(self, images: Any) -> np.ndarray:
        """(image, class), in the order of `classes_`."""
        check_is_fitted(self)
        images, coder = as_pixels(images), self.coder_
        views = [coder.encoder(view) for view in (images, images[:, :, ::-1])[: 1 + self.flips]]
        return np.concatenate(
            [
                self.svm_.predict_proba(sum(encode(rows) for encode in views) / len(views))
                for rows in coder._slices(len(images), "encoding")
            ]
        )

    def predict(self, images: Any) -> np.ndarray:
        best = self.predict_proba(images).argmax(1)
        return self.classes_[best]

    def score(self, images: Any, labels: Any = None) -> float:
        """The accuracy on the images that have a label."""
        return accuracy(self.predict(images), getattr(images, "labels", ()) if labels is None else labels)

    def _check_restored(self) -> None:
        self.coder = clone(self.coder_)

"""How many atoms are enough, and how well a dictionary stands in for the whole kernel."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import clone

from coding import nystrom
from coding.gp import GPClassifier
from mien.data.randomness import Seed, numpy_generator
from mien.data.sequences import Sequences
from mien.errors import InputError
from mien.estimators.codes.image_classifier import ImageClassifier
from mien.estimators.codes.image_coder import ImageCoder, kernel_sample
from mien.estimators.codes.labels import held_out_rows
from mien.estimators.codes.series_classifier import SeriesClassifier
from mien.estimators.codes.series_coder import SeriesCoder
from mien.estimators.codes.speech_classifier import SpeechClassifier
from mien.io.images import Images
from mien.io.inference_data import inference_data
from mien.io.speech import Speech


def accuracy_curve(
    data: Images | Speech | Sequences,
    sizes: Sequence[int] = (100, 200, 400),
    beyond: Sequence[int] = (800, 1600, 3200),
    *,
    model: ImageClassifier | SpeechClassifier | SeriesClassifier | None = None,
    random_state: Seed = 0,
) -> pd.DataFrame:
    """Find how many atoms are enough.

    Args:
        data: Labelled images, speech or series. A fifth is held out.
        sizes: The numbers of atoms to measure.
        beyond: Those to extrapolate to, from the three smallest.
        model: An unfitted `ImageClassifier`, `SpeechClassifier` or `SeriesClassifier` whose other settings to use.
        random_state: The same seed gives the same result.

    Returns:
        A row for each size, with the columns "accuracy" and "extrapolated".
    """
    if len(set(sizes)) < 2:
        raise InputError("a curve needs at least two different sizes")
    speakers = data.speakers if isinstance(data, Speech) and isinstance(data.labels[0], np.ndarray) else []
    held_out = held_out_rows(
        len(data.ids), 0.2, np.array(speakers) if len(set(speakers)) >= 5 else None, numpy_generator(random_state)
    )
    if not held_out.any():
        raise InputError("a curve needs at least five images, clips or series")
    if model is None and isinstance(data, Sequences):
        model = SeriesClassifier(SeriesCoder(random_state=random_state))
    elif model is None:
        for_images = ImageClassifier(ImageCoder(random_state=random_state))
        model = SpeechClassifier(random_state=random_state) if isinstance(data, Speech) else for_images
    name = "n_atoms" if isinstance(data, Speech) else "coder__n_atoms"
    training = data[~held_out]
    test = data[held_out]
    measured = pd.Series(
        {size: clone(model).set_params(**{name: size}).fit(training).score(test) for size in sorted(set(sizes))}
    )
    curve = pd.DataFrame({"accuracy": measured}, index=pd.Index(sorted({*sizes, *beyond}), name="atoms"))
    return curve.assign(extrapolated=nystrom.extrapolate(measured.index[:3], measured.iloc[:3], curve.index).clip(0, 1))


def kernel_error(coder: ImageCoder, images: Images | ArrayLike, n_patches: int = 2000) -> nystrom.Errors:
    """Measure the Nystrom errors, with the coder's atoms as landmarks.

    Args:
        coder: A fitted image coder.
        images: (image, height, width[, colour]) to draw patches from.
        n_patches: How many.

    Returns:
        The relative errors of C and K, and the bound on the second.
    """
    return nystrom.errors(*kernel_sample(coder, images, n_patches))


def nystrom_metric(coder: ImageCoder, images: Images | ArrayLike) -> np.ndarray:
    """Find the metric that plain coding leaves out.

    Args:
        coder: A fitted image coder.
        images: (image, height, width[, colour]) to draw patches from.

    Returns:
        (code, code) Lambda.
    """
    return kernel_sample(coder, images, 10_000).metric()


def gp_to_arviz(classifier: GPClassifier, rows: np.ndarray, n_draws: int = 200) -> Any:
    """Export the posterior of a GP classifier.

    Args:
        classifier: A fitted GP classifier.
        rows: (row, input) values.
        n_draws: How many joint draws.

    Returns:
        (draw, row, class) logits, as the installed ArviZ holds a posterior.
    """
    groups = {"posterior": {"logit": classifier.latent_draws(rows, n_draws)[None]}}
    return inference_data(groups, {"class": list(map(str, classifier.classes_))}, {"logit": ["row", "class"]})

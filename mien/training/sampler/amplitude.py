"""Giving free runs the data's range of motion.

A state of the hidden units stands for many real frames and emits their mean, so a free run moves less than
the data does. Speech synthesis makes up for the same loss by matching each channel's variance.
"""

import numpy as np
import torch

from mien.data.gaps import interpolated
from mien.data.windows import Corpus, label_runs, tiles_by_label
from mien.fitted import Fitted
from mien.prediction import generation
from ppl_models.emissions import RealEmission

N_CHAINS, N_FRAMES = 4, 600
LARGEST_GAIN = 1.6
# Range that is lacking in slow changes of posture must not be made up by a much faster gait.
LARGEST_SPEED = 1.1


@torch.no_grad()
def restore_range(fitted: Fitted, corpus: Corpus, seed: int) -> None:
    """Scale what the units add to each channel in each style, and keep its mean.

    The model is damped and not coupled. Every frame of `corpus` has a label.
    """
    model, n_classes = fitted.pair.model, fitted.pair.shape.n_classes
    emission = model.emission
    assert isinstance(emission, RealEmission)
    spans = tiles_by_label(corpus, np.concatenate(label_runs(corpus, corpus.whole())), 1024, 30_000)
    spans = spans[spans[:, 2] - spans[:, 1] > 1]
    labels = np.array([corpus.frame_labels(*span)[0] for span in spans], np.int64)
    weights, bias = emission.location.links["units"].get_parameter("weight"), emission.location.bias
    per_level = (1 - emission.dynamics.coefficients.sum(0)) / emission.dynamics.scale[-1]
    for label in np.unique(labels):
        own, entry = spans[labels == label], 1 + label if n_classes else 0
        batch = corpus.batch(model, own)
        sides = batch.side.expand(*batch.mask.shape, -1)[batch.mask]
        side = sides[torch.arange(N_CHAINS * N_FRAMES) % len(sides)].view(N_CHAINS, N_FRAMES, -1)
        # The units do not read frames, so both runs have the same ones and differ by the noise alone.
        calm, noisy = (
            generation.frames_from_scratch(fitted, side, temperature, torch.Generator().manual_seed(seed))
            for temperature in (0.0, generation.DAMPED_TEMPERATURE)
        )
        real = [interpolated(corpus.values(*span)) for span in own]
        wanted = _variances(real) * np.array([[1], [LARGEST_SPEED**2]]) - _variances(list(noisy - calm))
        gains = np.sqrt((wanted / (_variances(list(calm)) + 1e-12)).min(0).clip(1, LARGEST_GAIN**2))
        more = emission.tensor(gains - 1)
        from_units = emission.tensor(calm.mean((0, 1))) * per_level - side.mean((0, 1)) @ bias
        weights[entry] += more[:, None] * torch.tensordot(side.mean((0, 1)), weights, 1)
        bias[entry] -= more * from_units


def _variances(clips: list[np.ndarray]) -> np.ndarray:
    """(2, channel): of the frames, and of their steps, within a clip."""
    each = [[clip.var(0), np.diff(clip, axis=0).var(0)] for clip in clips]
    return np.average(each, 0, list(map(len, clips)))

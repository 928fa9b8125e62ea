"""A linear classifier trained on batches that are encoded as they are needed."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from coding.conditioning import Conditioner
from coding.svm import SAMPLE_CELLS, Linear, calibrate
from coding.team import Team

BATCH = 1024
RANK = 512
LEARNING_RATE = 0.02
MOMENTUM = 0.9


def fit_streaming(
    encode: Callable[[np.ndarray], Tensor],
    labels: np.ndarray,
    n_classes: int,
    held_out: np.ndarray,
    *,
    penalty: float,
    n_passes: int,
    rng: np.random.Generator,
    softmax: bool = False,
    team: Team | None = None,
    advance: Callable[[int], object] = lambda n_rows: None,
) -> Linear:
    """Preconditioned Adam on the squared hinge, or on the log-loss of a `softmax`, with a step that falls to zero.

    `encode` gives the features of the rows with these indices. Rows labelled -1 are not used, and
    `held_out` ones only calibrate. Every process of a `team` passes the same arguments.
    """
    team = team or Team()
    training, spare = (np.flatnonzero((labels >= 0) & (held_out == side)).astype(np.int32) for side in (False, True))

    def mine(rows: np.ndarray) -> np.ndarray:
        return np.sort(rows[team.share(len(rows))])

    width = encode(training[:1]).shape[1]
    sample = rng.choice(training, min(len(training), 8000, max(400, SAMPLE_CELLS // width)), replace=False)
    conditioner = Conditioner(encode(mine(sample)), RANK, team)
    # Adam works on whitened weights: the true ones are conditioned(white).
    white = conditioner.mean.new_zeros(width + 1, n_classes)
    class_sizes = np.bincount(labels[training], minlength=n_classes) + 1.0
    white[-1] = white.new_tensor(np.log(class_sizes)) if softmax else -1 + 2 / n_classes
    optimiser = torch.optim.Adam([white], betas=(MOMENTUM, 0.99), fused=True)

    def conditioned(matrix: Tensor) -> Tensor:
        return conditioner(matrix, penalty * n_classes, 0.5)

    def current() -> tuple[Tensor, Tensor]:
        weights = conditioned(white[:-1])
        return weights, white[-1] - conditioner.mean @ weights

    n_batches = -(-len(training) // min(BATCH, max(32, len(training) // 40)))
    for step in range(n_passes * n_batches):
        if not step % n_batches:
            batches = np.array_split(rng.permutation(training), n_batches)
        rows = mine(batches[step % n_batches])
        size = len(batches[step % n_batches])
        features = encode(rows)
        weights, bias = current()
        scores = torch.addmm(bias, features, weights)
        targets = functional.one_hot(torch.as_tensor(labels[rows]).long(), n_classes).to(scores)
        signs = 2 * targets - 1
        pulls = (scores.softmax(1) - targets if softmax else -2 * signs * (1 - signs * scores).relu()) / size
        gradient = team.total(torch.cat([features.T @ pulls, pulls.sum(0, keepdim=True)]))
        gradient[:-1] = conditioned(gradient[:-1] - conditioner.mean[:, None] * gradient[-1] + 2 * penalty * weights)
        white.grad = gradient
        slowing = min(1, (2000 / width) ** 0.5, (1000 / (n_passes * n_batches)) ** 0.5)
        peak = LEARNING_RATE * (1 if softmax else 0.2) * slowing
        optimiser.param_groups[0]["lr"] = peak * min((step + 1) / 10, 1 - step / (n_passes * n_batches))
        optimiser.step()
        advance(size)
    weights, bias = current()
    sharpness = 1.0 if softmax else 3.0
    if len(spare) >= team.size:
        rows = mine(rng.permutation(spare)[: len(sample)])
        truth = torch.as_tensor(labels[rows], device=bias.device).long()
        _, sharpness = calibrate(encode(rows) @ weights + bias, truth, team)
    return Linear(weights.numpy(force=True), bias.numpy(force=True), penalty, sharpness)

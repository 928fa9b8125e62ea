"""One-vs-all squared hinge in float32: the mean loss plus penalty * |w|^2, with a free bias."""

from collections import deque
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from coding import skinny
from coding.conditioning import Conditioner
from coding.team import Team

MEMORY = 12
SAMPLE_CELLS = 2**26
# Few rows are inside the margin, so the loss curves less than the covariance says.
ACTIVE_SHARE = 0.2


class Linear(NamedTuple):
    weights: np.ndarray
    """(feature, class)"""
    bias: np.ndarray
    penalty: float
    sharpness: float
    """What scores are multiplied by before a softmax, to give calibrated probabilities."""


class Solver:
    """Preconditioned L-BFGS for all classes side by side, with exact line searches.

    An iteration reads the features twice and never copies them; they may be bytes.
    Each process of a team holds its own rows.
    """

    def __init__(self, features: Tensor, labels: Tensor, n_classes: int, team: Team) -> None:
        self.features, self.team = features, team
        stride = 1 + max(features.numel() // SAMPLE_CELLS, len(features) // 8000)
        self.conditioner = Conditioner(features[::stride], 400, team)
        self.signs = 2 * functional.one_hot(labels, n_classes).to(self.conditioner.mean) - 1
        # The last row is the bias, for centred features.
        self.weights = self.signs.new_zeros(features.shape[1] + 1, n_classes)
        self.scores = torch.zeros_like(self.signs)

    def solve(self, penalty: float, used: Tensor, tolerance: float, max_iterations: int = 1000) -> None:
        """Go on from the current weights, on the rows where `used` is true."""
        shares = (used / self.team.total(used.sum())).to(self.signs)[:, None]
        pairs: deque[tuple[Tensor, Tensor, Tensor]] = deque(maxlen=MEMORY)
        gradient, objective = self._gradient(penalty, shares)
        objectives = [objective]
        for _ in range(max_iterations):
            direction = -self._curved(gradient, pairs, penalty)
            shift = direction[-1] - self.conditioner.mean @ direction[:-1]
            moved = skinny.times(self.features, direction[:-1]) + shift
            step = self._line_search(direction, moved, penalty, shares)
            self.weights += step * direction
            self.scores += step * moved
            before = gradient
            gradient, objective = self._gradient(penalty, shares)
            curvature = (step * direction * (gradient - before)).sum(0)
            pairs.append((step * direction, gradient - before, torch.where(curvature > 1e-20, 1 / curvature, 0)))
            objectives.append(objective)
            if len(objectives) > 4 and objectives[-5] - objective <= tolerance * objective:
                break

    def _gradient(self, penalty: float, shares: Tensor) -> tuple[Tensor, float]:
        slack = (1 - self.signs * self.scores).relu_()
        pulls = -2 * shares * self.signs * slack
        loss = (shares * slack**2).sum(0, keepdim=True)
        by_feature = skinny.transposed_times(self.features, pulls)
        totals = self.team.total(torch.cat([by_feature, pulls.sum(0, keepdim=True), loss]))
        gradient = totals[:-1]
        weights = self.weights[:-1]
        gradient[:-1] += 2 * penalty * weights - self.conditioner.mean[:, None] * gradient[-1]
        return gradient, float(totals[-1].sum() + penalty * weights.square().sum())

    def _curved(self, gradient: Tensor, pairs: deque[tuple[Tensor, Tensor, Tensor]], penalty: float) -> Tensor:
        """The two-loop recursion."""

        def conditioned(vector: Tensor) -> Tensor:
            return torch.cat([self.conditioner(vector[:-1], penalty / ACTIVE_SHARE), vector[-1:]])

        amounts = []
        for step, change, inverse in reversed(pairs):
            amounts.append(inverse * (step * gradient).sum(0))
            gradient = gradient - amounts[-1] * change
        gradient = conditioned(gradient)
        if pairs:
            _, change, inverse = pairs[-1]
            size = inverse * (change * conditioned(change)).sum(0)
            gradient = gradient / torch.where(size > 0, size, 1)
        for step, change, inverse in pairs:
            gradient = gradient + (amounts.pop() - inverse * (change * gradient).sum(0)) * step
        return gradient

    def _line_search(self, direction: Tensor, moved: Tensor, penalty: float, shares: Tensor) -> Tensor:
        """Newton's method on each class's piecewise quadratic."""
        slack = 1 - self.signs * self.scores
        rate = self.signs * moved
        pull = penalty * (self.weights * direction)[:-1].sum(0)
        stiffness = penalty * direction[:-1].square().sum(0)
        step = torch.zeros_like(pull)
        for _ in range(4):
            active = (slack > step * rate) * shares * rate
            top, bottom = self.team.total(torch.stack([(active * slack).sum(0), (active * rate).sum(0)]))
            step = (top - pull) / (bottom + stiffness).clamp(min=1e-30)
        return step


def fit_svm(
    features: Tensor,
    labels: Tensor,
    n_classes: int,
    held_out: Tensor,
    penalty: float | None = None,
    tolerance: float = 1e-4,
    team: Team | None = None,
) -> Linear:
    """Choose the penalty (unless given) and the sharpness on the `held_out` rows, then train on all."""
    team = team or Team()
    solver = Solver(features, labels, n_classes, team)
    sharpness = 3.0
    # For standardised features the best penalty is within a few steps below this.
    n_rows = float(team.total(held_out.new_tensor(len(labels), dtype=torch.long)))
    start = float(solver.conditioner.spectrum.sum() / features.shape[1]) * 8000 / n_rows
    # A large dictionary says much the same many times over, which weakens a given penalty.
    start *= 3.0 ** np.ceil(np.log(max(1, features.shape[1] / 8000)) / np.log(3))
    chosen = penalty or start / 30 or 1.0
    best = np.inf
    weights = None
    if team.total(held_out.sum()) and start > 0:
        for candidate in [penalty] if penalty else start * 3.0 ** -np.arange(12):
            solver.solve(float(candidate), ~held_out, 3e-3)
            loss, its_sharpness = calibrate(solver.scores[held_out], labels[held_out], team)
            if loss > best * 0.998:
                break
            chosen = float(candidate)
            best = loss
            sharpness = its_sharpness
            weights = (solver.weights.clone(), solver.scores.clone())
        solver.weights, solver.scores = weights or (solver.weights, solver.scores)
    solver.solve(chosen, torch.ones_like(held_out), tolerance)
    bias = solver.weights[-1] - solver.conditioner.mean @ solver.weights[:-1]
    return Linear(solver.weights[:-1].numpy(force=True), bias.numpy(force=True), chosen, sharpness)


def calibrate(scores: Tensor, labels: Tensor, team: Team) -> tuple[float, float]:
    """The least log-loss of a softmax of sharpness * scores, and that sharpness."""
    count = int(team.total(labels.new_tensor(len(labels))))
    candidates = np.geomspace(0.3, 30, 60)
    losses = [
        functional.cross_entropy(float(c) * scores, labels, reduction="sum", label_smoothing=1 / (count + 2))
        for c in candidates
    ]
    loss, index = team.total(torch.stack(losses)).min(0)
    return float(loss) / count, float(candidates[int(index)])

"""The linear autoregression that a Gaussian model starts from, chosen by cross-validation."""

from typing import NamedTuple

import numpy as np

from mien.data.gaps import interpolated
from mien.linear.smoothing import history_of, smooth

N_FOLDS = 4
PENALTIES = 10.0 ** np.arange(-2.5, 4.1, 0.5)
SLACK = 1.03
SCALE_FLOOR = 1e-3


class Autoregression(NamedTuple):
    """The arrays of `ppl_models.dynamics.LinearDynamics`."""

    coefficients: np.ndarray
    intercept: np.ndarray
    scale: np.ndarray
    whitening: np.ndarray

    @property
    def order(self) -> int:
        return len(self.scale) - 1


def fit_ridge(pieces: list[np.ndarray], orders: list[int], rng: np.random.Generator) -> Autoregression:
    """The best of `orders` on standardised (time, channel) pieces.

    Gaps are handled by stochastic EM: draw them from their exact posterior and refit. Filling them
    with any single best guess would bias the coefficients.
    """
    filled = [interpolated(piece) for piece in pieces]
    fit = _fit_complete(filled, [min(max(orders), 3)], None)
    if any(np.isnan(piece).any() for piece in pieces):
        for _ in range(5):
            filled = [_draw_gaps(piece, fit, rng) for piece in pieces]
            fit = _fit_complete(filled, [fit.order], None)
    robust = _fit_complete(filled, orders, fit)
    # The robust fit is better on calm frames and the plain one after a jolt. Their mean beats both.
    plain = _fit_complete(filled, [robust.order], None)
    return robust._replace(
        coefficients=(robust.coefficients + plain.coefficients) / 2, intercept=(robust.intercept + plain.intercept) / 2
    )


def fit_nothing(pieces: list[np.ndarray], order: int) -> Autoregression:
    """A prediction of zero, and the size of what it leaves."""
    width = pieces[0].shape[1]
    filled = [interpolated(piece) for piece in pieces]
    errors = np.concatenate([piece[1:] if len(piece) > 1 else piece for piece in filled])
    coefficients = np.zeros((order * width, width))
    return _with_errors(filled, coefficients, np.zeros(width), errors.T @ errors / len(errors), len(errors))


def _draw_gaps(piece: np.ndarray, fit: Autoregression, rng: np.random.Generator) -> np.ndarray:
    by_history = np.median(fit.scale[-1] / fit.scale, axis=1)
    weights = np.ones(piece.shape) * by_history[np.minimum(np.arange(len(piece)), fit.order), None]
    transform = fit.whitening / fit.scale[-1]
    return smooth(piece, np.isnan(piece), fit.coefficients, fit.intercept, transform, weights, rng=rng)


def _trust(piece: np.ndarray, pilot: Autoregression) -> np.ndarray:
    """Student-t weights of the frames, so that a few jolts do not set the coefficients."""
    errors = (piece - history_of(piece, pilot.order) @ pilot.coefficients - pilot.intercept) / pilot.scale[-1]
    freedom = 6 + piece.shape[1] / 2
    return (freedom + piece.shape[1]) / (freedom + (errors**2).sum(1))


def _fit_complete(pieces: list[np.ndarray], orders: list[int], pilot: Autoregression | None) -> Autoregression:
    """Coefficients come from frames weighted by their errors under `pilot`. Held-out errors are not weighted."""
    width = pieces[0].shape[1]
    longest = max(orders)
    plain = _fold_roots(pieces, longest, None)
    weighted = _fold_roots(pieces, longest, pilot) if pilot else plain
    n_rows = sum(len(piece) - 1 for piece in pieces)
    if n_rows < 2 * N_FOLDS:
        return fit_nothing(pieces, min(orders))
    others = [np.concatenate(weighted[:fold] + weighted[fold + 1 :]) for fold in range(N_FOLDS)]
    best: tuple[float, int, np.ndarray, np.ndarray] | None = None
    for order in sorted(orders):
        paths = [RidgePath(rest, order, width) for rest in others]
        errors = np.sum([path.squared_errors(held) for path, held in zip(paths, plain)], 0).clip(1e-12)
        # Each channel takes its strongest penalty that is nearly the best: weak ones extrapolate badly.
        choice = np.where(errors <= SLACK * errors.min(0), np.tile(PENALTIES, 2)[:, None] / errors**0.01, 0).argmax(0)
        loss = np.log(errors[choice, np.arange(width)]).mean()
        if best is not None and loss > best[0] + 0.02:
            break
        if best is None or loss < best[0] - 0.005:
            best = (loss, order, choice, np.concatenate([p.errors(held, choice) for p, held in zip(paths, plain)]))
    assert best is not None
    _, order, choice, left = best
    slopes, intercept = RidgePath(np.concatenate(weighted), order, width).solution(choice)
    return _with_errors(pieces, slopes, intercept, left.T @ left / n_rows, n_rows)


def _fold_roots(pieces: list[np.ndarray], order: int, pilot: Autoregression | None) -> list[np.ndarray]:
    """Rows of [history, frame, 1] in each fold, or fewer rows with the same second moments.

    A fold is the same stretch of every long piece.
    """
    folds: list[list[np.ndarray]] = [[] for _ in range(N_FOLDS)]
    for index, piece in enumerate(pieces):
        rows = np.c_[history_of(piece, order), piece, np.ones(len(piece))]
        rows *= np.sqrt(_trust(piece, pilot))[:, None] if pilot else 1
        for fold, part in enumerate(np.array_split(rows[1:], N_FOLDS)):
            folds[(fold + index) % N_FOLDS if len(piece) < 40 else fold].append(part)
    return [_root(np.concatenate(parts)) for parts in folds]


def _root(rows: np.ndarray) -> np.ndarray:
    if len(rows) <= rows.shape[1]:
        return rows
    spectrum, basis = np.linalg.eigh(rows.T @ rows)
    return (basis * np.sqrt(spectrum.clip(0))).T


class RidgePath:
    """The ridge regressions of a frame on its history, for every penalty, from one decomposition.

    The first half of the candidates shrink towards zero. The second shrink towards each channel's
    autoregression on itself alone, which needs far less data than the full one.
    """

    def __init__(self, rows: np.ndarray, order: int, width: int) -> None:
        self.width = width
        self.size = (order + 1) * width + 1
        ones = rows[:, -1]
        self.mean = ones @ rows[:, -self.size : -1] / max(ones @ ones, 1)
        inputs, targets = self._centred(rows)
        lags = inputs.reshape(len(inputs), order, width)
        grams = np.einsum("nam,nbm->mab", lags, lags) + 1e-2 * np.eye(order)
        self.own = np.linalg.solve(grams, np.einsum("nam,nm->ma", lags, targets)[..., None])[..., 0].T
        # The smaller of the two Gram matrices keeps the cost low when channels outnumber frames.
        if len(inputs) >= inputs.shape[1]:
            spectrum, self.basis = np.linalg.eigh(inputs.T @ inputs)
            along = inputs @ self.basis
        else:
            spectrum, along = np.linalg.eigh(inputs @ inputs.T)
            self.basis = inputs.T @ along
        self.pulls = np.stack([along.T @ left for left in self._left(inputs, targets)])
        self.gains = 1 / (spectrum.clip(0) + PENALTIES[:, None])

    def _centred(self, rows: np.ndarray) -> list[np.ndarray]:
        return np.split(rows[:, -self.size : -1] - np.outer(rows[:, -1], self.mean), [-self.width], 1)

    def _left(self, inputs: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """What each of the two starts leaves of the targets."""
        return targets, targets - (inputs.reshape(len(inputs), *self.own.shape) * self.own).sum(1)

    def squared_errors(self, rows: np.ndarray) -> np.ndarray:
        """(candidate, channel) sums over these rows."""
        inputs, targets = self._centred(rows)
        along = inputs @ self.basis
        starts = zip(self._left(inputs, targets), self.pulls)
        return np.array([((left - along * gain @ pull) ** 2).sum(0) for left, pull in starts for gain in self.gains])

    def solution(self, choice: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The (order * channel, channel) slopes and the intercept, given a candidate for each channel."""
        start, penalty = np.divmod(choice, len(PENALTIES))
        slopes = self.basis @ self._pulled(start, penalty)
        slopes += np.concatenate([np.diag(taps) for taps in self.own * start])
        return slopes, self.mean[-self.width :] - self.mean[: -self.width] @ slopes

    def errors(self, rows: np.ndarray, choice: np.ndarray) -> np.ndarray:
        inputs, targets = self._centred(rows)
        start, penalty = np.divmod(choice, len(PENALTIES))
        return np.choose(start, self._left(inputs, targets)) - inputs @ self.basis @ self._pulled(start, penalty)

    def _pulled(self, start: np.ndarray, penalty: np.ndarray) -> np.ndarray:
        return (self.pulls[start, :, np.arange(self.width)] * self.gains[penalty]).T


def _with_errors(
    pieces: list[np.ndarray], coefficients: np.ndarray, intercept: np.ndarray, covariance: np.ndarray, n_rows: float
) -> Autoregression:
    width = len(intercept)
    order = len(coefficients) // width
    steady = np.sqrt(covariance.diagonal().clip(SCALE_FLOOR**2))
    shrinkage = min(1.0, 1e-3 + 0.5 * width / n_rows)
    correlation = (1 - shrinkage) * covariance / np.outer(steady, steady)
    np.fill_diagonal(correlation, 1)
    # Errors near a sequence's start are measured by pretending that it starts at many places.
    stride = max(1, sum(map(len, pieces)) // 300)
    starts = [piece[at : at + order] for piece in pieces for at in range(0, len(piece) - order + 1, stride)]
    scale = np.tile(steady, (order + 1, 1))
    if starts:
        histories = np.concatenate([history_of(start, order) for start in starts])
        errors = np.array(starts) - (histories @ coefficients + intercept).reshape(len(starts), order, width)
        scale[:-1] = np.maximum(np.sqrt((errors**2).mean(0)), steady)
    whitening = correlation if shrinkage == 1 else np.tril(np.linalg.inv(np.linalg.cholesky(correlation)))
    return Autoregression(coefficients, intercept, scale, whitening)

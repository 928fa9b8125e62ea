"""The linear autoregression that a Gaussian model starts from, chosen by cross-validation."""

from typing import NamedTuple

import numpy as np

from mien.inference.smoothing import history_of, smooth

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


def fit_filter(pieces: list[np.ndarray], order: int, poles: tuple[float, ...]) -> Autoregression:
    """A fixed low-pass filter with these poles on each channel, and the size of what it leaves."""
    width = pieces[0].shape[1]
    taps = np.zeros(order)
    taps[: len(poles)] = -np.atleast_1d(np.poly(poles[:order]))[1:]
    coefficients = np.kron(taps[::-1, None], np.eye(width))
    filled = [interpolated(piece) for piece in pieces]
    errors = np.concatenate([(piece - history_of(piece, order) @ coefficients)[len(piece) > 1 :] for piece in filled])
    return _with_errors(filled, coefficients, np.zeros(width), errors.T @ errors / len(errors), len(errors))


def interpolated(values: np.ndarray) -> np.ndarray:
    """Gaps filled along time, and with zero in a channel that is never seen."""
    values, time = values.astype(np.float64), np.arange(len(values))
    for channel in values.T:
        gaps = np.isnan(channel)
        if gaps.any():
            channel[gaps] = 0 if gaps.all() else np.interp(time[gaps], time[~gaps], channel[~gaps])
    return values


def _draw_gaps(piece: np.ndarray, fit: Autoregression, rng: np.random.Generator) -> np.ndarray:
    weights = (
        np.ones(piece.shape)
        * np.median(fit.scale[-1] / fit.scale, axis=1)[np.minimum(np.arange(len(piece)), fit.order), None]
    )
    return smooth(
        piece, np.isnan(piece), fit.coefficients, fit.intercept, fit.whitening / fit.scale[-1], weights, rng=rng
    )


def _trust(piece: np.ndarray, pilot: Autoregression) -> np.ndarray:
    """Student-t weights of the frames, so that a few jolts do not set the coefficients."""
    errors = (piece - history_of(piece, pilot.order) @ pilot.coefficients - pilot.intercept) / pilot.scale[-1]
    freedom = 6 + piece.shape[1] / 2
    return (freedom + piece.shape[1]) / (freedom + (errors**2).sum(1))


def _fit_complete(pieces: list[np.ndarray], orders: list[int], pilot: Autoregression | None) -> Autoregression:
    """Coefficients come from frames weighted by their errors under `pilot`. Held-out errors are not weighted."""
    width, longest = pieces[0].shape[1], max(orders)
    grams = _fold_grams(pieces, longest, None)
    weighted = _fold_grams(pieces, longest, pilot) if pilot else grams
    total, others = grams.sum(0), weighted.sum(0) - weighted
    if total[-1, -1] < 2 * N_FOLDS:
        return fit_filter(pieces, min(orders), ())
    best: tuple[float, int, np.ndarray] | None = None
    for order in sorted(orders):
        errors: np.ndarray = np.sum(
            [_errors(_solutions(rest, order, width), gram, width) for rest, gram in zip(others, grams)], 0
        )
        # Each channel takes its strongest penalty that is nearly the best: weak ones extrapolate badly.
        choice = np.where(errors <= SLACK * errors.min(0), np.tile(PENALTIES, 2)[:, None] / errors**0.01, 0).argmax(0)
        loss = np.log(errors[choice, np.arange(width)]).mean()
        if best is not None and loss > best[0] + 0.02:
            break
        if best is None or loss < best[0] - 0.005:
            best = (loss, order, choice)
    assert best is not None
    _, order, choice = best

    def chosen(gram: np.ndarray) -> np.ndarray:
        return _solutions(gram, order, width)[choice, :, np.arange(width)].T

    maps = [_error_map(chosen(rest), width) for rest in others]
    held_out = sum(m.T @ gram[-len(m) :, -len(m) :] @ m for m, gram in zip(maps, grams)) / total[-1, -1]
    solution = chosen(weighted.sum(0))
    return _with_errors(pieces, solution[:-1], solution[-1], held_out, total[-1, -1])


def _fold_grams(pieces: list[np.ndarray], order: int, pilot: Autoregression | None) -> np.ndarray:
    """Second moments of [history, frame, 1] in each fold. A fold is the same stretch of every long piece."""
    folds: list[list[np.ndarray]] = [[] for _ in range(N_FOLDS)]
    for index, piece in enumerate(pieces):
        rows = np.c_[history_of(piece, order), piece, np.ones(len(piece))]
        rows *= np.sqrt(_trust(piece, pilot))[:, None] if pilot else 1
        for fold, part in enumerate(np.array_split(rows[1:], N_FOLDS)):
            folds[(fold + index * (len(piece) < 40)) % N_FOLDS].append(part)
    return np.stack([design.T @ design for design in map(np.concatenate, folds)])


def _solutions(gram: np.ndarray, order: int, width: int) -> np.ndarray:
    """(candidate, order * width + 1, width) ridge solutions, with the intercept in the last row.

    Half shrink towards zero, and half towards each channel's autoregression on itself alone, which
    needs far less data than the full one.
    """
    size = (order + 1) * width + 1
    gram = gram[-size:, -size:]
    mean = gram[-1, :-1] / max(gram[-1, -1], 1)
    centred = gram[:-1, :-1] - gram[-1, -1] * np.outer(mean, mean)
    inputs, cross = centred[:-width, :-width], centred[:-width, -width:]
    own = np.zeros_like(cross)
    for channel in range(width):
        lags = slice(channel, None, width)
        own[lags, channel] = np.linalg.solve(inputs[lags, lags] + 1e-2 * np.eye(order), cross[lags, channel])
    spectrum, basis = np.linalg.eigh(inputs)
    gains = 1 / (spectrum.clip(0)[:, None] + PENALTIES[:, None, None])
    slopes = np.concatenate(
        [start + basis @ (gains * (basis.T @ (cross - inputs @ start))) for start in (0 * own, own)]
    )
    return np.concatenate([slopes, (mean[-width:] - mean[:-width] @ slopes)[:, None]], 1)


def _error_map(solution: np.ndarray, width: int) -> np.ndarray:
    """The matrix that takes [history, frame, 1] to the prediction's error."""
    identity = np.broadcast_to(np.eye(width), (*solution.shape[:-2], width, width))
    return np.concatenate([-solution[..., :-1, :], identity, -solution[..., -1:, :]], -2)


def _errors(solutions: np.ndarray, gram: np.ndarray, width: int) -> np.ndarray:
    maps = _error_map(solutions, width)
    size = maps.shape[1]
    return (maps * (gram[-size:, -size:] @ maps)).sum(1).clip(1e-12)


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
        errors = np.stack([start - history_of(start, order) @ coefficients - intercept for start in starts])
        scale[:-1] = np.maximum(np.sqrt((errors**2).mean(0)), steady)
    return Autoregression(coefficients, intercept, scale, np.tril(np.linalg.inv(np.linalg.cholesky(correlation))))

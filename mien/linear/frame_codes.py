"""Threshold codes of short windows at several scales, which serve frames' labels and change points alike."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter1d

from coding.dictionary import learn_atoms
from coding.whitening import Whitening
from mien.data import poses
from mien.data.gaps import interpolated

REACH, N_ATOMS, N_WINDOWS = 4, 32, 5000
MOST_SIGNALS, MOST_CODED = 96, 24
CONTRAST_FLOOR, WHITENING_FLOOR = 0.01, 0.1
WINDOWS_AT_ONCE = 2**14


class FrameCodes(NamedTuple):
    """Each scale has two views: a window as it is, and its shape without its level and size."""

    places: np.ndarray
    """(point, 2) channels of tracked points, if there are any."""
    size: np.ndarray
    """The usual distance between neighbouring points."""
    centre: np.ndarray
    projection: np.ndarray
    """(signal, component): it standardises the signals, and reduces them if they are many."""
    dilations: np.ndarray
    filters: np.ndarray
    offsets: np.ndarray
    """(scale, view, window * component, atom) and (scale, view, atom), with the threshold in the codes' deviations."""
    threshold: np.ndarray

    @classmethod
    def learn(
        cls,
        pieces: list[np.ndarray],
        columns: Sequence[str],
        dilations: Sequence[int],
        threshold: float,
        rng: np.random.Generator,
    ) -> "FrameCodes":
        """From (time, channel) values in the user's units, with NaN in gaps. No labels are needed."""
        places = np.array([[point["x"], point["y"]] for point in poses.points_of(columns)], np.int64).reshape(-1, 2)
        pieces, size = list(map(interpolated, pieces)), 1.0
        if len(places):
            size = float(np.median(poses.distances(np.concatenate(pieces)[:, places]))) or 1.0
            pieces = [poses.pose_signals(piece, places, size) for piece in pieces]
        centre, projection = _standardising(np.concatenate(pieces))
        pieces = [((piece - centre) @ projection).astype(np.float32) for piece in pieces]
        hop, width = 1 + sum(map(len, pieces)) // N_WINDOWS, (2 * REACH + 1) * min(MOST_CODED, projection.shape[1])
        filters = np.zeros((len(dilations), 2, width, N_ATOMS), np.float32)
        offsets = np.zeros((len(dilations), 2, N_ATOMS), np.float32)
        for scale, dilation in enumerate(dilations):
            views = [_views(_blurred(piece, dilation), np.arange(0, len(piece), hop), dilation) for piece in pieces]
            for view, rows in enumerate(map(np.concatenate, zip(*views))):
                whitening = Whitening.of(rows, WHITENING_FLOOR)
                own, shift = whitening.fold(learn_atoms(whitening(rows), N_ATOMS, n_iterations=10, rng=rng))
                spread = (rows @ own + shift).std() + 1e-9
                filters[scale, view], offsets[scale, view] = own / spread, shift / spread
        scales = np.array(dilations, np.int64)
        return cls(places, np.array(size), centre, projection, scales, filters, offsets, np.array(threshold))

    def signals(self, values: np.ndarray) -> np.ndarray:
        """Standardised (time, component) signals without gaps. A channel that is never seen is at its mean."""
        filled = interpolated(np.asarray(values))
        if len(self.places):
            filled = poses.pose_signals(filled, self.places, float(self.size))
        else:
            filled = np.where(np.isnan(values).all(0), self.centre, filled)
        return ((filled - self.centre) @ self.projection).astype(np.float32)

    def in_cells(self, signals: np.ndarray, length: int) -> np.ndarray:
        """(cell, code): the mean two-sided codes of each `length` frames."""
        n_cells, found = -(-len(signals) // length), [np.zeros((-(-len(signals) // length), 0), np.float32)]
        for dilation, filters, offsets in zip(self.dilations, self.filters, self.offsets):
            hop = min(length, max(1, dilation // 4))
            blurred, inner = _blurred(signals, dilation), np.arange(hop // 2, length, hop)
            parts = []
            for cells in np.array_split(np.arange(n_cells), min(n_cells, 1 + n_cells * len(inner) // WINDOWS_AT_ONCE)):
                views = _views(blurred, (cells[:, None] * length + inner).ravel(), dilation)
                responses = np.hstack([rows @ own + shift for rows, own, shift in zip(views, filters, offsets)])
                codes = np.maximum(np.c_[responses, -responses] - np.float32(self.threshold), 0)
                parts.append(codes.reshape(len(cells), len(inner), -1).mean(1))
            found.append(np.concatenate(parts))
        return np.hstack(found)


def _standardising(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Principal components come first where only some signals can be coded."""
    centre, spread = rows.mean(0), rows.std(0)
    gains = 1 / np.where(spread > 1e-9 * np.abs(centre), spread, np.inf)
    if rows.shape[1] <= MOST_CODED:
        return centre, np.diag(gains)
    sample = (rows[:: 1 + len(rows) // 2000] - centre) * gains
    _, sizes, axes = np.linalg.svd(sample, full_matrices=False)
    leading = gains[:, None] * axes[:MOST_SIGNALS].T / (np.sqrt((sizes[:MOST_CODED] ** 2).mean() / len(sample)) + 1e-9)
    return centre, leading if rows.shape[1] > MOST_SIGNALS else np.c_[leading[:, :MOST_CODED], np.diag(gains)]


def _blurred(signals: np.ndarray, dilation: int) -> np.ndarray:
    return uniform_filter1d(signals[:, :MOST_CODED], dilation, 0)


def _views(signals: np.ndarray, times: np.ndarray, dilation: int) -> tuple[np.ndarray, np.ndarray]:
    windows = signals.take(times[:, None] + dilation * np.arange(-REACH, REACH + 1), 0, mode="clip")
    shapes = (windows - windows.mean(1, keepdims=True)).reshape(len(times), -1)
    shapes /= np.sqrt((shapes**2).mean(1, keepdims=True) + CONTRAST_FLOOR)
    return windows.reshape(len(times), -1), shapes

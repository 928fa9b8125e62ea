"""Each series on its own level and spread: frame = (level - expected) / spread, both from the series' own past."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar

import numpy as np

from mien.data.schema import Schema
from mien.data.transforms import Passed, State, Transform, require
from mien.errors import LIMITS
from mien.series.transforms import smoothers
from mien.series.transforms.smoothers import Setup, Tracks

LONGEST_PERIOD, MOST_PERIODS = 2016, 2
# The context reads at least and at most this many of the latest levels, and some around whole seasons.
FEWEST_LAGS, MOST_LAGS = 12, 26
OBSERVED = -1.0


@dataclass(frozen=True)
class LocalLevel(Transform):
    periods: np.ndarray
    """Those of at most two seasons, shortest first."""
    taps: np.ndarray
    """(1 or channel, lag), nearest first. They predict a level from earlier ones, all less the series' mean."""
    trust: np.ndarray
    """The taps' share of the prediction, beside the smoothers."""
    first_spread: np.ndarray
    least_spread: np.ndarray
    zero: np.ndarray
    """(channel,) each: the spread after one frame, its floor, and the level of a raw 0."""
    reach: np.ndarray
    """A free run follows trends for this many steps, or for as many as its past has."""
    has_cues: np.ndarray
    """Whether the network has a context."""
    is_steady: np.ndarray = field(default_factory=lambda: np.array(False))
    """Whether the taps return to the training mean, and the spread stays the first. Smoothers still catch shifts."""
    drifts: np.ndarray = field(default_factory=lambda: np.array(False))
    """Whether the taps read levels less the series' trend line, in place of its mean."""
    spread_shares: np.ndarray = field(default_factory=lambda: np.array([0.1, 0.3, 0.6]))
    """The say in the spread of a short, a middling and a long past."""
    curve: np.ndarray = field(default_factory=lambda: np.ones((2, 1)))
    """(2, 1 or channel): the power that the values went through, and the scale that they were then divided by."""
    is_count: ClassVar[bool] = False
    holds_the_past = True

    @cached_property
    def setup(self) -> Setup:
        n_gains = len(smoothers.SEASON_GAINS)
        return Setup(
            np.r_[1, self.periods.repeat(n_gains)].astype(np.int64),
            np.r_[0, np.tile(smoothers.SEASON_GAINS, len(self.periods))],
            np.array(self.taps[:, ::-1], float, order="C"),
            np.ascontiguousarray(np.pad(self.taps, ((0, 0), (1, 0))).cumsum(1, float)),
            float(self.trust),
            self._lags(),
            np.array(self.first_spread, float),
            np.array(self.least_spread, float),
            np.array(self.zero, float),
            float(self.reach),
            self.is_count,
            bool(self.is_steady),
            bool(self.drifts),
            np.array(self.spread_shares, float),
            np.array(np.broadcast_to(self.curve, (2, len(self.zero))), float, order="C"),
        )

    @property
    def n_cues(self) -> int:  # type: ignore[override]
        return smoothers.N_FIXED_CUES + self._n_groups + len(self.setup.lags) if self.has_cues else 0

    @property
    def period(self) -> int:  # type: ignore[override]
        return int(self.setup.periods[-1])

    def start(self) -> State:
        setup = self.setup
        size = 1, len(self.zero)
        numbers = np.zeros((*size, smoothers.GROUPS + 2 * self._n_groups))
        numbers[..., smoothers.SPREAD] = 1
        numbers[..., smoothers.LOWEST], numbers[..., smoothers.HIGHEST] = np.inf, -np.inf
        longest = max(setup.lags[-1], self.taps.shape[1], self.period + 1)
        return (
            numbers,
            np.zeros((*size, 3, len(setup.periods), smoothers.N_LEVELS * smoothers.N_TRENDS)),
            np.zeros((*size, len(setup.periods), self.period)),
            np.zeros((*size, 2 * longest)),
            np.zeros((*size, max(self.period, smoothers.N_ERROR_LAGS))),
        )

    def forward(self, values: np.ndarray, covariates: np.ndarray, state: State) -> Passed:
        tracks = _copied(state)
        expected, spread, cues = self._advance(tracks, np.array(values[None], float, order="C"), OBSERVED, True)
        expected = expected[0]
        spread = spread[0]
        chain_cues = cues[0] if self.n_cues else None
        if self.is_count:
            return Passed(values, np.zeros(len(values)), tracks, lambda frames: frames, chain_cues)
        log_det = -np.where(np.isnan(values), 0, np.log(spread)).sum(1)
        errors = (values - expected) / spread
        return Passed(errors, log_det, tracks, lambda frames: expected + spread * frames, chain_cues)

    def inverse(
        self, frames: np.ndarray, covariates: np.ndarray, state: State, done: float
    ) -> tuple[np.ndarray, State]:
        tracks = _copied(state)
        rows = np.array(frames, float, order="C")
        self._advance(tracks, rows, done, False)
        return rows, tracks

    def follower(self, state: State, undone: list[np.ndarray] | None = None) -> "LevelFollower | None":
        return LevelFollower(self, state, undone) if self.n_cues else None

    def linear_taps(self) -> np.ndarray:
        """(1 or channel, lag) taps, nearest first, that predict much as it does."""
        # The airline model, as the middle of the bank: the level and the season each move by a share of the error.
        period = int(self.periods[0]) if len(self.periods) else 0
        length = min(max(self.taps.shape[1], 8 * period, 16), LIMITS["frames of history"])
        errors = np.r_[1, -(0.5 ** np.arange(1, 17))]
        if 0 < period < length:
            seasonal = np.zeros(length + 1)
            seasonal[period::period] = 0.75 ** np.arange(length // period)
            errors = np.convolve(errors, np.eye(1, length + 1)[0] - seasonal / seasonal.sum())
        fitted = np.pad(self.taps, ((0, 0), (0, length - self.taps.shape[1])))
        return self.trust * fitted - (1 - self.trust) * np.pad(errors, (0, length))[1 : length + 1]

    def check(self, width: int) -> int:
        """The kernels do not check their indices."""
        fits = self.first_spread.shape == self.least_spread.shape == self.zero.shape == (width,)
        fits &= self.spread_shares.shape == smoothers.SPREAD_GAINS.shape and self.curve.shape in ((2, 1), (2, width))
        fits &= self.taps.ndim == 2 and len(self.taps) in (1, width) and 0 < self.taps.shape[1] <= LONGEST_PERIOD
        fits &= self.periods.ndim == 1 and len(self.periods) <= MOST_PERIODS and self.periods.dtype.kind == "i"
        require(bool(fits) and all(np.diff([1, *self.periods, LONGEST_PERIOD + 1]) > 0), "local level")
        return width

    @property
    def _n_groups(self) -> int:
        return smoothers.N_LEVELS + smoothers.N_TRENDS + len(self.setup.periods)

    def _lags(self) -> np.ndarray:
        latest = np.arange(1, np.clip(2 * self.periods[:1].sum() + 2, FEWEST_LAGS, MOST_LAGS) + 1)
        seasonal = [[p - 1, p, p + 1, p + 2, 2 * p - 1, 2 * p, 2 * p + 1, 3 * p, 3 * p + 1] for p in self.periods]
        return np.unique(np.concatenate([latest, *seasonal])).astype(np.int64)

    def _advance(
        self, tracks: Tracks, rows: np.ndarray, done: float, with_cues: bool
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        expected, spread = np.empty((2, *rows.shape))
        n_times = rows.shape[1] if with_cues and self.n_cues else 0
        cues = np.empty((len(rows), n_times, rows.shape[2], self.n_cues), np.float32)
        smoothers.advance(self.setup, tracks, rows, float(done), expected, spread, cues)
        return expected, spread, cues


@dataclass(frozen=True)
class CountLevel(LocalLevel):
    """Counts stay as they are, and only the cues tell of their level. `first_spread` is their usual mean."""

    is_count: ClassVar[bool] = True


class LevelFollower:
    """Keeps the cues up to date while chains run free. With `levels`, it also keeps what their frames came to."""

    def __init__(self, level: LocalLevel, state: State, levels: list[np.ndarray] | None) -> None:
        self.level = level
        self.tracks = _copied(state)
        self.done = 0
        self.levels = levels
        gap = np.full((len(state[0]), 1, len(level.zero)), np.nan)
        self.cues = level._advance(_copied(state), gap, OBSERVED, True)[2]

    def take(self, frames: np.ndarray) -> None:
        rows = np.array(frames, float, order="C")
        self.cues = self.level._advance(self.tracks, rows, self.done, True)[2]
        self.done += 1
        if self.levels is not None:
            self.levels.append(rows)


def _copied(state: State) -> Tracks:
    return Tracks(*(array.copy() for array in state))


def level_of(schema: Schema) -> LocalLevel | None:
    """What follows each series, if anything does."""
    return schema.transforms.find(LocalLevel)

"""What every transform provides."""

from collections.abc import Callable
from typing import ClassVar, NamedTuple

import numpy as np

from ppl_models.context import Follower

State = tuple[np.ndarray, ...]
"""What a transform knows of the past. Each array starts with an axis of chains. It is never changed in place."""


class Passed(NamedTuple):
    """One sequence after a transform."""

    frames: np.ndarray
    """(time, channel), with NaN in gaps."""
    log_det: np.ndarray
    """(time,) log of how much the observed cells were stretched."""
    state: State
    undo: Callable[[np.ndarray], np.ndarray]
    """Takes other (..., time, channel) frames back, each after the sequence's real past."""
    cues: np.ndarray | None = None
    """(time, channel, cue): what the network's context reads before each frame."""
    blamed: np.ndarray | None = None
    """(time,) the channel that did what the network cannot see, or -1."""


class Transform:
    """A frozen dataclass of arrays. The default methods suit one that maps each frame alone."""

    is_linear: ClassVar[bool] = True
    """Whether the mean of the values is the inverse of the mean of the frames."""
    only_scales: ClassVar[bool] = False
    """Whether its frames are no more than the standardised values."""
    n_cues: int = 0
    period: int = 1
    """The frames after which its seasons repeat."""

    def apply(self, values: np.ndarray, covariates: np.ndarray) -> np.ndarray:
        """(..., time, channel) frames, under encoded (..., time or 1, n) covariates."""
        raise NotImplementedError

    def undo(self, frames: np.ndarray, covariates: np.ndarray) -> np.ndarray:
        """The inverse of `apply`."""
        raise NotImplementedError

    def log_det(self, values: np.ndarray) -> np.ndarray | float:
        """The log slope of `apply` at each cell."""
        return 0.0

    def start(self) -> State:
        """The state of one chain before its first frame."""
        return ()

    def forward(self, values: np.ndarray, covariates: np.ndarray, state: State) -> Passed:
        """Take the next (time, channel) values of one chain. A single frame is a step."""
        log_det = np.where(np.isnan(values), 0, self.log_det(values)).sum(1)
        return Passed(self.apply(values, covariates), log_det, state, lambda frames: self.undo(frames, covariates))

    def inverse(
        self, frames: np.ndarray, covariates: np.ndarray, state: State, done: float
    ) -> tuple[np.ndarray, State]:
        """The values of (chain, time, channel) frames that come `done` steps into a free run, and the state after."""
        return self.undo(frames, covariates), state

    def follower(self, state: State) -> Follower | None:
        """What gives the cues of a free run from `state`."""
        return None

    def check(self, width: int) -> int:
        """Raise a ValueError unless it fits frames of `width` channels. Returns the width of its own."""
        return width


def require(fits: bool, name: str) -> None:
    if not fits:
        raise ValueError(f"its {name} does not match its channels")

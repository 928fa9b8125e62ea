"""Causal, invertible maps from the user's values to the frames that the network models."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, TypeVar

import numpy as np

from ppl_models.context import Follower

State = tuple[np.ndarray, ...]
"""What a transform knows of the past. Each array starts with an axis of chains. It is never changed in place."""
States = tuple[State, ...]
"""One for each transform."""
Step = TypeVar("Step", bound="Transform")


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
    holds_the_past: ClassVar[bool] = False
    """Whether its state has nearly all that the past says, which leaves little to the hidden units."""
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

    def follower(self, state: State, undone: list[np.ndarray] | None = None) -> Follower | None:
        """What gives the cues of a free run from `state`. It adds each frame to `undone`, as `inverse` gives it."""
        return None

    def check(self, width: int) -> int:
        """Raise a ValueError unless it fits frames of `width` channels. Returns the width of its own."""
        return width


def require(fits: bool, name: str) -> None:
    if not fits:
        raise ValueError(f"its {name} does not match its channels")


@dataclass(frozen=True)
class Transforms:
    """Applied in order. Only the last may predict from the past, or give cues."""

    steps: tuple[Transform, ...]

    @property
    def only_scales(self) -> bool:
        return all(step.only_scales for step in self.steps)

    @property
    def is_linear(self) -> bool:
        return all(step.is_linear for step in self.steps)

    @property
    def last(self) -> Transform:
        return self.steps[-1]

    @property
    def leading(self) -> "Transforms":
        """All but the last."""
        return Transforms(self.steps[:-1])

    def find(self, kind: type[Step]) -> Step | None:
        """The step of this kind, if there is one."""
        return next((step for step in self.steps if isinstance(step, kind)), None)

    def start(self) -> States:
        return tuple(step.start() for step in self.steps)

    def forward(self, values: np.ndarray, covariates: np.ndarray, states: States) -> tuple[Passed, States]:
        """Take the next (time, channel) values of one sequence, under encoded (time or 1, n) covariates."""
        parts: list[Passed] = []
        for step, state in zip(self.steps, states):
            parts.append(step.forward(parts[-1].frames if parts else values, covariates, state))
        undoing = [part.undo for part in reversed(parts)]

        def undo(frames: np.ndarray) -> np.ndarray:
            for function in undoing:
                frames = function(frames)
            return frames

        log_det = np.sum([part.log_det for part in parts], 0)
        blamed = next((part.blamed for part in parts if part.blamed is not None), None)
        whole = parts[-1]._replace(log_det=log_det, undo=undo, blamed=blamed)
        return whole, tuple(part.state for part in parts)

    def inverse(
        self, frames: np.ndarray, covariates: np.ndarray, states: States, done: float = 0
    ) -> tuple[np.ndarray, States]:
        """The user's values for (chain, time, channel) frames that come `done` steps into a free run."""
        after = []
        for step, state in zip(reversed(self.steps), reversed(states)):
            frames, state = step.inverse(frames, covariates, state, done)
            after.append(state)
        return frames, tuple(reversed(after))

    def follower(self, states: States) -> Follower | None:
        return self.last.follower(states[-1])

    def check(self, width: int) -> int:
        """Raise unless the steps fit values of `width` channels. Returns the width of the frames."""
        for step in self.steps:
            width = step.check(width)
        return width


def repeated(pasts: list[States], count: int) -> States:
    """The states of `count` chains after each of the pasts, which have one chain each."""
    return tuple(tuple(np.concatenate(arrays).repeat(count, 0) for arrays in zip(*states)) for states in zip(*pasts))


def shapes_of(states: States) -> list[tuple[int, ...]]:
    """Pasts can run together where these are equal."""
    return [array.shape for state in states for array in state]

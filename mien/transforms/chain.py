"""A model's transforms as one."""

from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from mien.transforms.base import Passed, State, Transform
from ppl_models.context import Follower

States = tuple[State, ...]
"""One for each transform."""
Step = TypeVar("Step", bound=Transform)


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

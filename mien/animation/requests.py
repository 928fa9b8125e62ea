"""What is asked of a figure, and what a run gives back."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

# Seconds in which live motion takes up most of a new style.
EASING = 0.3


@dataclass(frozen=True)
class Steering:
    """Speeds and turns are (time or 1,), for one frame. None is the style's usual speed, and straight on."""

    speed: np.ndarray | None = None
    turn: np.ndarray | None = None
    path: np.ndarray | None = None
    """Points on the ground."""
    roams: bool = False
    loop: bool = False
    in_place: bool = False
    plant: bool = True


class Request(NamedTuple):
    """A wish for each frame of a run, with its margins."""

    times: np.ndarray
    """The user's frame that each stands for."""
    weights: np.ndarray
    """(time, class)"""
    speeds: np.ndarray
    turns: np.ndarray
    roaming: np.ndarray
    """Random turns like those of the clips."""
    is_free: bool
    """Whether the user set no speed, turn or path."""

    @classmethod
    def free(cls, weights: np.ndarray) -> "Request":
        """For (time, class) weights, and nothing else."""
        still = np.zeros(len(weights))
        return cls(np.arange(len(weights)), weights, still, still, still, True)


class Made(NamedTuple):
    frames: np.ndarray
    """(time, feature)"""
    standing: np.ndarray | None = None
    """(time, leg, point), where the frames come from real moments. Other frames shake, and have no contacts."""


Make = Callable[[Request], Made]


def with_a_class(weights: np.ndarray) -> np.ndarray:
    """(..., class) weights for a gait, which has one class where the model has none."""
    return weights if weights.shape[-1] else np.ones((*weights.shape[:-1], 1))

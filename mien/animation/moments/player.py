"""One run from moment to moment, with the jumps smoothed over."""

from typing import NamedTuple

import numpy as np

from mien.animation.moments.course import Course, Wanted
from mien.animation.moments.stage import Stage

# Seconds in which the miss at a jump fades, and in which a miss in velocity does if it leads away.
FADING, COASTING = 0.6, 0.045


class Wish(NamedTuple):
    side: np.ndarray
    """(n_side,) side information, with NaN for a control that is free."""
    temperature: float = 1.0
    n_leanings: int = 0
    """So many of the last controls are not the user's. They only sway the choice of moments, and mildly."""


class Player:
    """One run. `before` is the (time, channel) frames that it follows, with the (k,) key of the last."""

    def __init__(self, stage: Stage, rng: np.random.Generator, before: tuple[np.ndarray, np.ndarray] | None) -> None:
        self.stage = stage
        self.course = Course(stage.map, rng)
        self.before = before
        self.has_begun = False
        self.pending = np.zeros((max(2, round(FADING * stage.rate)), stage.moments.frames.shape[1]))

    def begin(self, wish: Wish) -> None:
        """Choose the first moment, unless the run has begun."""
        if self.has_begun:
            return
        self.course.begin(self._wanted(wish), None if self.before is None else self.before[1])
        self.has_begun = True
        if self.before is not None:
            last = self.before[0][[max(-2, -len(self.before[0])), -1]]
            self._absorb(last - self._last_two(self.course.at, 1, wish))
            self._popped()

    def step(self, wish: Wish, pace: float = 1.0) -> np.ndarray:
        """The next (channel,) frame, `pace` real frames after the last."""
        self.begin(wish)
        if (left := self.course.advance(pace, self._wanted(wish))) is not None:
            self._absorb(self._last_two(left, pace, wish) - self._last_two(self.course.at, pace, wish))
        return self._frames([self.course.at], wish)[0] + self._popped()

    def _wanted(self, wish: Wish) -> Wanted:
        n_labels = 1 + self.stage.n_classes
        return Wanted(wish.side[1:n_labels], wish.side[n_labels:], wish.n_leanings > 0)

    def _frames(self, times: list[float], wish: Wish) -> np.ndarray:
        side = wish.side.copy()
        side[len(side) - wish.n_leanings :] = np.nan
        return self.stage.frames(np.array(times), side[None], wish.temperature)

    def _last_two(self, at: float, pace: float, wish: Wish) -> np.ndarray:
        """Before a clip's first frame, its first step is carried backwards."""
        moments = self.stage.moments
        if at - pace >= moments.starts[int(at)]:
            return self._frames([at - pace, at], wish)
        now, then = self._frames([at, min(at + pace, moments.stops[int(at)] - 1)], wish)
        return np.array([2 * now - then, now])

    def _absorb(self, misses: np.ndarray) -> None:
        """Spread the (2, channel) misses of the last frame and of this one over the coming frames.

        A miss that is already closing goes on at its own pace, since braking it would show as a hitch.
        """
        miss = misses[1]
        velocity = misses[1] - misses[0]
        time = np.arange(len(self.pending))[:, None]
        coasting = np.maximum(-miss * velocity / (velocity**2 + 1e-30), max(0.25, COASTING * self.stage.rate))
        share = time / len(time)
        staying = 1 - share**3 * (10 - 15 * share + 6 * share**2)
        self.pending += staying * (miss - velocity * coasting * np.expm1(-time / coasting))

    def _popped(self) -> np.ndarray:
        now = self.pending[0].copy()
        self.pending[:-1] = self.pending[1:]
        self.pending[-1] = 0
        return now

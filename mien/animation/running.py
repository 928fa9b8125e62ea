"""Steering a network's free run: as a whole, or one frame at a time."""

from collections.abc import Callable

import numpy as np
from scipy.interpolate import CubicSpline

from mien.animation.animator import Animator
from mien.animation.requests import EASING, Made, Request, Steering
from mien.core.live import LiveRun
from mien.motion import routes
from mien.motion.routes import SLOW

# Told the very same turn all the time, the network keeps to the few real moments that had it, and moves too little.
# So in an unsteered run its turn wavers by this share of the clips' own, which is then taken out of the root.
WAVERING = 0.8
Run = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""From the (time,) frame of the request that each stands for, and (time, 2) controls, to (time, feature) frames."""


def paced(animator: Animator, run: Run, request: Request) -> Made:
    """The network is asked only for what its style's clips did.

    Half of any further speed comes from the pace of the steps, and any further turn is added to the root.
    """
    gait, rig = animator.gait, animator.rig
    times, weights, speeds, turns, roaming, is_free = request
    usual = np.abs(gait.velocity(weights))
    known, asked = gait.within_reach(weights, speeds, turns + WAVERING * roaming if is_free else turns)
    controls = gait.controls(weights, known, asked)
    pace = np.where(usual > 0, np.sqrt((speeds + 1e-9) / (known + 1e-9)).clip(0.3, 2), 1)
    if np.allclose(pace, 1):
        frames = run(times, controls)
    else:
        clock = pace.cumsum() - pace[0]
        rows = np.searchsorted(clock, np.arange(int(clock[-1]) + 2)).clip(max=len(clock) - 1)
        frames = CubicSpline(np.arange(len(rows)), run(times[rows], controls[rows]))(clock)
    steps, made_turns = (pace * part for part in routes.moves(rig, frames))
    return Made(routes.with_moves(rig, frames, steps, made_turns + turns - pace * asked))


class SteeredRun:
    """Steering by feedback: the errors in heading and in distance so far are paid back over the next frames."""

    def __init__(self, run: LiveRun, animator: Animator) -> None:
        self.run = run
        self.gait = animator.gait
        self.easing = min(1, 1 / (EASING * animator.rate))
        self.gain = min(0.5, 1 / (SLOW * animator.rate))
        self.steps = animator.rig.moves[:2]
        self.turns = animator.rig.moves[2]
        # For the step and for the turn: what is wanted, the error so far, and the network's lasting bias.
        self.wanted, self.error, self.bias = np.zeros((3, 2), complex)

    @property
    def weights(self) -> np.ndarray:
        return self.run.weights

    def step(
        self, weights: np.ndarray | None, covariates: np.ndarray, temperature: float, steering: Steering | None = None
    ) -> np.ndarray:
        """The next (channel,) frame. The style eases towards the (class,) weights."""
        eased = self.weights if weights is None else self.weights + (weights - self.weights) * self.easing
        controls = self._controls(eased, steering or Steering())
        return self._corrected(self.run.step(eased, np.r_[covariates, controls], temperature))

    def _controls(self, weights: np.ndarray, steering: Steering) -> np.ndarray:
        weights = weights if len(weights) else np.ones(1)
        velocity = complex(self.gait.velocity(weights))
        usual = abs(velocity)
        speed = usual if steering.speed is None else steering.speed[0]
        turn = 0.0 if steering.turn is None else steering.turn[0]
        self.wanted = np.array([speed * (velocity / usual if usual else 1), turn])
        return self.gait.controls(weights, *self.gait.within_reach(weights, speed, turn))

    def _corrected(self, frame: np.ndarray) -> np.ndarray:
        made = np.array([complex(*frame[self.steps]), frame[self.turns]]) - self.bias - self.gain * self.error
        self.error += made - self.wanted
        self.bias += self.gain**2 / 4 * self.error
        frame[self.steps] = made[0].real, made[0].imag
        frame[self.turns] = made[1].real
        return frame

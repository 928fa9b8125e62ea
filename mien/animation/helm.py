"""A free run of a figure, steered one frame at a time."""

import numpy as np

from mien.animation.animator import Animator
from mien.animation.requests import EASING, Steering
from mien.core.live import LiveRun
from mien.motion.routes import SLOW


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

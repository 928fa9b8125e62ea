"""A free run that is made one frame at a time, for a game loop."""

import numpy as np
import torch
from torch import Generator

from mien.animation.requests import EASING, Steering
from mien.core import generation
from mien.core.fitted import Fitted
from mien.core.generation import Origin
from mien.motion.features import Rig
from mien.motion.routes import SLOW
from ppl_models.sampling import Past, fading, start_chains
from ppl_models.site import uniform

# Frames of noise drawn at once.
NOISE_BLOCK = 256


class LiveRun:
    """One chain from an `origin`, or else from scratch."""

    standing = None
    """Its contacts are unknown."""

    def __init__(
        self, fitted: Fitted, origin: Origin | None, weights: np.ndarray, covariates: np.ndarray, generator: Generator
    ) -> None:
        network, self.transforms = fitted.sampler or fitted, fitted.schema.transforms
        self.model, self.weights, self.generator = network.pair.model, weights, generator
        if not origin and fitted.openings.size:
            origin = generation.opened(fitted, generation.side_of(self.model, weights[None], covariates), generator)
        history, self.states = origin or Origin(Past.blank(self.model, 1), self.transforms.start())
        follower = self.transforms.follower(self.states)
        self.chains = start_chains(self.model, history, network.tuning.temperature, follower=follower)
        self.fade, self.time, self.done = fading(self.model, network.tuning.damping), 0, 0 if origin else np.inf
        self.helm = Helm(fitted) if fitted.gait else None
        for _ in range(0 if origin else self.model.emission.burn_in):
            self._advance(np.concatenate([[1], weights, covariates, [0, 0]]))

    def step(
        self, weights: np.ndarray | None, covariates: np.ndarray, steering: Steering | None, temperature: float
    ) -> np.ndarray:
        """The next (channel,) frame in the user's units."""
        if weights is not None:
            self.weights = self.weights + (weights - self.weights) * (self.helm.easing if self.helm else 1)
        self.chains.temperature = temperature
        controls = self.helm.controls(self.weights, steering or Steering()) if self.helm else ()
        frame = self._advance(np.concatenate([[1], self.weights, covariates, controls]))
        values, self.states = self.transforms.inverse(frame, covariates[None], self.states, self.done)
        self.done += 1
        return self.helm.corrected(values[0, 0]) if self.helm else values[0, 0]

    @torch.no_grad()
    def _advance(self, side: np.ndarray) -> np.ndarray:
        shape, at = self.model.shape, self.time % NOISE_BLOCK
        if not at:
            self.noise = uniform((NOISE_BLOCK, 1, 1, shape.n_units + shape.n_channels), self.fade, self.generator)
        self.time += 1
        now = self.model.emission.tensor(side[None, None, : shape.n_side])
        return self.chains.advance(now, self.noise[at], self.fade).numpy(force=True)


class Helm:
    """Steering by feedback: the errors in heading and in distance so far are paid back over the next frames."""

    def __init__(self, fitted: Fitted) -> None:
        assert fitted.gait and fitted.schema.layout.frame_rate
        rig, rate = Rig.from_layout(fitted.schema.layout), fitted.schema.layout.frame_rate
        self.gait, self.easing, self.gain = fitted.gait, min(1, 1 / (EASING * rate)), min(0.5, 1 / (SLOW * rate))
        self.steps, self.turns = rig.moves[:2], rig.moves[2]
        # For the step and for the turn: what is wanted, the error so far, and the network's lasting bias.
        self.wanted, self.error, self.bias = np.zeros((3, 2), complex)

    def controls(self, weights: np.ndarray, steering: Steering) -> np.ndarray:
        weights = weights if len(weights) else np.ones(1)
        velocity = complex(self.gait.velocity(weights))
        usual = abs(velocity)
        speed = usual if steering.speed is None else steering.speed[0]
        turn = 0.0 if steering.turn is None else steering.turn[0]
        self.wanted = np.array([speed * (velocity / usual if usual else 1), turn])
        return self.gait.controls(weights, *self.gait.within_reach(weights, speed, turn))

    def corrected(self, frame: np.ndarray) -> np.ndarray:
        made = np.array([complex(*frame[self.steps]), frame[self.turns]]) - self.bias - self.gain * self.error
        self.error += made - self.wanted
        self.bias += self.gain**2 / 4 * self.error
        frame[self.steps], frame[self.turns] = (made[0].real, made[0].imag), made[1].real
        return frame

"""A run over a sampler's moments, one frame at a time. A figure is steered as it goes."""

import numpy as np

from mien.animation.moments.player import Player, Wish
from mien.animation.moments.stage import Stage
from mien.animation.requests import EASING, Made, Request, Steering
from mien.motion.features import Rig
from mien.motion.routes import SLOW

# Frames of a prime that are read.
LAST_FRAMES = 4
# Seconds from the usual speed to a stop.
BRAKING = 0.6
# Under this share of the usual speed, strides shrink towards a standing pose.
SLOWEST = 0.5
# Left to its own speed, a figure prefers moments that pay back its lead or lag over these seconds.
PAYBACK = 2.0


class Performer:
    """`prime` is the (time, channel) frames to go on from, without gaps."""

    def __init__(self, stage: Stage, rng: np.random.Generator, prime: np.ndarray | None = None) -> None:
        self.stage = stage
        self.gait = stage.gait
        before = None
        if prime is not None:
            last = np.asarray(prime[-LAST_FRAMES:], float)
            before = last, stage.keys_of(last)[-1]
        self.player = Player(self.stage, rng, before)
        self.standing = np.zeros((0, 3))
        if self.gait:
            self.moves = Rig.from_layout(stage.schema.layout).moves
            self.velocities = self.gait.velocities @ [1, 1j]
            self.speed = None if before is None else float(np.hypot(*before[0][:, self.moves[:2]].mean(0)))
        # The slow part of the moments' speed and turn, and how far the figure is from its heading and its distance.
        self.own: np.ndarray | None = None
        self.veer, self.lead = 0.0, 0.0
        self.limits: dict[tuple[float, ...], tuple[complex, float, float, float]] = {}

    def step(
        self, weights: np.ndarray, covariates: np.ndarray, speed: float | None, turn: float | None, temperature: float
    ) -> np.ndarray:
        """The next (channel,) frame under (class,) weights. None is the moments' own speed, and straight on."""
        weights = weights if len(weights) else np.ones(1)
        gait = self.gait
        if not gait:
            return self.player.step(Wish(np.concatenate([[1], weights, covariates]), temperature))
        velocity, lowest, highest, sharpest = self._limits(tuple(weights))
        usual = abs(velocity)
        turn = 0.0 if turn is None and usual else turn
        asked = self._eased(usual if speed is None else speed, usual)
        is_paced = speed is not None and usual > 0
        paying = 0 if speed is not None else self.lead / (PAYBACK * self.stage.rate)
        # The network is asked only for what its style's clips did.
        known = min(max(asked - paying, SLOWEST * usual, lowest), highest)
        within = np.nan if turn is None else min(max(turn, -sharpest), sharpest)
        controls = np.array([known - usual if usual else np.nan, within]) / gait.scales
        wish = Wish(np.concatenate([[1], weights, covariates, controls]), temperature, 0 if speed is not None else 2)
        self.player.begin(wish)
        own_speed, own_turn = self._own()
        pace = stride = 1.0
        if is_paced:
            # Half of any further speed comes from the pace of the steps.
            beyond = min(max((asked / known) ** 0.5, 0.7), 2)
            pace = beyond * min(max((known / (own_speed or known)) ** 0.5, 0.8), 1.25)
            stride = min(1, asked / known / beyond)
        frame = self.player.step(wish, pace)
        step = pace * complex(*frame[self.moves[:2]])
        turning = pace * frame[self.moves[2]]
        bearing = velocity / usual if usual else 1
        if is_paced:
            step = stride * (step - (pace * own_speed + self._gain * self.lead) * bearing)
        step += 0 if speed is None else asked * bearing
        fading = 1 if speed is not None else 1 - self._gain / 20
        self.lead = (self.lead + (step / bearing).real - asked) * fading if usual > 0 else 0.0
        if turn is not None:
            turning = stride * (turning - pace * own_turn - self._gain * self.veer) + turn
            self.veer += turning - turn
        self.standing = self.stage.moments.standing[round(self.player.course.at)].astype(float)
        if stride < 1:
            frame += (1 - stride) * (weights @ self.stage.means - frame)
            self.standing += min(max(1 - 4 * stride, 0), 1) * (1 / 3 - self.standing)
        frame[self.moves] = step.real, step.imag, turning
        return frame

    @property
    def _gain(self) -> float:
        return min(0.5, 1 / (SLOW * self.stage.rate))

    def _limits(self, weights: tuple[float, ...]) -> tuple[complex, float, float, float]:
        """The usual step under these weights, the clips' slowest and fastest speed, and their sharpest turn."""
        assert self.gait
        if weights not in self.limits:
            blend = np.array(weights)
            speeds, turns = self.gait.within_reach(blend, [0, np.inf], np.inf)
            self.limits = {weights: (complex(self.gait.velocity(blend)), speeds[0], speeds[1], float(turns))}
        return self.limits[weights]

    def _eased(self, speed: float, usual: float) -> float:
        last = speed if self.speed is None else self.speed
        most = max(usual, last, speed) / (BRAKING * self.stage.rate)
        self.speed = last + float(np.clip(speed - last, -most, most))
        return self.speed

    def _own(self) -> tuple[float, float]:
        """The slow speed and turn of the moment that is playing, which follow a jump as its frames do."""
        assert self.gait
        moments = self.stage.moments
        now = round(self.player.course.at)
        label = moments.classes[now]
        slow = moments.controls[now, -2:] * self.gait.scales + [abs(self.velocities[label]), 0]
        self.own = slow if self.own is None else self.own + 2 * self._gain * (slow - self.own)
        return max(0.0, self.own[0]), self.own[1]


class LivePlay:
    """A performer in a stream, who eases from the (class,) `weights` into each new style."""

    def __init__(self, performer: Performer, weights: np.ndarray) -> None:
        self.performer, self.weights, self.standing = performer, weights, performer.standing

    def step(
        self, weights: np.ndarray | None, covariates: np.ndarray, temperature: float, steering: Steering | None = None
    ) -> np.ndarray:
        if weights is not None:
            eased = self.weights + (weights - self.weights) * min(1, 1 / (EASING * self.performer.stage.rate))
            has_arrived = np.abs(eased - weights).max(initial=0) < 1e-3
            self.weights = weights if has_arrived or not self.performer.gait else eased
        steering = steering or Steering()
        speed, turn = (None if part is None else part[0] for part in (steering.speed, steering.turn))
        frame = self.performer.step(self.weights, covariates, speed, turn, temperature)
        self.standing = self.performer.standing
        return frame


def played(performer: Performer, covariates: np.ndarray, temperature: float, request: Request) -> Made:
    """A whole request. `covariates` is (time or 1, n)."""
    frames, standing = [], []
    for time, weights, speed, turn in zip(request.times, request.weights, request.speeds, request.turns):
        wish = None if request.is_free else speed, None if request.is_free and not turn else turn
        frames.append(performer.step(weights, covariates[min(time, len(covariates) - 1)], *wish, temperature))
        standing.append(performer.standing)
    return Made(np.array(frames), np.array(standing))

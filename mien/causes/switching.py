"""How the causes switch: the papers' prior, h_t ~ Bernoulli(sigmoid(W1(y) (h_{t-1} - 1/2) + B y))."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, log_expit, logit

from coding.jit import kernel
from mien.causes.recordings import Recordings

# The precision of a normal prior on each logistic weight.
RIDGE = 0.1
MOST_DRIVERS = 3


class Switching(NamedTuple):
    bias: np.ndarray
    """(n_side, cause)"""
    staying: np.ndarray
    """(n_side, cause): the diagonal of W1."""
    driving: np.ndarray
    """(cause, cause): the rest of W1, which few pairs have. A row is the cause that is driven."""

    @classmethod
    def alone(cls, data: Recordings, states: np.ndarray) -> "Switching":
        """Each cause as a two-state chain of its own, from the counts of its switches."""
        counts = _count_switches(states, (data.age > 0) & ~data.is_held) + 0.5
        after_off, after_on = logit(counts[..., 1] / counts.sum(-1)).T
        bias, staying = np.zeros((2, data.side.shape[1], states.shape[1]))
        bias[0] = (after_on + after_off) / 2
        staying[0] = after_on - after_off
        return cls(bias, staying, np.zeros((states.shape[1],) * 2))

    @classmethod
    def in_full(cls, data: Recordings, states: np.ndarray) -> "Switching":
        """With the side information, and with those other causes that drive a cause by more than chance."""
        bias, staying, driving = cls.alone(data, states)
        past = centred_past(data, states)
        n_side = data.side.shape[1]
        for cause, now in enumerate(states.T):
            inputs = np.c_[data.side, data.side * past[:, [cause]]]
            drivers = list[int]()
            weights, fit = _logistic(inputs, now, np.r_[bias[:, cause], staying[:, cause]])
            while len(drivers) < min(MOST_DRIVERS, states.shape[1] - 1):
                chances = expit(inputs @ weights)
                centred = past - np.average(past, 0, chances * (1 - chances))
                pulls = ((now - chances) @ centred) ** 2 / ((chances * (1 - chances)) @ centred**2 + RIDGE)
                pulls[[cause, *drivers]] = -1
                wider = np.c_[inputs, past[:, pulls.argmax()]]
                more, better = _logistic(wider, now, np.r_[weights, 0])
                if better - fit < np.log(len(now) * states.shape[1]):
                    break
                inputs, weights, fit = wider, more, better
                drivers.append(int(pulls.argmax()))
            bias[:, cause], staying[:, cause], driving[cause, drivers] = np.split(weights, [n_side, 2 * n_side])
        return cls(bias, staying, driving)

    def logits(self, side: np.ndarray, past: np.ndarray) -> np.ndarray:
        """(..., cause) under (..., n_side), after (..., cause) states less a half."""
        return side @ self.bias + (side @ self.staying) * past + past @ self.driving.T

    def log_prob(self, data: Recordings, states: np.ndarray) -> np.ndarray:
        """(time,) log p(h_t | h_{t-1})."""
        is_new = _unlike_the_last(data, states)
        rows = np.flatnonzero(is_new)
        past = (states[rows - 1] - 0.5) * (data.age[rows, None] > 0)
        return log_expit((2 * states[rows] - 1) * self.logits(data.side[rows], past)).sum(1)[is_new.cumsum() - 1]

    def tables(self, data: Recordings, states: np.ndarray, block: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`Potentials.tables` and `which` for a block of causes, with the terms of the causes that it drives."""
        is_driven = np.count_nonzero(self.driving[:, block], axis=1) > 0
        is_driven[block] = False
        scored = np.r_[block, np.flatnonzero(is_driven)]
        is_near = self.driving[scored].any(0) | is_driven
        is_near[block] = False
        is_new = _unlike_the_last(data, states[:, is_near])
        rows = np.flatnonzero(is_new)
        bits = np.arange(2 ** len(block))[:, None] >> np.arange(len(block)) & 1
        past = states[rows - 1, None].repeat(len(bits), 1)
        past[..., block] = bits
        logits = self.logits(data.side[rows, None], (past - 0.5) * (data.age[rows, None, None] > 0))[..., scored]
        block_table = expit((2 * bits - 1) * logits[..., None, : len(block)]).prod(-1)
        others = expit((2 * states[rows, None][..., scored[len(block) :]] - 1) * logits[..., len(block) :]).prod(-1)
        return block_table * others[..., None], is_new.cumsum() - 1


def _unlike_the_last(data: Recordings, states: np.ndarray) -> np.ndarray:
    """(time,) whether a frame's prior differs from that of the frame before. Most do not."""
    is_new = data.side_changes | (data.age < 2)
    is_switch = (states[1:] != states[:-1]).any(1)
    is_new[1:] |= is_switch
    is_new[2:] |= is_switch[:-1]
    return is_new


def centred_past(data: Recordings, states: np.ndarray) -> np.ndarray:
    """(time, cause) the states of the frame before, less a half. They are 0 at a sequence's start."""
    return (np.roll(states, 1, 0) - 0.5) * (data.age[:, None] > 0)


def _logistic(inputs: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, float]:
    """The weights after Newton's steps from these, and their log-likelihood."""
    for _ in range(8):
        chances = expit(inputs @ weights)
        curvature = inputs.T * (chances * (1 - chances)) @ inputs + RIDGE * np.eye(len(weights))
        step = np.linalg.solve(curvature, (targets - chances) @ inputs - RIDGE * weights)
        weights = weights + step / max(1, np.abs(step).max() / 2)
    return weights, float(log_expit((2 * targets - 1) * (inputs @ weights)).sum())


@kernel
def _count_switches(states: np.ndarray, counts_here: np.ndarray) -> np.ndarray:
    """(cause, state before, state)"""
    counts = np.zeros((states.shape[1], 2, 2))
    for t in range(1, len(states)):
        for cause in range(states.shape[1] if counts_here[t] else 0):
            counts[cause, states[t - 1, cause], states[t, cause]] += 1
    return counts

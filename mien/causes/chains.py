"""Forward filtering and backward sampling of a block of binary chains, given all the others.

A block's frame is a number whose bit j is the state of its unit j. A window is such a number for a frame and for the
`order` frames before it, with the nearest in the lowest bits.
"""

from typing import NamedTuple

import numpy as np

from coding.jit import kernel


class Potentials(NamedTuple):
    """All that the joint density says about a block, up to a factor in each frame."""

    evidence: np.ndarray
    """(time, window) likelihoods."""
    tables: np.ndarray
    """(table, frame before, frame) prior terms."""
    which: np.ndarray
    """(time,) the table of each frame."""


def draw(potentials: Potentials, noise: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A block's (time,) frames from uniform (time,) noise, and each one's log chance given the later ones."""
    n_frames = potentials.tables.shape[1]
    filtered = np.empty((len(noise), max(n_frames, potentials.evidence.shape[1] // n_frames)))
    _filter(*potentials, filtered)
    frames = np.empty(len(noise), np.int64)
    chances = np.empty(len(noise))
    _sample(*potentials, filtered, noise, frames, chances)
    return frames, np.log(chances)


def draw_plain(potentials: Potentials, noise: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The same with whole transition matrices between states, which hold the latest frames."""
    evidence, tables, which = potentials
    n_frames = tables.shape[1]
    n_states = max(n_frames, evidence.shape[1] // n_frames)
    before, frame = np.divmod(np.arange(n_states * n_frames), n_frames)
    window = before * n_frames + frame
    steps = np.zeros((len(noise), n_states, n_states))
    steps[:, before, window % n_states] = (
        evidence[:, window % evidence.shape[1]] * tables[which][:, before % n_frames, frame]
    )
    filtered = [np.eye(n_states)[0]]
    for step in steps:
        filtered.append(filtered[-1] @ step / (filtered[-1] @ step).sum())
    states = []
    chances = []
    weights = filtered[-1]
    for t in reversed(range(len(noise))):
        states.append(np.searchsorted(weights.cumsum(), noise[t] * weights.sum()))
        chances.append(weights[states[-1]] / weights.sum())
        weights = filtered[t] * steps[t, :, states[-1]]
    return np.array(states[::-1]) % n_frames, np.log(chances[::-1])


@kernel
def _filter(evidence: np.ndarray, tables: np.ndarray, which: np.ndarray, filtered: np.ndarray) -> None:
    n_frames = tables.shape[1]
    n_states = filtered.shape[1]
    window_mask = evidence.shape[1] - 1
    last = np.zeros(n_states)
    n_units = round(np.log2(n_frames))
    last[0] = 1
    for t in range(len(filtered)):
        table = which[t]
        total = 0.0
        for state in range(n_states):
            frame = state & (n_frames - 1)
            mass = 0.0
            for oldest in range(n_frames):
                window = state + oldest * n_states
                before = window >> n_units
                mass += last[before] * tables[table, before & (n_frames - 1), frame] * evidence[t, window & window_mask]
            filtered[t, state] = mass
            total += mass
        for state in range(n_states):
            last[state] = filtered[t, state] = filtered[t, state] / total


@kernel
def _sample(
    evidence: np.ndarray,
    tables: np.ndarray,
    which: np.ndarray,
    filtered: np.ndarray,
    noise: np.ndarray,
    frames: np.ndarray,
    chances: np.ndarray,
) -> None:
    n_frames = tables.shape[1]
    n_states = filtered.shape[1]
    window_mask = evidence.shape[1] - 1
    weights = filtered[-1].copy()
    options = np.arange(n_states)
    count = n_states
    n_units = round(np.log2(n_frames))
    for t in range(len(filtered) - 1, -1, -1):
        total = 0.0
        for i in range(count):
            total += weights[i]
        pick = 0
        rest = noise[t] * total - weights[0]
        while rest > 0 and pick < count - 1:
            pick += 1
            rest -= weights[pick]
        state = options[pick]
        frames[t] = state & (n_frames - 1)
        chances[t] = weights[pick] / total
        count = n_frames
        for i in range(n_frames if t else 0):
            window = state + i * n_states
            options[i] = before = window >> n_units
            prior = tables[which[t], before & (n_frames - 1), frames[t]]
            weights[i] = filtered[t - 1, before] * prior * evidence[t, window & window_mask]

"""Gibbs sampling of whole chains, a block of causes at a time. A sweep is linear in the frames and in the causes."""

from typing import NamedTuple

import numpy as np

from mien.causes import chains
from mien.causes.discrete import Logistic, LogisticEvidence
from mien.causes.real import Additive, AdditiveEvidence
from mien.causes.recordings import Recordings
from mien.causes.switching import Switching

Emission = Additive | Logistic
Evidence = AdditiveEvidence | LogisticEvidence


class Weights(NamedTuple):
    """The model as the sampler reads it. `pairing` turns it into a `Pair`, and back."""

    emission: Emission
    switching: Switching

    @property
    def n_causes(self) -> int:
        return len(self.emission.signatures)


class Sampler:
    """One chain of (time, cause) int8 `states`, which it changes in place."""

    def __init__(self, weights: Weights, data: Recordings, states: np.ndarray, rng: np.random.Generator) -> None:
        self.weights = weights
        self.data = data
        self.states = states
        self.rng = rng
        self.evidence: Evidence = weights.emission.on(data, states)

    def potentials(self, block: np.ndarray) -> chains.Potentials:
        table = self.evidence.table(block)
        marks = self.data.marks
        for place in np.flatnonzero(block < marks.shape[1]):
            is_on = np.arange(table.shape[1]) >> place & 1
            table[marks[:, block[place], None] == 1 - is_on] = 0
        return chains.Potentials(table, *self.weights.switching.tables(self.data, self.states, block))

    def draw(self, block: np.ndarray, heat: float = 1.0) -> np.ndarray:
        """Draw these causes anew given the others. Returns the (time,) terms of that draw's log chance.

        The likelihood is divided by the `heat`, in nats.
        """
        potentials = self.potentials(block)
        if heat != 1:
            potentials = potentials._replace(evidence=potentials.evidence ** (1 / heat))
        frames, log_chances = chains.draw(potentials, self.rng.random(len(self.data)))
        self.evidence.move(block, (frames[:, None] >> np.arange(len(block)) & 1).astype(np.int8))
        return log_chances

    def sweep(self, causes: np.ndarray | None = None, heat: float = 1.0, n_partners: int = 1) -> None:
        """Draw each of the causes with partners that are like it, since one explains the other away."""
        waiting = list(self.rng.permutation(self.weights.n_causes if causes is None else causes))
        alike = likeness(self.weights.emission)
        n_partners = min(n_partners, self.weights.n_causes - 1)
        while waiting:
            first = waiting.pop()
            odds = alike[first] ** 4 + 0.01
            odds[first] = 0
            partners = list(self.rng.choice(len(odds), n_partners, False, odds / odds.sum())) if n_partners else []
            waiting = [cause for cause in waiting if cause not in partners]
            self.draw(np.array([first, *partners]), heat)

    def log_joint(self) -> np.ndarray:
        """(time,) log p(v_t, h_t | past), which is the pair's `log_joint`."""
        return self.evidence.log_prob() + self.weights.switching.log_prob(self.data, self.states)

    def bound(self) -> np.ndarray:
        """Draw each cause alone, and return (time,) terms whose sum estimates a lower bound on log p(v)."""
        log_chances = sum(self.draw(np.array([cause])) for cause in range(self.weights.n_causes))
        return self.log_joint() - log_chances


def likeness(emission: Emission) -> np.ndarray:
    """(cause, cause) the size of the cosine between signatures, in units of the noise."""
    rows = emission.sizes_in_noise
    rows = rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-12)
    return np.abs(rows @ rows.T)

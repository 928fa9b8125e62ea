"""A set of causes with its weights and its score, and the stochastic EM that settles one."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mien.causes.real import Additive
from mien.causes.recordings import Recordings
from mien.causes.sampler import Emission, Sampler, Weights
from mien.causes.switching import Switching


class Draft(NamedTuple):
    emission: Emission
    states: np.ndarray
    """(time, cause) int8, one draw."""


class Explanation(NamedTuple):
    emission: Emission
    states: np.ndarray
    score: float
    """A bound on the log-likelihood of all frames, less the price of the weights."""
    held_out: float
    """The bound on the frames that the weights did not learn from."""

    @property
    def n_causes(self) -> int:
        return self.states.shape[1]

    def recoded(self, states: np.ndarray) -> Draft:
        """Other (time, cause) states, under weights with which they do as nearly as they can what these did."""
        inputs = np.c_[np.ones(len(states)), states]
        mixing = np.linalg.solve(inputs.T @ inputs + 1e-6 * np.eye(inputs.shape[1]), inputs.T @ self.states)
        effects = mixing @ self.emission.signatures
        return Draft(self.emission.recoded(effects[1:], effects[0]), np.ascontiguousarray(states, np.int8))

    def without(self, cause: int) -> Draft:
        return self.recoded(np.delete(self.states, cause, 1))


@dataclass
class Fitter:
    data: Recordings
    rng: np.random.Generator
    on_draw: Callable[[], object] = lambda: None
    work: float = 0.0
    """What it has done so far, in about the time that one chain's draw takes. A search stops by this, not a clock."""
    keeps_order: bool = False
    """Whether the user settled if what the causes leave has a memory."""

    @property
    def n_marked(self) -> int:
        return self.data.marks.shape[1]

    @property
    def price(self) -> float:
        """Nats for a weight, by the Bayesian information criterion."""
        return float(np.log(len(self.data))) / 2

    def cost(self, emission: Emission) -> float:
        n_causes, width = emission.signatures.shape
        n_memory = np.count_nonzero(emission.memory) if isinstance(emission, Additive) else 0
        return self.price * (n_causes * (width + 2) + n_memory)

    def sampler(self, draft: Draft | Explanation) -> Sampler:
        """It changes the states in place."""
        self.on_draw()
        weights = Weights(draft.emission, Switching.alone(self.data, draft.states))
        return Sampler(weights, self.data, draft.states, self.rng)

    def refitted(self, draft: Draft, n_steps: int = 1) -> Draft:
        emission = draft.emission
        for _ in range(n_steps):
            emission = self._learned(emission.on(self.data, draft.states).refitted(self.data))
        return Draft(emission, draft.states)

    def quick_score(self, draft: Draft) -> float:
        """The score of these very states, after one step of learning. It ranks drafts, and flatters none."""
        draft = self.refitted(draft)
        return float(self.sampler(draft).log_joint().sum()) - self.cost(draft.emission)

    def settled(self, draft: Draft | Explanation, n_rounds: int = 3, causes: list[int] | None = None) -> Explanation:
        """After some rounds, in which only these `causes` and their partners are drawn, if any are given."""
        draft = self.refitted(Draft(draft.emission, draft.states.copy()))
        for _ in range(n_rounds):
            sampler = self.sampler(draft)
            sampler.sweep(None if causes is None else np.array(causes, int))
            draft = Draft(self._learned(sampler.evidence.refitted(self.data)), draft.states)
        n_causes = draft.states.shape[1]
        n_draws = n_causes + n_rounds * (n_causes if causes is None else 2 * len(causes))
        self.work += n_draws * (1 + draft.emission.order / 2 + len(draft.emission.intercept) / 40)
        terms = self.sampler(draft).bound()
        score = float(terms.sum()) - self.cost(draft.emission)
        return Explanation(*draft, score, float(terms[self.data.is_held].sum()))

    def _learned(self, emission: Emission) -> Emission:
        self.work += 1 + (1 + emission.order) * sum(emission.signatures.shape) / 6
        return emission

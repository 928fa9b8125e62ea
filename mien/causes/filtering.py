"""The causes as the frames come: a beam of the likeliest joint states, which is exact for up to five causes."""

from dataclasses import dataclass

import numpy as np
from scipy.special import log_expit

from mien.causes.real import Additive
from mien.causes.sampler import Weights

WIDTH = 32
# States with more switches are tried while those with fewer have this share of the chance.
WORTH_TRYING = np.log(1e-3)


@dataclass(frozen=True)
class Beam:
    weights: Weights
    states: np.ndarray
    """(n, cause)"""
    log_chances: np.ndarray
    last: np.ndarray | None = None
    """The (channel,) frame before, if there was one."""

    @classmethod
    def start(cls, weights: Weights) -> "Beam":
        return cls(weights, np.zeros((1, weights.n_causes)), np.zeros(1))

    @property
    def chances(self) -> np.ndarray:
        """(cause,) that each is on, given the frames so far."""
        return np.exp(self.log_chances) @ self.states

    def after(self, value: np.ndarray, side: np.ndarray) -> tuple["Beam", float]:
        """The beam after a (channel,) frame under (n_side,) side information, and log p of that frame."""
        n_causes = self.weights.n_causes
        score = self.weights.emission.frame_scorer(value, np.nan * value if self.last is None else self.last)
        logits = self.weights.switching.logits(side, (self.states - 0.5) * (self.last is not None))
        bits = 1 << np.arange(n_causes)
        all_off = self.log_chances + log_expit(-logits).sum(1)
        # A path's key has its place in the beam above the bits of its new states.
        keys = np.arange(len(self.states)) << n_causes | self.states.astype(np.int64) @ bits
        if 2**n_causes <= WIDTH:
            keys = np.arange(len(self.states) << n_causes)
        paths = keys[:0]
        terms = np.zeros(0)
        # Each round allows one more switch.
        for _ in range(n_causes + 1):
            parents = keys >> n_causes
            states = 1.0 * (keys[:, None] & bits > 0)
            priors = all_off[parents] + np.einsum("nk,nk->n", states, logits[parents])
            log_p = priors + score(states, self.states[parents])
            paths = np.concatenate([paths, keys])
            terms = np.concatenate([terms, log_p])
            best = np.argsort(-log_p)[: WIDTH // 2]
            best = best[log_p[best] >= terms.max() + WORTH_TRYING]
            keys = np.setdiff1d(keys[best, None] ^ bits, paths)
            if not len(keys):
                break
        joint, which = np.unique(paths & bits.sum(), return_inverse=True)
        masses = np.bincount(which, np.exp(terms - terms.max()))
        kept = np.argsort(-masses)[: min(WIDTH, np.count_nonzero(masses))]
        kept_states = 1.0 * (joint[kept, None] & bits > 0)
        beam = Beam(self.weights, kept_states, np.log(masses[kept] / masses[kept].sum()), value)
        return beam, 0.0 if np.isnan(value).all() else float(terms.max() + np.log(masses.sum()))

    def blamed(self, before: "Beam") -> int:
        """The channel of the last frame that the causes, and what they left of the frame before, explain least."""
        emission = self.weights.emission
        assert self.last is not None
        rest = self.last - emission.means(self.chances)
        if isinstance(emission, Additive):
            if emission.order and before.last is not None:
                rest = rest - np.nan_to_num(before.last - emission.means(before.chances)) @ emission.memory[0]
            errors = np.nan_to_num(rest - emission.intercept) @ emission.whitening.T
            rest = errors @ emission.whitening / np.linalg.norm(emission.whitening, axis=0) * ~np.isnan(self.last)
        return int(np.nan_to_num(np.abs(rest)).argmax())

"""A free run that is made one frame at a time."""

import numpy as np
import torch
from torch import Generator

from mien.core.generation import Origin
from mien.core.network import Network
from ppl_models.sampling import Past, fading, start_chains
from ppl_models.site import uniform

# Frames of noise drawn at once.
NOISE_BLOCK = 256


class LiveRun:
    """One chain from an `origin`, or else from scratch, under (class,) `weights` and encoded (n,) `covariates`."""

    def __init__(
        self, network: Network, origin: Origin | None, weights: np.ndarray, covariates: np.ndarray, generator: Generator
    ) -> None:
        self.model = network.pair.model
        self.transforms = network.schema.transforms
        self.weights = weights
        self.generator = generator
        history, self.states = origin or Origin(Past.blank(self.model, 1), self.transforms.start())
        follower = self.transforms.follower(self.states)
        self.chains = start_chains(self.model, history, network.tuning.temperature, follower=follower)
        self.fade = fading(self.model, network.tuning.damping)
        self.n_drawn = 0
        self.n_steps = 0 if origin else np.inf
        if not origin:
            for _ in range(self.model.emission.burn_in):
                self._advance(covariates)

    def step(self, weights: np.ndarray | None, covariates: np.ndarray, temperature: float) -> np.ndarray:
        """The next (channel,) frame in the user's units. Without `weights`, the style stays."""
        if weights is not None:
            self.weights = weights
        self.chains.temperature = temperature
        frame = self._advance(covariates)
        values, self.states = self.transforms.inverse(frame, covariates[None], self.states, self.n_steps)
        self.n_steps += 1
        return values[0, 0]

    @torch.no_grad()
    def _advance(self, covariates: np.ndarray) -> np.ndarray:
        """Covariates that the network has beyond these are at their usual values."""
        shape = self.model.shape
        place = self.n_drawn % NOISE_BLOCK
        if not place:
            self.noise = uniform((NOISE_BLOCK, 1, 1, shape.n_units + shape.n_channels), self.fade, self.generator)
        self.n_drawn += 1
        side = np.concatenate([[1], self.weights, covariates, np.zeros(shape.n_covariates)])[: shape.n_side]
        now = self.model.emission.tensor(side[None, None])
        return self.chains.advance(now, self.noise[place], self.fade).numpy(force=True)

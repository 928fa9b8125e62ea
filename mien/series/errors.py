"""The closed-form start of a network whose frames are the errors of a local level."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from mien.core.families.base import ClosedForm
from mien.core.families.real import Real, set_dynamics
from mien.linear.ridge import fit_ridge
from mien.linear.smoothing import history_of
from ppl_models import TSBN, Architecture
from ppl_models.emissions import RealEmission, StudentT
from ppl_models.emissions.real import LARGEST_REMEMBERED

# In spreads. A series without noise still gets some, since it is that which its spread is measured from.
LEAST_SCALE = 0.3
PRIOR_ERRORS, USUAL_SIZE = 20, 0.7
# Few errors cannot show that tails are light, so they get the first of these.
FREEDOMS = 5.0, 3.5, 10.0, 30.0
MANY_ERRORS = 1000


class Errors(Real):
    def remembered(self, pieces: list[np.ndarray]) -> list[np.ndarray]:
        """Errors have heavy tails, so a regression sees them clipped, as the network's history does."""
        return [piece.clip(-LARGEST_REMEMBERED, LARGEST_REMEMBERED) for piece in pieces]

    def refit(self, model: TSBN, pieces: list[np.ndarray], seed: int) -> None:
        """The linear prediction stays, since the context was trained around it."""

    def start(self, shape: Architecture, pieces: list[np.ndarray], orders: list[int], seed: int) -> ClosedForm:
        """The size of the noise is fitted too."""
        pieces = [piece[1:] if len(piece) > 1 else piece for piece in pieces]
        clipped = self.remembered(pieces)
        fit = fit_ridge(clipped, orders, np.random.default_rng(seed))
        # A few errors say little, so they hardly move the local level's own expectation and spread.
        trust = 1 - np.exp(-((sum(map(len, pieces)) / PRIOR_ERRORS) ** 2))
        fit = fit._replace(coefficients=trust * fit.coefficients, scale=fit.scale**trust)
        # A bias in one step would add up over a forecast.
        fit = fit._replace(intercept=0 * fit.intercept, scale=fit.scale.clip(LEAST_SCALE))
        histories = (history_of(np.nan_to_num(piece), fit.order) for piece in clipped)
        errors = np.concatenate([piece - history @ fit.coefficients for piece, history in zip(pieces, histories)])
        errors = (errors / fit.scale[-1])[:: 1 + errors.size // 50_000].clip(-20, 20)

        @torch.no_grad()
        def set_start(model: TSBN) -> None:
            emission = model.emission
            assert isinstance(emission, RealEmission)
            set_dynamics(fit, model)
            sizes = emission.tensor(np.geomspace(0.4, 2.5, 41))[:, None, None]
            noise = emission.tensor(errors)

            def scores(freedom: float) -> Tensor:
                """(size, channel)"""
                if isinstance(emission, StudentT):
                    emission.set_freedom(freedom)
                return (emission.log_density(noise / sizes) - sizes.log()).nansum(1)

            tried = FREEDOMS if len(noise) >= MANY_ERRORS else FREEDOMS[:1]
            best = scores(max(tried, key=lambda freedom: float(scores(freedom).amax(0).sum())))
            size = USUAL_SIZE * (sizes.flatten()[best.argmax(0)] / USUAL_SIZE) ** trust
            emission.log_variance.bias[0] = 2 * size.log()

        return replace(shape, order=fit.order), set_start

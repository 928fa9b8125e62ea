"""Training rewards one step. What it learned of the mean is held back where it would mislead over many."""

import copy
from dataclasses import replace

import numpy as np
import torch

from mien.core.network import Network
from mien.core.origins import pasts_at
from mien.data.windows import Corpus, Spans, span_lengths
from mien.series import forecasting
from ppl_models import TSBN

# Half is the mean of the trained forecast and the untrained one, which is usually better than either.
SHARES = (1.0, 0.5, 0.0)
# Another share must be better by this many standard errors.
SURE = 2.0
N_DRAWS, MOST_ORIGINS, MOST_CELLS, MOST_STEPS = 16, 150, 10_000, 48


@torch.no_grad()
def restrain(model: TSBN, share: float) -> None:
    """Keep this share of all that moves the emission's centre."""
    assert model.context is not None
    model.context.readout[0] *= share
    model.context.skip[0] *= share
    for name, parameter in model.emission.location.named_parameters():
        if name.endswith(("bias", "weight", "from_factors")):
            parameter.mul_(share)


def best_share(network: Network, corpus: Corpus, spans: Spans) -> float:
    """The share under which the held-out `spans` are forecast best."""
    period = network.schema.transforms.last.period
    n_steps = int(min(max(8, 1.5 * period), MOST_STEPS, np.median(span_lengths(spans)) // 3)) if len(spans) else 0
    origins = [
        (row, at)
        for row, start, stop in spans
        for at in range(max(start, stop // 2), stop - n_steps + 1, max(1, n_steps // 2))
    ]
    if n_steps < 2 or not origins:
        return SHARES[1]
    count = min(len(origins), MOST_ORIGINS, max(8, MOST_CELLS // (n_steps * network.pair.shape.n_channels)))
    origins = [origins[index] for index in np.linspace(0, len(origins) - 1, count).astype(int)]
    pasts = list(pasts_at(network, corpus, origins))
    errors = []
    for share in SHARES:
        trial = replace(network, pair=copy.deepcopy(network.pair))
        restrain(trial.pair.model, share)
        known = (corpus.frame_covariates(row, at, at + n_steps) for row, at in origins)
        noise = np.random.default_rng(0), torch.Generator().manual_seed(0)
        made = forecasting.forecasts(trial, pasts, known, N_DRAWS, *noise)
        truths = (corpus.arrays[row][at : at + n_steps] for row, at in origins)
        errors.append([np.nansum(np.abs(np.median(draws, 0) - truth), 0) for draws, truth in zip(made, truths)])
    relative = (np.array(errors) / np.mean(errors, 0).clip(1e-30)).mean(-1)
    doubt = (relative - relative[1]).std(1) / np.sqrt(count)
    # What covariates do is not fed back from step to step, so with them the whole network needs no proof.
    if network.schema.n_given:
        doubt[0] = 0
    return SHARES[int(np.argmin(relative.mean(1) + SURE * doubt))]

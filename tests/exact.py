"""Tiny models in float64, whose hidden states can all be listed."""

from dataclasses import replace
from itertools import product

import numpy as np
import pyro
import torch

from guides import Pair
from ppl_models import Architecture

VARIANTS = {
    "gaussian": {},
    "coupled gaussian": {"coupled": True, "order": 2},
    "bernoulli": {"emission": "bernoulli", "n_factors": None},
    "coupled bernoulli": {"emission": "bernoulli", "coupled": True},
    "student": {"emission": "student_t"},
    "coupled student": {"emission": "student_t", "coupled": True},
    "keyboard": {"emission": "keyboard", "order": 2},
    "count": {"emission": "count"},
    "negative binomial": {"emission": "negative_binomial"},
    "guide that sees sizes": {"sees_size": True, "clipped": True},
    "two layers": {"n_hidden": (1, 1), "order": 2},
    "hidden Markov": {"autoregression": "none"},
}


def tiny_pair(seed=0, size=0.5, **options):
    generator = torch.Generator().manual_seed(seed)
    shape = Architecture(**{"n_channels": 3, "n_hidden": (2,), "n_classes": 2, "n_factors": 2} | options)
    pair = Pair(shape, generator).double()
    for parameter in pair.parameters():
        parameter.data = size * torch.randn(parameter.shape, generator=generator, dtype=torch.float64)
    for name in ("tail", "second", "readout"):
        if hasattr(pair.model.emission, name):
            getattr(pair.model.emission, name).data *= 0.2
    return pair


def tiny_values(pair, n_sequences=1, n_frames=3, seed=0):
    rng, size = np.random.default_rng(seed), (n_sequences, n_frames, pair.shape.n_channels)
    draws = {"real": rng.normal(size=size), "binary": rng.integers(2, size=size), "count": rng.poisson(2, size)}
    return draws.get(pair.model.emission.support, draws["count"]).astype(float)


def all_states(pair, n_frames):
    """(state, 1, time, unit)"""
    bits = list(product([0.0, 1.0], repeat=n_frames * pair.shape.n_units))
    return torch.tensor(bits, dtype=torch.float64).view(len(bits), 1, n_frames, -1)


def enumerate_terms(pair, batch):
    """(state, time) log p(v_t, h_t | past) and log q(h_t | past), for a batch of one sequence."""
    states = all_states(pair, batch.mask.shape[1])
    return pair.model.log_joint(states, batch)[:, 0], pair.guide.log_prob(states, batch)[:, 0]


def exact_elbo(pair, batch):
    log_p, log_q = (terms.sum(-1) for terms in enumerate_terms(pair, batch))
    return (log_q.exp() * (log_p - log_q)).sum()


def forcing(batch, state):
    """The batch with noise under which the guide draws this state."""
    return replace(batch, noise=1 - state)


def gradients(pair, value=None):
    """Of `value`, or those that the parameters hold, without the baseline's."""
    if value is not None:
        pair.zero_grad()
        value.backward()
    named = [(name, p) for name, p in pair.named_parameters() if "baseline" not in name]
    found = torch.cat([(torch.zeros_like(p) if p.grad is None else p.grad).flatten() for _, p in named])
    pair.zero_grad()
    return found


def estimated_gradient(objective, pair, batch):
    """The gradient of the ELBO that one step uses, and the ELBO's estimate."""
    pair.zero_grad()
    with pyro.get_param_store().scope():
        loss = objective.loss_and_grads(pair.model, pair.guide, batch)
    return -gradients(pair), -loss

import copy
from itertools import product

import numpy as np
import pyro
import pyro.distributions as dist
import pytest
import torch
from pyro import poutine
from pyro.infer import SVI, Predictive, TraceGraph_ELBO
from pyro.nn import PyroSample
from pyro.nn.module import to_pyro_module_

from tests.exact import VARIANTS, all_states, enumerate_terms, tiny_pair, tiny_values


@pytest.mark.parametrize("variant", VARIANTS)
def test_conditioning_scores_what_is_given(variant):
    pair = tiny_pair(**VARIANTS[variant])
    other, hidden = tiny_values(pair, seed=1), all_states(pair, 3)[5]
    given = poutine.condition(pair.model, {"values": torch.tensor(other), "hidden": hidden})
    found = poutine.trace(given).get_trace(pair.model.batch(tiny_values(pair), [0])).log_prob_sum()
    assert found.item() == pytest.approx(pair.model.log_joint(hidden, pair.model.batch(other, [0])).sum().item())


@pytest.mark.parametrize("how", ["predictive", "uncondition"])
@torch.no_grad()
def test_new_sequences_are_drawn_ancestrally(how):
    pyro.set_rng_seed(0)
    pair = tiny_pair(emission="bernoulli", n_channels=1, size=1.2)
    batch = pair.model.batch(np.ones((200, 3, 1)), [1])
    if how == "predictive":
        draws = Predictive(pair.model, num_samples=100, parallel=True)(batch.unobserved())["values"]
    else:
        free = poutine.trace(poutine.uncondition(pair.model))
        draws = torch.stack([free.get_trace(batch).nodes["values"]["value"] for _ in range(100)])
    for bits in product([0.0, 1.0], repeat=3):
        exact = enumerate_terms(pair, pair.model.batch(np.reshape(bits, (1, 3, 1)), [1]))[0].sum(-1).exp().sum()
        share = (draws.reshape(-1, 3) == torch.tensor(bits)).all(1).double().mean()
        assert share.item() == pytest.approx(exact.item(), abs=0.012)


@torch.no_grad()
def test_the_prior_draws_from_its_own_density():
    pyro.set_rng_seed(0)
    pair = tiny_pair(n_hidden=(1, 1), order=2, size=0.8)
    batch, states = pair.model.batch(tiny_values(pair, n_frames=2), [0]), all_states(pair, 2)
    draws = pair.model.prior.draw(batch, torch.Size((40_000, 1, 2)))
    shares = (draws[:, None] == states).flatten(2).all(-1).double().mean(0)
    np.testing.assert_allclose(shares, pair.model.prior.log_prob(states, batch)[:, 0].sum(-1).exp(), atol=0.008)


def test_svi_without_parameters_is_refused():
    pair = tiny_pair()
    svi = SVI(pair.model, pair.guide, pyro.optim.Adam({}), TraceGraph_ELBO())
    with pytest.raises(RuntimeError, match=r"pyro\.module"):
        svi.step(pair.model.batch(tiny_values(pair), [0]))


def test_an_estimators_batch_scores_as_the_estimator_does(model, series):
    batch, pair = model.batch(*series), model.pair_
    hidden = pair.guide.draw(batch, pair.guide.noise(batch, (20, *batch.shape), torch.Generator().manual_seed(0)))
    terms = (pair.model.log_joint(hidden, batch) - pair.guide.log_prob(hidden, batch)).mean(0)[batch.mask]
    in_units = terms.mean().item() - np.log(model.fitted_.schema.scale).sum()
    assert in_units == pytest.approx(model.score(*series), abs=0.05) and model.sampler_ is pair


@pytest.mark.parametrize("n_factors", [None, 2])
@torch.no_grad()
def test_each_particle_is_scored_under_its_own_draw_of_the_weights(n_factors):
    plain = tiny_pair(n_factors=n_factors, coupled=True)
    pair, batch = copy.deepcopy(plain), plain.model.batch(tiny_values(plain), [1])
    to_pyro_module_(pair.model)
    for name, weight in plain.model.named_parameters():
        owner, _, attribute = name.rpartition(".")
        setattr(pair.model.get_submodule(owner), attribute, PyroSample(dist.Normal(weight, 0.1).to_event(weight.dim())))
    hidden = all_states(plain, 3)[[5, 9, 20]]
    with pyro.plate("particle", 3, dim=-3):
        trace = poutine.trace(poutine.condition(pair.model, {"hidden": hidden})).get_trace(batch)
    trace.compute_log_prob()
    found = trace.nodes["hidden"]["log_prob"] + trace.nodes["values"]["log_prob"]
    for particle in range(3):
        for name, weight in plain.model.named_parameters():
            weight.data = trace.nodes[name]["value"][particle, 0, 0]
        np.testing.assert_allclose(found[particle], plain.model.log_joint(hidden[particle], batch))

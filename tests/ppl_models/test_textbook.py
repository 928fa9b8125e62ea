"""The textbook pair is the fast pair, site by site."""

import itertools
from functools import partial

import numpy as np
import pyro
import pytest
import torch
from pyro import poutine
from pyro.infer import SVI, TraceEnum_ELBO, TraceGraph_ELBO, infer_discrete

from guides import Pair
from guides.textbook import guide
from ppl_models import Architecture
from ppl_models.textbook import model


@pytest.fixture(autouse=True)
def own_parameters():
    with pyro.get_param_store().scope():
        yield


def tiny(emission="gaussian", order=1, n_factors=2, labels=(0, 1), lengths=(3, 2), guide_size=0.7):
    torch.manual_seed(0)
    pair = Pair(Architecture(2, (2,), 2, 1, n_factors, order, emission))
    with torch.no_grad():
        for name, parameter in pair.named_parameters():
            parameter.normal_(0, guide_size if name.startswith("guide.layers") else 0.7)
    values = torch.randn(len(labels), 3, 2)
    values = values if emission == "gaussian" else (values > 0).float()
    return pair, pair.model.batch(values, labels, torch.randn(len(labels), 3, 1), lengths=lengths)


@pytest.mark.parametrize("settings", [{}, {"emission": "bernoulli"}, {"order": 2}, {"n_factors": None}])
@torch.no_grad()
def test_the_log_densities_agree(settings):
    pair, batch = tiny(**settings)
    drawn = poutine.trace(guide).get_trace(pair, batch)
    scored = poutine.trace(poutine.replay(model, drawn)).get_trace(pair.model, batch)
    hidden = torch.stack([drawn.nodes[f"hidden_{t}"]["value"] for t in range(3)], 1)
    torch.testing.assert_close(drawn.log_prob_sum(), pair.guide.log_prob(hidden, batch)[batch.mask].sum())
    joint = pair.model.log_joint(hidden, batch)[batch.mask].sum() + pair.model.label_log_prior.sum()
    torch.testing.assert_close(scored.log_prob_sum(), joint)


@torch.no_grad()
def test_the_sum_over_labels_is_pyros():
    """The guide's weights are so large that both pairs draw the same states."""
    pair, batch = tiny(labels=(-1, -1), guide_size=100)
    theirs = TraceEnum_ELBO(max_plate_nesting=1).loss(partial(model, pair.model), partial(guide, pair), batch)
    assert theirs == pytest.approx(TraceGraph_ELBO().loss(pair.model, pair.guide, pair.with_labels(batch)), rel=1e-4)


@torch.no_grad()
def test_infer_discrete_gives_the_exact_posterior():
    pair, one = tiny(labels=(-1,), lengths=(3,))
    paths = torch.tensor(list(itertools.product([0.0, 1.0], repeat=6))).reshape(-1, 1, 1, 3, 2)
    joint = pair.model.log_joint(paths.expand(-1, 2, -1, -1, -1), pair.under_each_class(one)).sum((-1, -2))
    exact = joint.flatten().softmax(0).reshape(-1, 2)
    many = pair.model.batch(one.frames.values.expand(4000, -1, -1), None, one.side[..., -1:].expand(4000, -1, -1))
    trace = poutine.trace(infer_discrete(model, first_available_dim=-2)).get_trace(pair.model, many, by_unit=True)
    found = [trace.nodes[f"hidden_{t}_{j}"]["value"].mean() for t in range(3) for j in range(2)]
    np.testing.assert_allclose(found, exact.sum(1) @ paths.flatten(1), atol=0.03)
    assert trace.nodes["label"]["value"].float().mean().item() == pytest.approx(exact[:, 1].sum().item(), abs=0.03)


def test_svi_with_baselines_trains_the_shared_weights():
    pair, batch = tiny()
    svi = SVI(partial(model, pair.model), partial(guide, pair), pyro.optim.Adam({"lr": 0.05}), TraceGraph_ELBO())
    before = TraceGraph_ELBO(30).loss(pair.model, pair.guide, batch)
    for _ in range(40):
        svi.step(batch)
    assert TraceGraph_ELBO(30).loss(pair.model, pair.guide, batch) < before - 3


def test_the_fast_pair_refuses_what_it_would_get_wrong():
    pair, batch = tiny()
    with pytest.raises(RuntimeError, match="textbook"):
        infer_discrete(pair.model, first_available_dim=-3)(batch)
    with pytest.raises(RuntimeError, match="with_labels"):
        pair.model(tiny(labels=(0, -1))[1])

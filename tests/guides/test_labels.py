"""The semi-supervised objective against brute force and against Pyro's own enumeration."""

from dataclasses import replace
from itertools import product

import pyro
import pyro.distributions as dist
import pytest
import torch
from pyro.infer import TraceEnum_ELBO

from mien.inference.nvil import NVIL
from tests.exact import all_states, enumerate_terms, estimated_gradient, exact_elbo, gradients, tiny_pair, tiny_values


def case(**options):
    pair = tiny_pair(n_channels=2, **{"n_hidden": (1,)} | options)
    pair.model.label_log_prior.copy_(torch.tensor([0.3, 0.7]).log())
    values = tiny_values(pair, n_frames=2)
    return pair, pair.model.batch(values), [pair.model.batch(values, [label]) for label in (0, 1)]


def label_guide(pair, batch):
    return pair.classifier(batch)[0].mean(0).log_softmax(0)


def brute_force(pair, batch, labelled):
    log_q = label_guide(pair, batch)
    return (
        log_q.exp() * (torch.stack([exact_elbo(pair, each) for each in labelled]) + pair.model.label_log_prior - log_q)
    ).sum()


def chances(pair, batch):
    return enumerate_terms(pair, batch)[1].sum(-1).exp().detach()


@pytest.mark.parametrize("n_hidden", [(1,), (1, 1)])
def test_the_sum_over_labels_equals_brute_force(n_hidden):
    pair, batch, labelled = case(n_hidden=n_hidden)
    objective = NVIL(pair.guide.baseline, 1.0, momentum=1)
    states = all_states(pair, 2)
    first, second = (chances(pair, each) for each in labelled)
    gradient = value = 0
    for i, j in product(range(len(states)), repeat=2):
        found = estimated_gradient(objective, pair, pair.with_labels(replace(batch, noise=1 - states[[i, j]])))
        gradient, value = gradient + first[i] * second[j] * found[0], value + first[i] * second[j] * found[1]
    exact = brute_force(pair, batch, labelled)
    assert float(value) == pytest.approx(exact.item())
    torch.testing.assert_close(gradient, gradients(pair, exact))


def test_sampled_labels_give_the_same_gradient_on_average():
    pair, batch, labelled = case()
    objective, gradient = NVIL(pair.guide.baseline, 1.0, momentum=1), 0
    for label, weight in enumerate(label_guide(pair, batch).exp().detach()):
        for state, chance in zip(all_states(pair, 2), chances(pair, labelled[label])):
            drawn = pair.with_labels(replace(batch, noise=1 - state), label_noise=torch.tensor([[float(label)]]))
            gradient = gradient + weight * chance * estimated_gradient(objective, pair, drawn)[0]
    torch.testing.assert_close(gradient, gradients(pair, brute_force(pair, batch, labelled)))


@pytest.fixture
def _float64():
    torch.set_default_dtype(torch.float64)
    yield
    torch.set_default_dtype(torch.float32)


@pytest.mark.usefixtures("_float64")
def test_brute_force_agrees_with_pyros_enumeration():
    pair, batch, labelled = case()
    log_p, log_q = (torch.stack([enumerate_terms(pair, each)[side].sum(-1) for each in labelled]) for side in (0, 1))

    def model():
        label = pyro.sample("label", dist.Categorical(logits=pair.model.label_log_prior))
        state = pyro.sample("state", dist.Categorical(logits=torch.zeros(4).double()).mask(False))
        pyro.factor("joint", log_p[label, state])

    def guide():
        label = pyro.sample("label", dist.Categorical(logits=label_guide(pair, batch)), infer={"enumerate": "parallel"})
        pyro.sample("state", dist.Categorical(logits=log_q[label]), infer={"enumerate": "parallel"})

    value = -TraceEnum_ELBO(max_plate_nesting=0).differentiable_loss(model, guide)
    assert value.item() == pytest.approx(brute_force(pair, batch, labelled).item())
    torch.testing.assert_close(gradients(pair, value), gradients(pair, brute_force(pair, batch, labelled)))


def test_a_labelled_sequence_adds_the_alpha_term():
    pair, _, (batch, _) = case()
    objective = NVIL(pair.guide.baseline, 1.0, momentum=1)
    batch = replace(batch, noise=all_states(pair, 2)[1])
    (with_term, high), (without, low) = (
        estimated_gradient(objective, pair, each) for each in (pair.with_labels(batch, 2.0), batch)
    )
    reward = 2 * pair.classifier(batch).log_softmax(-1)[0, :, 0].sum()
    assert high - low == pytest.approx(reward.item())
    torch.testing.assert_close(with_term - without, gradients(pair, reward))

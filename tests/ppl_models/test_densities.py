from itertools import product

import numpy as np
import pytest
import torch
from pyro.ops.provenance import ProvenanceTensor
from scipy import stats

from ppl_models.site import SequenceSite, strip_provenance
from tests.exact import VARIANTS, all_states, enumerate_terms, exact_elbo, tiny_pair, tiny_values


@pytest.mark.parametrize("variant", VARIANTS)
def test_prior_and_guide_sum_to_one_and_the_bound_holds(variant):
    pair = tiny_pair(**VARIANTS[variant])
    batch = pair.model.batch(tiny_values(pair), [1])
    log_p, log_q = enumerate_terms(pair, batch)
    assert log_q.sum(-1).exp().sum().item() == pytest.approx(1)
    assert pair.model.prior.log_prob(all_states(pair, 3), batch).sum(-1).exp().sum().item() == pytest.approx(1)
    assert exact_elbo(pair, batch) < log_p.sum(-1).logsumexp(0)


@pytest.mark.parametrize(("emission", "coupled"), [("bernoulli", False), ("bernoulli", True), ("keyboard", False)])
def test_binary_sequences_sum_to_one(emission, coupled):
    pair = tiny_pair(emission=emission, coupled=coupled, n_channels=2)
    batches = (pair.model.batch(np.reshape(bits, (1, 2, 2)), [0]) for bits in product([0.0, 1.0], repeat=4))
    assert sum(enumerate_terms(pair, batch)[0].sum(-1).exp().sum().item() for batch in batches) == pytest.approx(1)


@torch.no_grad()
def test_the_gaussian_model_is_the_papers_equations():
    pair = tiny_pair(n_factors=None)
    values, hidden = tiny_values(pair), all_states(pair, 3)[37]
    found = pair.model.log_joint(hidden, pair.model.batch(values, [1]))[0]

    def affine(part, **inputs):
        weights = {name: (link.weight[0] + link.weight[2]).numpy() for name, link in part.links.items()}
        return (part.bias[0] + part.bias[2]).numpy() + sum(weights[name] @ x for name, x in inputs.items())

    past_units, past_frame, emission = np.zeros(2), np.zeros(3), pair.model.emission
    for t, (frame, units) in enumerate(zip(values[0], hidden[0].numpy())):
        chance = 1 / (1 + np.exp(-affine(pair.model.prior.layers[0], own_past=past_units, below_past=past_frame)))
        mean, raw = (
            affine(part, units=units - 0.5, history=past_frame) for part in (emission.location, emission.log_variance)
        )
        expected = (
            stats.bernoulli.logpmf(units, chance).sum()
            + stats.norm.logpdf(frame, mean, np.exp(4 * np.tanh(raw / 8))).sum()
        )
        assert found[t].item() == pytest.approx(expected)
        past_units, past_frame = units - 0.5, frame


@torch.no_grad()
def test_counts_are_multinomial():
    pair = tiny_pair(emission="count")
    values, units = tiny_values(pair), all_states(pair, 3)[11] - 0.5
    batch, emission = pair.model.batch(values, [0]), pair.model.emission
    shares = emission.location(batch.side, units=units, history=batch.frames.history).softmax(-1)[0].numpy()
    expected = [stats.multinomial.logpmf(row, row.sum(), share) for row, share in zip(values[0], shares)]
    np.testing.assert_allclose(emission.log_prob(units, batch.frames, batch.side)[0], expected)


@pytest.mark.parametrize("coupled", [False, True])
@pytest.mark.parametrize("emission", ["gaussian", "glitchy_gaussian", "student_t"])
@torch.no_grad()
def test_a_gap_is_integrated_out(emission, coupled):
    pair, grid = tiny_pair(emission=emission, coupled=coupled), np.sinh(np.linspace(-9, 9, 8001))
    hidden, values = all_states(pair, 2)[5], np.repeat(tiny_values(pair, n_frames=2), len(grid), 0)
    values[:, 1, 1] = grid
    density = pair.model.log_joint(hidden, pair.model.batch(values, [0]))[:, 1].exp()
    values[:, 1, 1] = np.nan
    marginal = pair.model.log_joint(hidden, pair.model.batch(values[:1], [0]))[0, 1].exp()
    assert marginal.item() == pytest.approx(np.trapezoid(density, grid), rel=1e-5)


@pytest.mark.parametrize("variant", VARIANTS)
def test_gaps_in_targets_and_history_give_finite_gradients(variant):
    pair = tiny_pair(**VARIANTS[variant])
    values = tiny_values(pair)
    values[0, 0, 1] = values[0, 1] = np.nan
    batch = pair.model.batch(values, [0])
    exact_elbo(pair, batch).backward()
    assert all(p.grad.isfinite().all() for p in pair.model.parameters())
    assert (
        pair.model.emission.log_prob(all_states(pair, 3)[0, ..., : pair.shape.n_hidden[0]], batch.frames, batch.side)[
            0, 1
        ]
        == 0
    )


def test_a_score_keeps_the_names_of_other_sites_that_it_reads():
    shift = ProvenanceTensor(torch.ones(2), frozenset({"shift"}))
    site = SequenceSite(torch.Size([2]), 3, torch.zeros, lambda value: value.sum(-1) + shift, frozenset({"hidden"}))
    cost, names = strip_provenance(site.log_prob(torch.ones(2, 3)))
    assert cost.tolist() == [4, 4] and names == {"hidden", "shift"}

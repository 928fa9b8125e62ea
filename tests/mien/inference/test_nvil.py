import pytest
import torch

from mien.inference.nvil import NVIL
from tests.exact import (
    VARIANTS,
    all_states,
    enumerate_terms,
    estimated_gradient,
    exact_elbo,
    forcing,
    gradients,
    tiny_pair,
    tiny_values,
)


def expected_gradient(pair, batch, discount):
    objective = NVIL(pair.guide.baseline, discount, momentum=1)
    chances = enumerate_terms(pair, batch)[1].sum(-1).exp().detach()
    states = all_states(pair, batch.mask.shape[1])
    return sum(
        chance * estimated_gradient(objective, pair, forcing(batch, state))[0] for chance, state in zip(chances, states)
    )


@pytest.mark.parametrize("variant", VARIANTS)
def test_the_gradient_at_discount_one_is_unbiased(variant):
    pair = tiny_pair(**VARIANTS[variant])
    batch = pair.model.batch(tiny_values(pair), [1])
    torch.testing.assert_close(expected_gradient(pair, batch, 1.0), gradients(pair, exact_elbo(pair, batch)))


def test_the_local_signal_is_biased():
    pair = tiny_pair()
    batch = pair.model.batch(tiny_values(pair), [1])
    assert (expected_gradient(pair, batch, 0.0) - gradients(pair, exact_elbo(pair, batch))).abs().max() > 0.01


def test_discount_zero_is_algorithm_one():
    pair = tiny_pair(size=1.0)
    batch, baseline = pair.model.batch(tiny_values(pair, 2, 4), [0, 1]), pair.guide.baseline
    objective, mean, variance = NVIL(baseline, 0.0, momentum=0.8), 0.0, 0.0
    for seed in range(3):
        hidden = torch.randint(2, (2, 4, 2), generator=torch.Generator().manual_seed(seed)).double()
        log_p, log_q = pair.model.log_joint(hidden, batch), pair.guide.log_prob(hidden, batch)
        signal = (log_p - log_q - (baseline(batch) - baseline.mean)).detach()
        mean = 0.8 * mean + 0.2 * signal.mean()
        variance = 0.8 * variance + 0.2 * signal.var(correction=0)
        expected = gradients(pair, (log_p + (signal - mean) / max(1, variance.sqrt()) * log_q).sum())
        torch.testing.assert_close(estimated_gradient(objective, pair, forcing(batch, hidden))[0], expected)
    assert variance > 1


def test_padding_changes_no_gradient():
    pair = tiny_pair()
    values = tiny_values(pair, n_frames=5)
    hidden = torch.tensor([[[0.0, 1], [1, 1], [1, 0], [0, 0], [1, 1]]]).double()
    objective = NVIL(pair.guide.baseline, 1.0, momentum=1)
    padded = estimated_gradient(objective, pair, forcing(pair.model.batch(values, [0], lengths=[3]), hidden))
    torch.testing.assert_close(
        padded, estimated_gradient(objective, pair, forcing(pair.model.batch(values[:, :3], [0]), hidden[:, :3]))
    )

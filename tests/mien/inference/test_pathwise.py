"""The pathwise gradient, averaged over every state that the guide can draw, against the exact one."""

import pytest
import torch

from mien.inference.pathwise import pathwise_loss
from tests.exact import VARIANTS, all_states, enumerate_terms, exact_elbo, forcing, gradients, tiny_pair, tiny_values


def expected_and_exact(pair, batch):
    """The ELBO and its gradient, as the estimator gives them on average, and exactly."""
    chances = enumerate_terms(pair, batch)[1].sum(-1).exp().detach()
    states = all_states(pair, batch.mask.shape[1])
    mean = -sum(p * pathwise_loss(pair.model, pair.guide, forcing(batch, state)) for p, state in zip(chances, states))
    exact = exact_elbo(pair, batch)
    return mean.item(), exact.item(), gradients(pair, mean), gradients(pair, exact)


@pytest.mark.parametrize("variant", VARIANTS)
def test_the_bound_and_the_models_gradient_are_unbiased_and_the_guides_is_close(variant):
    pair = tiny_pair(size=0.3, **VARIANTS[variant])
    mean, exact, found, wanted = expected_and_exact(pair, pair.model.batch(tiny_values(pair, n_frames=2), [1]))
    n_model = sum(parameter.numel() for parameter in pair.model.parameters())
    assert mean == pytest.approx(exact)
    torch.testing.assert_close(found[:n_model], wanted[:n_model])
    assert (found - wanted)[n_model:].norm() < 0.1 * wanted[n_model:].norm()


def test_the_guides_gradient_is_exact_for_a_quadratic_loss():
    pair = tiny_pair(size=0.3)
    for parameter in pair.model.emission.log_variance.parameters():
        parameter.data.zero_()
    *_, found, wanted = expected_and_exact(pair, pair.model.batch(tiny_values(pair, n_frames=1), [1]))
    torch.testing.assert_close(found, wanted)

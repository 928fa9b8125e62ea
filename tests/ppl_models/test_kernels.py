from itertools import product

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from ppl_models import generate
from ppl_models.scan import scan, scan_plain
from ppl_models.weights import DenseLinear, FactoredLinear
from tests.exact import VARIANTS, all_states, enumerate_terms, tiny_pair, tiny_values


def randomised(link, seed):
    torch.manual_seed(seed)
    for parameter in link.double().parameters():
        parameter.data.normal_()
    return link


@given(st.integers(1, 9), st.integers(1, 9), st.integers(1, 4), st.integers(1, 6))
@torch.no_grad()
def test_factored_weights_equal_their_dense_product(n_in, n_out, n_side, n_factors):
    link = randomised(FactoredLinear(n_in, n_out, n_side, n_factors), n_in)
    x, side = torch.randn(n_in).double(), torch.randn(n_side).double()
    dense = link.from_factors @ torch.diag(link.gates.T @ side) @ link.to_factors
    torch.testing.assert_close(link(x, side), dense @ x)
    torch.testing.assert_close(link.matrix(side), dense)


@given(st.integers(1, 11), st.integers(1, 3), st.booleans(), st.booleans())
@torch.no_grad()
def test_the_scan_equals_a_plain_loop(n_units, order, factored, per_frame):
    link = randomised(
        FactoredLinear(order * n_units, n_units, 3, 5) if factored else DenseLinear(order * n_units, n_units, 3),
        n_units,
    )
    side = torch.cat([torch.ones(2, 7, 1), torch.rand(2, 7, 2)], -1).double()[:, : 7 if per_frame else 1]
    margin, before = torch.randn(4, 2, 7, n_units).double(), torch.randn(order, n_units).double()
    assert torch.equal(scan(link, margin, side, before), scan_plain(link, margin, side, before))


@pytest.mark.parametrize("variant", [name for name in VARIANTS if name not in ("count", "keyboard")])
def test_the_compiled_sampler_equals_a_plain_loop(variant):
    model = tiny_pair(size=0.3, **VARIANTS[variant]).model
    if model.shape.is_real:
        model.emission.dynamics.coefficients.fill_(0.1)
        model.emission.dynamics.whitening[2, 0] = 0.4
    side = model.side([[0, 1] * 10] * 3)
    runs = [
        generate(
            model,
            side,
            temperature=0.8,
            damping=0.9,
            grace=3,
            generator=torch.Generator().manual_seed(1),
            compiled=flag,
        )
        for flag in (True, False)
    ]
    torch.testing.assert_close(*runs)


@pytest.mark.parametrize("options", [{"coupled": True}, {"emission": "keyboard"}, {"n_hidden": (1, 1), "order": 2}])
@torch.no_grad()
def test_binary_samples_follow_the_density(options):
    pair = tiny_pair(n_channels=2, size=0.9, **{"emission": "bernoulli"} | options)
    draws = generate(pair.model, pair.model.side([1]).expand(40_000, 2, -1), generator=torch.Generator().manual_seed(0))
    for bits in product([0.0, 1.0], repeat=4):
        exact = enumerate_terms(pair, pair.model.batch(np.reshape(bits, (1, 2, 2)), [1]))[0].sum(-1).exp().sum()
        assert (draws.flatten(1) == torch.tensor(bits)).all(1).double().mean().item() == pytest.approx(
            exact.item(), abs=0.008
        )


@torch.no_grad()
def test_gaussian_samples_follow_the_density():
    pair, grid = tiny_pair(n_channels=2, coupled=True), np.linspace(-15, 15, 151)
    points = np.stack(np.meshgrid(grid, grid), -1).reshape(-1, 2)
    density = (
        pair.model.log_joint(all_states(pair, 1), pair.model.batch(points[:, None], [0])).exp().sum(0)[:, 0].numpy()
        * 0.04
    )
    draws = generate(
        pair.model, pair.model.side([0]).expand(100_000, 1, -1), generator=torch.Generator().manual_seed(0)
    )[:, 0].numpy()
    assert density.sum() == pytest.approx(1, abs=1e-3)
    np.testing.assert_allclose(draws.mean(0), density @ points, atol=0.03)
    np.testing.assert_allclose(np.cov(draws.T), np.cov(points.T, aweights=density, bias=True), rtol=0.04, atol=0.03)


@torch.no_grad()
def test_the_guide_draws_from_its_own_density():
    pair = tiny_pair(n_hidden=(1, 1), order=2, size=0.8)
    batch = pair.model.batch(tiny_values(pair, n_frames=2), [0])
    draws = pair.guide.draw(batch, pair.guide.noise(batch, (40_000, 1, 2), torch.Generator().manual_seed(0)))
    shares = (draws[:, None] == all_states(pair, 2)).flatten(2).all(-1).double().mean(0)
    np.testing.assert_allclose(shares, enumerate_terms(pair, batch)[1].sum(-1).exp(), atol=0.008)

"""The sampler, the filter and the pair of a model of causes, against enumeration."""

import itertools

import numpy as np
import pytest
import torch
from scipy.special import logsumexp

from mien.causes import chains, pairing, reading
from mien.causes.discrete import Logistic
from mien.causes.real import Additive
from mien.causes.recordings import Recordings
from mien.causes.sampler import Sampler, Weights
from mien.causes.switching import Switching

KINDS = ["real", "real with a memory", "binary", "counts"]
N_FRAMES, N_CAUSES, WIDTH = 3, 3, 2


def tiny(kind, with_gap=False):
    rng = np.random.default_rng(1)
    signatures, intercept = rng.normal(size=(N_CAUSES, WIDTH)), rng.normal(size=WIDTH)
    if kind.startswith("real"):
        memory = 0.4 * rng.normal(size=(int("memory" in kind), WIDTH, WIDTH))
        emission = Additive(signatures, intercept, memory, np.array([[1.2, 0], [0.4, 0.9]]), 5)
        values = rng.normal(size=(N_FRAMES, WIDTH))
    else:
        emission = Logistic(signatures, intercept, np.array([2.0, 5.0]) if kind == "counts" else None)
        values = 1.0 * rng.integers(4 if kind == "counts" else 2, size=(N_FRAMES, WIDTH))
    if with_gap:
        values[1, 0] = np.nan
    driving = rng.normal(size=(N_CAUSES, N_CAUSES)) * (1 - np.eye(N_CAUSES))
    switching = Switching(*rng.normal(size=(2, 2, N_CAUSES)), driving)
    side = np.c_[np.ones(N_FRAMES), rng.normal(size=N_FRAMES)]
    return Weights(emission, switching), Recordings.of([values], [side])


def enumerated(weights, data):
    paths = np.array(list(itertools.product([0, 1], repeat=N_FRAMES * N_CAUSES)), np.int8)
    paths = paths.reshape(-1, N_FRAMES, N_CAUSES)
    return paths, np.array([Sampler(weights, data, path.copy(), None).log_joint().sum() for path in paths])


@pytest.mark.parametrize("kind", KINDS)
def test_the_samplers_density_is_the_pairs(kind):
    weights, data = tiny(kind)
    paths, joints = enumerated(weights, data)
    pair = pairing.as_pair(weights, 0)
    with torch.no_grad():
        own = pair.model.log_joint(torch.tensor(paths).float()[:, None], pairing.batches(pair, data)[0])
    np.testing.assert_allclose(own.sum((1, 2)), joints, rtol=1e-4, atol=1e-3)
    np.testing.assert_allclose(enumerated(pairing.weights_of(pair, N_CAUSES), data)[1], joints, rtol=1e-4, atol=1e-3)


@pytest.mark.parametrize("with_gap", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_a_block_is_drawn_from_its_exact_conditional(kind, with_gap):
    weights, data = tiny(kind, with_gap)
    paths, joints = enumerated(weights, data)
    sampler = Sampler(weights, data, paths[77].copy(), np.random.default_rng(0))
    for block in ([0, 2], [1], [2, 1], [1, 0, 2]):
        log_chance = sampler.draw(np.array(block)).sum()
        others = np.setdiff1d(range(N_CAUSES), block)
        could_be = (paths[..., others] == sampler.states[:, others]).all((1, 2))
        exact = joints[(paths == sampler.states).all((1, 2))][0] - logsumexp(joints[could_be])
        assert log_chance == pytest.approx(exact, abs=1e-3)


@pytest.mark.parametrize("with_gap", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_the_filter_gives_the_likelihood(kind, with_gap):
    weights, data = tiny(kind, with_gap)
    assert -reading.surprises(weights, data)[:, 0].sum() == pytest.approx(
        logsumexp(enumerated(weights, data)[1]), abs=0.01
    )


def test_sweeps_visit_states_as_often_as_the_posterior_has_them():
    weights, data = tiny("real with a memory")
    paths, joints = enumerated(weights, data)
    sampler, total = Sampler(weights, data, paths[0].copy(), np.random.default_rng(0)), 0.0
    for _ in range(1500):
        sampler.sweep()
        total += sampler.states / 1500
    np.testing.assert_allclose(total, np.tensordot(np.exp(joints - logsumexp(joints)), paths, 1), atol=0.05)


@pytest.mark.parametrize(("n_units", "order"), [(1, 0), (2, 0), (1, 1), (2, 1), (3, 1)])
def test_the_compiled_draw_equals_its_plain_twin(n_units, order):
    rng, size = np.random.default_rng(n_units), 2**n_units
    potentials = chains.Potentials(
        rng.random((50, size ** (1 + order))), rng.random((3, size, size)), rng.integers(3, size=50)
    )
    noise = rng.random(50)
    for fast, plain in zip(chains.draw(potentials, noise), chains.draw_plain(potentials, noise)):
        np.testing.assert_allclose(fast, plain)


def test_the_filter_ends_when_a_gap_leaves_a_billion_states_alike():
    nothing = np.zeros((1, 30))
    weights = Weights(Logistic(np.ones((30, 2)), np.zeros(2), None), Switching(nothing, nothing, np.zeros((30, 30))))
    assert reading.surprises(weights, Recordings.of([np.full((2, 2), np.nan)], [np.ones((2, 1))]))[:, 0].tolist() == [
        0,
        0,
    ]

from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import log_softmax
from scipy.stats import multivariate_normal

from mien.core import discriminant
from mien.data.sequences import as_sequences
from mien.data.windows import Corpus, tiles_by_label
from mien.inference import sweep
from mien.linear import chains
from mien.linear.ridge import fit_ridge
from mien.linear.smoothing import history_of, smooth
from tests.exact import enumerate_terms
from tests.simulated import autoregression, quick


@given(st.integers(0, 1000), st.integers(1, 3))
def test_smoothing_equals_dense_least_squares(seed, order):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(7, 2))
    missing = rng.random((7, 2)) < 0.4
    weights = rng.uniform(0.5, 2, (7, 2))
    coefficients = 0.3 * rng.normal(size=(2 * order, 2))
    offsets = rng.normal(size=(7, 2))
    transform = np.array([[1, 0], [0.5, 2]])

    def errors(cells):
        full = values.copy()
        full[missing] = cells
        return ((full - history_of(full, order) @ coefficients - offsets) @ transform.T * weights).ravel()

    rest, identity = errors(0), np.eye(missing.sum())
    design = np.array([errors(row) - rest for row in identity]).reshape(-1, len(rest))
    expected = np.linalg.solve(design @ design.T + 1e-3 * identity, -design @ rest)
    np.testing.assert_allclose(
        smooth(values, missing, coefficients, offsets, transform, weights)[missing], expected, atol=1e-8
    )


def test_label_smoothing_equals_the_sum_over_paths():
    scores, log_prior = np.random.default_rng(0).normal(size=(4, 3)), np.log([0.2, 0.3, 0.5])
    expected = np.zeros((4, 3))
    for path in map(np.array, product(range(3), repeat=4)):
        expected[np.arange(4), path] += np.exp(
            chains.path_log_prior(path, log_prior, 0.2) + scores[np.arange(4), path].sum()
        )
    np.testing.assert_allclose(chains.smoothed(scores, log_prior, 0.2), expected / expected.sum(1, keepdims=True))


def test_thinning_keeps_a_rare_label(model):
    corpus = Corpus(
        as_sequences([np.zeros((n, 3)) for n in (9000, 50, 9000)], ["calm", "wild", "calm"]), model.fitted_.schema
    )
    spans = tiles_by_label(corpus, corpus.whole(), 100, 1000)
    assert spans[-1].tolist() == [1, 0, 50] and (spans[:, 2] - spans[:, 1]).sum() == 550


def test_gaps_do_not_bias_the_autoregression():
    rng = np.random.default_rng(0)
    series = autoregression(rng, 6000, width=6)
    holed = np.where(rng.random(series.shape) < 0.05, np.nan, series)
    complete = fit_ridge([series / series.std()], [1], rng).coefficients.diagonal().mean()
    model = quick(order=1, long_memory=False).fit([holed])
    found = model.pair_.model.emission.dynamics.coefficients.diagonal().mean().item()
    assert found == pytest.approx(0.9, abs=0.008)
    assert found == pytest.approx(complete, abs=0.003)


def test_the_importance_bound_converges_to_the_exact_likelihood():
    rolls = list(np.random.default_rng(0).integers(2, size=(20, 4, 3)))
    model = quick(n_hidden=2, max_steps=0).fit(rolls)
    for seed, parameter in enumerate(model.pair_.parameters()):
        parameter.data += 0.6 * parameter.new_tensor(np.random.default_rng(seed).normal(size=parameter.shape))
    elbo, tight = (model.score_samples(rolls[:1], bound=bound, n_draws=20_000)[0] for bound in ("elbo", "importance"))
    pair = model.pair_.double()
    exact = enumerate_terms(pair, pair.model.batch(rolls[0][None]))[0].sum(-1).logsumexp(0).item()
    assert elbo < exact - 0.2
    assert tight == pytest.approx(exact, abs=0.05)


def test_long_sequences_are_scored_in_pieces_without_a_seam(model, series, monkeypatch):
    monkeypatch.setattr(sweep, "shared_noise", lambda size, width, like, seed: like.new_full((*size, width), 0.5))
    whole = model.score_samples(*series)
    monkeypatch.setattr(sweep, "CHUNK", 7)
    np.testing.assert_allclose(model.score_samples(*series), whole, rtol=1e-5)


@pytest.mark.parametrize("width", [3, 8])
def test_the_discriminant_is_a_gaussian_for_each_class(width):
    rng = np.random.default_rng(0)
    clips = [rng.normal(label, 1, (40, width)) @ rng.normal(size=(width, width)) for label in range(3)]
    fit, rows = discriminant.fit_discriminant(clips, np.arange(3), 3), rng.normal(size=(5, width))
    own = [np.cov(clip.T, ddof=0) for clip in clips]
    pooled = np.mean(own, 0)
    shared = pooled + (discriminant.SHRINKAGE + discriminant.STRAY * pooled.diagonal().mean()) * np.eye(width)
    exact = np.stack(
        [multivariate_normal(clip.mean(0), shared + extra).logpdf(rows) for clip, extra in zip(clips, own)], 1
    )
    np.testing.assert_allclose(log_softmax(fit.logits(rows), 1), log_softmax(exact, 1), atol=1e-8)

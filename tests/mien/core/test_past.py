"""The particle filter against exact filtering, and the long memory against dense algebra."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import linalg, stats
from scipy.special import logsumexp

from mien.core.network import Network
from mien.core.past import Past
from mien.core.surprise import HELD_OUT_FRAMES, percentiles
from mien.data.schema import Schema
from mien.data.sequences import Layout
from mien.linear.ridge import Autoregression
from mien.series.alarms.watching import threshold
from mien.series.long_smoothing import smooth_long
from mien.series.transforms.memory import Memory
from tests.exact import VARIANTS, enumerate_terms, tiny_pair, tiny_values


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("label", [1, -1])
def test_the_filter_matches_enumeration(variant, label):
    pair = tiny_pair(size=0.3, **VARIANTS[variant])
    values = tiny_values(pair, n_frames=6)
    values[0, 2, 1] = np.nan
    with torch.no_grad():
        terms = [
            enumerate_terms(pair, pair.model.batch(values, [own]))[0].numpy() for own in ([0, 1] if label < 0 else [1])
        ]
    # Each beginning of the hidden states appears once for every way to end it.
    repeats = pair.shape.n_units * np.arange(5, -1, -1) * np.log(2)
    exact = np.diff(logsumexp(np.cumsum(terms, 2), (0, 1)) - repeats - np.log(len(terms)), prepend=0)
    schema = Schema(Layout(), pair.shape.emission, [0, 1], np.zeros(3), np.ones(3), np.zeros(0), np.ones(0))
    state = Past.start(Network(pair, schema), 10_000, skips_spikes=False)
    np.testing.assert_allclose(state.run(values[0], np.full(6, label), np.zeros((6, 0)))[1], exact, atol=0.06)


def memory_of(taps):
    return Memory(np.array([taps]), np.zeros(1), np.array([0.5]))


def covariance(memory, n_frames):
    """Of the stationary series with these taps."""
    response = memory.run(np.zeros((1, memory.length, 1)), np.eye(2000, 1)[None])[0, :, 0]
    return linalg.toeplitz([response[lag:] @ response[: 2000 - lag] for lag in range(n_frames)])


@given(st.integers(1, 30), st.integers(0, 100))
def test_a_past_of_any_length_gives_the_stationary_density(n_frames, seed):
    memory, levels = memory_of([0.5, 0, -0.1, 0, 0, 0.3]), np.random.default_rng(seed).normal(size=(n_frames, 1))
    recalled = memory.recall(levels)
    exact = stats.multivariate_normal(cov=covariance(memory, n_frames)).logpdf(levels[:, 0])
    assert stats.norm(recalled.expected, recalled.stretch).logpdf(levels).sum() == pytest.approx(
        exact, rel=0.01, abs=0.01
    )
    residuals = (levels - recalled.expected) / recalled.stretch
    np.testing.assert_allclose(memory.run(np.zeros((1, 0, 1)), residuals[None])[0], levels, atol=1e-9)


def test_long_smoothing_is_the_gaussian_posterior():
    memory, rng = memory_of([0.5, 0, -0.1, 0, 0, 0.3]), np.random.default_rng(0)
    levels, hidden = rng.normal(size=(40, 1)), np.isin(np.arange(40), [0, 3, 20, 21, 22, 39])
    short = Autoregression(
        coefficients=np.zeros((1, 1)), intercept=np.zeros(1), scale=np.ones((2, 1)), whitening=np.eye(1)
    )
    precision, holed = np.linalg.inv(covariance(memory, 40)), np.where(hidden[:, None], np.nan, levels)
    spread = np.linalg.inv(precision[np.ix_(hidden, hidden)])
    mean = -spread @ precision[np.ix_(hidden, ~hidden)] @ levels[~hidden]
    np.testing.assert_allclose(smooth_long(holed, memory, short)[hidden], mean, atol=0.01)
    draws = [smooth_long(holed, memory, short, rng)[hidden, 0] for _ in range(300)]
    np.testing.assert_allclose(np.std(draws, 0), np.sqrt(spread.diagonal()), rtol=0.15)


@pytest.mark.parametrize("rate", [0.2, 0.01, 0.001])
def test_the_threshold_holds_its_false_alarm_rate(rate):
    found = [
        threshold(percentiles(own), rate) for own in np.random.default_rng(0).exponential(size=(51, HELD_OUT_FRAMES))
    ]
    assert np.median(found) == pytest.approx(-np.log(rate), rel=0.1)

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import Ridge

from coding.ridge import fit_ridge_classifier
from coding.series import code_series, code_series_plain, learn_series_book


@pytest.fixture(scope="module")
def books():
    rng = np.random.default_rng(0)
    return {width: learn_series_book(list(rng.standard_normal((5, 120, width))), 3, rng) for width in (1, 5)}


@given(st.sampled_from([1, 5]), st.integers(1, 600))
def test_the_kernel_equals_its_plain_twin(books, width, length):
    array = np.random.default_rng(length).standard_normal((length, width))
    np.testing.assert_allclose(code_series([array], books[width])[0], code_series_plain(array, books[width]), atol=3e-3)


def test_every_channel_is_read(books):
    assert set(books[5].channels.ravel()) == set(range(-1, 10))


def test_leave_one_out_scores_are_those_of_refitting():
    rng = np.random.default_rng(0)
    rows, labels = rng.standard_normal((12, 30)), np.arange(12) % 3
    linear, left_out = fit_ridge_classifier(rows, labels, 3)
    refitted = Ridge(linear.penalty).fit(rows[1:], np.eye(3)[labels[1:]])
    np.testing.assert_allclose(left_out[0], refitted.predict(rows[:1])[0], atol=1e-6)


def test_unlabelled_rows_help():
    rng, truth = np.random.default_rng(0), np.arange(400) % 2
    rows = rng.standard_normal((400, 200)) + 0.3 * (2 * truth[:, None] - 1)

    def right(count):
        linear = fit_ridge_classifier(rows[:count], np.where(np.arange(count) < 2, truth[:count], -1), 2)[0]
        return np.mean((rows[200:] @ linear.weights + linear.bias).argmax(1) == truth[200:])

    assert right(200) > max(0.97, right(2) + 0.05)

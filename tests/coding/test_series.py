import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import Ridge

from coding.ridge import fit_ridge_classifier
from coding.series import code_cells, code_cells_plain, code_series, code_series_plain, learn_series_book
from coding.series_kernel import EARLY, MAX, MEAN, SHARE
from coding.weighing import weigh_kernels


@pytest.fixture(scope="module")
def books():
    rng = np.random.default_rng(0)
    return {width: learn_series_book(list(rng.standard_normal((5, 120, width))), 3, rng) for width in (1, 5)}


@given(st.sampled_from([1, 5]), st.integers(1, 600))
def test_the_kernel_equals_its_plain_twin(books, width, length):
    array = np.random.default_rng(length).standard_normal((length, width))
    wrong = ~np.isclose(code_series([array], books[width])[0], code_series_plain(array, books[width]), atol=3e-3)
    # A count may differ by one window that lies on a threshold.
    assert not wrong[:, [MEAN, MAX, EARLY]].any() and wrong.sum() <= 2


@given(st.sampled_from([1, 5]), st.lists(st.integers(1, 700), min_size=1, max_size=3), st.sampled_from([1, 2, 7, 300]))
def test_cells_of_several_series_equal_the_plain_twin_of_each(books, width, sizes, length):
    series = [np.random.default_rng(size).standard_normal((size, width)) for size in sizes]
    expected = np.concatenate([code_cells_plain(array, books[width], length) for array in series])
    np.testing.assert_allclose(code_cells(series, books[width], length), expected, atol=3e-3)


def test_the_finest_views_give_some_of_the_whole_books_codes(books):
    array, book = np.random.default_rng(0).standard_normal((50, 5)), books[5]
    finest, whole = book.finest(30), code_cells([array], book, 1).reshape(50, -1, 2, 3)
    assert np.bincount(book.kinds[: len(finest.floors)]).tolist() == [4] * 4
    np.testing.assert_allclose(code_cells([array], finest, 1), whole[:, :16, :, ::2].reshape(50, -1), atol=1e-5)


def test_codes_fire_as_often_as_they_are_meant_to_where_some_series_are_far_louder():
    rng = np.random.default_rng(0)
    series = [rng.standard_normal((300, 1)) * size for size in [1e-2] * 18 + [3, 3]]
    shares = code_series(series, learn_series_book(series, 4, rng))[:, :, SHARE].mean((0, 1))
    np.testing.assert_allclose(shares, [[0.08, 0.2, 0.32, 0.44]] * 2, atol=0.02)


def test_a_group_that_tells_the_classes_apart_gains_weight_unless_no_class_has_two_rows():
    rng, labels = np.random.default_rng(0), np.arange(60) % 3
    groups = rng.standard_normal((3, 60, 50))
    groups[1] += rng.standard_normal((3, 50))[labels]
    kernels = groups @ groups.swapaxes(1, 2) / (groups**2).sum(2).mean(1)[:, None, None]
    assert weigh_kernels(kernels, labels, np.ones(3))[1] > 0.7
    np.testing.assert_allclose(weigh_kernels(kernels[:, :3, :3], labels[:3], np.ones(3)), 1 / 3)


def test_many_rows_all_count_though_only_a_sample_is_left_out(monkeypatch):
    monkeypatch.setattr("coding.ridge.MOST_LEFT_OUT", 20)
    rows, labels = np.random.default_rng(0).standard_normal((50, 8)), np.arange(50) % 2
    linear, left_out = fit_ridge_classifier(rows, labels, 2)
    np.testing.assert_allclose(linear.weights.T, Ridge(linear.penalty).fit(rows, np.eye(2)[labels]).coef_, atol=1e-6)
    assert np.isfinite(left_out[:, 0]).sum() == 20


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

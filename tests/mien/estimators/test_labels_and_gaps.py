import numpy as np
import pytest

from mien.data.gaps import interpolated
from tests.simulated import autoregression, quick, styled_series


def test_one_label_a_class_is_enough(series):
    sequences, labels = series
    model = quick(n_hidden=(4, 3)).fit(
        sequences, [label if index % 6 == 0 else None for index, label in enumerate(labels)]
    )
    unseen, truth = styled_series(np.random.default_rng(2))
    assert model.predict(unseen).tolist() == truth
    np.testing.assert_allclose(model.predict_proba(unseen).sum(1), 1)


def test_many_classes_are_sampled_and_unused_ones_stay_finite():
    rng, centres = np.random.default_rng(0), 6 * np.eye(20)
    sequences = [centre + rng.normal(size=(20, 20)) for centre in np.r_[centres, centres[:3]]]
    model = quick().fit(sequences, [*range(20), None, None, None])
    assert model.predict(sequences[20:]).tolist() == [0, 1, 2]
    assert all(parameter.isfinite().all() for parameter in model.pair_.parameters())


def test_partly_labelled_frames_train_a_segmenter(series):
    joined = [np.r_[calm, wild, calm] for calm, wild in zip(series[0][:6], series[0][6:])]
    truth = [
        np.repeat(["calm", "wild", "calm"], [len(calm), len(wild), len(calm)])
        for calm, wild in zip(series[0][:6], series[0][6:])
    ]
    partial = [[label if frame // 10 % 2 else None for frame, label in enumerate(labels)] for labels in truth[:5]]
    model = quick().fit(joined[:5], partial)
    found = model.segment(joined[5:])[0]
    assert (found == truth[5]).mean() > 0.95 and (found[1:] != found[:-1]).sum() == 2
    assert np.isfinite(model.score(joined[5:]))


def test_labels_only_in_the_held_out_end_still_count(series):
    sequences = [series[0][0], series[0][6]]
    labels = [[None] * (len(array) - 4) + [label] * 4 for array, label in zip(sequences, ("calm", "wild"))]
    assert quick().fit(sequences, labels).predict(series[0][1::6]).tolist() == ["calm", "wild"]


def test_an_unknown_label_is_summed_over(model, series):
    clip = [series[0][0][:4]]
    each = [model.score_samples(clip, [label])[0] for label in model.classes_]
    assert model.score_samples(clip)[0] == pytest.approx(
        np.logaddexp(*(each + model.fitted_.network.log_prior)), abs=1e-3
    )


def test_a_score_does_not_depend_on_what_a_gap_held(model, series):
    first, second = series[0][0].copy(), series[0][0].copy()
    second[10:13, 1] = 1e6
    gaps = first != second
    assert (
        model.score([np.ma.masked_array(first, gaps)])
        == model.score([np.ma.masked_array(second, gaps)])
        == model.score([np.where(gaps, np.nan, first)])
    )


def test_imputation_uses_both_sides_and_other_channels():
    rng = np.random.default_rng(0)
    data = autoregression(rng, 1700, 0.95, 2) @ rng.normal(size=(2, 4)) + 0.1 * rng.normal(size=(1700, 4))
    model, truth = quick().fit([data[:1500]]), data[1500:]
    holed = truth.copy()
    holed[20:60, 0] = holed[100:200:5] = np.nan
    filled, line, gaps = model.impute([holed])[0], interpolated(holed), np.isnan(holed)
    np.testing.assert_array_equal(filled[~gaps], truth[~gaps])
    assert ((filled - truth)[20:60] ** 2).mean() < 0.2 * ((line - truth)[20:60] ** 2).mean()
    assert ((filled - truth)[100:] ** 2).mean() < 0.75 * (
        (model.predict_next([holed])[0] - truth)[100:][gaps[100:]] ** 2
    ).mean() / 5
    low, high = np.percentile(model.impute([holed], n_draws=40)[0][:, gaps], [5, 95], axis=0)
    assert 0.7 < ((low < truth[gaps]) & (truth[gaps] < high)).mean() < 0.98


def test_forecasts_have_the_true_mean_and_spread():
    series = autoregression(np.random.default_rng(0), 5000, 0.8, 1)
    draws = quick().fit([series]).forecast([np.r_[series[:50], [[4.0]]]], 5, n_draws=3000)[0, ..., 0]
    steps = np.arange(1, 6)
    np.testing.assert_allclose(draws.mean(0), 4 * 0.8**steps, atol=0.25)
    np.testing.assert_allclose(draws.std(0), np.sqrt((1 - 0.64**steps) / 0.36), rtol=0.1)

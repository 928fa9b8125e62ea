import copy
from itertools import product

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

import mien
from mien.core import votes
from mien.labels.switching import find_regimes
from mien.linear.chains import likeliest_path
from tests.simulated import autoregression, bumps, quick


def test_codes_in_a_pipeline_take_rows_gaps_and_unequal_lengths():
    (rows, labels), (new, truth) = bumps(30, 0), bumps(30, 1)
    model = make_pipeline(mien.SeriesCoder(8, random_state=0), RidgeClassifier(100)).fit(rows, labels)
    new[:, 11] = np.nan
    assert np.mean(model.predict([row[index % 5 :] for index, row in enumerate(new)]) == truth) > 0.9
    assert len(set(model[0].get_feature_names_out())) == model[0].transform(pd.DataFrame(new)).shape[1] == 2560
    with pytest.raises(mien.InputError, match="has 1 channel"):
        model[0].transform(np.zeros((2, 30, 2)))


def test_quiet_series_are_told_apart_beside_loud_ones():
    def mixed(seed):
        rows, labels = bumps(60, seed)
        return rows * 10.0 ** np.random.default_rng(seed).uniform(-2, 1, (60, 1)), labels

    assert mien.SeriesClassifier(mien.SeriesCoder(4, random_state=0)).fit(*mixed(0)).score(*mixed(1)) > 0.95


def test_where_a_shape_comes_counts_only_if_the_labels_depend_on_it():
    rng, labels = np.random.default_rng(0), np.arange(80) % 2
    slow, fast = (np.sin(np.arange(400) * pace + rng.uniform(0, 7, (80, 1))) for pace in (0.9, 1.0))
    rows = np.where((np.arange(400) < 200) == labels[:, None], slow, fast) + 0.3 * rng.standard_normal((80, 400))
    coder = mien.SeriesCoder(4, random_state=0)
    early = np.char.find(coder.fit(rows).get_feature_names_out().astype(str), "early") > 0
    assert coder.fit_transform(rows, labels)[:, early].any()
    for targets in (None, rng.random(80)):
        assert not coder.fit_transform(rows, targets)[:, early].any()


@pytest.mark.parametrize("model", [mien.SeriesClassifier(), quick()], ids=["codes", "sequence model"])
def test_shapes_are_told_apart_from_few_labels_and_after_saving(model, tmp_path):
    (rows, labels), (new, truth) = bumps(30, 0), bumps(40, 1)
    model.fit(list(rows), [*labels[:6], *[None] * 24]).save(tmp_path / "m.mien")
    assert np.mean(model.predict(list(new)) == truth) > 0.9
    np.testing.assert_allclose(mien.load(tmp_path / "m.mien").predict_proba(list(new)), model.predict_proba(list(new)))


def test_the_likeliest_path_is_the_best_of_all():
    scores = np.random.default_rng(3).normal(size=(6, 3)) * 2
    best = max(
        product(range(3), repeat=6), key=lambda p: scores[range(6), p].sum() - 1.5 * np.count_nonzero(np.diff(p))
    )
    assert tuple(likeliest_path(scores, 1.5)) == best


def switching(seed):
    rng, truth = np.random.default_rng(seed), np.tile([0, 1, 2], 3)
    kinds = [(0.95, 0.3, 0), (-0.5, 1, 0), (0.5, 0.5, 4)]
    return np.concatenate(
        [kinds[k][2] + kinds[k][1] * autoregression(rng, 80, kinds[k][0]) for k in truth]
    ), truth.repeat(80)


def test_regimes_are_found_and_held_out_scores_prefer_enough_of_them():
    (frames, _), (new, truth) = switching(0), switching(1)
    models = {count: quick(n_regimes=count, max_steps=150).fit([frames]) for count in (1, 3)}
    assert adjusted_rand_score(truth, models[3].segment([new])[0]) > 0.85
    assert mien.diagnostics.compare(models, [new]).index[0] == 3
    high = models[3].predict([new[170:230]])[0]
    assert models[3].sample(200, high, random_state=0).mean() > 2
    assert len(mien.plots.regimes(models[3], [new]).collections) == 3


@pytest.mark.parametrize("kind", ["spread", "level", "rhythm"])
def test_regimes_that_differ_only_a_little_are_found(kind):
    rng, truth = np.random.default_rng(0), np.tile([0, 1], 8).repeat(90)
    noise, time = rng.standard_normal(len(truth)), np.arange(len(truth))
    series = {
        "spread": noise * (1 + 1.5 * truth),
        "level": noise + 2 * truth,
        "rhythm": 0.2 * noise + np.sin(time * 0.2 * (1 + truth)),
    }[kind]
    (found,) = find_regimes([series[:, None] / series.std()], [np.full(len(truth), -1)], 0, 2, rng)
    assert adjusted_rand_score(truth, found) > 0.7


def test_regimes_beside_given_labels():
    frames, truth = switching(0)
    model = quick(n_regimes=2).fit([frames], [["slow"] * 80 + [None] * 640])
    found = model.segment([frames])[0]
    assert list(model.classes_) == ["slow", "regime_0", "regime_1"] and np.mean(found[truth == 0] == "slow") > 0.9
    with pytest.raises(mien.InputError, match="too few for 2 regimes"):
        quick(n_regimes=2).fit([frames], ["slow"])


def test_cross_validation_is_stratified_where_it_can_be(series):
    model, (sequences, labels) = quick(max_steps=0, label_features="levels"), series
    for scoring in ("accuracy", "roc_auc"):
        assert cross_val_score(model, sequences, labels, cv=2, scoring=scoring).min() > 0.9
    partly, by_frame = ["calm", None, "wild"] * 4, [["calm"] * 9 + ["wild"] * (len(a) - 9) for a in sequences]
    for awkward in (partly, by_frame):
        assert (cross_val_score(model, sequences, awkward, cv=2) < 0).all()


def test_saving_keeps_the_names_of_inputs(tmp_path):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(50, 3)), columns=list("abc"))
    mien.FrameCoder(4).fit(table).save(tmp_path / "m.mien")
    coder = mien.load(tmp_path / "m.mien").set_output(transform="pandas")
    assert list(coder.feature_names_in_) == list("abc") and coder.transform(table).columns[-1] == "atom3-"


def test_a_sample_of_a_long_series_votes_much_as_all_of_it(model, series, monkeypatch):
    fitted = copy.deepcopy(model)
    vote = fitted.pair_.classifier.series
    fitted.pair_.classifier.series = vote._replace(
        weights=0 * vote.weights, bias=0 * vote.bias, local_share=np.array(1.0)
    )
    whole = fitted.predict_proba(series[0])
    monkeypatch.setattr(votes, "MOST_VOTES", 64)
    monkeypatch.setattr(votes, "VOTED_TILE", 16)
    assert 0 < np.abs(fitted.predict_proba(series[0]) - whole).max() < 0.1

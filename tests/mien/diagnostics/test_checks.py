import copy

import numpy as np
import pytest
import torch

import mien
from mien import diagnostics
from mien.diagnostics.predictive import pit
from tests.simulated import autoregression, digits, quick


def own_samples(model):
    return [model.sample(150, label, random_state=seed) for seed, label in enumerate(["calm", "wild"] * 4)], [
        "calm",
        "wild",
    ] * 4


def test_a_model_passes_on_its_own_samples(model):
    assert diagnostics.check(model, *own_samples(model)).failed == ["units"]


def test_a_model_without_idle_units_passes_every_check(series):
    model = mien.SequenceModel(n_factors=4, max_steps=150, random_state=0, progress=False, n_hidden=1).fit(*series)
    assert diagnostics.check(model, *own_samples(model)).failed == []


def test_an_untrained_guide_is_flagged():
    rng = np.random.default_rng(0)
    clusters = list(
        rng.choice([-1.0, 1.0], (10, 60, 4)) @ rng.normal(size=(4, 16)) + 0.3 * rng.normal(size=(10, 60, 16))
    )
    model = quick(max_steps=700, autoregressive=False, coupled=False, order=1).fit(clusters)
    assert "guide" not in diagnostics.check(model, clusters).failed
    model.pair_.guide.load_state_dict(type(model.pair_.guide)(model.pair_.shape).state_dict())
    assert "guide" in diagnostics.check(model, clusters).failed


def test_too_little_variance_is_flagged(model):
    narrow = copy.deepcopy(model)
    narrow.pair_.model.emission.log_variance.bias.data[0] -= 2.5
    assert {"calibration", "spectrum"} <= set(diagnostics.check(narrow, *own_samples(model)).failed)


def test_free_runs_of_the_wrong_size_are_flagged():
    noise = np.random.default_rng(0).normal(size=(4, 100, 3))
    assert "marginals" in diagnostics.check(quick().fit(noise), 3 * noise).failed


def test_a_model_of_shuffled_frames_is_flagged_and_loses():
    rng = np.random.default_rng(0)
    real = [autoregression(rng, 200) for _ in range(4)]
    shuffled, sound = quick().fit([rng.permutation(array) for array in real]), quick().fit(real)
    assert {"autocorrelation", "spectrum"} <= set(diagnostics.check(shuffled, real).failed)
    assert diagnostics.against_baselines(shuffled, real)["verdict"] == [
        "The model loses to last frame and ridge autoregression at predicting the next frame."
    ]
    table = diagnostics.compare({"shuffled": shuffled, "sound": sound}, real)
    assert (
        table.index.tolist() == ["sound", "shuffled"]
        and table.difference["shuffled"] < -5 * table.difference_se["shuffled"] < 0
    )


def test_dead_units_and_wrong_labels_are_flagged(model):
    dead, (sequences, labels) = copy.deepcopy(model), own_samples(model)
    dead.pair_.guide.layers[0].bias.data[0] = torch.tensor([-30.0] * 4 + [30.0] * 4)
    checks = diagnostics.check(dead, sequences, labels[::-1])
    assert {"units", "labels"} <= set(checks.failed) and "8 of 8 hidden units do not move" in repr(checks)


@pytest.mark.parametrize("shape", [0.2, 0.8])
def test_pareto_k_recovers_a_known_tail(shape):
    assert diagnostics.pareto_k(-shape * np.log(np.random.default_rng(0).random(50_000))) == pytest.approx(
        shape, abs=0.12
    )
    assert np.isnan(diagnostics.pareto_k(np.zeros(100)))


def test_ranks_of_binary_data_are_uniform():
    rng = np.random.default_rng(0)
    draws = (rng.random((20, 20_000)) < 0.2).astype(float)
    np.testing.assert_allclose(np.histogram(pit(draws[1:], draws[0], rng), 5, (0, 1), density=True)[0], 1, atol=0.05)


def test_arviz_gets_named_padded_draws(model, series):
    holed = series[0][7][:9].copy()
    holed[3, 1] = np.nan
    found = model.to_arviz([series[0][0][:20], holed], ["calm", None], n_draws=12)
    assert found.posterior["hidden"].sizes == {"chain": 1, "draw": 12, "sequence": 2, "time": 20, "unit": 8}
    assert found.posterior["label_share"].sel({"class": "wild"}).mean(["chain", "draw"]).values.tolist() == [0, 1]
    assert np.isnan(found.observed_data["values"][1]).sum() == 1 + 11 * 3
    assert np.isfinite(found.posterior_predictive["values"][0, :, 1, :9]).all()
    assert found.sample_stats["log_weight"][0, :, 0].mean() == pytest.approx(
        model.score_samples([series[0][0][:20]], ["calm"], n_draws=12)[0], rel=1e-4
    )


def test_top_words_follow_the_topics():
    rng = np.random.default_rng(0)
    counts = rng.poisson(np.kron(np.eye(2)[np.arange(60) // 30], np.ones(5)) * 20 + 1)
    words = diagnostics.top_words(quick(n_hidden=2, emission="count", max_steps=300).fit([counts]), 5)
    assert all(set(row) in (set("01234"), set("56789")) for row in words.to_numpy())


def test_more_atoms_leave_less_kernel_error():
    images = digits()[0]
    few, many = (
        diagnostics.kernel_error(mien.ImageCoder(count, patch_size=4, random_state=0).fit(images), images, 500)
        for count in (8, 64)
    )
    assert many.kernel < few.kernel <= few.bound

from functools import partial

import numpy as np
import pyro
import pytest
import torch
from sklearn.base import clone

import mien
from mien.core import jobs
from mien.core.trainer import Trainer
from mien.data.sequences import as_sequences
from mien.data.windows import Corpus
from mien.training.planning import job_for
from tests.simulated import autoregression, quick, styled_series


def same_weights(first, second):
    return all(map(torch.equal, first.pair_.state_dict().values(), second.pair_.state_dict().values()))


def test_it_predicts_better_than_the_last_frame(model):
    sequences, labels = styled_series(np.random.default_rng(1))
    ours = sum(
        ((guess - array)[1:] ** 2).sum() for guess, array in zip(model.predict_next(sequences, labels), sequences)
    )
    assert ours < 0.85 * sum((np.diff(array, axis=0) ** 2).sum() for array in sequences)


@pytest.mark.parametrize("labels", [["calm"], None])
@pytest.mark.parametrize("frame", [0, 1, 20])
def test_predict_next_cannot_see_the_frame_it_predicts(model, series, frame, labels):
    changed = series[0][0].copy()
    changed[frame:] += 25
    before, after = (model.predict_next([array], labels)[0] for array in (series[0][0], changed))
    np.testing.assert_array_equal(before[: frame + 1], after[: frame + 1])
    assert not np.allclose(before[frame + 1], after[frame + 1])


def test_padding_and_company_change_no_score(model, series):
    short, long = series[0][0][:5], series[0][7][:9]
    assert model.score_samples([short, long])[0] == pytest.approx(model.score_samples([short])[0], rel=1e-5)


def test_scores_are_in_the_users_units(series):
    plain, scaled = (
        quick(max_steps=0).fit([gain * array for array in series[0]]).score([gain * series[0][0]]) for gain in (1, 1000)
    )
    assert plain - scaled == pytest.approx(3 * np.log(1000), abs=1e-3)


def test_one_seed_gives_one_result_and_models_share_nothing(series):
    state, first = torch.random.get_rng_state(), quick().fit(*series)
    other, second = quick(random_state=1).fit(*series), clone(first).fit(*series)
    assert same_weights(first, second) and not same_weights(first, other)
    assert torch.equal(state, torch.random.get_rng_state()) and not list(pyro.get_param_store().keys())
    np.testing.assert_array_equal(first.sample(9, random_state=3), second.sample(9, random_state=3))


@pytest.mark.parametrize(
    "options",
    [
        {"n_hidden": (4, 3, 2)},
        {"n_factors": None, "autoregressive": True, "order": 3, "coupled": False},
        {"autoregressive": False, "discount": 0.9},
        {"autoregressive": False, "n_hidden": (4, 3)},
        {"label_features": "levels"},
    ],
)
def test_every_variant_learns(series, options):
    start, trained = (quick(max_steps=steps, **options).fit(*series) for steps in (0, 50))
    assert trained.score(*series) > start.score(*series)
    assert trained.transform(series[0][:1])[0].shape == (len(series[0][0]), np.sum(trained.n_hidden))


@pytest.mark.parametrize("emission", ["bernoulli", "count"])
def test_discrete_data_is_recognised_and_generated(emission):
    rng = np.random.default_rng(0)
    data = (
        np.tile(np.eye(4), (6, 10, 1))
        if emission == "bernoulli"
        else rng.poisson(rng.uniform(0.1, 2, 410), (6, 40, 410))
    )
    model = quick(max_steps=200 if emission == "bernoulli" else 20).fit(data)
    drawn = model.sample(60, random_state=0)
    assert model.pair_.shape.emission == emission and (drawn % 1 == 0).all()
    assert drawn.mean() == pytest.approx(data.mean(), rel=0.3)
    holed = data[0].astype(float)
    holed[9, 1] = np.nan
    assert model.impute([holed])[0][9, 1] == pytest.approx(
        1 if emission == "bernoulli" else data[..., 1].mean(), abs=0.45
    )


def test_constant_channels_and_flat_stretches_survive(series):
    data = [np.c_[array, np.full(len(array), 7.0)] for array in series[0]]
    data[0][10:45, 0] = 100
    model = quick().fit(data)
    assert np.isfinite(model.score(data)) and (model.sample(20)[:, 3] == 7).all()


def test_one_covariate_a_frame_may_be_flat(series):
    model = quick().fit(series[0], covariates=[np.arange(len(array)) for array in series[0]])
    assert model.pair_.shape.n_covariates == 1 and model.sample(5, covariates=np.arange(5)).shape == (5, 3)


def test_covariates_steer_samples():
    rng, speeds = np.random.default_rng(0), np.linspace(10, 20, 16)
    model = quick(autoregressive=False, max_steps=400).fit(
        [speed + rng.normal(size=(30, 2)) for speed in speeds], covariates=speeds[:, None]
    )
    ramp = model.sample(100, covariates=np.repeat([[11.0], [19.0]], 50, 0), random_state=0)
    assert ramp[50:].mean() - ramp[:50].mean() > 5


@pytest.mark.parametrize("shape", [(300, 7, 2), (1, 100_000, 2), (1, 2, 2), (5, 1, 3)])
def test_any_shape_of_raw_integers_trains(shape):
    data = (
        (30_000 + 100 * autoregression(np.random.default_rng(0), shape[0] * shape[1], width=shape[2]))
        .astype(np.int32)
        .reshape(shape)
    )
    assert np.abs(quick().fit(data).predict_next(data[:1, :50])[0] - 30_000).max() < 3000


def test_a_memory_map_is_not_copied(tmp_path):
    np.save(tmp_path / "long.npy", autoregression(np.random.default_rng(0), 500))
    data = mien.read_sequences(tmp_path / "long.npy")
    assert isinstance(Corpus(as_sequences(data), quick().fit(data).fitted_.schema).arrays[0], np.memmap)


def test_training_stops_on_held_out_data_and_keeps_the_best(monkeypatch):
    monkeypatch.setattr(jobs, "Settings", partial(jobs.Settings, check_every=30))
    noise = np.random.default_rng(0).normal(size=(4, 12, 6))
    model = quick(max_steps=3000, autoregressive=False).fit(noise[:1], validation=noise[1:])
    scores = [row["held_out"] for row in model.history_]
    assert model.history_[-1]["step"] < 3000
    in_standard_units = model.score(noise[1:]) + np.log(noise[0].std(0)).sum()
    assert abs(in_standard_units - max(scores)) < abs(in_standard_units - scores[-1])


def test_a_loss_that_is_not_finite_keeps_the_last_good_weights(series, monkeypatch):
    step = Trainer.step

    def poisoned(trainer):
        if trainer.progress.step == 130:
            trainer.parameters[0].data.fill_(np.nan)
        return step(trainer)

    monkeypatch.setattr(Trainer, "step", poisoned)
    with pytest.warns(RuntimeWarning, match="not finite at step 130; keeping the weights of step 100"):
        model = quick(max_steps=200).fit(*series)
    assert np.isfinite(model.score(*series))


def test_resuming_ends_with_the_same_weights(walks, tmp_path, monkeypatch):
    monkeypatch.setattr(jobs, "Settings", partial(jobs.Settings, check_every=20))
    unbroken, step = quick(max_steps=30).fit(walks), Trainer.step

    def interrupted(trainer):
        if trainer.progress.step == 25 and trainer.pair.shape.autoregression == "none":
            raise KeyboardInterrupt
        return step(trainer)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Trainer, "step", interrupted)
        quick(max_steps=30).fit(walks, checkpoint=tmp_path / "state")
    with pytest.raises(mien.InputError, match="other data or settings"):
        quick(max_steps=30).fit(walks[:2], checkpoint=tmp_path / "state", resume=True)
    resumed = quick(max_steps=30).fit(walks, checkpoint=tmp_path / "state", resume=True)
    assert same_weights(unbroken, resumed)
    np.testing.assert_array_equal(unbroken.sample(30, random_state=0), resumed.sample(30, random_state=0))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m.score(np.zeros((5, 3))), "put a single sequence in a list"),
        (lambda m: m.score([np.zeros((5, 4))]), "has 3 channels, but the sequences have 4"),
        (lambda m: m.score([np.zeros((5, 3)), np.zeros((0, 3))]), r"sequence 1 has shape \(0, 3\)"),
        (lambda m: m.score([np.full((5, 3), np.inf)]), "frame 0, channel 0 is infinite"),
        (lambda m: m.score([np.zeros((5, 3))], ["calm", "wild"]), "2 labels for 1 sequences"),
        (lambda m: m.sample(5, "tame"), "unknown style or label 'tame'; the model knows calm, wild"),
        (lambda m: m.sample(5, {"calm": -1}), "weights of zero or more"),
        (lambda m: m.sample(10**10), "past the limit"),
        (lambda m: quick(autoregressive="damped").fit([np.arange(9.0)]), "autoregressive"),
        (lambda m: quick(emission="bernoulli").fit([np.full((9, 2), 3)]), "3 is not a possible bernoulli value"),
        (lambda m: quick(n_hidden=10**6).fit([np.eye(9)]), "hidden units is past the limit"),
        (lambda m: quick().fit([np.eye(9)]).predict([np.eye(9)]), "fitted without labels"),
    ],
)
def test_bad_input_names_its_cause(model, call, message):
    with pytest.raises(mien.InputError, match=message):
        call(model)


def test_a_fit_for_labelling_is_short_unless_more_is_asked_for(series):
    def steps(labels, **options):
        data = as_sequences(series[0][: len(labels)], labels)
        job = job_for(data, mien.SequenceModel(**options)._choices())
        return job.settings(job.starts(None, 0)[0], 0).max_steps

    assert [steps(series[1]), steps([None, *series[1][1:]]), steps(["calm", "wild"])] == [300, 300, 4000]
    assert steps(series[1], max_steps=2000) == 2000

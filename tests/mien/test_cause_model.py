"""`CauseModel` finds what a simulation put in, and nothing else."""

import copy

import arviz
import numpy as np
import pandas as pd
import pyro
import pytest
from scipy.optimize import linear_sum_assignment

import mien
from mien.causes.recordings import correlations
from mien.cli import main


def fitted(data, *labels, **arguments):
    return mien.CauseModel(**{"random_state": 0, "progress": False} | arguments).fit(data, *labels)


def matched(found, truth):
    """Each true cause's correlation with its own found one, and which that is."""
    alike = correlations(1.0 * truth, 1.0 * found)
    rows, columns = linear_sum_assignment(-np.abs(alike))
    assert len(rows) == truth.shape[1]
    return alike[rows, columns], columns


@pytest.fixture(scope="module")
def pumps():
    table, running = mien.pumps(1200, 3, 5)
    return table, running, fitted(table)


def test_the_pumps_are_found_the_right_way_up_with_their_sizes(pumps):
    table, running, model = pumps
    alike, order = matched(model.transform(table)[0], running)
    assert model.n_causes_ == 3 and alike.min() > 0.97
    sizes = np.linalg.lstsq(np.c_[running, np.ones(len(table))], table)[0][:3]
    np.testing.assert_allclose(model.components_[order], sizes, atol=0.03)
    np.testing.assert_allclose(model.causes_["share_on"].iloc[order], running.mean(0), atol=0.02)
    parts = model.decompose(table)[0][:, order]
    assert np.abs(parts - running[..., None] * sizes).mean() < 0.01
    spans = model.spans(table)
    assert (spans["end"] - spans["start"]).sum().total_seconds() / 60 == pytest.approx(running.sum(), rel=0.02)


def test_two_seeds_agree_on_the_order(pumps):
    np.testing.assert_allclose(fitted(pumps[0], random_state=1).components_, pumps[2].components_, atol=0.03)


@pytest.mark.parametrize("kind", ["noise", "drift", "season", "spikes"])
def test_these_are_no_causes(kind, tmp_path):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(800, 3))
    values += {
        "noise": 0,
        "drift": rng.normal(size=(800, 3)).cumsum(0),
        "season": 5 * np.sin(np.arange(800) / 15)[:, None] * [1, 0.5, -1],
        "spikes": 15 * (rng.random((800, 1)) < 0.01),
    }[kind]
    fitted([values]).save(tmp_path / "c.mien")
    model = mien.load(tmp_path / "c.mien")
    assert model.n_causes_ == 0 and model.transform([values])[0].shape == (800, 0)
    assert model.spans([values]).empty and np.isfinite(model.score([values]))


def test_a_rare_cause_is_kept_beside_two_common_ones():
    table, running = mien.pumps(2000, 2, 4)
    is_on = np.arange(2000) % 700 // 8 == 40
    values = table.to_numpy() + np.outer(is_on, [1, -1, 1, -1]) * table.to_numpy().std(0)
    model = fitted([values])
    assert model.n_causes_ == 3 and matched(model.transform([values])[0], np.c_[running, is_on])[0].min() > 0.95


def test_a_few_wild_readings_hide_no_cause():
    table, running = mien.pumps(1000, 2, 3)
    values = table.to_numpy().copy()
    values[[100, 333, 801]] = -999
    model = fitted([values])
    assert model.n_causes_ == 2 and matched(model.transform([values])[0], running)[0].min() > 0.97


@pytest.mark.parametrize(("strengths", "n_units"), [(np.linspace(0.75, 1.25, 20), 1), ([0.75, 1.1], 2)])
def test_a_cause_whose_strength_varies_is_one_unit_and_one_with_two_settings_is_two(strengths, n_units):
    rng = np.random.default_rng(0)
    sizes = np.c_[np.zeros(20), rng.permutation(np.resize(strengths, 20))].ravel().repeat(rng.integers(15, 45, 40))
    values = np.outer(sizes, [1, 0.5, -1]) + rng.normal(0, 0.08, (len(sizes), 3))
    model = fitted([values])
    assert model.n_causes_ == n_units
    fitted_sizes = model.decompose([values])[0][..., 0].sum(1)
    assert np.corrcoef(fitted_sizes, sizes if n_units == 2 else sizes > 0)[0, 1] ** 2 > 0.98


SLOW_SENSORS = {
    "repeated": lambda values: values.repeat(4, 0),
    "interpolated": lambda values: pd.DataFrame(values, 4 * np.arange(len(values))).reindex(range(2400)).interpolate(),
}


@pytest.mark.parametrize("kind", SLOW_SENSORS)
def test_causes_are_found_in_readings_that_are_logged_faster_than_they_are_taken(kind):
    table, running = mien.pumps(600, 2, 3)
    values = np.asarray(SLOW_SENSORS[kind](table.to_numpy()))
    model = fitted([values])
    assert model.n_causes_ == 2 and int(model.plan_["stride"]) in (4, 5)
    assert matched(model.transform([values])[0], running.repeat(4, 0))[0].min() > 0.85
    share_on = model.to_arviz([values], n_chains=2, n_draws=5).posterior["share_on"].mean("draw")
    np.testing.assert_allclose(share_on[0], share_on[1], atol=0.03)


def test_a_mark_between_the_searched_frames_still_names_its_cause():
    table, running = mien.pumps(600, 2, 3)
    marks = np.full(2400, None)
    marks[4 * np.flatnonzero(running[:, 1] & ~running[:, 0])[::10] + 2] = "fan"
    model = fitted([table.to_numpy().repeat(4, 0)], [marks])
    chances = model.transform([table.to_numpy().repeat(4, 0)], as_frame=True)[0]
    assert np.mean((chances["fan"] > 0.5) == running[:, 1].repeat(4)) > 0.97


def test_a_wave_that_reaches_the_channels_in_turn_is_not_sliced_into_causes():
    rng = np.random.default_rng(9)
    width = rng.choice([1, 3, 5])
    phases = 2 * np.pi * np.arange(1500)[:, None] / rng.choice([24, 50, 100]) + rng.uniform(0, 6, width)
    values = np.sin(phases) + rng.choice([0.1, 0.3]) * rng.normal(size=phases.shape)
    assert width > 1
    assert fitted([values], random_state=9).n_causes_ == 0


@pytest.mark.parametrize("kind", ["binary", "counts", "gaps in several sequences"])
def test_other_kinds_of_data(kind):
    rng, running = np.random.default_rng(0), mien.pumps(1200, 2)[1]
    means = running @ np.kron(np.eye(2), np.ones(6))
    values = {
        "binary": 1.0 * (rng.random(means.shape) < 0.05 + 0.7 * means),
        "counts": 1.0 * rng.poisson(0.5 + 3 * means),
    }.get(kind, np.where(rng.random(means.shape) < 0.2, np.nan, rng.normal(means, 0.4)))
    data = np.split(values, 3)
    model = fitted(data)
    assert model.n_causes_ == 2 and matched(np.concatenate(model.transform(data)), running)[0].min() > 0.97


def test_gaps_are_filled_from_the_causes(pumps):
    table, _, model = pumps
    holed = table.copy()
    holed.iloc[200:600, 1] = np.nan
    assert (model.impute(holed, as_frame=True) - table).iloc[200:600, 1].std() < 0.13


def test_a_mark_names_its_cause(pumps):
    table, running, _ = pumps
    marks = np.where(running[:, 1] & (np.arange(len(table)) < 400), "east", None)
    model = fitted([table], [marks])
    assert model.n_causes_ == 3
    assert np.corrcoef(model.transform(table, as_frame=True)["east"], running[:, 1])[0, 1] > 0.97


def test_w1_shows_which_cause_drives_another_and_labels_change_the_switching():
    rng, first = np.random.default_rng(1), mien.pumps(2000, 1)[1][:, 0]
    second = rng.random(2000) < np.where(np.roll(first, 1), 0.7, 0.1)
    third = rng.random(2000) < np.repeat([0.1, 0.5], 1000)
    truth = np.c_[first, second, third]
    data = np.split(rng.normal(truth @ rng.normal(size=(3, 8)), 0.2), 2)
    model = fitted(data, ["calm", "busy"])
    order = matched(np.concatenate(model.transform(data, ["calm", "busy"])), truth)[1]
    influence = model.influence_[np.ix_(order, order)]
    assert abs(influence[1, 0]) == pytest.approx(3.04, abs=0.5) and influence[0, 1] == 0
    shares = [
        model.transform([model.sample(500, style, 0)], [style])[0][:, order[2]].mean() for style in model.classes_
    ]
    assert dict(zip(model.classes_, shares)) == pytest.approx({"calm": 0.1, "busy": 0.5}, abs=0.08)


def test_a_stream_gives_the_same_surprise_and_live_chances(pumps):
    table, _, model = pumps
    stream, found, chances = model.stream(), [], []
    for _, row in table[:200].iterrows():
        found.append(stream.observe(row))
        chances.append(stream.chances)
    np.testing.assert_allclose(found, model.surprise(table[:200])[0], atol=1e-4)
    assert np.abs(np.array(chances) - model.transform(table[:200])[0]).mean() < 0.02


def test_svi_keeps_the_causes(pumps):
    table, running, model = pumps
    model = copy.deepcopy(model)
    pyro.set_rng_seed(0)

    def named(name):
        return lambda batch: pyro.module(name, getattr(model.pair_, name))(batch)

    svi = pyro.infer.SVI(named("model"), named("guide"), pyro.optim.Adam({"lr": 1e-3}), pyro.infer.TraceGraph_ELBO())
    batch, before = model.batch(table), model.pair_.model.emission.location.bias.detach().clone()
    with pyro.get_param_store().scope():
        for _ in range(30):
            svi.step(batch)
    assert not before.equal(model.pair_.model.emission.location.bias)
    assert matched(model.transform(table)[0], running)[0].min() > 0.97


def test_chains_agree_on_real_causes_and_disagree_on_a_forced_one(pumps):
    table, _, model = pumps
    assert arviz.rhat(model.to_arviz(table, n_chains=2), var_names=["signature"])["signature"].max() < 1.3
    forced = fitted(table, n_causes=4)
    found = arviz.rhat(forced.to_arviz(table, n_chains=2, n_draws=20), var_names=["share_on"])["share_on"]
    assert forced.n_causes_ == 4 and found[3] > 1.3


def test_the_commands(pumps, tmp_path, capsys):
    table, running, _ = pumps
    data, saved = str(tmp_path / "pressures.csv"), str(tmp_path / "c.mien")
    table.to_csv(data)
    main(["fit", data, "--causes", "auto", "--out", saved])
    main(["causes", saved, data, "--out", str(tmp_path / "causes.png")])
    main(["causes", saved, data, "--out", str(tmp_path / "on.csv")])
    assert matched(pd.read_csv(tmp_path / "on.csv").filter(like="cause").to_numpy(), running)[0].min() > 0.97
    table.assign(**{"gauge 3": table["gauge 3"] + 2 * (np.arange(1200) == 700)}).to_csv(data)
    main(["surprise", saved, data, "--out", str(tmp_path / "surprise.csv")])
    found = pd.read_csv(tmp_path / "surprise.csv")
    assert found["flagged"][700] and found["channel"][700] == "gauge 3" and found["flagged"].sum() < 12
    with pytest.raises(SystemExit):
        main(["forecast", saved, data, "--steps", "3", "--out", str(tmp_path / "next.csv")])
    assert "is a model of causes" in capsys.readouterr().err

"""Alarms, a stream that is saved, totals over ids, and seasons."""

import numpy as np
import pandas as pd
import pytest

import mien
from mien.cli import main
from tests.simulated import quick

pytestmark = pytest.mark.filterwarnings("ignore:took the")
FAULT = slice(1500, 1700)


def hourly(n_rows=2000, slope=0.0):
    rng, time = np.random.default_rng(0), np.arange(n_rows)[:, None]
    values = 10 + np.sin(2 * np.pi * time / 24 + [0, 1]) + slope * time + 0.3 * rng.normal(size=(n_rows, 2))
    return pd.DataFrame(values, pd.date_range("2025-01-01", periods=n_rows, freq="h"), ["a", "b"])


def with_fault(kind):
    table, rng = hourly(), np.random.default_rng(1)
    own = table["b"].to_numpy(copy=True)
    own[FAULT] = {
        "spike": own[FAULT] + 9 * (np.arange(200) == 0),
        "shift": own[FAULT] + 4,
        "drift": own[FAULT] + np.linspace(0, 4, 200),
        "spread": own[FAULT] + 0.7 * rng.normal(size=200),
        "stuck": own[FAULT.start],
    }[kind]
    return table.assign(b=own)[1000:1700]


@pytest.fixture(scope="module")
def model():
    return quick(max_steps=0).fit(hourly()[:1000])


@pytest.mark.parametrize("kind", ["spike", "shift", "drift", "spread", "stuck"])
def test_each_kind_of_fault_is_named(kind, model):
    table = with_fault(kind)
    found = model.alarms(table)
    longest = found.loc[(found["end"] - found["start"]).idxmax()]
    assert set(found["channel"]) == {"b"} and longest["kind"] == kind
    assert 0 <= table.index.get_loc(found["start"].min()) - 500 < 70
    is_inside = np.any([(start <= table.index) & (table.index < end) for start, end in zip(found.start, found.end)], 0)
    assert model.surprise(table, as_frame=True)["flagged"].tolist() == is_inside.tolist()


@pytest.mark.parametrize("slope", [0, 0.01])
def test_a_season_and_a_trend_of_training_keep_the_false_alarm_rate(slope):
    table = hourly(6000, slope)
    model = quick(max_steps=0).fit(table[:1000])
    rates = [model.surprise(table[1000:], as_frame=True, false_alarms=own)["flagged"].mean() for own in (0.001, 0.03)]
    assert rates[0] <= 0.001 < rates[1] <= 0.03


def test_a_stream_that_was_saved_goes_on_to_the_same_alarms(model, tmp_path):
    table, stream, surprises = with_fault("shift")[400:600], model.stream(), []
    for number, (_, row) in enumerate(table.iterrows()):
        surprises.append(stream.observe(row))
        if number in (0, 110):
            stream.save(tmp_path / "s.mien")
            before, stream = stream, mien.load(tmp_path / "s.mien")
            np.testing.assert_array_equal(before.forecast(3, 4), stream.forecast(3, 4))
    np.testing.assert_allclose(surprises, model.surprise(table)[0], atol=1e-3)
    assert (
        stream.flagged
        and stream.alarms().to_numpy().tolist() == model.alarms(table).drop(columns="id").to_numpy().tolist()
    )


def shops(together):
    rng, days = np.random.default_rng(0), pd.date_range("2025-01-01", periods=120)
    values = 50 + together * rng.normal(size=120) + (1 - together**2) ** 0.5 * rng.normal(size=(30, 120))
    table = pd.DataFrame({"id": np.arange(30).repeat(120), "date": np.tile(days, 30), "y": values.ravel()})
    return table.assign(region=np.where(table["id"] < 10, "north", "south"))


@pytest.mark.filterwarnings("ignore:left out")
@pytest.mark.parametrize("together", [0, 0.8])
def test_a_total_has_the_spread_of_the_series_sum(together):
    table = shops(together)
    model = quick(max_steps=0).fit(table)
    draws, total = model.forecast(table, 2, n_draws=1000), model.forecast(table, 2, n_draws=1000, total=True)
    np.testing.assert_allclose(total[0], draws.sum(0))
    np.testing.assert_allclose(model.forecast(table, 2, n_draws=1000, total="region")[0], draws[:10].sum(0))
    assert total.std(1).mean() / draws.std(1).mean() == pytest.approx((30 + 870 * together**2) ** 0.5, rel=0.2)
    # A series' draws do not depend on which others there are.
    np.testing.assert_allclose(model.forecast(table[table["id"] == 7], 2, n_draws=1000)[0], draws[7], rtol=1e-5)
    with pytest.raises(mien.InputError, match="do not add up"):
        model.forecast(table[:-1], 2, total=True)


def test_the_commands_total_and_list_alarms(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = shops(0.8)
    table.to_csv("sales.csv", index=False)
    table.assign(y=table["y"] + 30 * (table.index == 1000)).to_csv("today.csv", index=False)
    main(["fit", "sales.csv", "--max-steps", "0", "--season", "7", "--out", "m.mien"])
    main(["forecast", "m.mien", "sales.csv", "--steps", "2", "--total-by", "region", "--out", "next.csv"])
    main(["forecast", "m.mien", "sales.csv", "--steps", "2", "--total", "--out", "next.png"])
    means = pd.read_csv("next.csv").groupby("id")["mean"].mean()
    assert means.to_dict() == pytest.approx({"north": 500, "south": 1000}, rel=0.02)
    main(["surprise", "m.mien", "today.csv", "--spans", "--out", "alarms.csv"])
    assert [8, "2025-02-10", "2025-02-11", "spike", "y"] in pd.read_csv("alarms.csv").to_numpy().tolist()
    assert mien.load("m.mien").plan_["seasons"] == "7 steps"


@pytest.mark.parametrize(("n_days", "seasons"), [(520, None), (370, [365.25])])
def test_the_year_is_learned_from_under_two_years(n_days, seasons):
    days = pd.date_range("2024-01-01", periods=n_days + 180)
    truth = 12 - 15 * np.cos(2 * np.pi * np.arange(len(days)) / 365.25)
    table = pd.DataFrame({"y": np.random.default_rng(0).normal(truth, 2)}, days)[:n_days]
    draws = quick(max_steps=0, seasons=seasons).fit(table).forecast(table, 180)[0, ..., 0]
    assert np.abs(draws.mean(0) - truth[n_days:]).mean() < 1.5


def test_a_random_walk_that_training_had_is_no_drift():
    table = hourly(2000) + 0.04 * np.random.default_rng(3).normal(size=(2000, 2)).cumsum(0)
    assert quick(max_steps=0).fit(table[:1000]).surprise(table[1000:], as_frame=True)["flagged"].mean() < 0.01


def daily(values):
    return pd.DataFrame({"y": values}, pd.date_range("2025-01-01", periods=len(values)))


def test_half_a_year_of_a_wave_admits_that_the_wave_may_turn():
    rng, days = np.random.default_rng(0), np.arange(360)
    holds = []
    for phase in range(0, 365, 61):
        table = daily(10 * np.sin(2 * np.pi * (days + phase) / 365) - 30 + rng.normal(size=360))
        low, high = np.percentile(quick(max_steps=0).fit(table[:180]).forecast(table[:180], 180)[0], [5, 95], axis=0)
        holds.append(np.mean((low <= table[180:]) & (table[180:] <= high)))
    assert np.mean(holds) > 0.8


def test_plain_noise_is_hardly_widened_by_the_unknown_year():
    table = daily(np.random.default_rng(0).normal(size=300))
    assert 0.9 < quick(max_steps=0).fit(table).forecast(table, 180)[0, :, 150:].std() < 1.4

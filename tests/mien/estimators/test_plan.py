"""Each choice of a plan can be made by an argument and by a flag."""

import numpy as np
import pandas as pd
import pytest

import mien
from mien.cli import main

# An entry, its argument, its flags, and what the plan then says. None of them is what the sales get by themselves.
SETTINGS = [
    ("emission", "gaussian", "--emission gaussian", "gaussian"),
    ("long_memory", False, "--no-long-memory", "False"),
    ("seasons", [5], "--season 5", "5 steps"),
    ("nonnegative", False, "--allow-negative", None),
    ("power", 0.7, "--power 0.7", "0.7"),
    ("calendar", ["month"], "--calendar month", "month"),
    ("calendar", [], "--calendar none", None),
    ("holidays", "US", "--holidays US", "US"),
    ("autoregressive", False, "--autoregression none", "none"),
    ("order", 5, "--order 5", "5"),
    ("coupled", True, "--coupled yes", "True"),
    ("n_hidden", 7, "--hidden 7", "7"),
    ("max_steps", 1, "--max-steps 1", "1"),
    ("gradient", "nvil", "--gradient nvil", "nvil"),
]


def planned(data, **arguments):
    model = mien.SequenceModel(**{"max_steps": 0, "random_state": 0, "progress": False} | arguments).fit(data)
    return {entry.name: entry for entry in model.plan_.entries}


@pytest.fixture(scope="module")
def sales():
    days = pd.date_range("2024-01-01", periods=510, name="date")
    logs = np.linspace(3, 7, 510) + 0.5 * (days.day_of_week > 4) + np.random.default_rng(0).normal(0, 0.1, (2, 510))
    return pd.DataFrame(np.exp(logs).T.round(2), days, ["north", "south"])


@pytest.fixture(scope="module")
def usual(sales):
    return planned(sales)


@pytest.fixture(scope="module")
def sensors():
    """One channel follows the other, which a level for each alone would miss."""
    noise = np.random.default_rng(0).normal(size=(301, 2))
    return [np.c_[noise[1:, 0], noise[:-1, 0] + 0.01 * noise[1:, 1]]]


def test_all_entries_but_the_job_have_a_setting(usual):
    assert set(usual) - {"job"} == {name for name, *_ in SETTINGS} - {"holidays"}


@pytest.mark.parametrize(("name", "argument", "flags", "shown"), SETTINGS)
def test_an_argument_and_its_flag_set_an_entry(sales, usual, tmp_path, name, argument, flags, shown):
    sales.to_csv(tmp_path / "sales.csv")
    steps = [] if name == "max_steps" else ["--max-steps", "0"]
    main(["fit", str(tmp_path / "sales.csv"), "--out", str(tmp_path / "m.mien"), *steps, *flags.split()])
    model = mien.load(tmp_path / "m.mien")
    assert np.array_equal(np.ravel(getattr(model, name)), np.ravel(argument))
    by_flag = {entry.name: entry for entry in model.plan_.entries}
    expected = shown and (name, shown, "as asked")
    assert planned(sales, **{name: argument}).get(name) == by_flag.get(name) == expected
    assert name not in usual or usual[name].value != shown


def test_the_plan_says_why_there_is_no_level_and_always_overrules_it(sensors):
    assert planned(sensors)["long_memory"][1:] == ("False", "a short autoregression serves these channels as well")
    assert planned(sensors, n_regimes=2)["long_memory"].reason.endswith("the regimes should explain")
    assert planned(sensors, long_memory="always")["long_memory"][1:] == ("True", "as asked")


def test_a_power_of_zero_makes_forecasts_scale_with_the_series(sales):
    model = mien.SequenceModel(max_steps=0, power=0, random_state=0, progress=False).fit(sales)
    small, large = (np.median(model.forecast(factor * sales, 7), 1) for factor in (1, 3))
    np.testing.assert_allclose(large, 3 * small, rtol=0.03)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"power": 2}, "between 0 and 1"),
        ({"power": 0.5}, "never negative"),
        ({"long_memory": "always", "autoregressive": True}, "the chosen autoregression takes its place"),
        ({"long_memory": "always", "emission": "count"}, "real values or counts"),
        ({"calendar": ["weekday"]}, "needs dates"),
        ({"calendar": ["decade"]}, "'decade'"),
        ({"paper": "tsbn", "power": 0}, "power is not part of"),
    ],
)
def test_a_setting_that_cannot_hold_is_refused(sensors, arguments, message):
    with pytest.raises(mien.InputError, match=message):
        planned([np.abs(sensors[0])] if "emission" in arguments else sensors, **arguments)


def test_a_year_is_refused_on_less_than_one(sales):
    with pytest.raises(mien.InputError, match="a year or more"):
        planned(sales[:200], calendar=["year"])


@pytest.mark.parametrize(("drift", "order"), [(0.0, 1), (0.3, 0)])
def test_the_order_of_a_model_of_causes_can_be_set_against_what_the_data_suggests(tmp_path, drift, order):
    rng = np.random.default_rng(0)
    is_on = rng.random(20).repeat(20) < 0.5
    values = 5 * np.outer(is_on, [1, -1]) + rng.normal(0, 0.1, (400, 2)) + drift * rng.normal(size=(400, 2)).cumsum(0)
    assert mien.CauseModel(random_state=0, progress=False).fit([values]).plan_["order"] == str(1 - order)
    np.save(tmp_path / "values.npy", values)
    main(
        ["fit", str(tmp_path / "values.npy"), "--causes", "1", "--order", str(order), "--out", str(tmp_path / "c.mien")]
    )
    model = mien.load(tmp_path / "c.mien")
    assert ("order", str(order), "as asked") in model.plan_.entries and model.pair_.shape.past.of_rest == order


def test_the_stride_of_the_search_for_causes_can_be_set(tmp_path):
    values = mien.pumps(400, 1, 2)[0].to_numpy()
    np.save(tmp_path / "values.npy", values)
    main(["fit", str(tmp_path / "values.npy"), "--causes", "1", "--stride", "2", "--out", str(tmp_path / "c.mien")])
    assert ("stride", "2", "as asked") in mien.load(tmp_path / "c.mien").plan_.entries
    with pytest.raises(mien.InputError, match="a stride of 100 leaves under"):
        mien.CauseModel(stride=100).fit([values])


def test_a_yearly_season_is_not_silently_lost_to_a_calendar_without_the_year(sales):
    with pytest.raises(mien.InputError, match="add that to the calendar"):
        planned(sales, calendar=["weekday"], seasons=[365.25])

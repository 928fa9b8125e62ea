"""What held in training gives way to the data in hand, on its own clock and with its own covariates."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mien
from mien.storage.model_file import read_model
from tests.simulated import quick, styled_series

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
CASES, STORED = Path(__file__).parents[2] / "cases" / "calendars", Path(__file__).parents[2] / "stored" / "tables.v5"
NOISE = np.random.default_rng(0).normal(size=400)


def dated(values, name="y", freq="D"):
    return pd.DataFrame({name: values}, pd.date_range("2023-01-02", periods=len(values), freq=freq))


def ahead(model, table, **options):
    return np.percentile(model.forecast(table, 1, n_draws=500, **options)[0, :, 0, -1], [5, 50, 95])


def new_and_stored(values, stored):
    old = mien.load(STORED / f"{stored}.mien")
    table = dated(values, old.layout_.columns[0]).assign(**dict.fromkeys(old.layout_.columns[1:], 7.0))
    return [(quick().fit(table), table.columns), (old, table.columns)]


@pytest.mark.parametrize(("stored", "values"), [("warm", 15 + NOISE[:200]), ("factors", np.exp(NOISE[:200]))])
def test_a_frost_is_forecast_and_filled_by_a_model_of_summer(stored, values):
    frost = np.linspace(10, -8, 90) + 0.3 * NOISE[:90]
    for model, (name,) in new_and_stored(values, stored):
        assert ahead(model, dated(frost, name))[1] == pytest.approx(-8, abs=1)
        holed = np.where(np.isin(np.arange(90), [84, 85]), np.nan, frost)
        np.testing.assert_allclose(model.impute(dated(holed, name))[0][84:86, 0], frost[84:86], atol=1)


@pytest.mark.parametrize("stored", ["ones", "counts"])
def test_a_model_of_counts_follows_fractions_larger_counts_and_returns(stored):
    counts = np.random.default_rng(0).poisson(2, 200) if stored == "counts" else 1.0 * (NOISE[:200] > 0)
    for model, (name,) in new_and_stored(counts, stored):
        np.testing.assert_allclose(ahead(model, dated(0.35 + 0.01 * NOISE[:60], name)), 0.35, atol=0.05)
        assert 4 <= ahead(model, dated(np.r_[counts, 6 + NOISE[:40].round()], name))[1] <= 8
        returned = dated(np.r_[counts, -1], name)
        assert 0 <= ahead(model, returned)[1] <= 3 and model.surprise(returned)[0][-1] > 20


def test_an_emission_that_was_asked_for_still_refuses_other_values():
    with pytest.raises(mien.InputError, match="not a possible bernoulli"):
        quick(emission="bernoulli").fit([1.0 * (NOISE > 0)]).score([[0, 1, 2]])


def test_whole_numbers_and_a_constant_give_way():
    table = dated(0.35 + 0.01 * NOISE[:60], "visits").assign(still=7 + NOISE[60:120])
    for model, _ in new_and_stored((200 + 9 * NOISE[:200]).round(), "whole"):
        draws = model.forecast(table, 1, n_draws=500)[0, :, 0]
        assert np.median(draws[:, 0]) == pytest.approx(0.35, abs=0.05)
        assert np.ptp(np.percentile(draws[:, 1], [5, 95])) == pytest.approx(3.3, abs=1.2)


def test_a_constant_series_is_forecast_and_gives_way():
    model = quick().fit(data := mien.read_sequences(CASES / "constant.csv"))
    np.testing.assert_allclose(ahead(model, data), 7.5, atol=0.01)
    assert np.ptp(ahead(model, dated(7.5 + NOISE[:60]))) == pytest.approx(3.3, abs=1.2)


def test_a_stream_gives_way_too():
    stream = quick().fit(dated(1.0 * (NOISE > 0))).stream()
    for value in 6 + NOISE[:40].round():
        stream.observe([value])
    assert stream.forecast(1).mean() == pytest.approx(6, abs=1.5)


@pytest.mark.parametrize(
    ("name", "coming"),
    [
        ("monthly_on_28th", ["2023-03-28", "2023-04-28"]),
        ("last_business_day", ["2023-05-31", "2023-06-30"]),
        ("twice_a_month", ["2024-01-01", "2024-01-15"]),
        ("local_midnights_in_utc", ["2023-11-10 23:00Z", "2023-11-11 23:00Z"]),
        ("closed_on_sundays", ["2023-01-30", "2023-01-31"]),
    ],
)
def test_coming_dates_follow_the_tables_calendar(name, coming):
    data = mien.read_sequences(CASES / f"{name}.csv")
    assert not np.isnan(data[0]).any()
    assert list(quick(max_steps=0).fit(data).forecast(data, 2, as_frame=True)[0].index) == list(pd.to_datetime(coming))


@pytest.mark.parametrize("rule", ["WOM-2TUE", "LWOM-FRI", "BQE", "SME", "SMS-20", "2MS", "ME", "2W"])
def test_other_calendars_go_on_as_in_pandas(rule):
    dates = pd.date_range("2020", periods=43, freq=rule)
    data = mien.read_sequences(pd.DataFrame({"date": dates[:40].astype(str), "y": NOISE[:40]}))
    assert list(quick(max_steps=0).fit(data).forecast(data, 3, as_frame=True)[0].index) == list(dates[40:])


@pytest.mark.parametrize("change", ["2021-03-28", "2021-10-31"])
@pytest.mark.parametrize("days_after", [-1, 1])
def test_office_hours_follow_the_clock_across_a_change(change, days_after):
    times = pd.date_range(
        end=pd.Timestamp(change, tz="Europe/London") + pd.Timedelta(days_after + 2, "D"), periods=448, freq="h"
    )
    table = pd.DataFrame({"y": 10 + 20 * times.hour.isin(range(8, 17)) + 0.3 * np.resize(NOISE, 448)}, times)
    model, past = quick(max_steps=0).fit(table[:400]), table[:400]
    np.testing.assert_allclose(model.forecast(past, 48, as_frame=True)["q50"], table[400:], atol=2)
    stream = model.stream()
    streamed = [stream.observe(row) for _, row in past.iterrows()]
    np.testing.assert_allclose(streamed, model.surprise(past)[0], atol=0.05)
    np.testing.assert_allclose(np.median(stream.forecast(48), 0), table[400:], atol=2)


@pytest.mark.parametrize("as_column", [False, True])
def test_a_stream_reads_each_rows_time(as_column):
    table = dated(10 + 5 * np.sin(np.arange(300) * np.pi / 12) + 0.1 * NOISE[:300], freq="h").rename_axis("time")
    table = table.reset_index().astype({"time": str}) if as_column else table
    model, skipping = quick().fit(table[:200]), table.drop(table.index[250:262])
    stream = model.stream()
    streamed = [stream.observe(row) for _, row in skipping[200:].iterrows()]
    np.testing.assert_allclose(streamed, model.surprise(skipping[200:], as_frame=True)["surprise"], atol=1e-3)
    with pytest.raises(mien.InputError, match="not after the last"):
        stream.observe(table.iloc[5])


def test_a_plan_is_checked_by_its_ids_and_its_values():
    shops = pd.read_csv(CASES / "shops.csv", parse_dates=["date"])
    plan = pd.read_csv(CASES / "shops_plan_north_only.csv", parse_dates=["date"])
    model, south = quick().fit(shops, covariates="price"), shops[shops["id"] == "south"]
    for table in (shops, south):
        with pytest.raises(mien.InputError, match="no rows for the sequence south"):
            model.forecast(table, 2, future_covariates=plan)
    with pytest.raises(mien.InputError, match=r"price change.*--future"):
        model.forecast(shops, 2)
    with pytest.raises(mien.InputError, match="price is to be 1000"):
        model.forecast(south, 2, future_covariates=plan.assign(id="south", price=1000))
    usual = south["price"].median()
    found = ahead(model, south, future_covariates=plan.assign(id="south", price=usual))[1]
    assert found == pytest.approx(south["sales"][south["price"] == usual].mean(), rel=0.1)


def test_a_model_and_its_checkpoint_hold_no_training_value(tmp_path):
    rng, months = np.random.default_rng(0), pd.date_range("2020", periods=36, freq="MS")
    costs = (1000 * np.exp(rng.normal(size=(30, 1)) + 0.2 * rng.normal(size=(30, 36)))).round(2)
    table = pd.DataFrame({"id": np.arange(30).repeat(36), "date": np.tile(months, 30), "cost": costs.ravel()})
    model = quick().fit(table, checkpoint=tmp_path / "run")
    model.save(tmp_path / "model")
    for name in ("model", "run"):
        stored = np.concatenate([array.ravel().astype(float) for array in read_model(tmp_path / name)[1].values()])
        assert np.isin(stored.round(2), costs).sum() <= 1
    levels = np.median(model.sample(12, n_chains=40, random_state=0, start="2024-01-01"), 1)
    assert costs.min() / 2 < levels.min() and levels.max() < 2 * costs.max() and levels.max() > 2 * levels.min()


def test_a_run_does_not_resume_with_other_dates(tmp_path):
    table = dated(NOISE[:100])
    quick().fit(table, checkpoint=tmp_path / "run")
    with pytest.raises(mien.InputError, match="other data"):
        quick().fit(table.shift(freq="D"), checkpoint=tmp_path / "run", resume=True)


def test_fits_in_threads_give_what_they_give_alone():
    data = styled_series(np.random.default_rng(0), 2)
    with ThreadPoolExecutor(2) as threads:
        models = list(threads.map(lambda seed: quick(random_state=seed).fit(*data), (0, 1)))
    assert models[1].score(*data) == quick(random_state=1).fit(*data).score(*data)


@pytest.mark.filterwarnings("error::DeprecationWarning", "error::FutureWarning")
def test_a_region_in_mixed_case_and_periods():
    table = dated(NOISE[:60]).to_period()
    found = quick(holidays="IT-Andria").fit(table).forecast(table, 2, as_frame=True)
    assert list(found.index) == [table.index[-1] + 1, table.index[-1] + 2]

"""Trends, shifts, panels, counts, calendars and changing variance, each with a known answer."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import mien
from tests.simulated import autoregression, quick

pytestmark = pytest.mark.filterwarnings("ignore:took the column")


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def daily(start="2021-01-01", **columns):
    table = pd.DataFrame(columns)
    return table.set_axis(pd.date_range(start, periods=len(table)))


def interval(model, data, n_steps=1, **options):
    """(3, step, channel) quantiles of the first sequence."""
    return np.percentile(model.forecast(data, n_steps, n_draws=400, **options)[0], [5, 50, 95], axis=0)


def test_a_steady_trend_goes_on():
    table = daily(y=10 + 0.5 * np.arange(300) + noise(300))
    low, middle, high = interval(quick().fit(table), table, 60)[:, -1, 0]
    assert middle == pytest.approx(189.5, abs=3) and low < 189.5 < high < low + 25


@pytest.mark.parametrize(("n_fitted", "n_shifted"), [(300, 10), (200, 100), (200, 10)])
def test_a_shift_of_level_is_followed(n_fitted, n_shifted):
    table = daily(y=10 + 50 * (np.arange(300) >= 300 - n_shifted) + noise(300))
    model = quick().fit(table[:n_fitted])
    with pytest.warns(UserWarning, match="far outside") if n_shifted == 100 else np.errstate():
        assert interval(model, table)[1, 0, 0] == pytest.approx(60, abs=2.5)


def test_one_wild_reading_leaves_a_cycle_as_it_was():
    cycle = 50 + 10 * np.sin(np.arange(624) * np.pi / 12)
    values = cycle[:600] + noise(600)
    model = quick().fit([values])
    values[-30] = 500
    assert np.abs(interval(model, [values], 24)[1, :, 0] - cycle[600:]).max() < 2.5


@pytest.mark.parametrize("options", [{"labels": ["only"]}, {"order": 2}])
def test_a_label_or_an_order_leaves_the_season_known(options):
    season = np.tile(10 * noise(30), 11)
    values, labels = season[:300] + noise(300, seed=1), options.get("labels")
    model = quick(order=options.get("order", "auto")).fit([values], labels)
    assert np.abs(interval(model, [values], 30)[1, :, 0] - season[300:]).max() < 2.5


def test_each_series_of_a_panel_has_its_own_scale_and_so_has_a_new_one():
    arrays = [size * (1 + 0.05 * noise(120, 1, seed=seed)) for seed, size in enumerate((10, 1e3, 1e6))]
    arrays[0][5] = 0
    model = quick().fit(arrays)
    for size, array in ((10, arrays[0]), (0.01, 1e-5 * arrays[1])):
        np.testing.assert_allclose(interval(model, [array])[:, 0, 0] / size, [0.92, 1, 1.08], atol=0.07)
    arrays[0][100] = 100
    found = model.surprise(arrays[:1])[0][10:]
    assert found.argmax() == 90 and found[90] > np.median(found) + 10


def test_a_channel_that_was_constant_is_flagged_and_followed():
    table = daily(heat=20 + noise(200), leak=0.0)
    model = quick().fit(table[:150])
    table.iloc[180:, 1], table.iloc[190, 1] = 500, np.nan
    found = model.surprise(table, as_frame=True)
    assert found["surprise"].argmax() == 180 and found["channel"].iloc[180] == "leak"
    assert (interval(model, table)[:, 0, 1] == 500).all() and model.impute(table)[0][190, 1] == 500


def test_what_was_never_negative_stays_so_and_counts_stay_whole():
    table = daily(price=np.exp(noise(300)), units=np.random.default_rng(0).poisson(0.7, 300))
    model, holed = quick().fit(table), table.mask(noise(300, 2) > 1.5)
    made = model.forecast(table, 24), model.sample(500), model.impute(holed)[0], model.impute(holed, n_draws=3)[0]
    for values in made:
        assert values.min() >= 0 and not (values[..., 1] % 1).any()
    assert interval(model, table, 24)[0].mean(0) == pytest.approx([np.exp(-1.645), 0], abs=0.12)
    assert quick(nonnegative=False).fit(table).sample(500, random_state=0).min() < 0


def test_counts_get_the_negative_binomial_and_a_sensor_does_not():
    counts = np.random.default_rng(0).negative_binomial(2, 0.4, (20, 60, 1))
    model = quick(max_steps=60).fit(counts)
    assert model.pair_.shape.emission == "negative_binomial"
    assert model.score(counts) > stats.nbinom(2, 0.4).logpmf(counts).mean() - 0.1
    sensor = (15 + 0.3 * autoregression(np.random.default_rng(0), 300, 0.98, 1)).round()
    assert quick(max_steps=0).fit([sensor]).pair_.shape.is_real
    with pytest.raises(mien.InputError, match="one channel has it all"):
        quick(emission="count").fit(counts)


def test_intervals_widen_in_a_storm():
    size = np.where(np.arange(1500) // 100 % 2, 4, 1)[:, None]
    values = size * noise(1500, 1)
    model = quick(max_steps=60).fit([values])
    calm, stormy = (np.ptp(interval(model, [values[:stop]])) for stop in (1290, 1390))
    assert stormy > 2 * calm


def test_a_holiday_a_category_and_a_bent_covariate_reach_the_forecast():
    rng, days = np.random.default_rng(0), pd.date_range("2021-01-01", "2023-07-07")
    table = daily(heat=rng.uniform(-2, 2, len(days)), sky=rng.choice(["rain", "sun", "fog"], len(days)))
    truth = 100 - 10 * table["heat"].abs() - 15 * (table["sky"] == "rain") - 40 * (days.strftime("%m%d") == "0704")
    past = table.assign(y=truth + noise(len(days)))[:-7]
    model = quick(max_steps=0, holidays="US").fit(past, covariates=["heat", "sky"])
    found = model.forecast(past, 7, future_covariates=table[-7:], as_frame=True, quantiles=[0.025, 0.5])
    assert list(found.columns.levels[0]) == ["mean", "q02.5", "q50"]
    assert (found["q50", "y"] - truth[-7:]).abs().drop("2023-07-04").max() < 3
    assert found["q50", "y"]["2023-07-04"] < truth["2023-07-04"] + 20
    with pytest.raises(mien.InputError, match="'hail', which training never saw"):
        model.forecast(past, 7, future_covariates=table[-7:].assign(sky="hail"))
    with pytest.warns(UserWarning, match="covariates but no values"):
        model.impute(pd.concat([past[-30:], table[-7:]]))
    with pytest.raises(mien.InputError, match="holidays need dates"):
        quick(holidays="US").fit([noise(50)])


def test_covariates_count_beside_labels_without_training():
    prices = [noise(100, 1, seed=seed) for seed in (0, 1)]
    arrays = [5 * price + shift + 0.3 * noise(100, 1, seed=2) for shift, price in enumerate(prices)]
    model = quick(max_steps=0).fit(arrays, ["a", "b"], prices)
    low, high = (
        interval(model, arrays[:1], labels=["a"], covariates=prices[:1], future_covariates=[[price]])[1, 0, 0]
        for price in (-1, 1)
    )
    assert high - low == pytest.approx(10, abs=0.5)


def test_a_backtest_weighs_every_series_alike():
    season = np.tile(noise(12), 10)[:, None]
    arrays = [size * (5 + season + 0.1 * noise(120, 1, seed=size)) for size in range(1, 11)]
    model = quick(max_steps=0).fit([array[:84] for array in arrays])
    tested = mien.diagnostics.backtest(model, arrays, 12, start=84, every=12)
    naive = [np.abs(a[84:] - a[72:-12]).mean() / np.abs(a[12:84] - a[:72]).mean() for a in arrays]
    assert tested.season == 12 and tested.mase["seasonal naive"] == pytest.approx(np.mean(naive))
    assert tested.mase["theta"] < tested.mase["seasonal naive"] and tested.won["last value"] == 1
    assert tested.pinball < tested.mase["model"] / 2


def test_a_forecast_in_pieces_has_every_draw(monkeypatch):
    arrays = [level + noise(60, 1, seed=level) for level in (0, 100, 200)]
    model = quick(max_steps=0).fit(arrays)
    monkeypatch.setattr(mien.series.forecasting, "PIECE_CELLS", 4000)
    found = model.forecast(arrays, 3, n_draws=51)
    assert np.abs(found - np.array([0, 100, 200])[:, None, None, None]).max() < 30
    assert len(np.unique(found[1, :, 0])) == 51


def test_resuming_with_another_memory_is_refused(tmp_path):
    quick().fit([noise(100)], checkpoint=tmp_path / "run")
    with pytest.raises(mien.InputError, match="other data or settings"):
        quick(long_memory=False).fit([noise(100)], checkpoint=tmp_path / "run", resume=True)


@pytest.mark.parametrize("start", ["2030-01-07", "2019-05-04"])
def test_a_sample_and_a_stream_start_on_the_day_asked_for(start):
    table = daily(y=10 + 0.1 * noise(200))
    table["y"] += 5 * (table.index.day_of_week == 6)
    model, sunday = quick(max_steps=0).fit(table), 6 - pd.Timestamp(start).weekday()
    stream = model.stream(start=start)
    assert model.sample(7, start=start).argmax() == np.argmax([stream.generate() for _ in range(7)]) == sunday


def test_styles_with_their_own_rhythms_get_no_level_that_blurs_the_next_frame():
    rng = np.random.default_rng(0)
    phases = [np.arange(120) * (0.15, 0.45)[row % 2] + rng.uniform(0, 6) for row in range(12)]
    series = [np.c_[np.sin(p), np.cos(p), np.sin(p + 1)] + 0.08 * rng.normal(size=(120, 3)) for p in phases]
    found = quick(max_steps=0).fit(series, ["idle", "busy"] + [None] * 10).predict_next(series)
    assert np.mean((np.array(found) - series)[:, 6:] ** 2) < 2 * 0.08**2


def test_a_light_filter_gives_the_surprise_of_the_full_one():
    values = np.sin(np.arange(1500) / 3)[:, None] + 0.2 * np.random.default_rng(0).normal(size=(1500, 1))
    model = quick(max_steps=0).fit([values])
    assert model.fitted_.network.tuning.n_particles < 32
    light = model.surprise([values])[0]
    model.fitted_.network.tuning.n_particles, model.fitted_.network.tuning.block = 32, 4
    np.testing.assert_allclose(light, model.surprise([values])[0], atol=0.1)

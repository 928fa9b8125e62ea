"""Forecasts, surprise, streams and DataFrames, on an hourly table with a known season."""

import numpy as np
import pandas as pd
import pytest

import mien
from tests.simulated import autoregression, hourly_table, quick


@pytest.fixture(scope="module")
def table():
    return hourly_table(1300)


@pytest.fixture(scope="module")
def seasonal(table):
    return quick().fit(table[:900])


def test_forecasts_know_the_season_and_cover(seasonal, table):
    tested = mien.diagnostics.backtest(seasonal, table, 48, start=900, every=16)
    assert tested.season % 24 == 0 and tested.n_origins == 23
    assert tested.errors["model"] < 0.75 * tested.errors["seasonal naive"] < 0.3 * tested.errors["last value"]
    assert 0.82 < tested.coverage < 0.97
    scaled = table.to_numpy() / table[:900].std(ddof=0).to_numpy()
    last = [(scaled[at : at + 48] - scaled[at - 1]) ** 2 for at in range(900, 1253, 16)]
    assert tested.errors["last value"] == pytest.approx(np.mean(last))


def test_a_growing_season_keeps_growing_and_free_runs_stay_finite():
    time = np.arange(144)
    series = 100 * np.exp(
        0.01 * time + 0.2 * np.sin(time * np.pi / 6) + 0.01 * np.random.default_rng(0).normal(size=144)
    )
    model = quick(max_steps=0).fit([series[:120]])
    np.testing.assert_allclose(model.forecast([series[:120]], 24)[0].mean(0)[:, 0], series[120:], rtol=0.06)
    assert np.isfinite(model.forecast([series[:3]], 5)).all()
    for run in (model.forecast([series[:120]], 30_000, n_draws=1)[0, 0], model.sample(30_000, random_state=0)):
        assert np.isfinite(run).all() and np.median(run[-5000:]) < 5 * series.max()


def test_a_missing_day_is_filled_with_its_shape(seasonal, table):
    holed = table.copy()
    holed.iloc[1000:1024] = np.nan
    filled = seasonal.impute(holed, as_frame=True)
    assert (((filled - table)[1000:1024] ** 2).mean() < 0.15 * table.var()).all()
    pd.testing.assert_frame_equal(filled[:1000], table[:1000])


def test_columns_are_matched_by_name_and_results_keep_the_index(seasonal, table):
    part = table[1000:1100]
    expected = seasonal.predict_next(part)[0]
    for given in (part.iloc[:, ::-1], part.rename(columns=str.upper).assign(note="x"), part[::-1]):
        found = seasonal.predict_next(given, as_frame=True)
        assert found.index.equals(given.index) and list(found) == list(table)
        np.testing.assert_allclose(found.loc[part.index], expected)
    np.testing.assert_allclose(seasonal.predict_next([part.iloc[:, ::-1]])[0], expected)
    for given in (part, [part]):
        ahead = seasonal.forecast(given, 5, as_frame=True)
        assert (ahead[0] if isinstance(given, list) else ahead)["q05"].index.equals(table.index[1100:1105])
    with pytest.raises(mien.InputError, match="heat"):
        seasonal.score([part[["load"]]])


def test_a_long_dataframe_takes_labels_and_covariates_by_row():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(
        {"id": np.tile(["a", "b"], 40), "x": np.tile([0.0, 9.0], 40) + rng.normal(size=80)}, np.arange(80) * 2
    )
    with pytest.warns(UserWarning, match="as the id"):
        model = quick(max_steps=0).fit(rows, np.tile(["low", "high"], 40))
    assert model.segment(rows, as_frame=True)["label"].tolist() == ["low", "high"] * 40


def test_a_spike_is_blamed_on_its_channel_and_forgotten(seasonal, table):
    spiked = table[900:].copy()
    spiked.iloc[200, 1] += 50 * table["heat"].std()
    spiked.iloc[300] = np.nan
    found, calm = seasonal.surprise(spiked, as_frame=True), seasonal.surprise(table[900:])[0]
    assert found["surprise"].argmax() == 200 and found["channel"].iloc[200] == "heat"
    assert found["surprise"].iloc[300] == 0
    np.testing.assert_array_equal(found["surprise"][:200], calm[:200])
    assert np.abs(found["surprise"] - calm)[201:300].mean() < 0.2


def test_the_end_of_a_burst_is_no_surprise():
    wave = np.sin(np.arange(900) / 20) + 0.002 * np.random.default_rng(0).normal(size=900)
    model = quick(max_steps=0, long_memory=False).fit([wave[:600]])
    wave[700:710] += 0.2 * np.array([1, -1, 1, 1, -1, 1, -1, -1, 2, 2])
    found = model.surprise([wave])[0]
    assert found[700] > 10 * found[710:].max()


def test_the_filter_bounds_tighter_than_the_elbo(model, series):
    elbo, tight = (model.score_samples(*series, bound=bound).sum() for bound in ("elbo", "filter"))
    assert elbo < tight < elbo + 0.5 * sum(map(len, series[0]))


@pytest.mark.parametrize("kind", ["memory", "labels"])
def test_a_stream_agrees_with_surprise_and_survives_bad_frames(kind, seasonal, table, model, series):
    fitted, frames = (seasonal, table[900:960].to_numpy().copy()) if kind == "memory" else (model, series[0][-1].copy())
    frames[7, 0], frames[20], frames[30, 1] = np.nan, np.nan, 1e4
    stream, found = fitted.stream(), []
    for frame in frames:
        for bad in (frame[:1], frame + np.inf, ["x"] * len(frame)) if len(found) == 9 else ():
            with pytest.raises(mien.InputError):
                stream.observe(bad)
        found.append(stream.observe(frame))
    np.testing.assert_allclose(found, fitted.surprise([frames])[0], rtol=1e-3, atol=1e-2)
    draws = fitted.forecast([frames], 3, n_draws=400)[0]
    np.testing.assert_allclose(stream.forecast(3, 400).mean(0), draws.mean(0), atol=0.3 * draws.std(0).max())


def test_a_stream_goes_on_from_what_it_saw_in_constant_memory(seasonal, table):
    stream = seasonal.stream()
    for _, row in table[700:1000].iloc[:, ::-1].iterrows():
        stream.observe(row)
    made = np.array([stream.generate(temperature=0) for _ in range(24)])
    assert np.corrcoef(made[:, 0], table["load"][1000:1024])[0, 1] > 0.9
    assert stream.observe(table.iloc[1024]) < 10
    assert len(stream._recent) <= stream._recent.maxlen < 500


def test_a_stream_changes_style_at_any_frame(model):
    stream = model.stream()
    calm, wild = (np.array([stream.generate(style) for _ in range(300)])[50:] for style in ("calm", "wild"))
    assert wild.mean() > calm.mean() + 10 and np.diff(wild, axis=0).std() > 2 * np.diff(calm, axis=0).std()


def test_known_covariates_reach_the_forecast():
    rng = np.random.default_rng(0)
    price = rng.normal(size=400)
    sales = 5 * price[:, None] + autoregression(rng, 400, 0.95, 1) + 5 * np.sin(np.arange(400) / 7 * 2 * np.pi)[:, None]
    model = quick().fit([sales[:380]], covariates=[price[:380]])
    found = model.forecast([sales[:380]], 20, covariates=[price[:380]], future_covariates=[price[380:]])
    assert np.corrcoef(found[0].mean(0)[:, 0], sales[380:, 0])[0, 1] > 0.9

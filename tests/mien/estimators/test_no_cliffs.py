"""A small change to the data makes a small change to its forecast, which stays in a plausible range."""

import numpy as np
import pandas as pd
import pytest

from tests.simulated import quick

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
KINDS = ("noise", "weekly", "walk", "growth", "growing counts", "counts", "rare", "on and off", "skewed", "flags")


def simulated(kind, n_rows, seed=1):
    rng, time = np.random.default_rng(seed), np.arange(-n_rows, 0)
    noise, week = rng.normal(size=n_rows), np.array([0, 1, 1, 1, 2, 5, 3])[time % 7]
    return {
        "noise": 50 + 3 * noise,
        "weekly": 20 + 4 * week + noise,
        "walk": 100 + noise.cumsum(),
        "growth": 150 * np.exp(0.015 * time + 0.05 * noise),
        "growing counts": rng.poisson(89 * 1.029**time + 1),
        "counts": rng.poisson(2 + week),
        "rare": rng.poisson(0.3, n_rows),
        "on and off": np.where(np.cumsum(rng.random(n_rows) < 0.12) % 2, 900, 20) * (1 + 0.04 * noise),
        "skewed": np.exp(0.5 * noise),
        "flags": rng.random(n_rows) < 0.3,
    }[kind].astype(float)


def summary(values, n_steps=7):
    """The first column's mean, and its 5%, 50% and 95% quantiles, over the coming week."""
    table = pd.DataFrame(values, pd.date_range(end="2024-06-30", periods=len(values))).add_prefix("c")
    draws = quick(max_steps=0).fit(table).forecast(table, n_steps, n_draws=300)[0, :, :, 0]
    return np.r_[draws.mean(), np.percentile(draws, [5, 50, 95], axis=0).mean(1)]


def moved(first, second):
    """As a share of the wider 90% interval."""
    return np.abs(first - second).max() / max(first[3] - first[1], second[3] - second[1], 1)


@pytest.mark.parametrize("kind", KINDS)
def test_a_shift_other_units_or_one_more_column_move_a_forecast_little(kind):
    values = simulated(kind, 120)
    plain, span = summary(values), np.ptp(values)
    assert (values.min() - span / 2 <= plain).all() and (plain <= values.max() + 0.75 * span).all()
    assert moved(plain, summary(values + 0.001)) < 0.02
    assert moved(plain, summary(values * 1000) / 1000) < 0.02
    for other in ("noise", kind):
        assert moved(plain, summary(np.c_[values, simulated(other, 120, seed=2)])) < 0.35


@pytest.mark.parametrize("kind", KINDS)
def test_one_more_row_across_a_threshold_moves_a_forecast_little(kind):
    values = simulated(kind, 1000)
    for n_rows in (7, 23, 39, 999):
        assert moved(summary(values[-n_rows:]), summary(values[-n_rows - 1 :])) < 0.5, n_rows


def test_a_fiftieth_product_does_not_turn_sales_into_words():
    sales = np.random.default_rng(0).poisson(0.4, (120, 50))
    sales[-40:, 0] = np.random.default_rng(1).poisson(5, 40)
    few, more = summary(sales[:, :49]), summary(sales)
    assert moved(few, more) < 0.15 and more[0] == pytest.approx(5, abs=1.5)


def test_each_series_of_a_panel_keeps_its_own_rate():
    rng, rates, days = np.random.default_rng(0), np.array([0.4, 3, 40, 900]), pd.date_range("2024", periods=200)
    table = pd.concat([pd.DataFrame({"id": rate, "y": rng.poisson(rate, 200)}, days) for rate in rates])
    draws = quick().fit(table).forecast(table, 7, n_draws=500)
    np.testing.assert_allclose(draws.mean((1, 2, 3)), table.groupby("id")["y"].mean(), rtol=0.15, atol=0.15)
    assert np.percentile(draws[0], 95) == 2


@pytest.mark.parametrize(("n_rows", "n_steps"), [(8, 7), (400, 24), (400, 200)])
def test_heavy_tails_under_a_logarithm_leave_the_mean_in_the_datas_range(n_rows, n_steps):
    values = simulated("on and off", 400)
    values = values[np.argmax(np.diff(values) > 500) - 3 :][:n_rows] if n_rows < 400 else values
    assert (
        summary(values, n_steps)[0] < 2 * values.max() if n_rows < 400 else summary(values, n_steps)[0] < values.max()
    )

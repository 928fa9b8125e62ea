"""Rules of the closed-form start that no benchmark needs, each on the data that it is there for."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import mien


def untrained(*data):
    return mien.SequenceModel(max_steps=0, random_state=0, progress=False).fit(*data)


def test_a_quiet_style_and_a_loud_one_start_at_their_own_sizes():
    rng = np.random.default_rng(0)
    clips = [lfilter([size], [1, -0.6], rng.normal(size=(100, 3)), axis=0) for size in (0.2, 2) * 4]
    model = untrained(clips, ["quiet", "loud"] * 4)
    quiet, loud = (model.sample(500, style, random_state=0).std() for style in ("quiet", "loud"))
    assert quiet < 0.5 and loud == pytest.approx(2.5, rel=0.2)


def test_shops_of_many_sizes_start_with_the_scatter_of_their_own_counts():
    rates, days = np.geomspace(1, 20, 20), pd.date_range("2025-01-06", periods=140)
    units = np.random.default_rng(0).poisson(rates.repeat(140))
    table = pd.DataFrame({"id": np.arange(20).repeat(140), "date": np.tile(days, 20), "units": units})
    assert untrained(table).forecast(table, 1, n_draws=1000)[-1].std() == pytest.approx(20**0.5, rel=0.2)


def test_channels_with_spikes_of_their_own_are_not_coupled():
    values = lfilter([1], [1, -0.8], np.random.default_rng(0).standard_t(2.5, (600, 4)), axis=0)
    plan = untrained(pd.DataFrame(values, pd.date_range("2024", periods=600, freq="h"), list("abcd"))).plan_
    assert (plan["emission"], plan["coupled"]) == ("student_t", "False")


def test_a_spread_that_does_not_grow_with_the_level_gets_no_power():
    for seed in range(6):
        values = 50 + np.random.default_rng(seed).normal(size=(60, 1))
        assert "power" not in str(untrained([values]).plan_)

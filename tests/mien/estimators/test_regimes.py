"""How many regimes "auto" counts, and which kind it takes."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from sklearn.metrics import adjusted_rand_score

import mien
from mien.labels.switching import LEAST_SWINGS, swings_a_stay
from mien.labels.telling import telling
from tests.simulated import quick


@pytest.mark.parametrize("shape", [(300, 1), (600, 2), (600, 8), (2100, 8)])
def test_noise_is_one_regime_however_short_or_wide(shape):
    values = np.random.default_rng(0).normal(size=shape)
    assert len(quick(n_regimes="auto", max_steps=0).fit([values]).classes_) == 1


@pytest.mark.parametrize("n_true", [2, 3])
@pytest.mark.parametrize("n_recordings", [1, 16])
def test_regimes_that_switch_often_are_counted(n_true, n_recordings):
    rng = np.random.default_rng(0)
    order, lengths = np.cumsum(rng.integers(1, n_true, 32)) % n_true, rng.integers(60, 140, 32)
    stays = [
        lfilter([(1, 1, 4)[own]], [1, (-0.8, 0.5, 0)[own]], rng.normal(size=(length, 2)), axis=0)
        for own, length in zip(order, lengths)
    ]
    recordings = np.array_split(np.concatenate(stays), n_recordings)
    model = quick(n_regimes="auto", max_steps=0).fit(recordings)
    assert len(model.classes_) == n_true
    assert adjusted_rand_score(order.repeat(lengths), np.concatenate(model.segment(recordings))) > 0.8


def test_the_halves_of_a_wave_hold_few_swings_and_those_of_a_noisy_switch_many():
    time = np.arange(2000)
    halves, noise = time // 50 % 2, np.random.default_rng(0).normal(size=(2000, 1))
    assert swings_a_stay([np.sin(np.pi * time / 50)[:, None]], [halves]) < LEAST_SWINGS
    assert swings_a_stay([3 * halves[:, None] + noise], [halves]) == pytest.approx(50)


@pytest.mark.parametrize("n_regimes", [3, "auto"])
def test_a_slow_cycle_that_changes_its_shape_is_not_cut_into_phases(n_regimes):
    time = np.arange(3000) / 120
    wave, ramp = np.sin(2 * np.pi * time), time % 1
    shapes = np.c_[wave, ramp], np.c_[wave**3, 1.3 * time % 1], np.c_[2 * np.abs(np.sin(np.pi * time)) - 1, ramp**2]
    values = np.concatenate(shapes) + 0.03 * np.random.default_rng(0).normal(size=(9000, 2))
    model = mien.Labeller(n_regimes=n_regimes, progress=False, random_state=0).fit([values])
    assert adjusted_rand_score(np.arange(3).repeat(3000), model.segment([values])[0]) > 0.9


def test_noise_and_totals_beside_a_signal_change_no_regime_and_are_named(tmp_path):
    rng = np.random.default_rng(0)
    time = np.arange(1500)
    signal = np.where(time < 400, np.sin(time / 3), np.sin(time / 3) ** 3) + 0.1 * rng.normal(size=1500)
    idle = {"hiss": rng.normal(size=1500), "door": rng.random(1500) < 0.01, "meter": rng.random(1500).cumsum()}
    table = pd.DataFrame(idle | {"signal": signal}).astype(float)
    mien.Labeller(n_regimes=2, progress=False, random_state=0).fit(table).save(tmp_path / "l.mien")
    model = mien.load(tmp_path / "l.mien")
    assert all(name in model.plan_["left out"] for name in idle) and "signal" not in model.plan_["left out"]
    assert adjusted_rand_score(time < 400, model.segment(table)[0]) > 0.9


def test_channels_that_tell_only_by_their_size_or_together_are_read():
    rng = np.random.default_rng(0)
    is_late = np.arange(2000)[:, None] // 200 % 2
    noise = rng.normal(size=(2000, 4))
    louder, follower = noise[:, :1] * (1 + is_late), noise[:, 1:2] * (2 * is_late - 1)
    assert telling([np.c_[louder, follower, noise[:, 1:3]]]).tolist() == [True, True, True, False]
    faint = rng.normal(size=(2000, 60)) + 0.12 * is_late
    assert telling([np.c_[louder, faint]]).all()

"""Every transform is causal and invertible, and reports its true slope."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import boxcox

from mien.data import transformed
from mien.data.calendar import Calendar
from mien.data.scalings import Scaling
from mien.data.time_axis import TimeAxis, Times
from mien.data.transforms import Transforms
from mien.series.transforms.effects import Effects
from mien.series.transforms.level import LocalLevel
from mien.series.transforms.power import Power
from mien.storage.old.memory import StoredMemory

ONES, TAPS = np.ones(2), np.array([[0.5, 0, -0.1, 0.3]])
LEADING = (
    Power(np.array([0, 0.5]), ONES),
    Scaling(3 * ONES, 2 * ONES),
    Effects(np.array([0, 0]), np.array([-np.inf, 0.2]), np.full(2, np.inf), np.full((2, 2), 0.1)),
)
LEVEL = LocalLevel(np.array([3, 6]), TAPS, np.array(0.5), ONES, 1e-3 * ONES, 0 * ONES, np.array(99.0), np.array(True))
WARP = np.array([[3, 0], [0.2, 0], [1, 0], [0.7, 1]])
CHAINS = {
    "level": Transforms((*LEADING, LEVEL)),
    "stored": Transforms((StoredMemory(TAPS, 0 * ONES, ONES, np.array(99.0), WARP, np.ones((1, 2))),)),
}


def data(seed, n_frames=30):
    rng = np.random.default_rng(seed)
    return 20 + rng.uniform(-1, 1, (n_frames, 2)), rng.uniform(-1, 1, (n_frames, 1))


@pytest.mark.parametrize("name", CHAINS)
@given(st.integers(0, 100), st.integers(8, 29))
def test_pieces_agree_with_the_whole_and_a_free_run_undoes_them(name, seed, cut):
    chain, (values, covariates) = CHAINS[name], data(seed)
    whole, _ = chain.forward(values, covariates, chain.start())
    first, states = chain.forward(values[:cut], covariates[:cut], chain.start())
    rest, _ = chain.forward(values[cut:], covariates[cut:], states)
    np.testing.assert_allclose(np.r_[first.frames, rest.frames], whole.frames, atol=1e-9)
    np.testing.assert_allclose(whole.undo(whole.frames), values)
    np.testing.assert_allclose(chain.inverse(rest.frames[None], covariates[cut:], states)[0][0], values[cut:])


@pytest.mark.parametrize("name", CHAINS)
def test_the_log_determinant_is_that_of_the_jacobian(name):
    chain, (values, covariates) = CHAINS[name], data(0, 12)

    def frames(values):
        return chain.forward(values, covariates, chain.start())[0].frames.ravel()

    jacobian = np.array([(frames(values + 1e-6 * step.reshape(12, 2)) - frames(values)) / 1e-6 for step in np.eye(24)])
    assert not np.tril(jacobian, -1).any()
    found = chain.forward(values, covariates, chain.start())[0].log_det
    np.testing.assert_allclose(found, np.log(jacobian.diagonal()).reshape(12, 2).sum(1), atol=1e-4)


def test_a_stored_warp_is_undone_and_has_its_true_slope_on_both_sides_of_zero():
    values, none = np.linspace(-2, 9, 8)[:, None], np.zeros((8, 0))
    stored = StoredMemory(TAPS, np.zeros(1), np.ones(1), np.array(99.0), WARP[:, :1], np.zeros((0, 1)))
    levels, nudged = stored.to_levels(values, none), stored.to_levels(values + 1e-6, none)
    np.testing.assert_allclose(stored.to_values(levels, none), values, atol=1e-9)
    found = stored.forward(values, none, stored.start()).log_det + np.log(stored.memory.recall(levels).stretch[:, 0])
    np.testing.assert_allclose(found, np.log((nudged - levels)[:, 0] / 1e-6), atol=1e-4)


def test_a_free_run_has_the_cues_that_its_values_would_give():
    levels, _ = data(1)
    first = LEVEL.forward(levels[:20], levels, LEVEL.start())
    rest, follower = LEVEL.forward(levels[20:], levels, first.state), LEVEL.follower(first.state)
    for frame, cues in zip(rest.frames, rest.cues):
        np.testing.assert_allclose(follower.cues[0, 0], cues, atol=1e-5)
        follower.take(frame[None, None])


def test_the_power_is_box_and_coxs():
    values = np.array([[0.0, 0], [3, 3], [50, 50]])
    np.testing.assert_allclose(LEADING[0].apply(values, values), boxcox(1 + values, [0, 0.5]))


def test_pieces_that_were_dropped_are_made_again(monkeypatch):
    monkeypatch.setattr(transformed, "PIECE_CELLS", 1)
    monkeypatch.setattr(transformed, "KEPT_CELLS", 1)
    chain, (values, covariates) = CHAINS["level"], data(2, 900)
    lazy, whole = (
        transformed.Transformed(chain, [values], [covariates]),
        chain.forward(values, covariates, chain.start())[0],
    )
    for start, stop in ((700, 900), (3, 20), (250, 600)):
        np.testing.assert_allclose(lazy.part("cues", 0, start, stop), whole.cues[start:stop])
    assert lazy.log_det(0) == pytest.approx(whole.log_det.sum())


def test_the_calendar_knows_the_weekday_and_the_days_around_a_holiday():
    days = pd.date_range("2021-06-01", "2021-12-31")
    calendar = Calendar.of(TimeAxis(1, "day"), [Times(days.to_numpy())], "us", with_indicators=True)
    features = pd.DataFrame(calendar.features(days.to_numpy()), days)
    assert calendar.parts == ("weekday",) and features.shape[1] == calendar.width
    assert features.loc["2021-11-23":"2021-11-26", :2].to_numpy().tolist() == [
        [0, 0, 0],
        [0, 1, 0],
        [1, 0, 0],
        [0, 0, 1],
    ]
    named = features[3 + calendar.holidays.index("Independence Day")]
    assert list(days[named > 0].strftime("%m-%d")) == ["07-04", "07-05"]
    assert (features.iloc[:, -7:].to_numpy().argmax(1) == (days.day_of_week + 4) % 7).all()

"""A verdict comes only from rows that the model was not fitted on."""

from pathlib import Path

import numpy as np
import pytest

import mien
from mien.data.sequences import as_sequences
from mien.diagnostics.unseen import first_new
from tests.simulated import quick
from tests.stored.make_v5_tables import KINDS

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
VALUES = np.random.default_rng(0).normal(size=(400, 2))


@pytest.fixture(scope="module")
def fitted():
    return quick(max_steps=2).fit([VALUES[:300]])


@pytest.mark.parametrize(
    ("values", "first"),
    [
        (VALUES[:300], 300),
        (VALUES, 300),
        (VALUES[100:], 200),
        (VALUES[40:200], 160),
        (VALUES[300:], 0),
        (VALUES[:300].astype(np.float32), 300),
        (np.r_[VALUES[:299], VALUES[300:]], 399),
    ],
    ids=["same", "grown", "rolled", "cut", "new", "rounded", "corrected"],
)
def test_training_rows_are_known_again(fitted, values, first):
    assert first_new(fitted, as_sequences([values])) == [first]


def test_a_stored_model_knows_its_rows_by_their_mean():
    model = mien.load(Path(__file__).parents[2] / "stored" / "tables.v5" / "warm.mien")
    values = KINDS["warm"][1][0].to_numpy()
    assert first_new(model, as_sequences([np.r_[values, values[:30] + 1], values + 1])).tolist() == [160, 0]


def test_only_the_new_rows_of_a_grown_file_count(fitted):
    found, tested = mien.diagnostics.against_baselines(fitted, [VALUES]), mien.diagnostics.backtest(fitted, [VALUES], 5)
    assert (found["frames"], tested.n_origins) == (100, 96) and "100 new frames" in found["note"]
    errors = (fitted.predict_next([VALUES])[0] - VALUES)[300:]
    assert found["prediction_error"]["model"] == pytest.approx((errors**2).sum(1).mean())


def test_random_labels_of_the_training_data_are_judged_at_chance():
    rng = np.random.default_rng(0)
    noise, labels = list(rng.normal(size=(60, 40, 3))), list(rng.choice(["a", "b"], 60))
    model = quick(max_steps=2).fit(noise, labels)
    found = mien.diagnostics.against_baselines(model, noise, labels)
    assert np.mean(model.predict(noise) == labels) > 0.9 > 0.75 > found["accuracy"]
    assert "a copy was fitted" in found["note"] and "beats the baselines at labelling" not in str(found["verdict"])


def test_a_backtest_of_the_training_rows_is_that_of_a_model_without_them(fitted):
    tested = mien.diagnostics.backtest(fitted, [VALUES[:300]], 5)
    assert tested.errors == mien.diagnostics.backtest(quick(max_steps=2).fit([VALUES[:210]]), [VALUES[:300]], 5).errors

"""Whether a default fit keeps its hidden units."""

import numpy as np
import pytest

import mien
from mien.core.trainer import Trainer
from tests.simulated import autoregression, hourly_table, quick


def default(**options):
    return quick(n_hidden="auto", max_steps=130, **options)


@pytest.fixture(scope="module")
def plain():
    """An autoregression, which the linear start already explains."""
    return [autoregression(np.random.default_rng(0), 3000)]


def test_units_that_add_nothing_are_left_out_and_the_bound_is_then_exact(plain):
    model = default().fit(plain)
    assert model.plan_["n_hidden"] == "1" and "added nothing" in str(model.plan_)
    assert model.score_samples(plain) == pytest.approx(model.score_samples(plain, bound="filter"), rel=1e-5)
    assert model.to_arviz([plain[0][:9]], n_draws=2).posterior["hidden"].shape[-1] == 1


def test_units_that_explain_shared_spells_are_kept():
    """In each frame the pixels are on in groups, which no past frame can tell."""
    groups = np.random.default_rng(0).random((3000, 4)) < 0.4
    pixels = [groups.repeat(6, 1).astype(float)]
    model, asked = default(coupled=False).fit(pixels), quick(n_hidden=100, max_steps=130, coupled=False).fit(pixels)
    assert model.plan_["n_hidden"] == "100" and "likelier with them" in str(model.plan_)
    assert model.score(pixels) == asked.score(pixels)


def test_a_fit_without_units_resumes_to_the_same_model(plain, tmp_path, monkeypatch):
    whole, check = default().fit(plain), Trainer._check

    def interrupted(trainer, score):
        if trainer.progress.step > 100:
            raise KeyboardInterrupt
        check(trainer, score)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Trainer, "_check", interrupted)
        default().fit(plain, checkpoint=tmp_path / "run")
    assert default().fit(plain, checkpoint=tmp_path / "run", resume=True).score(plain) == whole.score(plain)


def test_one_short_series_is_forecast_by_its_closed_forms():
    table = hourly_table(300)[["load"]]
    usual, untrained = (mien.SequenceModel(max_steps=steps, random_state=0).fit(table) for steps in (None, 0))
    np.testing.assert_array_equal(
        usual.forecast(table, 5, random_state=0), untrained.forecast(table, 5, random_state=0)
    )


def test_a_forecast_without_the_filter_is_that_of_a_stream():
    table = hourly_table(1100)[["load"]]
    model = mien.SequenceModel(max_steps=20, random_state=0, progress=False).fit(table)
    stream = model.stream()
    for _, row in table[-60:].iterrows():
        stream.observe(row)
    assert not model.fitted_.network.reads_units
    np.testing.assert_allclose(stream.forecast(5, 10), model.forecast(table[-60:], 5, n_draws=10)[0], rtol=1e-5)

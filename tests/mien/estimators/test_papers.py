"""The papers' models have none of our additions, and recover what a simulation put in."""

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment
from scipy.special import expit

import mien
from mien.cli import main
from tests.simulated import styled_series


def simulated(seed, n_units=3, width=8, n_frames=500):
    """From an FCTSBN with two styles, in plain NumPy."""
    rng = np.random.default_rng(seed)
    left, right, shared = rng.normal(size=(width, 2)), rng.normal(size=(2, width)), rng.normal(size=(width, n_units))
    arrays, states = [], []
    for _ in range(2):
        w4, w2 = 0.04 * left * rng.normal(size=2) @ right, shared + 0.2 * rng.normal(size=shared.shape)
        staying, values, hidden = rng.uniform(3, 6, n_units), [np.zeros(width)], [np.zeros(n_units)]
        for _ in range(n_frames):
            hidden.append(rng.random(n_units) < expit(staying * (hidden[-1] - 0.5)))
            values.append(rng.normal(w2 @ hidden[-1] + w4 @ values[-1], 0.4))
        arrays.append(np.array(values[1:]))
        states.append(hidden[1:])
    return arrays, np.concatenate(states)


@pytest.mark.parametrize("seed", [0, 1])
def test_the_states_of_two_styles_are_recovered(seed):
    arrays, truth = simulated(seed)
    model = mien.papers.fctsbn(3, n_factors=4, max_steps=100, random_state=0, progress=False).fit(arrays, ["a", "b"])
    agree = ((np.concatenate(model.transform(arrays, ["a", "b"])) > 0.5)[:, None] == truth[..., None]).mean(0)
    right = np.maximum(agree, 1 - agree)
    assert right[linear_sum_assignment(-right)].mean() >= 0.95


@pytest.mark.parametrize("name", mien.papers.__all__)
def test_nothing_is_added(name, tmp_path):
    arrays, labels = styled_series(np.random.default_rng(0), 4)
    labels = [None, *labels[1:]]
    getattr(mien.papers, name)((4, 3), max_steps=20, progress=False).fit(arrays, labels).save(tmp_path / "m.mien")
    model = mien.load(tmp_path / "m.mien")
    shape, fitted = model.pair_.shape, model.fitted_.network
    assert (shape.n_hidden, shape.order, shape.coupled, shape.n_cues) == ((4, 3), 1, False, 0)
    assert shape.autoregression == ("none" if name == "hmsbn" else "styled") and (shape.n_classes > 0) == (
        name != "tsbn"
    )
    assert (shape.n_factors is None) == (name in ("tsbn", "ctsbn"))
    assert not model.pair_.model.emission.dynamics.coefficients.any() and fitted.schema.transforms.only_scales
    assert model.history_[-1]["step"] == 20 and model.plan_["gradient"] == "nvil" and fitted.tuning.damping == 1
    assert np.isfinite(model.score(arrays)) and np.isfinite(model.sample(10)).all()


def test_the_objective_alone_teaches_the_classifier_and_an_addition_is_refused(tmp_path):
    rng, labels = np.random.default_rng(0), ["low", "high"] * 6
    arrays = [rng.normal(label == "high", 1, (20, 3)) for label in labels]
    model = mien.papers.fctsbn(20, max_steps=60, random_state=0, progress=False).fit(arrays, labels[:4] + [None] * 8)
    assert model.predict(arrays).tolist() == labels and not model.pair_.classifier.projection.any()
    with pytest.raises(mien.InputError, match="coupled is not part"):
        mien.papers.tsbn(coupled=True).fit(arrays)
    np.save(tmp_path / "a.npy", arrays)
    main(["fit", str(tmp_path / "a.npy"), "--paper", "hmsbn", "--max-steps", "2", "--out", str(tmp_path / "m.mien")])
    assert mien.load(tmp_path / "m.mien").pair_.shape.autoregression == "none"


def test_a_published_model_of_motion_can_be_steered(tmp_path):
    model = mien.papers.fctsbn(20, max_steps=2, random_state=0, progress=False).fit(mien.walking_figures())
    model.save(tmp_path / "m.mien")
    walked = model.sample(10, "march", random_state=0, turn=10)
    assert model.plan_["gradient"] == "nvil" and model.fitted_.network.tuning.damping == 1
    assert (mien.load(tmp_path / "m.mien").sample(10, "march", random_state=0, turn=10) == walked).all()

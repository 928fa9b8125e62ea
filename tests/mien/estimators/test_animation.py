"""A generated figure in the world."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.transform import Rotation

import mien
from mien.io.motion import as_clip
from mien.motion.clips import to_features
from mien.motion.features import Rig
from mien.motion.legs import find_legs
from mien.motion.quality import quality
from mien.motion.skeleton import Clip
from tests.simulated import quick
from tests.stored.make import FOLDER


def ground(frames, like):
    places = as_clip(frames, like.layout_).positions()[:, 0]
    return places[:, 2] + 1j * places[:, 0]


def judged(frames, model):
    return quality(Rig.from_layout(model.layout_), frames, model.fitted_.gait.legs.feet.ravel(), 30)


@pytest.fixture(scope="module")
def stride(walker, walks):
    """The ground that a real stroll covers in a second."""
    return 30 * judged(walks[walks.labels.index("stroll")], walker).speed


@pytest.mark.parametrize(("unit", "tilt"), [(1, 0), (0.01, 90)])
def test_legs_are_found_without_names_in_any_unit_and_up_axis(walks, unit, tilt):
    clip, turn = as_clip(walks[0], walks.layout), Rotation.from_euler("x", tilt, degrees=True)
    skeleton = tuple(
        replace(j, name=f"j{i}", offset=tuple(unit * turn.apply(j.offset))) for i, j in enumerate(clip.skeleton)
    )
    rotations = np.concatenate([clip.rotations[..., :3] @ turn.as_matrix().T, clip.rotations[..., 3:]], 2)
    other = Clip(skeleton, unit * clip.translations @ turn.as_matrix().T, rotations, 30)
    hips = find_legs(Rig.of([other]), [other]).joints[:, 0]
    assert sorted(clip.skeleton[joint].name for joint in hips) == ["LeftThigh", "RightThigh"]


def test_feet_are_planted_and_the_walk_is_straight(walker, walks):
    planted, loose = (
        judged(walker.sample(600, "march", random_state=0, plant=plant), walker) for plant in (True, False)
    )
    assert planted.sliding < 0.5 * loose.sliding and planted.jerk < 1.15 * judged(walks[0], walker).jerk
    assert planted.veering < 5 and planted.heights.min() > loose.heights.min()


def test_speed_and_turn_are_followed(walker, stride):
    places = ground(walker.sample(301, "stroll", random_state=0, speed=1.1 * stride, turn=9), walker)
    assert np.abs(np.diff(places)).sum() == pytest.approx(11 * stride, rel=0.05)
    assert np.angle((places[-1] - places[-31]) / (places[30] - places[0]), deg=True) == pytest.approx(81, abs=6)
    with pytest.warns(UserWarning, match="far outside"):
        walker.sample(30, "stroll", speed=3 * stride)


def test_a_path_is_walked_from_its_first_point_to_its_last(walker, stride):
    points = stride * (5 + 4 * np.exp(1j * np.linspace(0, np.pi, 40)))
    places = ground(
        walker.sample(style="stroll", path=pd.DataFrame({"Z": points.real, "x": points.imag}), random_state=0), walker
    )
    assert abs(places[0] - points[0]) < 1e-6 and abs(places[-1] - points[-1]) < 0.2 * stride
    assert np.abs(np.abs(places / stride - 5) - 4).max() < 0.15


def test_a_loop_in_place_has_no_seam(walker, stride):
    loop = walker.sample(90, "march", random_state=0, loop=True, in_place=True)
    places = as_clip(loop, walker.layout_).positions()
    rough = np.linalg.norm(np.diff(np.r_[places[-2:], places], 2, axis=0), axis=2).mean(1)
    assert abs(len(loop) - 90) < 28 and rough[:2].max() < 1.05 * rough[2:].max()
    assert np.abs(ground(loop, walker)).max() < 0.2 * stride


def test_restyling_keeps_the_timing(walker, walks):
    source, thigh = walks[walks.labels.index("stroll")], walks.columns.index("LeftThigh rotation X")
    (made,) = walker.restyle([source], "march")
    assert made.shape == source.shape and walker.predict([made])[0] == "march"
    assert np.corrcoef(made[:, thigh], source[:, thigh])[0, 1] > 0.8


def test_a_long_gap_is_filled_with_steps_that_arrive(walker, walks):
    rig, thigh = Rig.from_layout(walks.layout), walks.columns.index("LeftThigh rotation X")
    real = to_features(rig, rig.clip(walks[0], 30, [40.0, 0, -7], 1.0))
    broken = real.copy()
    broken[60:120] = np.nan
    (mended,) = walker.impute([broken])
    assert mended[60:120, thigh].std() > 0.6 * real[60:120, thigh].std()
    outside = np.r_[:60, 120 : len(real)]
    np.testing.assert_allclose(ground(mended, walker)[outside], ground(real, walker)[outside], atol=1e-6)


def test_a_stream_is_steered_frame_by_frame(walker, stride):
    stream = walker.stream()
    frames = [
        stream.generate("stroll" if t < 150 else "march", speed=stride, turn=0 if t < 150 else 18) for t in range(300)
    ]
    places = ground(np.array(frames), walker)
    assert abs(places[150]) == pytest.approx(5 * stride, rel=0.1)
    assert np.angle((places[-1] - places[-31]) / places[150], deg=True) == pytest.approx(81, abs=10)


def test_no_prediction_sees_the_future(walker, walks):
    whole, start = (walker.predict_next([frames], walks.labels[:1])[0] for frames in (walks[0][:60], walks[0][:40]))
    assert walker.pair_.shape.n_covariates == 0 < walker.sampler_.shape.n_covariates
    np.testing.assert_allclose(whole[:40], start, atol=0.02 * np.abs(whole).max())


def test_a_pair_of_labels_never_seen_together_adds_up():
    rng, levels = np.random.default_rng(0), {"a+x": [0, 0], "a+y": [0, 6], "b+x": [6, 0]}
    data = [level + rng.normal(size=(200, 2)) for level in levels.values()]
    model = quick(autoregressive=False, coupled=False, max_steps=300).fit(data, list(levels))
    assert (model.sample(300, "b+y", random_state=0).mean(0) > 4).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"path": [[0, 0], [0, 0]]}, "two different points"),
        ({"path": [[0, 0], [1, np.nan]]}, "point 2"),
        ({"path": pd.DataFrame({"x": [0, 1], "y": [0, 1]})}, "x and z"),
        ({"path": [[0, 0], [1, 1]], "turn": 3}, "neither turn nor loop"),
        ({"speed": -1}, "zero or more"),
        ({"turn": "left"}, "must be a number"),
        ({"loop": True, "n_chains": 2}, "its own length"),
    ],
)
def test_a_bad_request_is_refused(walker, options, message):
    with pytest.raises(mien.InputError, match=message):
        walker.sample(30, **options)


def test_only_a_figure_with_a_gait_is_steered(model):
    for fitted, message in ((model, "not of one"), (mien.load(FOLDER / "motion.v1.mien"), "fit it again")):
        with pytest.raises(mien.InputError, match=message):
            fitted.sample(30, speed=1)


def test_a_path_may_set_the_length_beside_covariates_that_change(walks):
    loads = [np.linspace(0, 1, len(clip))[:, None] for clip in walks]
    model = quick(max_steps=0).fit(walks, covariates=loads)
    plain, ramped = (
        model.sample(style="march", path=[[0, 0], [0, 200]], covariates=load, random_state=0)
        for load in ([0.5], np.linspace(0, 1, 20))
    )
    assert len(plain) == len(ramped) > 20 and not np.array_equal(plain, ramped)

"""The sampler on motion that is no walk, a live pose, and joined takes."""

from dataclasses import replace

import numpy as np
import pytest

import mien
from mien.animation.moments.course import Map
from mien.animation.moments.library import Moments
from mien.io.motion import as_clip, write_clip
from mien.motion.cleaning import without_still_ends
from mien.motion.features import Rig
from mien.motion.legs import find_legs
from mien.motion.quality import nearest_windows, quality
from mien.motion.reaching import reach
from tests.creatures import crawler, shuffler
from tests.simulated import quick


@pytest.fixture(scope="module")
def routine(walks):
    """Standing, with a pause between two gestures that each come once."""
    frames, time = np.array(walks[0][:1]).repeat(240, 0), np.arange(240)
    frames[:, [0, 2, 4]] = 0
    for name, middle in (("LeftArm rotation Z", 50), ("RightArm rotation X", 180), ("Spine rotation X", 190)):
        frames[:, walks.columns.index(name)] += 1.2 * np.exp(-(((time - middle) / 16) ** 2))
    return replace(walks[:1], arrays=[frames], labels=[None])


@pytest.fixture(scope="module")
def performer(routine):
    return quick(max_steps=0).fit(routine)


def sliding(places):
    return np.linalg.norm(np.diff(places[..., [0, 2]], axis=0), axis=2).min(1).mean()


def test_every_gesture_comes_back_and_a_pause_does_not_freeze_a_run(performer, routine):
    rig, feet = Rig.from_layout(routine.layout), performer.fitted_.gait.legs.feet.ravel()
    real = quality(rig, routine[0], feet, 30)
    for seed in range(3):
        made = quality(rig, performer.sample(2000, random_state=seed)[-700:], feet, 30)
        assert nearest_windows(real.poses, made.poses, 30).max() < 0.5 * np.sqrt(real.poses.var(0).sum())
        assert 0.8 < made.acceleration / real.acceleration < 1.6 and made.sliding < 1e-3


def test_a_jump_to_the_start_of_a_clip_does_not_jolt(performer, routine):
    arm = routine.columns.index("LeftArm rotation Z")
    runs = routine[0], performer.sample(1000, random_state=0)
    real, made = (np.abs(np.diff(frames[:, arm], 2)).max() for frames in runs)
    assert made < 2 * real


def test_the_report_judges_a_routine_and_passes_nothing_unmeasured(performer, routine):
    found = mien.diagnostics.check(performer, routine).motion
    passed = {finding.name for finding in found.findings if finding.passed}
    assert {"sliding", "sunk frames", "range", "covered", "variety"} <= passed
    other = routine[0].copy()
    other[:, routine.columns.index("LeftThigh rotation Z")] += 2 * np.sin(np.arange(240) / 5)
    assert "covered" in mien.diagnostics.check(performer, [other]).failed
    other[100] = np.nan
    assert "motion" in mien.diagnostics.check(performer, [other]).failed


def test_a_creature_on_a_treadmill_travels_on_planted_feet():
    clip = crawler(travels=False)
    rig = Rig.of([clip])
    model = quick(max_steps=0).fit(mien.Sequences([rig.features(clip)], ["a"], [None], layout=rig.layout(30)))
    moving, staying = (
        as_clip(model.sample(121, random_state=0, in_place=own), model.layout_).positions() for own in (False, True)
    )
    np.testing.assert_allclose(moving[-1, 0] - moving[0, 0], [0, 0, 60], atol=4)
    assert (
        sliding(moving[:, 4::4]) < 0.02 and moving[:, 4::4, 1].min() > -0.1 and np.ptp(staying[:, 0], axis=0).max() < 2
    )


def test_without_the_frames_detail_the_network_still_gives_each_style(walker, walks):
    thigh = walks.columns.index("LeftThigh rotation X")
    for real, style in zip(walks, walks.labels):
        bare, whole = (walker.sample(200, style, random_state=0, temperature=t, plant=False) for t in (0, 1))
        assert walker.predict([bare])[0] == style and not np.allclose(bare, whole, atol=1e-3)
        assert bare[:, thigh].std() == pytest.approx(real[:, thigh].std(), rel=0.25)


def test_a_live_pose_is_the_frames_own_and_stops(walker, walks):
    stream, frames, poses = walker.stream(), [], []
    assert stream.pose is None
    for time in range(240):
        frames.append(stream.generate("stroll", speed=None if time < 180 else 0, turn=10 * (time < 150)))
        poses.append(stream.pose)
    clip = as_clip(np.array(frames), walker.layout_)
    named = [index for index, joint in enumerate(clip.skeleton) if joint.name]
    assert poses[0].names == tuple(clip.skeleton[index].name for index in named)
    np.testing.assert_allclose([pose.positions for pose in poses], clip.positions()[:, named], atol=1e-6)
    np.testing.assert_allclose(np.abs((poses[-1].rotations * clip.rotations[-1, named]).sum(1)), 1)
    np.testing.assert_allclose(poses[-1].root[:2], clip.positions()[-1, 0, [0, 2]])
    assert poses[-1].root[2] == pytest.approx(50, abs=8)
    feet, real = clip.positions()[:, [12, 13, 16, 17]], as_clip(walks[2], walks.layout).positions()[:, [12, 13, 16, 17]]
    assert sliding(feet[:180]) < sliding(real) and np.abs(np.diff(feet[-20:], axis=0)).max() * 30 < 0.5


@pytest.mark.parametrize("n_frames", [1, 30, 90])
def test_joined_takes_are_kept_and_the_made_frames_lead_from_one_to_the_other(walker, walks, n_frames):
    first, second = walks[0][:50], walks[2][70:130]
    both = walker.join(first, second, n_frames)
    np.testing.assert_allclose(np.r_[both[:50], both[50 + n_frames :]], np.r_[first, second])
    steps = [np.abs(np.diff(as_clip(own, walks.layout).positions(), axis=0)).max() for own in (both, walks[0])]
    assert np.isfinite(both).all() and (n_frames == 1 or steps[0] < 1.5 * steps[1])


def test_a_gap_in_a_gesture_is_filled_with_it(performer, routine):
    broken = routine[0].copy()
    broken[165:200] = np.nan
    np.testing.assert_allclose(performer.impute([broken])[0], routine[0], atol=0.08)


def test_a_figure_that_never_steps_does_not_wind_itself_up(routine):
    """It leans and turns one way over its feet, and its clip ends there."""
    rig = Rig.from_layout(routine.layout)
    clip, share = rig.clip(routine[0][:60], 30), np.linspace(0, 1, 60)
    legs = find_legs(rig, [clip])
    ankles = clip.positions()[:, legs.joints[:, 2]]
    clip.translations[:, 0] += np.outer(share, [4, -3, 0])
    clip.rotations[:, 0] = (rig.yaw(0.2 * share) * clip.rotation(0)).as_quat()
    for joints, hinge, target in zip(*legs, ankles.swapaxes(0, 1)):
        reach(clip, clip.in_world(), joints, hinge, target)
    model = quick(max_steps=0).fit(replace(routine, arrays=[rig.features(clip)]))
    stream = model.stream()
    for frames in (model.sample(900, random_state=0), np.array([stream.generate() for _ in range(900)])):
        places, headings = rig.route(np.asarray(frames))
        assert np.ptp(headings) < 0.5 and np.ptp(places, axis=0).max() < 12


def test_a_pair_that_no_clip_had_plays_the_moments_nearest_to_its_sum():
    """The keys are speed and stoop, for a walk, an old walk, a run and a happy run."""
    keys, blank = np.array([[1.0, 0], [1, 1], [5, 0], [5, -1]]).repeat(4, 0), np.zeros((16, 0))
    terrain = Map(Moments(keys, blank, blank, blank, keys, np.eye(2), np.full(4, 4), np.arange(4)), 4, 30)
    assert terrain.leaders(np.array([-1, 1, 0.6, 0.4])) == [2]
    assert terrain.leaders(np.array([0, 0.7, 0.3, 0])) == [1]


def test_a_dance_whose_root_only_moves_in_the_middle_is_learned_whole(tmp_path):
    clip = shuffler()
    clip.translations[:, 0, 0] = np.r_[np.zeros(110), 30 * np.sin(np.linspace(0, 4 * np.pi, 80)), np.zeros(110)]
    clip.translations[:, 0, 2] = 0
    write_clip(tmp_path / "dance.bvh", clip)
    assert without_still_ends(mien.read_sequences(tmp_path / "dance.bvh")).lengths[0] > 290


def test_a_walk_after_standing_goes_the_way_that_a_walk_alone_does(walks, routine):
    swaying = routine[0].copy()
    swaying[:, 4] = 0.003
    both = replace(walks[:2], arrays=[walks[0], swaying], labels=["walk", "stand"])
    model = quick(max_steps=0).fit(both)
    hips = as_clip(model.sample(240, [(0, "stand"), (120, "walk")], random_state=0), both.layout).positions()[:, 0]
    across, _, ahead = hips[-1] - hips[170]
    assert abs(np.degrees(np.arctan2(across, ahead))) < 3

from dataclasses import replace

import numpy as np
import pybvh
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

import mien
from mien.io.formats.acclaim import read as read_amc
from mien.io.formats.bvh import read as read_bvh
from mien.io.formats.bvh import write as write_bvh
from mien.io.motion import as_clip
from mien.motion.cleaning import without_still_ends
from mien.motion.features import Rig
from mien.motion.skeleton import Clip, Joint
from mien.motion.units import metres_per_unit
from mien.motion.up import up_of
from tests.files import AMC, ASF, awkward_bvh
from tests.simulated import quick


def saved(tmp_path, text, name="clip.bvh"):
    (tmp_path / name).write_text(text)
    return tmp_path / name


def test_positions_agree_with_pybvh(walks, tmp_path):
    mien.write_sequence(tmp_path / "walk.bvh", walks[0], walks)
    clip = read_bvh(tmp_path / "walk.bvh")
    np.testing.assert_allclose(clip.positions(), as_clip(walks[0], walks.layout).positions(), atol=1e-4)
    np.testing.assert_allclose(clip.positions(), pybvh.read_bvh_file(tmp_path / "walk.bvh").node_positions(), atol=1e-4)


def test_each_joint_has_its_own_channels_and_order(tmp_path):
    text, rows = awkward_bvh()
    clip = read_bvh(saved(tmp_path, text))
    assert [joint.name for joint in clip.skeleton] == ["Hips", "Left Arm", "Hand_End", "Hand_End", "Tip", ""]
    root = Rotation.from_euler("ZYX", rows[:, :3], degrees=True)
    arm = Rotation.from_euler("ZXY", rows[:, 9:12], degrees=True)
    np.testing.assert_allclose(
        clip.positions()[:, 2], rows[:, 3:6] + root.apply(rows[:, 6:9] + arm.apply([0, 3, 0])), atol=1e-9
    )


def test_an_awkward_file_goes_through_features_and_back(tmp_path):
    clip = read_bvh(saved(tmp_path, awkward_bvh()[0]))
    rig = Rig.of([clip])
    write_bvh(
        tmp_path / "again.bvh", rig.clip(rig.features(clip), 30, clip.translations[0, 0], rig.route_of(clip)[1][0])
    )
    again = read_bvh(tmp_path / "again.bvh")
    assert again.skeleton == clip.skeleton
    np.testing.assert_allclose(again.positions(), clip.positions(), atol=1e-4)
    model = quick().fit(mien.read_sequences(tmp_path / "clip.bvh"))
    mien.write_sequence(tmp_path / "sample.bvh", model.sample(20), model)
    assert read_bvh(tmp_path / "sample.bvh").skeleton == clip.skeleton


@given(st.floats(-7, 7), st.floats(-1000, 1000))
def test_features_do_not_depend_on_heading_or_place(walks, heading, place):
    rig = Rig.from_layout(walks.layout)
    np.testing.assert_allclose(rig.features(rig.clip(walks[0], 30, place, heading)), walks[0], atol=1e-8)


def test_z_up_is_found_and_half_turns_do_not_jump(walks):
    clip = as_clip(walks[0], walks.layout)
    upright = Rotation.from_euler("x", 90, degrees=True)
    clip.rotations[:, 0] = (upright * clip.rotation(0)).as_quat()
    clip.translations[:, 0] = upright.apply(clip.translations[:, 0])
    clip.rotations[:, 2] = Rotation.from_rotvec(
        np.outer(np.pi + 0.2 * np.sin(np.arange(len(clip)) / 5), [0, 1, 0])
    ).as_quat()
    rig = Rig.of([clip])
    features = rig.features(clip)
    assert rig.up == 2 and np.abs(np.diff(features[:, 3:], axis=0)).max() < 0.5
    np.testing.assert_allclose(
        rig.clip(features, 30, clip.translations[0, 0], rig.route_of(clip)[1][0]).positions(),
        clip.positions(),
        atol=1e-8,
    )


def test_a_fast_clip_is_resampled_and_its_t_pose_dropped(walks, tmp_path):
    clip = as_clip(walks[0], walks.layout).resampled(120)
    posed = replace(
        clip,
        translations=np.r_[clip.translations[:1], clip.translations],
        rotations=np.r_[clip.rotations[:1] * 0 + [0, 0, 0, 1], clip.rotations],
    )
    write_bvh(tmp_path / "fast.bvh", posed)
    found = mien.read_sequences(tmp_path / "fast.bvh")
    assert "calibration pose" in found.notes[0]
    np.testing.assert_allclose(found[0], walks[0], atol=1e-4)


def test_standing_at_the_ends_is_cut(walks):
    standing = np.tile(walks[0][0] * [" step " not in name for name in walks.layout.columns], (90, 1))
    padded = replace(walks[:1], arrays=[np.r_[standing, walks[0], standing]])
    assert abs(len(without_still_ends(padded)[0]) - len(walks[0])) <= 8


def test_an_amc_clip_and_its_bvh_twin_agree(tmp_path):
    saved(tmp_path, ASF, "body.asf")
    clip = read_amc(saved(tmp_path, AMC, "body_01.amc"))
    # The bone's own x axis is the world's y, so a quarter turn about it takes +z to +x.
    np.testing.assert_allclose(clip.positions()[:, 2], [[0, 0, 2], [3, 2, 3]], atol=1e-9)
    write_bvh(tmp_path / "twin.bvh", clip)
    np.testing.assert_allclose(read_bvh(tmp_path / "twin.bvh").positions(), clip.positions(), atol=1e-5)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[: text.rindex(" ")], r"clip.bvh, line \d+: expected 18 values, found 17"),
        (lambda text: text[: text.rindex("\n")], "declares 40 frames but holds 39"),
        (lambda text: text[:200], "clip.bvh"),
        (lambda text: text[: text.index("Frames")] + "Frames: 0\nFrame Time: 0.1", "no frames"),
        (lambda text: text.replace("Tip", "Toe"), "different skeleton from .*: Toe under"),
        (lambda text: "HIERARCHY\nROOT a {" + "\nJOINT b {" * 10**5, "levels of joints is past the limit"),
    ],
)
def test_a_bad_clip_is_named(tmp_path, damage, message):
    saved(tmp_path, awkward_bvh()[0], "a.bvh")
    saved(tmp_path, damage(awkward_bvh()[0]))
    with pytest.raises(mien.InputError, match=message):
        mien.read_sequences(tmp_path)


def test_up_and_the_unit_do_not_depend_on_a_helper_left_behind(walks):
    clip = as_clip(walks[0], walks.layout)
    helper = Joint("Reference", -1, (0.0, 0.0, 0.0))
    skeleton = (helper, *(replace(joint, parent=joint.parent + 1) for joint in clip.skeleton))
    carried = Clip.at_rest(skeleton, len(clip), 30)
    carried.translations[:, 1:], carried.rotations[:, 1:] = clip.translations, clip.rotations
    assert (up_of(carried), metres_per_unit(carried)) == (1, 0.01)

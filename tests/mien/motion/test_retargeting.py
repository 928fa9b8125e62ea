"""A take on another skeleton."""

from pathlib import Path

import numpy as np
import pytest

import mien
from mien.cli import main
from mien.io.formats import bvh
from mien.io.motion import read_clip
from mien.motion.features import Rig
from tests.creatures import crawler, rerigged, tilted

LIMBS = np.array([[4, 5, 6], [7, 8, 9], [10, 11, 12], [14, 15, 16]])


@pytest.fixture
def take(walks, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    clip = Rig.from_layout(walks.layout).clip(walks[0][:90], 30, [40.0, 0, -7], 2.0)
    bvh.write("take.bvh", clip)
    bvh.write("other.bvh", rerigged(clip.skeleton, 0))
    return clip


def degrees_apart(take, clip):
    bones = np.diff(take.positions()[:, LIMBS], axis=2), np.diff(clip.positions()[:, 1 + LIMBS], axis=2)
    first, second = (own / np.linalg.norm(own, axis=3, keepdims=True) for own in bones)
    return np.degrees(np.arccos((first * second).sum(3).clip(-1, 1)))


@pytest.mark.parametrize(("droop", "tilt", "unit"), [(0, 0, 1), (45, 0, 0.01), (45, 90, 10)])
def test_limbs_point_as_the_sources_do_whatever_the_names_units_and_rest_pose(take, droop, tilt, unit):
    bvh.write("other.bvh", tilted(rerigged(take.skeleton, droop), tilt, unit))
    match = mien.retarget("take.bvh", "other.bvh", "out.bvh", plant=False)
    assert match == {f"j{index}": joint.name for index, joint in enumerate(take.skeleton) if joint.name}
    found = tilted(read_clip(Path("out.bvh")), -tilt, 1 / unit)
    assert degrees_apart(take, found).max() < 0.1
    # Only the floor may differ: the take's is where its feet are lowest.
    miss = found.positions()[:, 1] - take.positions()[:, 0]
    np.testing.assert_allclose(miss - [0, miss[0, 1], 0], 0, atol=1e-3)
    assert abs(miss[0, 1]) < 3


def test_planting_keeps_the_heading_and_holds_the_feet(take):
    mien.retarget("take.bvh", "other.bvh", "out.bvh")
    found = read_clip(Path("out.bvh"))
    real, made = (
        np.linalg.norm(np.diff(clip.positions()[:, feet][..., [0, 2]], axis=0), axis=2).min(1).mean()
        for clip, feet in ((take, [12, 13, 16, 17]), (found, [13, 14, 17, 18]))
    )
    assert degrees_apart(take, found).mean() < 4 and made < real


def test_root_motion_moves_the_root_and_no_joint_of_the_body(take):
    for name, rooted in (("plain.bvh", False), ("rooted.bvh", True)):
        mien.retarget("take.bvh", "other.bvh", name, root_motion=rooted)
    plain, rooted = (read_clip(Path(name)).positions() for name in ("plain.bvh", "rooted.bvh"))
    np.testing.assert_allclose(rooted[:, 1:], plain[:, 1:], atol=1e-3)
    assert not plain[:, 0].any() and np.abs(rooted[:, 0] - rooted[:, 1] * [1, 0, 1]).max() < 20
    with pytest.warns(UserWarning, match="no free joint"):
        mien.retarget("take.bvh", "take.bvh", "same.bvh", root_motion=True)


def test_the_printed_match_is_a_table_that_can_be_corrected(take, capsys):
    main(["retarget", "take.bvh", "--onto", "other.bvh", "--out", "a.bvh"])
    table = capsys.readouterr().out.partition("wrote")[0]
    Path("joints.csv").write_text(table.replace("Neck,j2", ",j2").replace("LeftElbow,", "leftelbow,"))
    main(["retarget", "take.bvh", "--onto", "other.bvh", "--joints", "joints.csv", "--out", "b.bvh"])
    first, second = (read_clip(Path(name)).rotations for name in ("a.bvh", "b.bvh"))
    assert np.flatnonzero(np.abs(first - second).max((0, 2)) > 1e-4).tolist() == [3] and not second[:, 3, :3].any()
    Path("joints.csv").write_text("source,target\nNeck,j2\nWing,j4\n")
    with pytest.raises(mien.InputError, match=r"joints.csv, line 3: take.bvh has no joint 'Wing'"):
        mien.retarget("take.bvh", "other.bvh", "c.bvh", joints="joints.csv")


def test_another_body_plan_is_refused_and_the_same_one_of_many_legs_is_not(take):
    for name, n_pairs in (("dog", 2), ("spider", 4)):
        bvh.write(f"{name}.bvh", crawler(n_pairs))
        with pytest.raises(mien.InputError, match=f"2 legs and 2 other limbs, and {name}.bvh has {2 * n_pairs} legs"):
            mien.retarget("take.bvh", f"{name}.bvh", "out.bvh")
    assert not Path("out.bvh").exists()
    bvh.write("large.bvh", tilted(crawler(), 0, 3))
    match = mien.retarget("spider.bvh", "large.bvh", "out.bvh", plant=False)
    assert len(match) == 25 and all(ours == theirs for ours, theirs in match.items())
    np.testing.assert_allclose(read_clip(Path("out.bvh")).positions(), 3 * crawler().positions(), atol=0.05)

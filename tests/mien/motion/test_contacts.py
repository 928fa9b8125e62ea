"""Legs, contacts and the up axis of figures that are not people, and of cycles in place."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

import mien
from mien.io.formats import bvh
from mien.io.motion import as_clip
from mien.motion import quaternions
from mien.motion.contacts import standing_in, treadmill
from mien.motion.features import Rig
from mien.motion.legs import find_legs
from mien.motion.one_frame import chained, reached
from mien.motion.reaching import reach
from mien.motion.up import up_axis
from tests.creatures import crawler, tilted


@pytest.mark.parametrize("travels", [True, False])
@pytest.mark.parametrize("n_pairs", [2, 4])
def test_a_flat_figure_has_its_up_axis_and_all_its_legs(n_pairs, travels):
    for clip, up in ((own := crawler(n_pairs, travels=travels), 1), (tilted(own), 2)):
        assert up_axis([clip]) == up
        assert len(find_legs(Rig.of([clip]), [clip]).joints) == 2 * n_pairs


def test_the_up_axis_is_said_and_can_be_overridden(tmp_path):
    bvh.write(path := tmp_path / "a.bvh", tilted(crawler()))
    found, told = mien.read_sequences(path), mien.read_sequences(path, up="Y")
    assert (found.layout.details["up"], told.layout.details["up"]) == (2, 1)
    assert "Z was taken as up" in found.notes[0] and not told.notes
    with pytest.raises(mien.InputError, match="must be z"):
        mien.read_sequences(path, like=found, up="y")


def test_a_cycle_in_place_gets_its_speed_from_its_standing_feet(walks):
    rig = Rig.of([crawler()])
    assert treadmill(rig, rig.features(crawler(travels=False)), 30) == pytest.approx(0.5, abs=0.03)
    assert treadmill(rig, rig.features(crawler()), 30) == 0
    assert treadmill(Rig.from_layout(walks.layout), walks[0][:1].repeat(40, 0), 30) == 0


def test_each_leg_stands_in_its_half_of_the_cycle():
    clip = crawler()
    rig = Rig.of([clip])
    legs = find_legs(rig, [clip])
    floors = clip.positions()[:, legs.feet, 1].min(0)
    standing = standing_in(rig, rig.features(clip), legs, floors, 30).sum(2)[:, legs.joints[:, 0].argmin()]
    assert standing[27:35].min() > 0.9 and standing[39:47].max() < 0.01


@given(st.integers(0, 1000))
def test_plain_quaternions_agree_with_scipy(seed):
    vectors, points = np.random.default_rng(seed).normal(size=(2, 2, 5, 3))
    (first, second), (a, b) = quaternions.from_vectors(vectors), map(Rotation.from_rotvec, vectors)
    np.testing.assert_allclose(
        quaternions.turned(quaternions.product(first, second), points[0]), (a * b).apply(points[0]), atol=1e-12
    )
    np.testing.assert_allclose(quaternions.to_vectors(first), vectors[0], atol=1e-12)


def test_the_kernels_of_one_frame_agree_with_their_plain_twins(walks):
    whole = as_clip(walks[0], walks.layout)
    legs, clip = find_legs(Rig.of([whole]), [whole]), whole[17:18].copy()
    parents, world = np.array([joint.parent for joint in clip.skeleton]), clip.in_world()
    places, turns = chained(parents, clip.translations[0], clip.rotations[0])
    np.testing.assert_allclose(places, world[0][0], atol=1e-9)
    targets = places[legs.joints[:, 2]] + [[3, 9, -4], [-2, -30, 5]]
    for joints, hinge, target in zip(*legs, targets):
        reach(clip, world, joints, hinge, target[None])
    found = reached(parents, places, turns, *legs, targets)
    np.testing.assert_allclose(np.abs((found * clip.rotations[0, legs.joints[:, :3]]).sum(2)), 1, atol=1e-9)

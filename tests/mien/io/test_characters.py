"""Reading a glTF character's clips, and adding one to its file."""

from dataclasses import replace

import numpy as np
import pygltflib
import pytest
from scipy.spatial.transform import Rotation

import mien
from mien.io.formats.character import Character, sampled
from mien.io.motion import as_clip
from mien.motion.cleaning import with_cycles_repeated


@pytest.fixture
def figure(walks, tmp_path):
    """A walk in metres, under a parent that is scaled, turned and moved."""
    mien.write_sequence(tmp_path / "plain.glb", walks[0][:20], walks)
    document = pygltflib.GLTF2.load(tmp_path / "plain.glb")
    parent = next(node for node in document.nodes if node.name == "Armature")
    parent.scale, parent.translation = [3, 3, 3], [1, 0, 2]
    parent.rotation = Rotation.from_euler("y", 90, degrees=True).as_quat().tolist()
    document.save(tmp_path / "figure.glb")
    return tmp_path / "figure.glb"


def test_a_clip_is_read_in_the_world_under_a_scaled_parent(figure, walks):
    found = mien.read_sequences(figure, clips="motion")
    written = 0.03 * as_clip(walks[0][:20], walks.layout).positions()
    assert found.labels == ["Motion"]
    np.testing.assert_allclose(
        as_clip(found[0], found.layout).positions(), written[..., ::-1] * [1, 1, -1] + [1, 0, 2], atol=1e-4
    )
    with pytest.raises(mien.InputError, match="no clip 'Run'; the clips are Motion"):
        mien.read_sequences(figure, clips="Run")


def test_a_clip_is_added_to_a_copy_with_all_else_untouched(figure, walks):
    found, out = mien.read_sequences(figure), figure.with_name("later.glb")
    mien.write_sequence(out, found[0][5:], found, onto=figure)
    again, (old, new) = mien.read_sequences(out), map(Character, (figure, out))
    assert again.labels == ["Motion", "later"] and new.buffers[0].startswith(old.buffers[0])
    assert repr((new.document.meshes, new.document.nodes)) == repr((old.document.meshes, old.document.nodes))
    np.testing.assert_allclose(again[1][1:], found[0][6:], atol=1e-4)
    mien.write_sequence(out, found[0], found, onto=other_figure(figure))
    moved = mien.read_sequences(out, clips="later")
    np.testing.assert_allclose(*(as_clip(own[0], own.layout).positions() for own in (moved, found)), atol=1e-4)


def other_figure(path):
    document = pygltflib.GLTF2.load(path)
    document.nodes[1].name = "Tail"
    document.save(path)
    return path


def test_keys_are_interpolated_as_the_specification_says():
    keys, times = np.array([1.0, 3.0]), np.array([0, 1.5, 2, 4])
    assert sampled(times, "scale", keys, np.c_[[0.0, 8]], "STEP")[:, 0].tolist() == [0, 0, 0, 8]
    assert sampled(times, "scale", keys, np.c_[[0.0, 8]], "LINEAR")[:, 0].tolist() == [0, 2, 4, 8]
    # The cube of time, with its slopes, between tangents that are never used.
    cubic = sampled(times, "scale", keys, np.c_[[99.0, 1, 3, 27, 27, 99]], "CUBICSPLINE")
    np.testing.assert_allclose(cubic[:, 0], times.clip(1, 3) ** 3)
    turns = sampled(times, "rotation", keys, Rotation.from_rotvec([[0, 0, 0], [0, 0, 2]]).as_quat(), "LINEAR")
    np.testing.assert_allclose(Rotation.from_quat(turns).magnitude(), [0, 0.5, 1, 2], atol=1e-9)


def test_a_cut_off_character_is_named_and_one_beside_bvh_is_left_out(figure, walks):
    mien.write_sequence(figure.with_name("a.bvh"), walks[0], walks)
    assert mien.read_sequences(figure.parent).ids == ["a.bvh"]
    figure.write_bytes(figure.read_bytes()[:-999])
    with pytest.raises(mien.InputError, match=r"figure\.glb"):
        mien.read_sequences(figure)


def test_only_a_closed_cycle_is_repeated_for_training(walks):
    open_ended, closed = np.asarray(walks[0][:20]), np.r_[walks[0][:20], walks[0][:1]]
    found = with_cycles_repeated(replace(walks[:2], arrays=[open_ended, closed]))
    assert found.lengths.tolist() == [20, 240]
    np.testing.assert_array_equal(found[1][20:40], closed[1:])

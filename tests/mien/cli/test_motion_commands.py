from pathlib import Path

import numpy as np
import pygltflib
import pytest
from scipy.spatial.transform import Rotation

from mien.cli import main
from mien.io.formats import bvh
from mien.io.motion import read_clip
from mien.motion.features import Rig
from tests.creatures import rerigged


@pytest.fixture
def take(run, walker, walks):
    """A clip at 60 frames a second that starts away from the origin, beside a model at 30."""
    walker.save("w.mien")
    bvh.write(
        "take.bvh", Rig.from_layout(walks.layout).clip(walks[0][:150], 30, [300.0, 0, -50], 2.0).resampled(60)[:298]
    )
    return bvh.read(Path("take.bvh"))


def test_a_gap_changes_only_its_frames_and_joints(run, take):
    run("impute w.mien take.bvh --gap 101:200 --out all.bvh")
    run("impute w.mien take.bvh --gap 101:200 --joint leftthigh --out one.bvh")
    every, one = (bvh.read(Path(name)) for name in ("all.bvh", "one.bvh"))
    moved = np.abs(every.positions() - take.positions()).max((1, 2))
    assert every.frame_rate == 60 and set(np.flatnonzero(moved > 1e-3)) == set(range(101, 200))
    steps = [np.abs(np.diff(clip.positions(), axis=0)).max() for clip in (every, take)]
    assert steps[0] < 2 * steps[1]
    turned = np.abs((one.rotations * take.rotations).sum(2)).min(0) < 1 - 1e-8
    assert [joint.name for joint, changed in zip(take.skeleton, turned) if changed] == ["LeftThigh"]


def test_nan_in_a_bvh_is_a_gap(run, take):
    lines = Path("take.bvh").read_text().splitlines()
    lines[-100] = " ".join(["nan"] * len(lines[-100].split()))
    Path("holed.bvh").write_text("\n".join(lines))
    assert "1 frames mended" in run("impute w.mien holed.bvh --out o.bvh")
    step = np.abs(np.diff(take.positions(), axis=0)).max()
    np.testing.assert_allclose(bvh.read(Path("o.bvh")).positions(), take.positions(), atol=step)


def test_restyling_and_priming_keep_the_files_rate_and_place(run, take):
    run("restyle w.mien take.bvh --style march --out r.bvh")
    run("sample w.mien --prime take.bvh --seconds 1 --seed 0 --out p.bvh")
    restyled, primed, places = bvh.read(Path("r.bvh")), bvh.read(Path("p.bvh")), take.positions()
    assert (len(restyled), restyled.frame_rate, len(primed), primed.frame_rate) == (298, 60, 60, 60)
    np.testing.assert_allclose(restyled.positions()[0, 0, [0, 2]], [300, -50], atol=1e-3)
    assert np.abs(primed.positions()[0] - places[-1]).max() < 2 * np.abs(np.diff(places, axis=0)).max()


def test_gltf_holds_the_same_joints_in_metres(run, take):
    Path("route.csv").write_text("X;Z\n10;0\n10;200\n90;400\n")
    for name in ("o.bvh", "o.glb --unit 0.01"):
        run(f"sample w.mien --style stroll --path route.csv --seed 0 --out {name}")
    file, expected = pygltflib.GLTF2().load("o.glb"), bvh.read(Path("o.bvh")).positions()[-1]
    for channel in file.animations[0].channels:
        view = file.bufferViews[file.accessors[file.animations[0].samplers[channel.sampler].output].bufferView]
        values = np.frombuffer(file.binary_blob()[view.byteOffset :][: view.byteLength], "<f4")
        setattr(
            file.nodes[channel.target.node],
            channel.target.path,
            list(values[-4 if channel.target.path == "rotation" else -3 :]),
        )
    found = {}

    def place(index, origin, turn):
        node = file.nodes[index]
        found[index] = origin + turn.apply(node.translation or [0, 0, 0])
        for child in node.children:
            place(child, found[index], turn * Rotation.from_quat(node.rotation or [0, 0, 0, 1]))

    place(file.scenes[0].nodes[0], np.zeros(3), Rotation.identity())
    np.testing.assert_allclose([found[joint] for joint in file.skins[0].joints], expected / 100, atol=1e-4)
    np.testing.assert_allclose(expected[0, [0, 2]], [90, 400], atol=15)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("impute w.mien take.bvh --gap 200:400 --out o.bvh", "not within the 298 frames"),
        ("impute w.mien take.bvh --gap 2-4 --out o.bvh", "two frame numbers"),
        ("impute w.mien take.bvh --gap 0:298 --out o.bvh", "leave nothing"),
        ("impute w.mien take.bvh --gap 2:4 --joint Tail --out o.bvh", "no joint 'Tail'"),
        ("restyle w.mien other.bvh --style march --out o.bvh", "different skeleton"),
        ("sample w.mien --path one.csv --out o.bvh", "two different points"),
        ("sample w.mien --seconds 1 --unit 1 --out o.bvh", "only to .glb"),
    ],
)
def test_a_bad_request_gets_one_message(run, take, capsys, command, message):
    Path("one.csv").write_text("x,z\n1,2\n")
    Path("other.bvh").write_text(Path("take.bvh").read_text().replace("LeftThigh", "Tail"))
    with pytest.raises(SystemExit, match="2"):
        run(command)
    assert message in capsys.readouterr().err and not Path("o.bvh").exists()


def test_a_loop_in_gltf_ends_on_its_first_key(walker, tmp_path):
    walker.save(tmp_path / "m.mien")
    options = ["--style", "march", "--seconds", "2", "--seed", "0", "--loop", "--in-place"]
    main(["sample", str(tmp_path / "m.mien"), *options, "--out", str(tmp_path / "loop.glb")])
    document = pygltflib.GLTF2.load(tmp_path / "loop.glb")
    for sampler in document.animations[0].samplers:
        accessor = document.accessors[sampler.output]
        view = document.bufferViews[accessor.bufferView]
        keys = np.frombuffer(document.binary_blob()[view.byteOffset :][: view.byteLength], "f4").reshape(
            accessor.count, -1
        )
        np.testing.assert_allclose(keys[-1], keys[0], atol=2e-3)


def test_join_keeps_both_takes_at_the_first_ones_rate(run, take):
    run("join w.mien take.bvh take.bvh --seconds 1 --out both.bvh")
    both = bvh.read(Path("both.bvh"))
    assert (len(both), both.frame_rate) == (2 * 298 + 61, 60)
    np.testing.assert_allclose(both.positions()[:298], take.positions(), atol=1e-3)
    np.testing.assert_allclose(np.abs((both.rotations[-298:, 1:] * take.rotations[:, 1:]).sum(2)), 1, atol=1e-6)
    steps = [np.abs(np.diff(clip.positions(), axis=0)).max() for clip in (both, take)]
    assert steps[0] < 1.5 * steps[1]


def test_any_command_writes_onto_another_skeleton_and_a_loop_stays_closed(run, take):
    bvh.write("other.bvh", rerigged(take.skeleton, 30))
    run("retarget take.bvh --onto other.bvh --out figure.glb")
    run("restyle w.mien take.bvh --style sneak --onto other.bvh --out r.bvh")
    run("sample w.mien --style march --seconds 2 --seed 0 --loop --root-motion --onto figure.glb --out loop.glb")
    assert bvh.read(Path("r.bvh")).skeleton == bvh.read(Path("other.bvh")).skeleton
    loop = read_clip(Path("loop.glb"), "loop")
    np.testing.assert_allclose(np.abs((loop.rotations[0] * loop.rotations[-1]).sum(1)), 1, atol=1e-4)
    assert np.linalg.norm(loop.translations[-1, 0] - loop.translations[0, 0]) > 1
    np.testing.assert_allclose(loop.translations[-1, 1:], loop.translations[0, 1:], atol=1e-3)

"""Characters as games have them: with feet that hang from the root, other names, other facings, or as VRM."""

from dataclasses import replace

import numpy as np
import pygltflib
import pytest
from PIL import Image
from scipy.spatial.transform import Rotation

import mien
from mien.cli import main
from mien.io.formats.character import Character
from mien.io.motion import read_clip, write_clip
from mien.motion import names
from mien.motion.cleaning import with_cycles_repeated
from mien.motion.hips import descendants
from mien.motion.retargeting.body import Body
from mien.motion.retargeting.matching import matched
from mien.motion.retargeting.transfer import Transfer
from mien.motion.skeleton import Clip, Joint


@pytest.fixture
def walk(walks, tmp_path):
    mien.write_sequence(tmp_path / "walk.bvh", walks[0][:60], walks)
    return tmp_path / "walk.bvh"


def character(walk, change, name="figure.glb"):
    """The walker, half as large, after a `change` to its document."""
    write_clip(walk.with_name("plain.glb"), Clip.at_rest(read_clip(walk).skeleton, 2, 30), 0.005)
    document = pygltflib.GLTF2.load(walk.with_name("plain.glb"))
    document.animations = []
    change(document, Character(walk.with_name("plain.glb")))
    document.save_binary(walk.with_name(name))
    return walk.with_name(name)


def legs_of(figure):
    return Body.of(figure.at_rest()).pairs[0].limbs


@pytest.mark.parametrize(
    ("knee", "elbow"),
    [
        ("mixamorig:{Side}Leg", "mixamorig:{Side}ForeArm"),
        ("{Side}LowerLeg", "{Side}LowerArm"),
        ("calf_{s}", "lowerarm_{s}"),
        ("DEF-shin.{S}", "DEF-forearm.{S}"),
        ("Bip01 {S} Calf", "Bip01 {S} Forearm"),
        ("LowerLeg{S}_57", "LowerArm{S}_19"),
        ("{s}-shin", "{s}-elbow"),
        ("{s}tibia", "{s}radius"),
    ],
)
def test_knees_and_elbows_are_known_in_each_convention(knee, elbow):
    called, parents = ["hips"], [-1]
    for side in ("Right", "Left"):
        called += [
            own.format(Side=side, S=side[0], s=side[0].lower()) for own in ("{Side}UpLeg", knee, elbow, "Knee_IK.{S}")
        ]
        parents += [0, len(parents), 0, 0]
    skeleton = tuple(Joint(name, parent, (0, 0, 0)) for name, parent in zip(called, parents))
    assert names.middles(skeleton, called) == [(6, 2), (7, 3)]


def test_feet_that_hang_from_the_root_stay_at_their_shins(walk):
    def detach(document, figure):
        root = figure.parents[figure.nodes[0]]
        for leg, side in zip(legs_of(figure), "LR"):
            shin, foot = figure.nodes[leg.middle], figure.nodes[leg.end]
            document.nodes[shin].name, document.nodes[shin].children = f"LowerLeg.{side}", []
            document.nodes[foot].translation = figure.rest[foot][0][0, :3, 3].tolist()
            document.nodes[root].children.append(foot)

    figure = character(walk, detach)
    mien.retarget(walk, figure, walk.with_name("out.glb"))
    written = Character(walk.with_name("out.glb"))
    pose = {key: values for key, (_, values, _) in written._keys(0).items()}
    world = written._in_world(pose, 60)
    assert len(written.shins) == 2
    for foot, shin in written.shins.items():
        end = world[shin][0] @ np.linalg.solve(written.rest[shin][0][0], written.rest[foot][0][0, :, 3])
        np.testing.assert_allclose(world[foot][0][..., 3], end, atol=1e-4)
        assert np.ptp(end[:, 2]) > 0.3


@pytest.mark.parametrize("version", [0, 1])
def test_a_vrm_is_matched_by_what_it_declares_and_keeps_its_extensions(version, walk):
    def declare(document, figure):
        bones = {}
        for pair, parts in zip(Body.of(figure.at_rest()).pairs, ("UpperLeg LowerLeg Foot", "UpperArm LowerArm Hand")):
            for limb, side in zip(pair.limbs, ("left", "right")):
                bones |= {side + part: figure.nodes[joint] for part, joint in zip(parts.split(), limb[1:])}
        for number, node in enumerate(document.nodes):
            node.name = f"n{number}"
        listed = [{"bone": bone, "node": node} for bone, node in bones.items()]
        humanoid = {"humanBones": {bone: {"node": node} for bone, node in bones.items()} if version else listed}
        document.extensions = {
            "VRMC_vrm" if version else "VRM": {"humanoid": humanoid, "meta": {"authors": [], "name": ""}}
        }
        if not version:
            # A VRM 0 faces -Z.
            document.nodes[figure.parents[figure.nodes[0]]].rotation = [0, 1, 0, 0]

    avatar, out = character(walk, declare, "avatar.vrm"), walk.with_name("out.vrm")
    mien.retarget(walk, avatar, out)
    assert Character(out).document.extensions == Character(avatar).document.extensions
    assert Character(out).document.extensions[["VRM", "VRMC_vrm"][version]]["meta"] == {"authors": [], "name": ""}
    ours, theirs = (np.diff(read_clip(own).positions()[[0, -1], 0, 2])[0] for own in (out, walk))
    assert ours == pytest.approx(0.005 * theirs * (1 if version else -1), rel=0.1)


def test_a_negative_scale_mirrors(walk):
    write_clip(walk.with_name("plain.glb"), read_clip(walk))
    document = pygltflib.GLTF2.load(walk.with_name("plain.glb"))
    next(node for node in document.nodes if node.name == "Armature").scale = [-1, 1, 1]
    document.animations[0].name = "Armature|Walk"
    document.save(walk.with_name("mirrored.glb"))
    plain, mirrored = read_clip(walk.with_name("plain.glb")), read_clip(walk.with_name("mirrored.glb"), "walk")
    np.testing.assert_allclose(mirrored.positions(), plain.positions() * [-1, 1, 1], atol=1e-4)


def test_the_order_of_siblings_does_not_matter():
    skeleton = (Joint("hips", -1, (0, 0, 0)), Joint("a", 0, (1, 0, 0)), Joint("b", 0, (0, 1, 0)))
    clip = Clip.at_rest(skeleton, 2, 30)
    clip = replace(clip, rotations=Rotation.random(6, 0).as_quat().reshape(2, 3, 4))
    other = clip.in_order_of((skeleton[0], skeleton[2], skeleton[1]))
    np.testing.assert_allclose(other.positions(), clip.positions()[:, [0, 2, 1]])


def test_a_loop_in_place_and_a_path_hold_on_the_character(walk, walks, monkeypatch):
    monkeypatch.chdir(walk.parent)
    character(walk, lambda *_: None)
    mien.SequenceModel(n_hidden=4, max_steps=0, random_state=0, progress=False).fit(walks[:2]).save("m.mien")
    walk.with_name("route.csv").write_text("x,z\n0,0\n0,1\n0.5,2\n")
    for options in (
        "--seconds 2 --loop --in-place --out loop.glb",
        "--path route.csv --out path.glb",
        "--frames 3 --out a.gif",
    ):
        main(f"sample m.mien --style {walks.labels[0]} --seed 0 --onto figure.glb {options}".split())
    loop, path = (read_clip(walk.with_name(f"{name}.glb")).positions()[:, 0, ::2] for name in ("loop", "path"))
    steps = np.linalg.norm(np.diff(loop, axis=0), axis=1)
    assert (
        np.abs(loop[-1] - loop[0]).max() < 0.008 and steps[-1] <= steps[:-1].max() and np.ptp(loop, axis=0).max() < 0.15
    )
    assert np.abs(path[-1] - [0.5, 2]).max() < 0.05


@pytest.mark.parametrize("n_frames", [20, 21])
def test_a_cycle_is_repeated_whether_or_not_its_last_frame_is_its_first(n_frames, walks):
    wave = np.sin(2 * np.pi * np.arange(300)[:, None] / 20 + np.arange(walks.n_channels))
    found = with_cycles_repeated(replace(walks[:1], arrays=[wave[:n_frames]]))[0]
    assert len(found) >= 240
    np.testing.assert_allclose(found, wave[n_frames - 20 :][: len(found)], atol=1e-9)


def test_a_cycle_in_which_a_joint_spins_once_is_still_a_cycle(walks):
    cycle = np.zeros((20, walks.n_channels))
    cycle[:, -1] = 2 * np.pi * np.arange(20) / 20
    assert "rotation" in walks.columns[-1]
    assert len(with_cycles_repeated(replace(walks[:1], arrays=[cycle]))[0]) == 240
    assert len(with_cycles_repeated(replace(walks[:1], arrays=[cycle / 2]))[0]) == 20


def test_a_stream_gives_the_pose_that_retargeting_gives(walk, walks):
    figure = character(walk, lambda *_: None)
    stream = mien.SequenceModel(n_hidden=4, max_steps=0, random_state=0, progress=False).fit(walks[:1]).stream()
    assert stream.pose_on(figure) is None
    for _ in range(20):
        stream.generate()
    own, worn = stream.pose, stream.pose_on(figure)
    assert worn.names == own.names and worn.rotations.shape == own.rotations.shape
    hips, worn_hips = own.positions[0], worn.positions[0]
    np.testing.assert_allclose(worn.positions - worn_hips, 0.005 * (own.positions - hips), atol=0.04)
    np.testing.assert_allclose(worn_hips[::2], 0.005 * hips[::2], atol=0.01)


def test_a_picture_shows_the_retargeted_figure_in_ten_poses(walk):
    out = walk.with_name("poses.png")
    main(["retarget", str(walk), "--onto", str(character(walk, lambda *_: None)), "--out", str(out)])
    tiles = np.array(Image.open(out).convert("L")).reshape(2, 320, 5, 320).swapaxes(1, 2).reshape(10, -1)
    assert (tiles.min(1) < 100).all() and len(np.unique(tiles, axis=0)) == 10


def test_a_foot_without_toes_is_level_on_the_floor(walk):
    take = read_clip(walk)
    ankles = [leg.end for leg in Body.of(take).pairs[0].limbs]
    toes = {toe for ankle in ankles for toe in descendants(take.skeleton, ankle)[1:]}
    kept = [index for index in range(len(take.skeleton)) if index not in toes]
    parents = {-1: -1} | {old: new for new, old in enumerate(kept)}
    skeleton = tuple(replace(take.skeleton[old], parent=parents[take.skeleton[old].parent]) for old in kept)
    source, target = Body.of(take), Body.of(replace(Clip.at_rest(skeleton, 1, 30), up=1))
    transfer = Transfer(source, target, matched(source, target))
    places, turns = transfer.planted(transfer.posed(take)).in_world()
    for ankle in (parents[old] for old in ankles):
        is_down = places[:, ankle, 1] < places[:, ankle, 1].min() + 1
        assert is_down.any() and turns[ankle].apply([0, 1, 0])[is_down, 1].min() > np.cos(np.radians(3))

"""Takes on game characters, and the characters' own cycles. It writes files and contact sheets to characters/."""

import io
import warnings
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import replace
from pathlib import Path

import numpy as np
from datasets import command, show
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from moves import RATE, SEEDS, Judge, fitted

import mien
from mien.cli import main
from mien.io.formats.character import Character, sampled
from mien.io.motion import as_clip, read_clip
from mien.motion.cleaning import with_cycles_repeated
from mien.motion.retargeting.body import Body

OUT = Path("characters")
PEOPLE = ("Knight", "Rabbit", "Squire", "Robot")
N_POSES = 8


def quietly(*arguments):
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        main(arguments)


def skinned(path, clip, times):
    """(time, triangle, 3, 3) corners in the world."""
    figure = Character(path)
    document = figure.document
    keys = figure._keys(figure.names.index(clip))
    pose = {key: sampled(times, key[1], *own) for key, own in keys.items()}
    world, triangles = {}, []

    def matrices(node):
        return figure._world_of(node, pose, len(times), world)[0]

    for index, node in enumerate(document.nodes):
        for part in document.meshes[node.mesh].primitives if node.mesh is not None else ():
            corners = np.pad(figure._array(part.attributes.POSITION), ((0, 0), (0, 1)), constant_values=1)
            if node.skin is None:
                moved = corners @ matrices(index).mT
            else:
                skin = document.skins[node.skin]
                binds = figure._array(skin.inverseBindMatrices).reshape(-1, 4, 4).mT
                joints = np.stack(list(map(matrices, skin.joints)), 1) @ binds
                owners = figure._array(part.attributes.JOINTS_0).astype(int)
                moved = np.einsum(
                    "vk,tvkij,vj->tvi", figure._array(part.attributes.WEIGHTS_0), joints[:, owners], corners
                )
            triangles.append(moved[:, figure._array(part.indices).astype(int).reshape(-1, 3), :3])
    return np.concatenate(triangles, 1)


def contact_sheet(rows, name):
    """A row of poses for each (path, first second, seconds), from the figure's right side and a little ahead."""
    sheet = Figure((12, 1.7 * len(rows)), layout="constrained")
    view = np.array([[0.5, 0, 0.866], [0, 1, 0], [-0.866, 0, 0.5]])
    for ax, (path, first, seconds) in zip(sheet.subplots(len(rows), squeeze=False)[:, 0], rows):
        poses = skinned(path, path.stem, first + np.linspace(0, seconds, N_POSES)) @ view.T
        step = 1.05 * np.ptp(poses[..., :2], axis=(1, 2)).max()
        for place, triangles in enumerate(poses):
            triangles = triangles[np.argsort(triangles[..., 2].mean(1))]
            normals = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])
            light = np.abs(normals @ [0.3, 0.6, 0.74]) / (np.linalg.norm(normals, axis=1) + 1e-12)
            flat = triangles[..., :2] + [place * step - triangles[..., 0].mean(), 0]
            ax.add_collection(PolyCollection(flat, color=np.outer(0.25 + 0.7 * light, [0.9, 0.8, 0.6]), linewidth=0))
        ax.axhline(0, color="grey", linewidth=0.5)
        ax.set(aspect=1, ylabel=path.stem, xticks=[], yticks=[])
        ax.autoscale()
    sheet.savefig(OUT / f"{name}.png", dpi=110)


def limbs_of(clip, joints):
    """(time, limb, 2, 3) directions of the long bones, and the slowest foot's speed in legs' lengths."""
    places = clip.positions()
    bones = np.diff(places[:, [limb[1:] for limb in joints]], axis=2)
    lengths = np.linalg.norm(bones, axis=3, keepdims=True)
    feet = [joint for limb in joints for joint in limb.chain[limb.chain.index(limb.end) :]]
    sliding = np.linalg.norm(np.diff(places[:, feet][..., ::2], axis=0), axis=2).min(1).mean()
    return bones / lengths, sliding / lengths[0, 0].sum()


def foot_from_shin(path):
    """The farthest that a foot which hangs from the root is from its shin's end, as a share of the shin."""
    figure = Character(path)
    pose = {key: values for key, (_, values, _) in figure._keys(figure.names.index(path.stem)).items()}
    world, worst = figure._in_world(pose, max(map(len, pose.values()))), 0.0
    for foot, shin in figure.shins.items():
        end = world[shin][0] @ np.linalg.solve(figure.rest[shin][0][0], figure.rest[foot][0][0, :, 3])
        length = np.linalg.norm(figure.rest[foot][0][0, :3, 3] - figure.rest[shin][0][0, :3, 3])
        worst = max(worst, np.linalg.norm(world[foot][0][..., 3] - end, axis=1).max() / length)
    return worst


def retargeted(folder):
    walk, dance = folder / "mocap10" / "137_29.bvh", folder / "moves" / "dance.bvh"
    jobs = [(take, name) for take in (walk, dance) for name in PEOPLE]
    jobs.append((next((folder / "moves" / "dog").glob("*walk*.bvh")), "Husky"))
    rows = []
    for take, name in jobs:
        onto, out = folder / "characters" / f"{name}.glb", OUT / f"{name}_{take.stem}.glb"
        mien.retarget(take, onto, out)
        made, real = read_clip(out, out.stem), read_clip(take)
        real = (real[1:] if take == walk else real).resampled(RATE)
        measures = []
        for clip, body in ((made, Body.of(Character(onto).at_rest())), (real, Body.of(real))):
            limbs = [limb for pair in body.pairs for limb in pair.limbs]
            legs = [limb for pair in body.pairs if pair.stands for limb in pair.limbs]
            measures.append((limbs_of(clip, limbs)[0][: min(len(made), len(real))], limbs_of(clip, legs)[1]))
        (bones, sliding), (real_bones, real_sliding) = measures
        degrees = np.degrees(np.arccos((bones * real_bones).sum(3).clip(-1, 1))).mean(0)
        figures = {"degrees": degrees.mean(), "worst_bone": degrees.max(), "sliding": sliding / real_sliding}
        show(out.stem, **figures, foot_from_shin=foot_from_shin(out))
        rows.append((out, len(made) / RATE / 3, 3.0 if take == dance else 1.0))
    contact_sheet(rows, "retargeted")


def own_cycles(folder):
    """A cycle in place has no sliding of its own to compare with, so sliding is a share of the figure's speed."""
    rows = []
    for name, wanted in (("Husky", ["Gallop", "Walk"]), ("Robot", ["Running", "Walking"])):
        onto = folder / "characters" / f"{name}.glb"
        clips = mien.read_sequences(onto, clips=wanted)
        model = fitted(clips)
        model.save(OUT / "own.mien")
        feet = model.fitted_.gait.legs.feet.ravel()
        for style, real in zip(clips.labels, with_cycles_repeated(clips)):
            judge, samples = Judge(real, clips.layout, feet), [model.sample(120, style, random_state=s) for s in SEEDS]
            places = np.array([as_clip(frames, clips.layout).positions() for frames in samples])
            travel = (places[:, -1] - places[:, 0]).mean((0, 1)) / 119
            sliding = np.linalg.norm(np.diff(places[:, :, feet][..., ::2], axis=1), axis=3).min(2).mean()
            treadmill = judge.places(real)[:, feet] + np.arange(len(real))[:, None, None] * travel
            real_sliding = np.linalg.norm(np.diff(treadmill[..., ::2], axis=0), axis=2).min(1).mean()
            covered = np.mean(np.min([judge.nearest(judge.poses(frames)) for frames in samples], 0) < 0.5)
            show(style, forwards=travel[2] * RATE, covered=covered, sliding=sliding / real_sliding)
            out = OUT / f"{name}_{style.rpartition('|')[2]}.glb"
            quietly("sample", f"{OUT}/own.mien", "--style", style, "--seconds=2", f"--onto={onto}", f"--out={out}")
            rows.append((out, 0.5, 0.7))
    contact_sheet(rows, "own_cycles")


def steered(folder):
    """A loop's drift as a share of the figure's height, and a route's miss at its end in centimetres."""
    fitted(mien.read_sequences(folder / "mocap10" / "137_29.bvh")).save(OUT / "walk.mien")
    (OUT / "route.csv").write_text("x,z\n0,0\n0,3\n3,5\n3,8\n")
    for name in PEOPLE:
        onto, places = folder / "characters" / f"{name}.glb", []
        hips = Body.of(Character(onto).at_rest()).spine[0]
        for stem, options in (("loop", "--seconds 3 --loop --in-place"), ("route", f"--path {OUT}/route.csv")):
            out = OUT / f"{name}_{stem}.glb"
            quietly("sample", f"{OUT}/walk.mien", "--seed=0", f"--onto={onto}", f"--out={out}", *options.split())
            places.append(read_clip(out, out.stem).positions())
        loop, route = places
        drift = np.linalg.norm(loop[-1, hips] - loop[0, hips]) / np.ptp(loop[0, :, 1])
        show(name, drift=drift, miss_cm=100 * np.linalg.norm(route[-1, hips, ::2] - [3, 8]))


def setting_off(folder):
    """Degrees between a walk's direction after five seconds of standing, and that of a walk alone."""
    for name, idle, walk in (
        ("Knight", "Idle", "Walking_A"),
        ("Knight", "Cheer", "Walking_B"),
        ("Robot", "Idle", "Walking"),
    ):
        clips = mien.read_sequences(folder / "characters" / f"{name}.glb", clips=[idle, walk])
        model = mien.SequenceModel(max_steps=100, random_state=0, progress=False).fit(clips)
        show(f"{name}, {idle}", worst=off_course(model, idle, walk))
    clips = mien.read_sequences(folder / "moves" / "dog")
    clips = replace(clips, labels=[name.split("_")[0] for name in clips.ids])
    model = mien.SequenceModel(max_steps=100, random_state=0, progress=False).fit(clips)
    show("dog, idle", worst=off_course(model, "idle", "quad"))


def off_course(model, idle, walk):
    def bearing(style, seed):
        places = as_clip(model.sample(300, style, random_state=seed), model.layout_).positions().mean(1)
        return complex(*(places[-1] - places[210])[::2])

    return max(abs(np.angle(bearing([(0, idle), (150, walk)], s) / bearing(walk, s), deg=True)) for s in range(8))


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    OUT.mkdir(exist_ok=True)
    command([retargeted, own_cycles, steered, setting_off])

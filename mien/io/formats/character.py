"""A skinned glTF character: its clips as motion, and a copy of its file with one more clip.

A glTF joint may be turned and scaled at rest. A `Clip`'s is not, so poses are converted through the world.
"""

import base64
import struct
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pygltflib as gltf
from scipy.interpolate import CubicHermiteSpline, make_interp_spline
from scipy.optimize import linear_sum_assignment
from scipy.spatial.transform import Rotation, Slerp

from mien.errors import InputError, check_limit
from mien.io.files import PathLike, atomic, reading
from mien.io.formats.gltf import TYPES, Builder
from mien.motion.names import KNEE, words
from mien.motion.skeleton import SLIDES, TURNS, Clip, Joint, Skeleton, without_flips

FAILURES = ValueError, LookupError, TypeError, AttributeError, RecursionError, struct.error
NUMBERS = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
WIDTHS = {name: width for width, name in TYPES.items()}
# In metres. Exporters key every joint's place, and most keys only repeat the rest pose.
STILL = 1e-4
# The joints in a foot, and the share of the figure's height that it is under.
MOST_IN_A_FOOT, FOOT_HEIGHT = 4, 0.15
Pose = dict[tuple[int, str], np.ndarray]
"""(time, n) values by node and path, in place of the node's own."""


class Character:
    def __init__(self, path: Path) -> None:
        self.path = path
        with reading(path, *FAILURES):
            load = gltf.GLTF2.load_json if path.suffix.lower() == ".gltf" else gltf.GLTF2.load_binary
            self.document = load(path)
            document = self.document
            if not document.skins:
                raise InputError(f"{path} has no skin, so it has no joints to read")
            if packed := [name for name in document.extensionsRequired if "compression" in name]:
                raise InputError(f"{path} needs {packed[0]}; export it without compression")
            self.buffers = [self._buffer(buffer.uri) for buffer in document.buffers]
            self.parents = {child: index for index, node in enumerate(document.nodes) for child in node.children}
            check_limit("joints", max(len(skin.joints) for skin in document.skins), path)
            self.nodes = self._joints()
            self.rest = self._in_world({}, 1)
            self.above = {
                node: next((ancestor for ancestor in self._line(node)[1:] if ancestor in self.nodes), None)
                for node in self.nodes
            }
            self.shins = self._shins()
            self.above |= self.shins
            self.nodes.sort(key=self._path)
            self.names = [animation.name or f"clip {n + 1}" for n, animation in enumerate(document.animations)]
            self.skeleton = self._skeleton()

    @property
    def declared(self) -> dict[int, str]:
        """The standard names that a VRM gives to joints of the `skeleton`."""
        return {self.nodes.index(node): name for node, name in self._humanoid.items() if node in self.nodes}

    @cached_property
    def _humanoid(self) -> dict[int, str]:
        extensions = self.document.extensions or {}
        if "VRMC_vrm" in extensions:
            return {bone["node"]: name for name, bone in extensions["VRMC_vrm"]["humanoid"]["humanBones"].items()}
        bones = extensions.get("VRM", {}).get("humanoid", {}).get("humanBones", ())
        return {bone["node"]: bone["bone"] for bone in bones}

    def at_rest(self) -> Clip:
        """One frame of the pose that the file has without any clip."""
        return replace(Clip.at_rest(self.skeleton, 1, 30.0), up=1)

    def clip(self, name: str, rate: float) -> Clip:
        """One of `names`, sampled at `rate` frames a second, in metres."""
        with reading(self.path, *FAILURES):
            keys = self._keys(self.names.index(name))
            first, last = (end(times[at] for times, *_ in keys.values()) for end, at in ((min, 0), (max, -1)))
            check_limit("generated values", (last - first) * rate * 100 * len(self.document.nodes), self.path)
            times = first + np.arange(int((last - first) * rate + 1e-3) + 1) / rate
            world = self._in_world({key: sampled(times, key[1], *entry) for key, entry in keys.items()}, len(times))
        clip = replace(Clip.at_rest(self.skeleton, len(times), rate), up=1)
        turns = [Rotation.from_matrix(world[node][1] @ self.rest[node][1].mT) for node in self.nodes]
        for index, (node, joint) in enumerate(zip(self.nodes, self.skeleton)):
            place = world[node][0][:, :3, 3]
            turn = turns[index]
            if joint.parent >= 0:
                back = turns[joint.parent].inv()
                place = back.apply(place - world[self.nodes[joint.parent]][0][:, :3, 3])
                turn = back * turn
            clip.rotations[:, index] = turn.as_quat()
            clip.translations[:, index] = place if joint.axes("position") else joint.offset
        return clip

    def write_with(self, path: PathLike, clip: Clip, name: str) -> None:
        """Write a .glb that is this file with one more animation. `clip` has this character's skeleton."""
        has_outside_images = any(image.uri and not image.uri.startswith("data:") for image in self.document.images)
        if len(self.buffers) > 1 or has_outside_images:
            raise InputError(f"{self.path} keeps parts in other files; export it as one .glb")
        file = Builder(self.document, self.buffers[0])
        times = file.add(np.arange(len(clip))[:, None] / clip.frame_rate)
        animation = gltf.Animation(name=f"{name} (new)" if name in self.names else name)
        for (node, kind), values in self.pose_of(clip).items():
            file.animate(animation, node, kind, times, values)
        self.document.animations.append(animation)
        with atomic(path) as partial:
            partial.write_bytes(file.content())

    def pose_of(self, clip: Clip) -> Pose:
        """The nodes' own rotations, and any translations, for a clip of this character's skeleton."""
        places, turns = clip.in_world()
        pose = Pose()
        world = dict(self.rest)
        for index, (node, joint) in enumerate(zip(self.nodes, self.skeleton)):
            if joint.is_end:
                continue
            above, turned = self._world_of(self.parents.get(node), pose, len(clip), world)
            local = turned.mT @ turns[index].as_matrix() @ self.rest[node][1] * self._mirror(node)
            pose[node, "rotation"] = without_flips(Rotation.from_matrix(local).as_quat())
            if joint.axes("position") or node in self.shins:
                wanted = np.c_[places[:, index], np.ones(len(clip))]
                pose[node, "translation"] = np.linalg.solve(above, wanted[..., None])[:, :3, 0]
            world = {other: known for other, known in world.items() if node not in self._line(other)}
        return pose

    def _buffer(self, uri: str | None) -> bytes:
        if not uri:
            return self.document.binary_blob()
        if uri.startswith("data:"):
            return base64.b64decode(uri.partition(",")[2])
        if not (file := self.path.parent / unquote(uri)).is_file():
            raise InputError(f"{self.path} needs the file {unquote(uri)} beside it")
        return file.read_bytes()

    def _array(self, index: int) -> np.ndarray:
        accessor = self.document.accessors[index]
        if accessor.sparse or accessor.bufferView is None:
            raise InputError(f"{self.path} has sparse keys or weights, which mien cannot read")
        view = self.document.bufferViews[accessor.bufferView]
        kind = np.dtype(NUMBERS[accessor.componentType])
        width = WIDTHS[accessor.type]
        start = (view.byteOffset or 0) + (accessor.byteOffset or 0)
        strides = view.byteStride or width * kind.itemsize, kind.itemsize
        values = np.ndarray((accessor.count, width), kind, self.buffers[view.buffer], start, strides).astype(float)
        if not np.isfinite(values).all():
            raise InputError(f"{self.path}, accessor {index}: a value is not finite")
        return np.maximum(values / np.iinfo(kind).max, -1) if accessor.normalized else values

    def _keys(self, animation: int) -> dict[tuple[int, str], tuple[np.ndarray, np.ndarray, str]]:
        """Times, values and their interpolation, by node and path. A clip that moves no node gets one key."""
        chosen = self.document.animations[animation]
        keys = {}
        for channel in chosen.channels:
            if channel.target.path in ("translation", "rotation", "scale") and channel.target.node is not None:
                sampler = chosen.samplers[channel.sampler]
                times = self._array(sampler.input)[:, 0]
                values = self._array(sampler.output)
                keys[channel.target.node, channel.target.path] = times, values, sampler.interpolation or "LINEAR"
        return keys or {(-1, "scale"): (np.zeros(1), np.ones((1, 3)), "STEP")}

    def _line(self, node: int) -> list[int]:
        """A node and all above it."""
        return [node, *self._line(self.parents[node])] if node in self.parents else [node]

    @cached_property
    def _weighted(self) -> set[int]:
        """The joints that move some of a mesh. The others are an animator's handles."""
        document = self.document
        nodes = set()
        for index, node in enumerate(document.nodes):
            for part in document.meshes[node.mesh].primitives if node.mesh is not None else ():
                if node.skin is None or part.attributes.JOINTS_0 is None:
                    nodes.update(self._line(index))
                    continue
                used = self._array(part.attributes.JOINTS_0)[self._array(part.attributes.WEIGHTS_0) > 0]
                nodes.update(document.skins[node.skin].joints[int(joint)] for joint in np.unique(used))
        return {above for node in nodes for above in self._line(node)}

    def _joints(self) -> list[int]:
        """Depth first: the largest skin's joints that matter, and the ends of their bones."""
        nodes = self.document.nodes
        skin = set(max((skin.joints for skin in self.document.skins), key=len))
        used = (skin & self._weighted or skin) | {*self._humanoid}
        tips = [node for node in used if not used & {*nodes[node].children}]
        ends = {child for node in tips for child in skin & {*nodes[node].children}}
        return sorted(used | ends, key=lambda node: self._line(node)[::-1])

    def _path(self, node: int) -> list[int]:
        """From the root of the skeleton down to a joint."""
        above = self.above[node]
        return [node] if above is None else [*self._path(above), node]

    def _shins(self) -> dict[int, int | None]:
        """The shin of each foot that hangs from the root, as inverse kinematics leaves them."""
        below = {node: [other for other in self.nodes if node in self._path(other)] for node in self.nodes}
        places = {node: self.rest[node][0][0, :3, 3] for node in self.nodes}
        low, high = np.quantile([place[1] for place in places.values()], [0, 1])
        shins = [
            node
            for node in self.nodes
            if KNEE.search(words(self.document.nodes[node].name or "")) and not self._weighted & {*below[node]} - {node}
        ]
        # A foot is low, carries little, and is under no joint that is not above the legs too.
        trunk = {None, *(link for shin in shins for link in self._path(shin)[:-2])}
        feet = [
            node
            for node in self.nodes
            if self.above[node] in trunk
            and node in self._weighted
            and not {*below[node]} & {*shins}
            and len(below[node]) <= MOST_IN_A_FOOT
            and places[node][1] < low + FOOT_HEIGHT * (high - low)
        ]
        if not shins or len(feet) < len(shins):
            return {}
        distances = [[np.linalg.norm(places[foot] - places[shin]) for shin in shins] for foot in feet]
        shin_of = {feet[foot]: shins[shin] for foot, shin in zip(*linear_sum_assignment(distances))}
        # The foot takes the place of a shin's end.
        self.nodes = [node for node in self.nodes if self.above[node] not in shins]
        return {**shin_of}

    def _mirror(self, node: int) -> np.ndarray:
        """(3,) -1 on each axis along which a node's scale is negative at rest."""
        return np.where(self._local(node, {}, 1)[2][0] < 0, -1, 1)

    def _skeleton(self) -> Skeleton:
        keys = [self._keys(animation) for animation in range(len(self.names))]
        joints = []
        for node in self.nodes:
            above = self.above[node]
            offset = self.rest[node][0][0, :3, 3] - (0 if above is None else self.rest[above][0][0, :3, 3])
            size = np.abs(self.rest[node][0][0, :3, :3]).max()
            local_place = self._local(node, {}, 1)[0]
            moves = (
                sampled(track[0], "translation", *track) for each in keys if (track := each.get((node, "translation")))
            )
            slides = above is None or any(size * np.abs(places - local_place).max() > STILL for places in moves)
            slides = slides and node not in self.shins
            is_unweighted = bool(self._weighted & {*self.nodes}) and node not in self._weighted
            is_end = is_unweighted and node not in self._humanoid and not slides
            name = self.document.nodes[node].name or f"node {node}"
            parent = -1 if above is None else self.nodes.index(above)
            channels = () if is_end else (*SLIDES, *TURNS) if slides else TURNS
            joint_name = "" if is_end else "_".join(name.split())
            joints.append(Joint(joint_name, parent, tuple(offset.tolist()), channels, is_end))
        return tuple(joints)

    def _local(self, index: int, pose: Pose, n_frames: int) -> list[np.ndarray]:
        """A node's (time, n) translation, rotation and scale."""
        node = self.document.nodes[index]
        rest = [node.translation or [0, 0, 0], node.rotation or [0, 0, 0, 1], node.scale or [1, 1, 1]]
        if node.matrix:
            matrix = np.reshape(node.matrix, (4, 4)).T
            scale = np.linalg.norm(matrix[:3, :3], axis=0) * np.sign(np.linalg.det(matrix))
            rest = [matrix[:3, 3], Rotation.from_matrix(matrix[:3, :3] / scale).as_quat(), scale]
        paths = zip(("translation", "rotation", "scale"), rest)
        return [
            np.array(np.broadcast_to(pose.get((index, path), default), (n_frames, len(default))), float)
            for path, default in paths
        ]

    def _in_world(self, pose: Pose, n_frames: int) -> dict[int, tuple[np.ndarray, np.ndarray]]:
        world: dict[int, tuple[np.ndarray, np.ndarray]] = {}
        for node in self.nodes:
            self._world_of(node, pose, n_frames, world)
        return world

    def _world_of(self, node: int | None, pose: Pose, n_frames: int, world: dict) -> tuple[np.ndarray, np.ndarray]:
        """Its (time, 4, 4) matrices, and their (time, 3, 3) turns and mirrorings. They are kept in `world` too."""
        if node is None:
            return np.eye(4)[None], np.eye(3)[None]
        if node not in world:
            above, turned = self._world_of(self.parents.get(node), pose, n_frames, world)
            place, quaternion, scale = self._local(node, pose, n_frames)
            turn = Rotation.from_quat(quaternion)
            matrix = np.tile(np.eye(4), (n_frames, 1, 1))
            matrix[:, :3, :3] = turn.as_matrix() * scale[:, None]
            matrix[:, :3, 3] = place
            world[node] = above @ matrix, turned @ turn.as_matrix() * self._mirror(node)
        return world[node]


def sampled(times: np.ndarray, path: str, keys: np.ndarray, values: np.ndarray, interpolation: str) -> np.ndarray:
    """(time, n) values between glTF's keys. Before the first and after the last they hold."""
    times = times.clip(keys[0], keys[-1])
    if interpolation == "CUBICSPLINE":
        arriving, values, leaving = values.reshape(len(keys), 3, -1).swapaxes(0, 1)
    early = (np.searchsorted(keys, times + 1e-6, "right") - 1).clip(0)
    if interpolation == "STEP" or len(keys) == 1:
        return values[early]
    if interpolation != "CUBICSPLINE":
        if path == "rotation":
            return Slerp(keys, Rotation.from_quat(values))(times).as_quat()
        return make_interp_spline(keys, values, 1)(times)
    early = early.clip(max=len(keys) - 2)
    length = np.diff(keys)[early, None]
    weights = CubicHermiteSpline([0, 1], np.eye(4)[:2], np.eye(4)[2:])((times - keys[early]) / length[:, 0])
    parts = values[early], values[early + 1], length * leaving[early], length * arriving[early + 1]
    return np.einsum("tk,ktn->tn", weights, np.array(parts))

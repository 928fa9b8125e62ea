"""Binary glTF 2.0: the skeleton, a visible bone for each link, and the animation, in metres with Y up."""

import numpy as np
import pygltflib as gltf
from scipy.spatial.transform import Rotation

from mien.io.files import PathLike, atomic
from mien.motion.skeleton import Clip, without_flips
from mien.motion.units import metres_per_unit
from mien.motion.up import up_of

TYPES = {1: gltf.SCALAR, 3: gltf.VEC3, 4: gltf.VEC4, 16: gltf.MAT4}
# A bone is two pyramids on a square. Corners 0 and 1 are its ends.
FACES = [face for k in range(4) for face in ([0, 2 + (k + 1) % 4, 2 + k], [1, 2 + k, 2 + (k + 1) % 4])]


class Builder:
    """A document with one buffer, to which arrays are added."""

    def __init__(self, document: gltf.GLTF2, blob: bytes = b"") -> None:
        self.document = document
        self.blob = bytearray(blob + bytes(-len(blob) % 4))

    def animate(self, animation: gltf.Animation, node: int, path: str, times: int, values: np.ndarray) -> None:
        target = gltf.AnimationChannelTarget(node=node, path=path)
        animation.channels.append(gltf.AnimationChannel(sampler=len(animation.samplers), target=target))
        animation.samplers.append(gltf.AnimationSampler(input=times, output=self.add(values)))

    def content(self) -> bytes:
        self.document.buffers = [gltf.Buffer(byteLength=len(self.blob))]
        self.document.set_binary_blob(bytes(self.blob))
        return b"".join(self.document.save_to_bytes())

    def add(self, rows: np.ndarray, target: int | None = None) -> int:
        """Store (n, width) numbers, and give the index of their accessor."""
        is_whole = rows.dtype.kind == "i"
        rows = np.ascontiguousarray(rows, "<u2" if is_whole else "<f4")
        document = self.document
        view = gltf.BufferView(buffer=0, byteOffset=len(self.blob), byteLength=rows.nbytes, target=target)
        document.bufferViews.append(view)
        self.blob += rows.tobytes()
        accessor = gltf.Accessor(bufferView=len(document.bufferViews) - 1, count=len(rows), type=TYPES[rows.shape[1]])
        accessor.componentType = gltf.UNSIGNED_SHORT if is_whole else gltf.FLOAT
        accessor.min = rows.min(0).tolist()
        accessor.max = rows.max(0).tolist()
        document.accessors.append(accessor)
        return len(document.accessors) - 1


def write(path: PathLike, clip: Clip) -> None:
    file = Builder(gltf.GLTF2(asset=gltf.Asset(generator="mien")))
    skeleton = clip.skeleton
    unit = clip.metres or metres_per_unit(clip)
    document = file.document
    count = len(skeleton)
    translations = unit * clip.translations
    standing = Rotation.from_euler("x", -90 if up_of(clip) == 2 else 0, degrees=True)
    offsets = unit * np.array([joint.offset for joint in skeleton])
    rest = np.zeros((count + 1, 3))
    for index, joint in enumerate(skeleton):
        rest[index] = rest[joint.parent] + offsets[index]
        name = joint.name or f"{skeleton[joint.parent].name}_end"
        below = [child for child, other in enumerate(skeleton) if other.parent == index]
        document.nodes.append(gltf.Node(name=name, translation=offsets[index].tolist(), children=below))
    roots = [index for index, joint in enumerate(skeleton) if joint.parent < 0]
    document.nodes.append(gltf.Node(name="Armature", rotation=standing.as_quat().tolist(), children=roots))
    document.nodes.append(gltf.Node(name="Body", mesh=0, skin=0))
    binds = np.tile(np.eye(4), (count, 1, 1))
    binds[:, :3, :3] = standing.as_matrix()
    binds[:, 3, :3] = -rest[:count]
    document.skins = [gltf.Skin(inverseBindMatrices=file.add(binds.reshape(count, 16)), joints=list(range(count)))]
    _add_mesh(file, clip, standing.apply(rest), np.ptp(translations, axis=0).max(1))
    _add_animation(file, clip, translations)
    document.scenes = [gltf.Scene(nodes=[count, count + 1])]
    document.scene = 0
    with atomic(path) as partial:
        partial.write_bytes(file.content())


def _add_mesh(file: Builder, clip: Clip, rest: np.ndarray, travel: np.ndarray) -> None:
    """A link that stretches, as from a helper to the hips, is no bone. A figure without bones gets a marker."""
    size = float(np.linalg.norm(np.ptp(rest[:-1], axis=0))) or 1.0
    bones = [
        (joint.parent, rest[index] - rest[joint.parent])
        for index, joint in enumerate(clip.skeleton)
        if joint.parent >= 0
        and travel[index] < 0.01 * size
        and np.abs(rest[index] - rest[joint.parent]).max() > 1e-3 * size
    ] or [(len(clip.skeleton) - 1, np.array([0, 0.1 * size, 0]))]
    corners = []
    for owner, bone in bones:
        length = float(np.linalg.norm(bone))
        first, second = np.linalg.svd(bone[None])[2][1:]
        second = np.cross(bone / length, first)
        square = 0.2 * bone + min(0.2 * length, 0.025 * size) * np.array([first, second, -first, -second])
        corners.append((rest[owner] + np.vstack([0 * bone, bone, square]))[FACES])
    triangles = np.concatenate(corners)
    normals = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])
    owners = np.repeat([owner for owner, _ in bones], 3 * len(FACES))[:, None] * np.array([1, 0, 0, 0])
    parts = {
        "POSITION": triangles.reshape(-1, 3),
        "NORMAL": (normals / np.linalg.norm(normals, axis=1, keepdims=True)).repeat(3, 0),
        "JOINTS_0": owners,
        "WEIGHTS_0": np.tile([1.0, 0, 0, 0], (len(owners), 1)),
    }
    attributes = gltf.Attributes(**{name: file.add(rows, gltf.ARRAY_BUFFER) for name, rows in parts.items()})
    look = gltf.PbrMetallicRoughness(baseColorFactor=[0.2, 0.45, 0.75, 1], metallicFactor=0)
    file.document.materials = [gltf.Material(name="Bones", pbrMetallicRoughness=look, alphaCutoff=None)]
    file.document.meshes = [gltf.Mesh(name="Bones", primitives=[gltf.Primitive(attributes=attributes, material=0)])]


def _add_animation(file: Builder, clip: Clip, translations: np.ndarray) -> None:
    times = file.add(np.arange(len(clip))[:, None] / clip.frame_rate)
    animation = gltf.Animation(name="Motion")
    # Players interpolate between neighbours, so these must lie on one side of the sphere.
    rotations = without_flips(clip.rotations)
    for index, joint in enumerate(clip.skeleton):
        for kind, name, values in (("position", "translation", translations), ("rotation", "rotation", rotations)):
            if joint.axes(kind):
                file.animate(animation, index, name, times, values[:, index])
    file.document.animations = [animation]

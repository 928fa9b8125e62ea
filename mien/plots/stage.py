"""One walking figure on a ground grid, drawn frame by frame with a camera that follows it."""

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation

from mien.motion.skeleton import Clip
from mien.motion.up import up_of

PAPER, FLOOR, SHADOW, INK, LEFT, RIGHT = "#fbfaf7", "#d5d2c8", "#e0ddd4", "#2b2b33", "#1f6fb4", "#d9642b"
OVERSAMPLING = 2
# In heights of the figure.
DISTANCE, SQUARE = 3.2, 0.5
N_SQUARES = 4


class Stage:
    def __init__(self, clip: Clip, carrier: int, size: int) -> None:
        """Joints above the `carrier` stay behind at the origin, and are not drawn."""
        positions = clip.positions()
        first = max(carrier, 0)
        up = up_of(clip)
        positions = positions[..., [(up + 2) % 3, up, (up + 1) % 3]]
        self.bones = [(joint.parent, index) for index, joint in enumerate(clip.skeleton) if joint.parent >= first]
        height = 0.9 * np.linalg.norm(np.ptp(positions[:, first:], axis=1), axis=1).mean() + 1e-9
        self.points = (positions - [0, np.percentile(positions[:, first:, 1].min(1), 20), 0]) / height
        self.target = gaussian_filter1d(self.points[:, first:].mean(1), clip.frame_rate / 5, axis=0, mode="nearest")
        # The camera stays to one side of where the figure is going, and turns slowly.
        steps = np.diff(self.target, axis=0, prepend=self.target[:1])
        travel = gaussian_filter1d(steps, 1.5 * clip.frame_rate, axis=0) + 1e-4
        bearing = gaussian_filter1d(np.unwrap(np.arctan2(travel[:, 0], travel[:, 2])), clip.frame_rate, mode="nearest")
        self.cameras = Rotation.from_euler("yx", np.c_[1.05 - bearing, np.full(len(clip), 0.25)]).as_matrix()
        self.target[:, 1] = 0.5
        self.side = OVERSAMPLING * size
        self.colours = _colours(clip)
        self.font = ImageFont.load_default(self.side // 15)

    def _seen(self, points: np.ndarray, frame: int) -> tuple[np.ndarray, np.ndarray]:
        """Pixels and depths."""
        local = (points - self.target[frame]) @ self.cameras[frame].T
        depth = (DISTANCE - local[..., 2]).clip(0.2)
        return self.side * ([0.5, 0.52] + 2.1 * local[..., :2] * [1, -1] / depth[..., None]), depth

    def picture(self, frame: int, caption: str) -> Image.Image:
        frame = min(frame, len(self.points) - 1)
        image = Image.new("RGB", (self.side, self.side), PAPER)
        pen = ImageDraw.Draw(image)
        thickness = max(2, self.side // 70)
        centre = self.target[frame] * [1, 0, 1]
        for axis, across in (np.eye(3)[[0, 2]], np.eye(3)[[2, 0]]):
            offsets = SQUARE * np.arange(-N_SQUARES + 1, N_SQUARES + 1) - (centre @ axis) % SQUARE
            halves = np.sqrt((N_SQUARES * SQUARE) ** 2 - offsets**2 + 1e-9)[:, None] * [-1, 1]
            for line in self._seen(centre + offsets[:, None, None] * axis + halves[..., None] * across, frame)[0]:
                pen.line(line.ravel().tolist(), FLOOR, OVERSAMPLING)
        shadow = self._seen(self.points[frame] * [1, 0, 1], frame)[0].tolist()
        pixels, depth = (part.tolist() for part in self._seen(self.points[frame], frame))
        for parent, child in self.bones:
            pen.line(shadow[parent] + shadow[child], SHADOW, thickness)
        for parent, child in sorted(self.bones, key=lambda bone: -depth[bone[0]] - depth[bone[1]]):
            pen.line(pixels[parent] + pixels[child], self.colours[child], thickness)
            pen.circle(pixels[child], thickness * 0.6, self.colours[child])
        pen.text((self.side // 25, self.side // 30), caption, INK, self.font)
        return image.reduce(OVERSAMPLING)


def _colours(clip: Clip) -> list[str]:
    """A joint is on a side when the other side has a twin of its name. Its children are too."""
    names = [joint.name.lower() for joint in clip.skeleton]
    colours: list[str] = []
    for name, joint in zip(names, clip.skeleton):
        colour = colours[joint.parent] if joint.parent >= 0 else INK
        for word, other, side in (
            ("left", "right", LEFT),
            ("right", "left", RIGHT),
            ("l", "r", LEFT),
            ("r", "l", RIGHT),
        ):
            if word in name and {name.replace(word, other, 1), other.join(name.rsplit(word, 1))} & set(names):
                colour = side
        colours.append(colour)
    return colours

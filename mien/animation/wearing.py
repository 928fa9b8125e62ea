"""A live figure's pose on another skeleton."""

import numpy as np

from mien.animation.posing import Pose
from mien.io.retargeting import Destination
from mien.motion.skeleton import Clip


class Wearer:
    """The match and the fixed turns are measured once, on a `sample` of the model's motion."""

    def __init__(self, destination: Destination, sample: Clip) -> None:
        # This refuses a match under which the sample goes wrong.
        destination.moved(sample)
        self.transfer = destination.transfer(sample)
        self.character = destination.character
        skeleton = destination.figure.skeleton
        self.shown = [index for index, joint in enumerate(skeleton) if not joint.is_end]
        self.names = tuple(skeleton[index].name for index in self.shown)

    def pose(self, frame: Clip, heading: float) -> Pose:
        """From one frame of the model's skeleton, which has turned by `heading` degrees."""
        clip = self.transfer.posed(frame)
        places = clip.positions()[0]
        rotations = clip.rotations[0, self.shown]
        if self.character:
            keys = self.character.pose_of(clip)
            rotations = np.array([keys[self.character.nodes[index], "rotation"][0] for index in self.shown])
        target = self.transfer.target
        place = np.delete(places[target.spine[0]], target.up)
        return Pose(self.names, places[self.shown], rotations, np.r_[place, heading])

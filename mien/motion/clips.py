"""Between clips in the world and features that know their route and their gaps."""

from dataclasses import replace

import numpy as np

from mien.motion.features import Rig
from mien.motion.hips import ancestors
from mien.motion.routes import Route, flat, known_route, placed, solid
from mien.motion.skeleton import Clip


def to_features(rig: Rig, clip: Clip) -> np.ndarray:
    """(time, feature), with NaN where a joint's pose is unknown."""
    features = rig.features(clip)
    for joint, kind in rig.parts if clip.gaps is not None else ():
        assert clip.gaps is not None
        unknown = clip.gaps[:, joint]
        if joint == rig.carrier:
            # A step is unknown if either of its ends is, and the first frame repeats the second's.
            unknown = np.asarray(clip.gaps[:, [joint, *ancestors(rig.skeleton, joint)]].any(1))
            unknown = unknown | np.r_[unknown[1:2], unknown[:-1]][: len(unknown)]
        features[np.ix_(unknown, rig.channels(joint, kind))] = np.nan
    if rig.carrier < 0:
        return features
    places, headings = rig.route_of(clip)
    return placed(features, Route(flat(rig, places), headings))


def to_clip(rig: Rig, features: np.ndarray, rate: float) -> Clip:
    route = known_route(features)
    if not route:
        return rig.clip(features, rate)
    return rig.clip(features, rate, solid(rig, route.places[0]), route.headings[0])


def spliced(rig: Rig, original: Clip, made: Clip, changed: np.ndarray) -> Clip:
    """`original`, with the poses of `made` at its (time, joint) `changed` cells. Both start at the same moment."""
    made = made.at(np.arange(len(original)) * made.frame_rate / original.frame_rate, original.frame_rate)
    clip = replace(original.copy(), gaps=None)
    trunk = [rig.carrier, *ancestors(rig.skeleton, rig.carrier)]
    moved = changed[:, trunk].any(1) & (rig.carrier >= 0)
    changed = changed.copy()
    changed[np.ix_(np.flatnonzero(moved), np.array(trunk))] = True
    slides = np.array([bool(joint.axes("position")) for joint in clip.skeleton])
    clip.rotations[changed] = made.rotations[changed]
    clip.translations[changed & slides] = made.translations[changed & slides]
    if len(trunk) > 1 and len(clip.skeleton[rig.carrier].channels) == 6 and not moved.all():
        # Helpers above the hips may carry the travel. They glide through a gap, and the hips make up the rest.
        places, turns = clip.in_world()
        helpers = trunk[1:]
        kept = np.flatnonzero(~moved)
        glide = original.at(kept.astype(float), 1).at(np.interp(np.arange(len(clip)), kept, np.arange(len(kept))), 1)
        clip.translations[:, helpers] = glide.translations[:, helpers]
        clip.rotations[:, helpers] = glide.rotations[:, helpers]
        new_places, new_turns = clip.in_world()
        back = new_turns[trunk[1]].inv()
        clip.translations[:, rig.carrier] = back.apply(places[:, rig.carrier] - new_places[:, trunk[1]])
        clip.rotations[:, rig.carrier] = (back * turns[rig.carrier]).as_quat()
    return clip

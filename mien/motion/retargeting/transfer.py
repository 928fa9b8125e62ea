"""Turning a target's joints as the source's turn, whatever axes and rest poses the two have.

Each matched joint gets two directions that mean the same in both bodies, such as along the bone and to the left.
Their means in the joint's own frame give the fixed turn between the two joints.
"""

from dataclasses import replace
from itertools import pairwise

import numpy as np
from scipy.spatial.transform import Rotation

from mien.motion import contacts, planting, routes
from mien.motion.clips import to_clip, to_features
from mien.motion.features import Rig
from mien.motion.gait import FLOOR_RANK
from mien.motion.hips import ancestors, descendants, mover
from mien.motion.legs import Legs, hinge_of, leg_lengths
from mien.motion.retargeting.body import Body, Limb, Pair
from mien.motion.retargeting.matching import Match
from mien.motion.skeleton import Clip

# An elbow that is bent by less than about this many radians is taken to bend forwards.
STRAIGHT = 0.15
# A figure whose feet are within this share of a leg from zero stands on its file's floor.
ON_FLOOR = 0.3
# The share of its leg that a foot of unknown length is taken to be. Stylised feet are long.
LONGEST_FOOT = 0.7
# Hips that stay within this share of a leg are on a treadmill. A leg at rest stands from this sine of its slope on.
IN_PLACE, LEAST_UPRIGHT = 0.5, 0.7


class Transfer:
    """The fixed turns and the scale between two bodies, measured on the source's take.

    Motion is turned from the way that the source faces at rest to the way that the target does, unless it
    `keeps_route`. Its travel is scaled by the length of the legs.
    """

    def __init__(self, source: Body, target: Body, match: Match, keeps_route: bool = False) -> None:
        self.source = source = _corrected(source, target, match)
        self.target = target
        self.match = match
        self.keeps_route = keeps_route
        self.upright = Rotation.from_euler("x", 90 * (target.up - source.up), degrees=True)
        if not keeps_route:
            self.upright = facing_turn(source, target, self.upright) * self.upright
        self.between = _turns_between(source, target, match)
        self.scale = scale_between(source, target)
        self.source_legs = _legs(source)
        self.target_legs = _legs(target)
        target_places = target.clip.positions()
        self.leg_length = leg_lengths(target_places, self.target_legs).mean()
        self.source_floors = np.percentile(source.clip.positions()[:, self.source_legs.feet, source.up], FLOOR_RANK, 0)
        self.target_floors = np.percentile(target_places[:, self.target_legs.feet, target.up], FLOOR_RANK, 0)
        if abs(self.target_floors.min()) > ON_FLOOR * self.leg_length:
            self.target_floors -= self.target_floors.min()

    def posed(self, take: Clip) -> Clip:
        """Any frames of the source's skeleton on the target's. Each depends on no other."""
        target, skeleton = self.target, self.target.clip.skeleton
        places, turns = take.in_world()
        clip = replace(Clip.at_rest(skeleton, len(take), take.frame_rate), up=target.up)
        helpers = ancestors(skeleton, target.spine[0])
        world: list[Rotation] = []
        for joint, parent in enumerate(joint.parent for joint in skeleton):
            above = world[parent] if parent >= 0 else Rotation.identity(len(clip))
            if joint in self.between:
                wanted = self.upright * turns[self.match[joint]] * self.between[joint]
                clip.rotations[:, joint] = (above.inv() * wanted).as_quat()
            elif joint not in helpers:
                clip.rotations[:, joint] = target.clip.rotations[0, joint]
            world.append(above * clip.rotation(joint))
        hips = places[:, self.source_legs.joints[:, 0]].mean(1)
        hips[:, self.source.up] -= self.source_floors[:, 0].mean()
        hips = self.scale * self.upright.apply(hips)
        hips[:, target.up] += self.target_floors[:, 0].mean()
        own_places = clip.positions()
        shift = hips - self._hips(own_places)
        if self.keeps_route:
            # A route is that of the hips' own joint, which may lie well ahead of the legs.
            ground = np.arange(3) != target.up
            wanted = self.scale * self.upright.apply(places[:, self.source.spine[0]])
            shift[:, ground] = (wanted - own_places[:, target.spine[0]])[:, ground]
        clip.translations[:, mover(skeleton, target.spine[0])] += shift
        return self._with_toes_up(clip)

    def planted(self, clip: Clip) -> Clip:
        """The source's own take, once `posed`, with its feet held where the source's stand. They carry the figure."""
        take = self.source.clip
        rig = Rig.of([take], self.source.up)
        features = rig.features(take)
        standing = contacts.standing_in(rig, features, self.source_legs, self.source_floors, clip.frame_rate)
        reach = np.ptp(np.delete(self._hips(clip.positions()), self.target.up, 1), axis=0).max()
        is_in_place = self.keeps_route and reach < IN_PLACE * self.leg_length
        if is_in_place or contacts.treadmill(rig, features, clip.frame_rate):
            standing = np.zeros_like(standing)
        return self._with_toes_up(_planted(clip, self.target_legs, self.target_floors, standing, self.keeps_route))

    def _with_toes_up(self, clip: Clip) -> Clip:
        """In place. A foot without a joint at its toes may tilt only as far as its height keeps them off the floor."""
        up = np.eye(3)[self.target.up]
        for (*_, ankle, _, toe), floors in zip(self.target_legs.joints, self.target_floors):
            if toe != ankle or ankle not in self.between:
                continue
            places, turns = clip.in_world()
            sole = turns[ankle].apply(self.target.clip[:1].in_world()[1][ankle].inv().apply(up))
            heights = places[:, ankle, self.target.up] - floors[0]
            allowed = np.arcsin((heights / (LONGEST_FOOT * self.leg_length)).clip(0, 1))
            excess = (np.arccos((sole @ up).clip(-1, 1)) - allowed).clip(0) * (allowed < np.pi / 2)
            levelled = Rotation.from_rotvec(_unit(np.cross(sole, up)) * excess[:, None]) * turns[ankle]
            clip.rotations[:, ankle] = (turns[clip.skeleton[ankle].parent].inv() * levelled).as_quat()
        return clip

    def _hips(self, places: np.ndarray) -> np.ndarray:
        """(time, 3) the middle of the tops of the target's legs, from its (time, joint, 3) places."""
        return places[:, self.target_legs.joints[:, 0]].mean(1)


def _turns_between(source: Body, target: Body, match: Match) -> dict[int, Rotation]:
    """For each matched joint of the target, the turn from its source's own frame to its own."""
    source_places, source_turns = source.clip.in_world()
    target_places, target_turns = target.clip.in_world()
    source_parts = {name: directions for name, _, *directions in _directions(source, source_places)}
    target_parts = _directions(target, target_places)
    turns = {}
    for joint, followed in match.items():
        name, _, *directions = next(part for part in target_parts if joint in part[1])
        wanted_frame = _frame(source_turns[followed], *source_parts[name])
        turns[joint] = wanted_frame * _frame(target_turns[joint], *directions).inv()
    return turns


def scale_between(source: Body, target: Body) -> float:
    """The target's units in one of the source's."""
    theirs, ours = (leg_lengths(body.clip[:1].positions(), _legs(body)).mean() for body in (source, target))
    return float(ours / theirs)


def facing_turn(source: Body, target: Body, upright: Rotation) -> Rotation:
    """The quarter turns about the target's up axis that take the `upright` source's left to the target's, at rest."""
    up = np.eye(3)[target.up]
    theirs = upright.apply(_left_at_rest(source))
    ours = _left_at_rest(target)
    quarters = np.round(np.arctan2(np.cross(theirs, ours) @ up, theirs @ ours) / (np.pi / 2))
    return Rotation.from_rotvec(up * quarters * np.pi / 2)


def _left_at_rest(body: Body) -> np.ndarray:
    """Some tools lay all bones along one axis at rest. Their figures have their left towards +X, as is usual."""
    places = Clip.at_rest(body.clip.skeleton, 1, 30).positions()[0]
    left, right = body.pairs[0].limbs
    stands = _unit(places[left.top] - places[left.end])[body.up] > LEAST_UPRIGHT
    return places[left.top] + places[left.middle] - places[right.top] - places[right.middle] if stands else np.eye(3)[0]


def worst_miss(source: Body, target: Body, clip: Clip) -> tuple[float, int]:
    """The most degrees by which a long bone's usual slope in the target's `clip` is off the source's, and its joint."""
    places = source.clip.positions()
    own_places = clip.positions()
    misses = []
    for theirs, ours in zip(source.pairs, target.pairs):
        for given, our_limb in zip(theirs.limbs, ours.limbs):
            for (first, last), (own_first, own_last) in zip(pairwise(given[1:]), pairwise(our_limb[1:])):
                wanted = _unit(places[:, last] - places[:, first])[:, source.up]
                slope = _unit(own_places[:, own_last] - own_places[:, own_first])[:, target.up]
                misses.append((float(np.degrees(np.median(np.abs(np.arcsin(wanted) - np.arcsin(slope))))), own_first))
    return max(misses)


def _corrected(source: Body, target: Body, match: Match) -> Body:
    """The source, with the limbs' main joints that the match gives it. A user may have changed those."""

    def limb(theirs: Limb, ours: Limb) -> Limb:
        top, middle, end = (match.get(joint, given) for given, joint in zip(theirs[1:], ours[1:]))
        chains = [limb.chain for pair in source.pairs for limb in pair.limbs if end in limb.chain]
        chain = chains[0] if chains and {top, middle} < {*chains[0]} else [top, middle, end]
        return Limb(chain, top, middle, end)

    pairs = [
        Pair(limb(theirs.left, ours.left), limb(theirs.right, ours.right), ours.stands)
        for theirs, ours in zip(source.pairs, target.pairs)
    ]
    return replace(source, pairs=pairs)


def _directions(body: Body, places: np.ndarray) -> list[tuple[str, list[int], np.ndarray, np.ndarray]]:
    """Each part's name, its joints, and its two (time, 3) directions. A joint belongs to the first part that has it."""
    up = np.broadcast_to(np.eye(3)[body.up], places[:, 0].shape)
    skeleton = body.clip.skeleton
    lefts = [
        _unit(np.array([1, 0.05]) @ (places[:, list(pair.left[1:3])] - places[:, list(pair.right[1:3])]))
        for pair in body.pairs
    ]
    first, last = (places[:, pair.left.top] + places[:, pair.right.top] for pair in (body.pairs[0], body.pairs[-1]))
    trunk = _unit(last - first) if len(body.pairs) > 1 else up
    head = [joint for joint in body.neck if skeleton[joint].axes("rotation")][-1:]
    parts = [("hips", body.spine[:1], trunk, lefts[0]), ("head", head, up, lefts[-1])]
    parts += [("trunk", body.spine + body.neck, trunk, lefts[-1]), ("tail", body.tail, up, lefts[0])]
    for number, (pair, left) in enumerate(zip(body.pairs, lefts)):
        for side, (chain, top, middle, end) in enumerate(pair.limbs):
            upper = _unit(places[:, middle] - places[:, top])
            lower = _unit(places[:, end] - places[:, middle])
            forward = np.cross(left, up)
            hinge = left if pair.stands else np.cross(upper, lower) + STRAIGHT * np.cross(upper, forward)
            tip = lower, hinge
            if pair.stands:
                # A foot is flat when it is lowest.
                is_flat = (places[:, [end], body.up] <= np.percentile(places[:, end, body.up], 30)).astype(float)
                tip = is_flat * up, is_flat * (_unit(places[:, chain[-1]] - places[:, end]) + 0.2 * forward)
            name = f"{number} {side}"
            parts += [(f"tip {name}", list(descendants(skeleton, end)), *tip)]
            parts += [(f"lower {name}", list(descendants(skeleton, middle)), lower, hinge)]
            parts += [(f"upper {name}", list(descendants(skeleton, top)), upper, hinge)]
            parts += [(f"stub {name}", chain, trunk, left)]
    return [*parts, ("other", list(range(len(skeleton))), trunk, lefts[0])]


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-12)


def _frame(turns: Rotation, first: np.ndarray, second: np.ndarray) -> Rotation:
    """The turn that takes X to the first direction and Y towards the second, both as the joint sees them."""
    x, y = (_unit(turns.inv().apply(np.array(vector)).mean(0)) for vector in (first, second))
    z = _unit(np.cross(x, y))
    return Rotation.from_matrix(np.c_[x, np.cross(z, x), z]) if z.any() else Rotation.identity()


def _legs(body: Body) -> Legs:
    joints = []
    for chain, top, middle, end in (limb for pair in body.pairs if pair.stands for limb in pair.limbs):
        foot = chain[chain.index(end) :]
        joints.append([top, middle, end, foot[len(foot) // 2], foot[-1]])
    return Legs(np.array(joints), np.zeros((len(joints), 3)))


def _planted(clip: Clip, legs: Legs, floors: np.ndarray, standing: np.ndarray, keeps_route: bool) -> Clip:
    rig = Rig.of([clip], clip.up)
    rate = clip.frame_rate
    places, turns = clip.in_world()
    legs = legs._replace(hinges=np.array([hinge_of(clip.skeleton, places, turns, *leg[:3]) for leg in legs.joints]))
    features = to_features(rig, clip)
    if not keeps_route:
        # A foot carries the figure when the source's does, though wide hips that roll may have lifted it off the floor.
        heights = places[:, legs.feet, rig.up]
        route, _ = planting.carried_by_feet(rig, features, legs, heights, rate, standing)
        # Pulling such a foot down would bend its leg unlike the source's, so only low ones are held.
        standing = standing * contacts.lowness(rig, places, legs, floors)
        start = routes.route_of(rig, features).take(0)
        features = routes.along(rig, features, route)
        features = routes.placed(features, routes.travelled(*routes.moves(rig, features), *start))
    features = planting.planted(rig, features, legs, floors, standing, rate, np.ones(len(clip)), planting.KNOWN)
    return to_clip(rig, features, rate)

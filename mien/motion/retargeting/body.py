"""A skeleton's body plan: a trunk, pairs of limbs, a neck and a tail. Names only settle what shape leaves open."""

import re
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.ndimage import minimum_filter1d

from mien.motion.hips import ancestors, descendants, find_hips
from mien.motion.skeleton import Clip
from mien.motion.up import up_of

# Twin limbs differ by at most this share, and are at least this share of the longest. Fingers and ears are less.
ALIKE, SHORTEST = 0.15, 0.4
# A pair stands if, in nearly every second, it comes within this share of the longest limb of the floor.
LOW = 0.2
# What a bone is worth for each joint that it runs through, such as a twist joint; and a middle joint for its name.
SKIPPING, NAMED = 0.8, 3.0
MIDDLE = re.compile(r"(?!.*(twist|roll)).*(elbow|fore.?arm|low(er)?.?(arm|leg)|radius|knee|shin|calf|tibia)", re.I)
SIDES = [
    re.compile(rf"(?i:{word})|(^|[^A-Za-z])[{letter}{letter.upper()}]($|[^a-z])|^{letter}(femur|hum|thigh|sh[lo])")
    for word, letter in (("left", "l"), ("right", "r"))
]


class Limb(NamedTuple):
    chain: list[int]
    """From the trunk's child to the tip."""
    top: int
    middle: int
    end: int
    """As a shoulder, an elbow and a wrist are."""


class Pair(NamedTuple):
    left: Limb
    right: Limb
    stands: bool

    @property
    def limbs(self) -> tuple[Limb, Limb]:
        return self.left, self.right


@dataclass(frozen=True)
class Body:
    clip: Clip
    up: int
    spine: list[int]
    """From the hips to where the last limbs branch off."""
    neck: list[int]
    tail: list[int]
    pairs: list[Pair]
    """From the hips forwards."""

    @classmethod
    def of(cls, clip: Clip) -> "Body":
        """From a take, or from one frame of a figure that stands in a T or an A."""
        hips, up, places = find_hips([clip]), up_of(clip), clip[:: 1 + len(clip) // 300].positions()
        tree = _Tree(clip, places)
        twins = tree.twins(hips) if hips >= 0 else []
        if not twins:
            return cls(clip, up, [], [], [], [])
        reach, stride = max(tree.length(chain) for chain, _ in twins), len(clip) / len(places)
        lows = np.array([places[:, first + second, up].min(1) for first, second in twins])
        lows = np.percentile(minimum_filter1d(lows, max(1, round(clip.frame_rate / stride))), 95, axis=1)
        pairs = [
            Pair(tree.limb(first), tree.limb(second), low < lows.min() + LOW * reach)
            for (first, second), low in zip(twins, lows)
        ]
        pairs.sort(key=lambda pair: (not pair.stands, len(ancestors(clip.skeleton, pair.left.chain[0]))))
        above = ancestors(clip.skeleton, pairs[-1].left.chain[0])[::-1]
        spine = above[above.index(hips) :]
        taken = {*spine, *(limb.chain[0] for pair in pairs for limb in pair.limbs)}
        neck = tree.longest([joint for joint in tree.below[spine[-1]] if joint not in taken])
        base = clip.skeleton[pairs[0].left.chain[0]].parent
        tail = tree.longest([joint for joint in tree.below[base] if joint not in {*taken, *neck}])
        return cls(clip, up, spine, neck, tail, _sided(pairs, clip, places, up))

    @property
    def plan(self) -> str:
        n_legs = 2 * sum(pair.stands for pair in self.pairs)
        return f"{n_legs} legs and {2 * len(self.pairs) - n_legs} other limbs"


class _Tree:
    def __init__(self, clip: Clip, places: np.ndarray) -> None:
        self.skeleton, self.places = clip.skeleton, places
        parents = [joint.parent for joint in clip.skeleton]
        self.below = [
            [child for child, parent in enumerate(parents) if parent == joint] for joint in range(len(parents))
        ]
        self.bones = np.linalg.norm(places - places[:, parents], axis=2).mean(0)

    def length(self, chain: list[int]) -> float:
        return float(self.bones[chain[1:]].sum())

    def longest(self, joints: list[int]) -> list[int]:
        """The longest chain that starts on one of the joints."""
        chains = [[joint, *self.longest(self.below[joint])] for joint in joints]
        return max(chains, key=lambda chain: self.bones[chain].sum(), default=[])

    def twins(self, hips: int) -> list[tuple[list[int], list[int]]]:
        options, offsets = [], np.array([joint.offset for joint in self.skeleton])
        for joint in descendants(self.skeleton, hips):
            for first, second in combinations([self.longest([child]) for child in self.below[joint]], 2):
                size, counts = self.length(first), [len(descendants(self.skeleton, c[0])) for c in (first, second)]
                differ = abs(size - self.length(second)) / (size + 1e-12) + np.ptp(counts) / max(counts) / 4
                if min(len(first), len(second)) > 2 and size and differ < ALIKE:
                    # Among many like legs, a twin is the mirror image.
                    mirror = np.abs(np.abs(offsets[first].sum(0)) - np.abs(offsets[second].sum(0))).sum() / size
                    lined_up = np.abs(np.sign(offsets[first[0]]) - np.sign(offsets[second[0]])).astype(bool).sum() != 1
                    other_axis = np.sign(offsets[first[0], 0]) == np.sign(offsets[second[0], 0])
                    options.append((differ + 0.1 * mirror + 0.01 * lined_up + 0.001 * other_axis, size, first, second))
        found, used = [], set[int]()
        for _, size, first, second in sorted(options):
            if size >= SHORTEST * max(option[1] for option in options) and not used & {first[0], second[0]}:
                found.append((first, second))
                used |= {*first, *second}
        return found

    def limb(self, chain: list[int]) -> Limb:
        """Its two long bones are those that are longest and straightest."""
        along = self.bones[chain].cumsum()

        def worth(first: int, last: int) -> tuple[float, float]:
            span = np.linalg.norm(self.places[:, chain[last]] - self.places[:, chain[first]], axis=1).mean()
            n_skipped = max(0, (self.bones[chain[first + 1 : last + 1]] > 1e-3 * along[-1]).sum() - 1)
            return span, SKIPPING**n_skipped * (span / (along[last] - along[first] + 1e-12)) ** 8

        def score(joints: tuple[int, int, int]) -> float:
            (upper, first), (lower, second) = worth(*joints[:2]), worth(*joints[1:])
            is_named = bool(MIDDLE.match(self.skeleton[chain[joints[1]]].name))
            return (upper + 3 * min(upper, lower)) * first * second * NAMED**is_named * (1 + 1e-6 * joints[0])

        return Limb(chain, *(chain[at] for at in max(combinations(range(len(chain)), 3), key=score)))


def _sided(pairs: list[Pair], clip: Clip, places: np.ndarray, up: int) -> list[Pair]:
    """Each pair with its left limb first, and pairs on one joint from back to front."""
    across = np.array([places[:, pair.left.middle] - places[:, pair.right.middle] for pair in pairs])
    across += 4 * np.array([places[:, pair.left.top] - places[:, pair.right.top] for pair in pairs])
    legs, first = [pair for pair in pairs if pair.stands], pairs[0]
    if len(legs) > 1:
        forward = sum(places[:, a.top] - places[:, b.top] for a, b in zip(legs[-1].limbs, first.limbs))
    else:
        # Toes and knees point forwards.
        forward = sum(
            places[:, leg.chain[-1]] + places[:, leg.middle] - (3 * places[:, leg.end] + places[:, leg.top]) / 2
            for leg in first.limbs
        )
    named = [bool(side.search(clip.skeleton[limb.top].name)) for limb in first.limbs for side in SIDES]
    is_left = (np.cross(np.eye(3)[up], forward) * across[0]).sum() >= 0
    if named[0] == named[3] != named[1] == named[2]:
        is_left = named[0]
    left = across[0] if is_left else -across[0]
    pairs = [
        pair if (own * left).sum() >= 0 else Pair(pair.right, pair.left, pair.stands)
        for pair, own in zip(pairs, across)
    ]
    ahead = np.cross(left, np.eye(3)[up])
    return sorted(pairs, key=lambda pair: (not pair.stands, (places[:, pair.left.top] * ahead).sum()))

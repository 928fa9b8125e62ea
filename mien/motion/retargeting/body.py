"""A skeleton's body plan: a trunk, pairs of limbs, a neck and a tail. Limbs are found by names, or else by shape."""

import re
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.ndimage import minimum_filter1d

from mien.motion import names
from mien.motion.hips import ancestors, descendants, find_hips
from mien.motion.skeleton import Clip
from mien.motion.up import up_of

# Twin limbs differ by at most this share, and are at least this share of the longest. Fingers and ears are less.
ALIKE, SHORTEST = 0.15, 0.4
# A pair stands if, in nearly every second, it comes within this share of the longest limb of the floor.
LOW = 0.2
# What a bone is worth for each joint that it runs through, such as a twist joint; and a middle joint for its name.
SKIPPING, NAMED = 0.8, 3.0
# The sine of the slope under which a trunk lies level.
LEVEL = 0.5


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


Given = tuple[tuple[int, int, int], tuple[int, int, int], bool]
"""The top, middle and end joints of a left and of a right limb, and whether they stand."""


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
    def of(cls, clip: Clip, declared: dict[int, str] | None = None, given: list[Given] | None = None) -> "Body":
        """From a take, or from one frame of a figure that stands in a T or an A.

        `declared` has the standard names of joints, where the file says them. `given` limbs are taken as they are.
        """
        hips = find_hips([clip])
        up = up_of(clip)
        places = clip[:: 1 + len(clip) // 300].positions()
        tree = _Tree(clip, places)
        called = [joint.name for joint in clip.skeleton]
        if declared:
            called = [declared.get(joint, "") for joint in range(len(called))]
        named = tree.named(called, up) if hips >= 0 else []
        pairs = [Pair(tree.through(*left), tree.through(*right), stands) for left, right, stands in given or named]
        pairs = pairs if all(_is_whole(limb) for pair in pairs for limb in pair.limbs) else []
        shaped = tree.shaped(hips, up, max(1, round(clip.frame_rate * len(places) / len(clip)))) if hips >= 0 else []
        # Names of knees and elbows do not tell of a creature's further legs.
        if (not given and not declared and sum(pair.stands for pair in shaped) > 2) or not pairs:
            shaped.sort(key=lambda pair: (not pair.stands, len(ancestors(clip.skeleton, pair.left.chain[0]))))
            pairs = _sided(shaped, clip, places, up) if shaped else []
        if not pairs or hips < 0:
            return cls(clip, up, [], [], [], [])
        in_order = list(pairs)
        pairs.sort(key=lambda pair: (not pair.stands, len(ancestors(clip.skeleton, pair.left.chain[0]))))
        above = ancestors(clip.skeleton, pairs[-1].left.chain[0])[::-1]
        spine = above[above.index(hips) :] if hips in above else above[-1:]
        taken = {*spine, *(limb.chain[0] for pair in pairs for limb in pair.limbs)}
        neck = tree.longest([joint for joint in tree.below[spine[-1]] if joint not in taken])
        base = clip.skeleton[pairs[0].left.chain[0]].parent
        tail = tree.longest([joint for joint in tree.below[base] if joint not in {*taken, *neck}])
        return cls(clip, up, spine, neck, tail, in_order)

    @property
    def plan(self) -> str:
        n_legs = 2 * sum(pair.stands for pair in self.pairs)
        return f"{n_legs} legs and {2 * len(self.pairs) - n_legs} other limbs"


class _Tree:
    def __init__(self, clip: Clip, places: np.ndarray) -> None:
        self.skeleton, self.places = clip.skeleton, places
        parents = [joint.parent for joint in clip.skeleton]
        self.below = [np.flatnonzero(np.equal(parents, joint)).tolist() for joint in range(len(parents))]
        self.bones = np.linalg.norm(places - places[:, parents], axis=2).mean(0)

    def length(self, chain: list[int]) -> float:
        return float(self.bones[chain[1:]].sum())

    def longest(self, joints: list[int]) -> list[int]:
        """The longest chain that starts on one of the joints."""
        moving = [joint for joint in joints if not names.stays_at_rest(self.skeleton[joint].name)]
        chains = [[joint, *self.longest(self.below[joint])] for joint in moving]
        return max(chains, key=lambda chain: self.bones[chain].sum(), default=[])

    def named(self, called: list[str], up: int) -> list[Given]:
        """The legs, and any arms. Arms stand where the trunk lies level."""
        limbs = [[self._around(middle, called) for middle in pair] for pair in names.middles(self.skeleton, called)]
        if not limbs:
            return []
        tops = [self.places[:, [left[0], right[0]]].mean(1) for left, right in limbs]
        rise = (tops[-1] - tops[0])[:, up] / (np.linalg.norm(tops[-1] - tops[0], axis=1) + 1e-12)
        return [(left, right, not place or np.median(rise) < LEVEL) for place, (left, right) in enumerate(limbs)]

    def _around(self, middle: int, called: list[str]) -> tuple[int, int, int]:
        def is_main(joint: int) -> bool:
            return not names.is_between(self.skeleton[joint].name)

        above = ancestors(self.skeleton, middle)
        below = self.longest(self.below[middle])
        further = descendants(self.skeleton, middle)[1:]
        declared = [joint for joint in further if re.search("Hand$|Foot$", called[joint])]
        return next(filter(is_main, above), middle), middle, next(filter(is_main, [*declared, *below]), middle)

    def through(self, top: int, middle: int, end: int) -> Limb:
        """The limb with these joints, from where it leaves the trunk."""
        chain = [end, *ancestors(self.skeleton, end)]
        first = chain.index(top) if top in chain else 0
        most = 1.8 * len(descendants(self.skeleton, top))
        while first + 2 < len(chain) and len(descendants(self.skeleton, chain[first + 1])) < most:
            first += 1
        return Limb([*chain[first::-1], *self.longest(self.below[end])], top, middle, end)

    def shaped(self, hips: int, up: int, n_in_a_second: int) -> list[Pair]:
        """Chains that are twins. They stand if they keep coming to the floor."""
        if not (twins := self.twins(hips)):
            return []
        reach = max(self.length(chain) for chain, _ in twins)
        lows = np.array([self.places[:, first + second, up].min(1) for first, second in twins])
        lows = np.percentile(minimum_filter1d(lows, n_in_a_second), 95, axis=1)
        stand = lows < lows.min() + LOW * reach
        return [Pair(self.limb(first), self.limb(second), stands) for (first, second), stands in zip(twins, stand)]

    def twins(self, hips: int) -> list[tuple[list[int], list[int]]]:
        options = []
        offsets = np.array([joint.offset for joint in self.skeleton])
        for joint in descendants(self.skeleton, hips):
            for first, second in combinations(filter(None, (self.longest([child]) for child in self.below[joint])), 2):
                size = self.length(first)
                counts = [len(descendants(self.skeleton, c[0])) for c in (first, second)]
                differ = abs(size - self.length(second)) / (size + 1e-12) + np.ptp(counts) / max(counts) / 4
                if min(len(first), len(second)) > 2 and size and differ < ALIKE:
                    # Among many like legs, a twin is the mirror image.
                    mirror = np.abs(np.abs(offsets[first].sum(0)) - np.abs(offsets[second].sum(0))).sum() / size
                    lined_up = np.abs(np.sign(offsets[first[0]]) - np.sign(offsets[second[0]])).astype(bool).sum() != 1
                    other_axis = np.sign(offsets[first[0], 0]) == np.sign(offsets[second[0], 0])
                    options.append((differ + 0.1 * mirror + 0.01 * lined_up + 0.001 * other_axis, size, first, second))
        pairs = []
        used = set[int]()
        for _, size, first, second in sorted(options):
            if size >= SHORTEST * max(option[1] for option in options) and not used & {first[0], second[0]}:
                pairs.append((first, second))
                used |= {*first, *second}
        return pairs

    def limb(self, chain: list[int]) -> Limb:
        """Its two long bones are those that are longest and straightest."""
        along = self.bones[chain].cumsum()

        def worth(first: int, last: int) -> tuple[float, float]:
            span = np.linalg.norm(self.places[:, chain[last]] - self.places[:, chain[first]], axis=1).mean()
            n_skipped = max(0, (self.bones[chain[first + 1 : last + 1]] > 1e-3 * along[-1]).sum() - 1)
            return span, SKIPPING**n_skipped * (span / (along[last] - along[first] + 1e-12)) ** 8

        def score(joints: tuple[int, int, int]) -> float:
            upper, first = worth(*joints[:2])
            lower, second = worth(*joints[1:])
            name = self.skeleton[chain[joints[1]]].name
            is_hinge = any(pattern.search(names.words(name)) for pattern in (names.KNEE, names.ELBOW))
            is_named = is_hinge and not names.is_between(name)
            # A leg of three long bones, as a dog's hind one is, starts at the first that is called a leg.
            is_late = any(names.LEG.search(names.words(self.skeleton[joint].name)) for joint in chain[: joints[0]])
            by_shape = (upper + 3 * min(upper, lower)) * first * second
            return by_shape * NAMED ** (is_named - 2 * is_late) * (1 + 1e-6 * joints[0])

        return Limb(chain, *(chain[at] for at in max(combinations(range(len(chain)), 3), key=score)))


def _is_whole(limb: Limb) -> bool:
    return len({*limb[1:]} & {*limb.chain}) == 3 and limb.chain.index(limb.top) < limb.chain.index(limb.middle)


def _sided(pairs: list[Pair], clip: Clip, places: np.ndarray, up: int) -> list[Pair]:
    """Each pair with its left limb first, and pairs on one joint from back to front."""
    across = np.array([places[:, pair.left.middle] - places[:, pair.right.middle] for pair in pairs])
    across += 4 * np.array([places[:, pair.left.top] - places[:, pair.right.top] for pair in pairs])
    legs = [pair for pair in pairs if pair.stands]
    first = pairs[0]
    if len(legs) > 1:
        forward = sum(places[:, a.top] - places[:, b.top] for a, b in zip(legs[-1].limbs, first.limbs))
    else:
        # Toes and knees point forwards.
        forward = sum(
            places[:, leg.chain[-1]] + places[:, leg.middle] - (3 * places[:, leg.end] + places[:, leg.top]) / 2
            for leg in first.limbs
        )
    sides = [names.side_of(clip.skeleton[limb.top].name) for limb in first.limbs]
    is_left = sides[0] == 0 if {*sides} == {0, 1} else (np.cross(np.eye(3)[up], forward) * across[0]).sum() >= 0
    left = across[0] if is_left else -across[0]
    pairs = [
        pair if (direction * left).sum() >= 0 else Pair(pair.right, pair.left, pair.stands)
        for pair, direction in zip(pairs, across)
    ]
    ahead = np.cross(left, np.eye(3)[up])
    return sorted(pairs, key=lambda pair: (not pair.stands, (places[:, pair.left.top] * ahead).sum()))

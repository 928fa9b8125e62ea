"""Which joint of one body follows which of another."""

import numpy as np

from mien.data.names import name_key
from mien.motion.hips import descendants
from mien.motion.retargeting.body import Body, Limb

Match = dict[int, int]
"""The source's joint for each of the target's that has one."""


def matched(source: Body, target: Body) -> Match:
    """Of bodies with the same pairs of limbs."""
    match = _along(source, target, source.spine, target.spine) | _along(source, target, source.neck, target.neck)
    if min(len(source.tail), len(target.tail)) > 2:
        match |= _along(source, target, source.tail, target.tail)
    for theirs, ours in zip(source.pairs, target.pairs):
        for given, our_limb in ((theirs.left, ours.left), (theirs.right, ours.right)):
            match |= _same_names(source, target, given.end, our_limb.end) | _limb(given, our_limb, ours.stands)
    skeleton = target.clip.skeleton
    return {joint: match[joint] for joint in sorted(match) if skeleton[joint].axes("rotation")}


def _along(source: Body, target: Body, theirs: list[int], ours: list[int]) -> Match:
    """Each joint takes the one that is as far along the other chain. A lone one takes the last."""
    theirs, ours = (
        [joint for joint in chain if body.clip.skeleton[joint].axes("rotation")]
        for body, chain in ((source, theirs), (target, ours))
    )
    places = np.linspace(len(theirs) - 1, 0, len(ours)).round().astype(int)[::-1]
    return {joint: theirs[place] for joint, place in zip(ours, places)} if theirs else {}


def _limb(theirs: Limb, ours: Limb, stands: bool) -> Match:
    stub, upper, lower, foot = _sections(theirs)
    our_sections = _sections(ours)
    match = dict(zip(our_sections[0][::-1], stub[:-2:-1]))
    for given, wanted in ((upper, our_sections[1]), (lower, our_sections[2])):
        match |= dict(zip(wanted, given if len(given) == len(wanted) else given[:1]))
    return match | dict(zip(our_sections[3], foot if stands else foot[:1]))


def _sections(limb: Limb) -> list[list[int]]:
    """Before the top joint; the two long bones; and the hand or foot."""
    return [part.tolist() for part in np.split(np.array(limb.chain), [limb.chain.index(joint) for joint in limb[1:]])]


def _same_names(source: Body, target: Body, theirs: int, ours: int) -> Match:
    """Fingers and toes are told apart only by their names, without any prefix such as "mixamorig:"."""
    named = [
        {name_key(body.clip.skeleton[j].name.rpartition(":")[2]): j for j in descendants(body.clip.skeleton, joint)[1:]}
        for body, joint in ((source, theirs), (target, ours))
    ]
    return {joint: named[0][name] for name, joint in named[1].items() if name and name in named[0]}

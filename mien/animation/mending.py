"""Gaps in motion, and between two takes. A long one is filled with movement, and its feet are planted."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.ndimage import distance_transform_edt, find_objects, label
from torch import Generator

from mien.animation.animator import Animator
from mien.animation.controls import label_weights
from mien.animation.requests import Made
from mien.data.windows import Corpus
from mien.motion import planting, routes
from mien.motion.contacts import contacts_across, treadmill
from mien.motion.routes import Route

# Seconds. A shorter gap is better bridged from its two sides.
LONG_GAP = 0.4
# Seconds around a gap that planting sees.
AROUND = 1.0


class Gap(NamedTuple):
    """A long gap in a `row` of a labelled corpus. With `rng` one draw is wanted, and otherwise a mean."""

    corpus: Corpus
    row: int
    frames: np.ndarray
    """(time, feature): the whole sequence, with its gaps roughly filled."""
    span: slice
    ends: Route | None
    """Where the figure is just before and after it."""
    travels: bool
    rng: np.random.Generator | None
    generator: Generator


def mend(
    animator: Animator,
    across: Callable[[Gap], Made | None],
    corpus: Corpus,
    row: int,
    frames: np.ndarray,
    rng: np.random.Generator | None,
    shortest: float,
) -> np.ndarray:
    """Improve `frames`, a sequence of the labelled corpus with its gaps smoothed over. With `rng`, by one draw.

    Gaps of at least `shortest` seconds are filled with the movement that `across` makes, if it makes any.
    """
    source = corpus.arrays[row]
    weights = label_weights(corpus, row)
    rig = animator.rig
    known = routes.known_route(source)
    missing = np.isnan(source)
    frames = np.array(frames)
    unplaced = missing[:, rig.channels(rig.carrier, "position")].any(1)
    generator = Generator().manual_seed(0 if rng is None else int(rng.integers(2**62)))
    for (gap,) in find_objects(label(unplaced)[0]):
        around = slice(max(0, gap.start - round(AROUND * animator.rate)), gap.stop + round(AROUND * animator.rate))
        inside = slice(gap.start - around.start, gap.stop - around.start)
        ends = known.take([gap.start - 1, gap.stop]) if known and gap.start and gap.stop < len(frames) else None
        blank = np.flatnonzero(missing[gap].mean(1) > 0.9) + gap.start
        travels = bool(animator.gait.velocity(weights[around]).any())
        made = None
        if len(blank) >= max(1, shortest * animator.rate):
            made = across(Gap(corpus, row, frames, slice(blank[0], blank[-1] + 1), ends, travels, rng, generator))
        if made:
            frames[blank] = np.where(missing[blank], made.frames[blank - blank[0]], frames[blank])
        part = frames[around]
        part[:] = np.where(missing[around], _arriving(animator, part, inside, ends), part)
        if made and len(animator.gait.joints) and not (travels and treadmill(rig, frames, animator.rate)):
            stretch = Stretch(missing[around], inside, blank[0] - around.start, ends, weights[around])
            part[:] = _planted(animator, part, stretch, made.standing, travels)
    route = routes.travelled(*routes.moves(rig, frames))
    if known:
        first = int(np.argmin(unplaced))
        turned = known.headings[first] - route.headings[first]
        places = known.places[first] + (route.places - route.places[first]) * np.exp(1j * turned)
        route = Route(places, route.headings + turned)
    return routes.placed(frames, route if known else None)


class Stretch(NamedTuple):
    """A gap and the frames around it."""

    missing: np.ndarray
    """(time, feature)"""
    gap: slice
    """Where the figure's place is unknown."""
    first_made: int
    ends: Route | None
    weights: np.ndarray


def _planted(
    animator: Animator, frames: np.ndarray, stretch: Stretch, guessed: np.ndarray | None, travels: bool
) -> np.ndarray:
    """`guessed` is the (time, leg, point) contacts of the made frames, if they came from real moments."""
    rig = animator.rig
    rate = animator.rate
    legs = animator.gait.legs
    missing, gap, first, ends, weights = stretch
    floors = np.tensordot(weights, animator.gait.floors, 1)
    feet = None
    moved = frames.copy()
    if guessed is not None:
        feet = animator.standing(frames, weights)
        made = slice(first, first + len(guessed))
        feet[made] = guessed
        feet = feet if travels else contacts_across(rig.clip(frames, rate).positions(), legs, feet, made)
    route, standing = planting.carried_by_feet(rig, frames, legs, floors, rate, feet)
    moved[gap] = routes.along(rig, frames, route)[gap]
    moved = np.where(missing, _arriving(animator, moved, gap, ends), frames)
    freedom = _ramp(missing.mean(1) > 0.9, rate)
    hold = planting.GUESSED
    if feet is not None and not travels:
        standing = feet
        freedom = np.ceil(freedom)
        hold = planting.IN_A_GAP
    return np.where(missing, planting.planted(rig, moved, legs, floors, standing, rate, freedom, hold), frames)


def _ramp(flags: np.ndarray, rate: float) -> np.ndarray:
    """0 outside the flagged frames, rising to 1 just inside."""
    return (distance_transform_edt(flags) / (0.1 * rate)).clip(0, 1) if not flags.all() else np.ones(len(flags))


def _arriving(animator: Animator, frames: np.ndarray, gap: slice, ends: Route | None) -> np.ndarray:
    """Steps and turns in the gap that lead from the frame before it to where the clip goes on."""
    if ends is None:
        return frames
    steps, turns = (part.copy() for part in routes.moves(animator.rig, frames))
    span = slice(gap.start - 1, gap.stop + 1)
    count = gap.stop - gap.start
    shares = np.sin(np.pi * np.arange(1, count + 1) / (count + 1))
    shares /= shares.sum()
    miss = np.diff(ends.headings)[0] - turns[span][1:].sum()
    turns[gap] += shares * np.angle(np.exp(1j * miss))
    route = routes.travelled(steps[span], turns[span], *ends.take(0))
    steps[gap] += shares * (ends.places[1] - route.places[-1]) * np.exp(-1j * route.headings[1:-1])
    return routes.with_moves(animator.rig, frames, steps, turns)

"""Gaps in motion. A long one is filled with steps: the free runs from its start that best meet its end."""

import copy

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.ndimage import distance_transform_edt, find_objects, label
from torch import Generator

from mien.animation import sampler
from mien.animation.animator import Animator
from mien.data.windows import Corpus
from mien.fitted import Fitted
from mien.motion import planting, routes
from mien.motion.routes import Route
from mien.prediction import generation
from mien.prediction.imputation import fill_gaps
from mien.prediction.scoring import with_likely_labels

# Seconds. A shorter gap is better bridged from its two sides.
LONG_GAP = 0.4
N_CHAINS, N_AVERAGED, MOST_CELLS = 200, 6, 20_000_000
PACES = np.linspace(0.8, 1.25, 19)
# Seconds after a gap that a run must match, in which a miss at its edge fades, and around it that planting sees.
MATCHED, FADING, AROUND = 0.3, 0.3, 1.0


def filled(fitted: Fitted, corpus: Corpus, rng: np.random.Generator | None = None) -> list[np.ndarray]:
    """The sequences without gaps, in the user's units. Those of a figure that travels are mended too."""
    corpus, found = with_likely_labels(fitted, corpus), []
    for row, (array, frames) in enumerate(zip(corpus.arrays, fill_gaps(fitted, corpus, rng))):
        if fitted.gait and np.isnan(array).any():
            found.append(mend(fitted, corpus, row, frames, rng))
        else:
            found.append(routes.placed(frames, routes.known_route(array)))
    return found


def mend(fitted: Fitted, corpus: Corpus, row: int, frames: np.ndarray, rng: np.random.Generator | None) -> np.ndarray:
    """Improve `frames`, a sequence of the labelled corpus with its gaps smoothed over. With `rng`, by one draw."""
    animator, source = Animator(fitted), corpus.arrays[row]
    rig, known, missing = animator.rig, routes.known_route(source), np.isnan(source)
    frames, unplaced = np.array(frames), missing[:, rig.channels(rig.carrier, "position")].any(1)
    generator = Generator().manual_seed(0 if rng is None else int(rng.integers(2**62)))
    for (gap,) in find_objects(label(unplaced)[0]):
        around = slice(max(0, gap.start - round(AROUND * animator.rate)), gap.stop + round(AROUND * animator.rate))
        inside = slice(gap.start - around.start, gap.stop - around.start)
        weights = sampler.label_weights(corpus, row)[around]
        ends = known.take([gap.start - 1, gap.stop]) if known and gap.start and gap.stop < len(frames) else None
        blank = np.flatnonzero(missing[gap].mean(1) > 0.9) + gap.start
        stepping = len(blank) >= LONG_GAP * animator.rate and fitted.sampler and animator.gait.velocity(weights).any()
        if stepping:
            run = _bridge(
                animator, fitted, corpus, row, frames, slice(blank[0], blank[-1] + 1), ends, generator, rng is None
            )
            frames[blank] = np.where(missing[blank], run[blank - blank[0]], frames[blank])
        part = frames[around]
        part[:] = np.where(missing[around], _arriving(animator, part, inside, ends), part)
        if stepping and len(animator.gait.joints):
            legs, floors = animator.gait.legs, np.tensordot(weights, animator.gait.floors, 1)
            route, standing = planting.carried_by_feet(rig, part, legs, floors, animator.rate)
            part[inside] = routes.along(rig, part, route)[inside]
            part[:] = np.where(missing[around], _arriving(animator, part, inside, ends), source[around])
            freedom = _ramp(missing[around].mean(1) > 0.9, animator.rate)
            part[:] = np.where(
                missing[around], planting.planted(rig, part, legs, floors, standing, animator.rate, freedom), part
            )
    route = routes.travelled(*routes.moves(rig, frames))
    if known:
        first = int(np.argmin(unplaced))
        turned = known.headings[first] - route.headings[first]
        route = Route(
            known.places[first] + (route.places - route.places[first]) * np.exp(1j * turned), route.headings + turned
        )
    return routes.placed(frames, route if known else None)


def _ramp(flags: np.ndarray, rate: float) -> np.ndarray:
    """0 outside the flagged frames, rising to 1 just inside."""
    return (distance_transform_edt(flags) / (0.1 * rate)).clip(0, 1) if not flags.all() else np.ones(len(flags))


def _arriving(animator: Animator, frames: np.ndarray, gap: slice, ends: Route | None) -> np.ndarray:
    """Steps and turns in the gap that lead from the frame before it to where the clip goes on."""
    if ends is None:
        return frames
    steps, turns = (part.copy() for part in routes.moves(animator.rig, frames))
    span, count = slice(gap.start - 1, gap.stop + 1), gap.stop - gap.start
    shares = np.sin(np.pi * np.arange(1, count + 1) / (count + 1))
    shares /= shares.sum()
    miss = np.diff(ends.headings)[0] - turns[span][1:].sum()
    turns[gap] += shares * np.angle(np.exp(1j * miss))
    route = routes.travelled(steps[span], turns[span], *ends.take(0))
    steps[gap] += shares * (ends.places[1] - route.places[-1]) * np.exp(-1j * route.headings[1:-1])
    return routes.with_moves(animator.rig, frames, steps, turns)


def _bridge(
    animator: Animator,
    fitted: Fitted,
    corpus: Corpus,
    row: int,
    frames: np.ndarray,
    gap: slice,
    ends: Route | None,
    generator: Generator,
    averaged: bool,
) -> np.ndarray:
    """(gap, feature) frames."""
    assert fitted.sampler
    rig, rate, schema, count = animator.rig, animator.rate, fitted.schema, gap.stop - gap.start
    after = np.asarray(corpus.arrays[row][gap.stop : gap.stop + round(MATCHED * rate)])
    n_steps = int((count + len(after)) * PACES.max()) + 3
    steps, turns = routes.moves(rig, np.asarray(corpus.arrays[row]))
    near = np.r_[max(0, gap.start - round(rate)) : gap.start, gap.stop : min(len(frames), gap.stop + round(rate))]
    near = near[~np.isnan(steps[near] + turns[near])]
    weights = sampler.label_weights(corpus, row)[np.minimum(gap.start + np.arange(n_steps), len(frames) - 1)]
    speed = abs(steps[near].mean()) if len(near) else np.abs(animator.gait.velocity(weights[0]))
    turn = np.angle(np.exp(1j * np.diff(ends.headings)[0])) / count if ends else 0.0
    own = copy.copy(corpus)
    steady = routes.with_moves(
        rig,
        frames,
        *(
            np.where(np.isnan(part), usual, part)
            for part, usual in (
                (steps, speed * np.exp(1j * np.angle(animator.gait.velocity(weights[0])))),
                (turns, turn),
            )
        ),
    )
    own.arrays = [steady if index == row else array for index, array in enumerate(corpus.arrays)]
    own = sampler.with_controls(fitted, own.cut(corpus.whole()[row : row + 1]))
    given = own.covariates[0][np.minimum(gap.start + np.arange(n_steps), gap.stop - 1)]
    side = generation.side_of(fitted.sampler.pair.model, weights[:, : len(schema.classes)], given)
    side = side.expand(int(np.clip(MOST_CELLS // (n_steps * frames.shape[1]), 2, N_CHAINS)), -1, -1)
    if gap.start:
        runs = sampler.onward(fitted.sampler, own, (0, gap.start), side, 0.0, generator)
    else:
        runs = generation.frames_from_scratch(fitted.sampler, side, 0.0, generator)
    spline, times = CubicSpline(np.arange(1, n_steps + 1), runs, 1), np.arange(1, count + len(after) + 1)
    costs = np.array([np.nansum((spline(pace * times[count:]) - schema.encode(after)) ** 2, (1, 2)) for pace in PACES])
    costs = (costs + 1e-9) * (1 + 5 * (PACES[:, None] - 1) ** 2)
    chains = np.argsort(costs.min(0))[:N_AVERAGED]
    found = np.array([CubicSpline(spline.x, runs[chain])(PACES[costs[:, chain].argmin()] * times) for chain in chains])
    # Runs that took another number of steps would average to a glide.
    apart = ((found - found[0]) ** 2).mean((1, 2))
    alike = (apart < 0.5 * found[0].var(0).mean()) if averaged else np.arange(len(found)) == 0
    run = planting.steadied(schema.decode(found[alike | (apart == 0)].mean(0)), rate)
    return _meeting(run, frames, gap, rate)


def _meeting(run: np.ndarray, frames: np.ndarray, gap: slice, rate: float) -> np.ndarray:
    """The run's first frames, shifted near each end to meet the real frames there."""
    count = gap.stop - gap.start
    share = (np.arange(1, count + 1) / (count + 1))[:, None]
    filled = run[:count].copy()
    if gap.start:
        miss = frames[gap.start - 1] + (frames[gap.start - 1] - frames[max(0, gap.start - 2)]) - run[0]
        filled += miss * (1 - share) * np.exp(-np.arange(count)[:, None] / (FADING * rate))
    if len(run) > count:
        filled += (frames[gap.stop] - run[count]) * share * np.exp(-np.arange(count)[::-1, None] / (FADING * rate))
    return filled

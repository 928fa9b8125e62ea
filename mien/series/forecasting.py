"""Forecasts: draws of what follows a frame, under the labels that its past suggests."""

from collections.abc import Iterable, Iterator

import numpy as np
import torch
from torch import Generator, Tensor

from mien.core import generation
from mien.core.generation import Origin
from mien.core.network import Network
from mien.core.past import Past
from mien.data.transforms import shapes_of

PIECE_CELLS = 2**23


def forecasts(
    network: Network,
    pasts: Iterable[tuple[Past, int]],
    covariates: Iterable[np.ndarray],
    n_draws: int,
    rng: np.random.Generator,
    generator: Generator,
    noises: Iterator[tuple[np.ndarray, np.random.Generator]] | None = None,
) -> Iterator[np.ndarray]:
    """For each of `pasts_at`, under its encoded (step, n) covariates: (draw, step, channel) in the user's units.

    Chains run in pieces of bounded size, which may serve many pasts. `noises` has what `JointNoise` gives for each.
    """
    shape, model = network.pair.shape, network.pair.model
    waiting: list[tuple[Origin, Tensor]] = []
    given: list[np.ndarray] = []
    draws = np.empty(0)
    n_drawn = 0

    def run_waiting() -> Iterator[np.ndarray]:
        nonlocal draws, n_drawn
        origin = Origin.joined([origin for origin, _ in waiting])
        sides = [side for _, side in waiting]
        noise = model.emission.tensor(np.concatenate(given)) if given else None
        values = generation.run_on(network, origin, torch.cat(sides), 1.0, generator, True, noise)
        waiting.clear()
        given.clear()
        for part in np.split(values, np.cumsum([len(side) for side in sides])[:-1]):
            draws = draws if n_drawn else np.empty((n_draws, *part.shape[1:]))
            draws[n_drawn : n_drawn + len(part)] = part
            n_drawn = (n_drawn + len(part)) % n_draws
            if not n_drawn:
                yield draws

    for (past, label), known in zip(pasts, covariates):
        own_noise, own_rng = next(noises) if noises else (None, rng)
        step_cells = shape.n_channels + shape.n_side + (shape.n_units if noises else 0)
        cells = len(known) * step_cells + shape.order * (shape.n_units + shape.n_channels)
        cells += sum(map(np.prod, shapes_of(past.reader.before.states)))
        if shape.n_cues:
            cells += 200 * shape.n_channels
        most = max(2, int(PIECE_CELLS // cells) // 2 * 2)
        for first in range(0, n_draws, most):
            origin, classes = past.origin(min(most, n_draws - first), own_rng)
            classes = classes if label < 0 else np.full(len(classes), label)
            weights = classes[:, None, None] == np.arange(shape.n_classes)
            is_full = sum(len(side) for _, side in waiting) + len(classes) > most
            if waiting and (is_full or shapes_of(waiting[0][0].states) != shapes_of(origin.states)):
                yield from run_waiting()
            waiting.append((origin, generation.side_of(model, weights, known)))
            if own_noise is not None:
                given.append(own_noise[first : first + most])
    if waiting:
        yield from run_waiting()

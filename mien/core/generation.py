"""Free runs: the network's frames, taken back through the transforms."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Generator, Tensor

from mien.core.network import Network
from mien.data.transforms import States, repeated
from ppl_models import TSBN, generate
from ppl_models.batch import Frames
from ppl_models.context import Follower
from ppl_models.layers import CENTRE, pushed
from ppl_models.sampling import Past

TAIL = 64
UNDAMPED_STEPS = 16


class Origin(NamedTuple):
    """Where chains start."""

    history: Past
    states: States

    @classmethod
    def joined(cls, origins: list["Origin"]) -> "Origin":
        frames = torch.cat([origin.history.frames for origin in origins])
        layers = tuple(map(torch.cat, zip(*(origin.history.layers for origin in origins))))
        return cls(Past(frames, layers), repeated([origin.states for origin in origins], 1))


def side_of(model: TSBN, weights: np.ndarray, covariates: np.ndarray) -> Tensor:
    """(..., n_side) from label weights and covariates whose leading shapes broadcast."""
    parts = [np.ones(1), weights, covariates]
    leading = np.broadcast_shapes(*(part.shape[:-1] for part in parts))
    return model.emission.tensor(np.concatenate([np.broadcast_to(p, (*leading, p.shape[-1])) for p in parts], -1))


def frames_from_scratch(network: Network, side: Tensor, temperature: float, generator: Generator) -> np.ndarray:
    """The network's (chain, time, channel) frames. Real-valued chains first run unseen, to leave the mean pose."""
    model = network.pair.model
    skipped = model.emission.burn_in
    side = torch.cat([side[:, :1].expand(-1, skipped, -1), side], 1)
    frames = generate(model, side, temperature=temperature, damping=network.tuning.damping, generator=generator)
    return frames[:, skipped:].numpy(force=True)


def run_on(
    network: Network,
    origin: Origin,
    side: Tensor,
    temperature: float,
    generator: Generator,
    mirrored: bool = False,
    noise: Tensor | None = None,
) -> np.ndarray:
    """(chain, time, channel) values in the user's units. `mirrored` chains are forecasts."""
    transforms = network.schema.transforms
    covariates = covariates_in(network, side)
    undone: list[np.ndarray] = []
    follower = transforms.last.follower(origin.states[-1], undone)
    frames = frames_after(network, origin.history, side, temperature, generator, mirrored, follower, noise)
    if undone:
        return transforms.leading.inverse(np.concatenate(undone, 1), covariates, origin.states[:-1])[0]
    return transforms.inverse(frames, covariates, origin.states)[0]


def frames_after(
    network: Network,
    history: Past,
    side: Tensor,
    temperature: float,
    generator: Generator,
    mirrored: bool = False,
    follower: Follower | None = None,
    noise: Tensor | None = None,
) -> np.ndarray:
    """The same as the network's frames."""
    model, widening = network.tuning.after_a_past(network.pair.model, mirrored)
    frames = generate(
        model,
        side,
        history,
        temperature=temperature * widening,
        damping=network.tuning.damping,
        grace=UNDAMPED_STEPS,
        generator=generator,
        mirrored=mirrored,
        follower=follower,
        noise=noise,
    )
    return frames.numpy(force=True)


def covariates_in(network: Network, side: Tensor) -> np.ndarray:
    """The encoded (..., n) covariates among (..., n_side) side information."""
    return side[..., 1 + network.pair.shape.n_classes :].numpy(force=True)


def history_after(model: TSBN, frames: Frames, hidden: Tensor, is_first: bool) -> Past:
    """Where chains stand after one sequence's `frames`, and their (chain, time, unit) `hidden` states."""
    shape = model.shape
    last = model.emission.remembered(frames)[:, -1]
    recent = torch.nn.functional.pad(hidden - CENTRE, (0, 0, shape.order, 0))[:, -shape.order :]
    repeats = is_first and shape.is_real and not shape.clipped
    history = last.repeat(1, shape.order) if repeats else pushed(frames.history[:, -1], last)
    return Past(history.expand(len(hidden), -1), tuple(part.flatten(1) for part in recent.split(shape.n_hidden, -1)))


def draw_labels(chances: np.ndarray, n_draws: int, rng: np.random.Generator) -> np.ndarray:
    """One-hot (draw, 1, class) labels."""
    return rng.multinomial(1, chances / chances.sum(), (n_draws, 1)) if len(chances) else np.zeros((n_draws, 1, 0))

"""Ancestral sampling: the model running free on its own output."""

from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Generator, Tensor

from ppl_models.compiled_sampling import CompiledChains
from ppl_models.context import Follower
from ppl_models.layers import pushed
from ppl_models.network import TSBN
from ppl_models.site import uniform

NOISE_CELLS = 2**20


class Past(NamedTuple):
    """Where chains stand: flat (chain, order * width) histories, oldest first, centred."""

    frames: Tensor
    layers: tuple[Tensor, ...]

    @classmethod
    def blank(cls, model: TSBN, n_chains: int) -> "Past":
        shape, like = model.shape, model.label_log_prior
        pasts = [like.new_zeros(n_chains, shape.order * size) for size in (shape.n_channels, *shape.n_hidden)]
        return cls(pasts[0], tuple(pasts[1:]))


@torch.no_grad()
def generate(
    model: TSBN,
    side: Tensor,
    past: Past | None = None,
    *,
    temperature: float = 1.0,
    damping: float = 1.0,
    grace: int = 0,
    generator: Generator | None = None,
    compiled: bool = True,
    mirrored: bool = False,
    follower: Follower | None = None,
    noise: Tensor | None = None,
) -> Tensor:
    """Draw (chain, time, channel) frames under (chain, time, n_side) side information.

    Args:
        model: The generative model.
        side: From `model.side`, expanded to the chains and frames wanted.
        past: Where the chains stand. Without it they start blank.
        temperature: Scales the emission's noise.
        damping: The emission weighs the frame k steps back by damping^k, which multiplies the roots
            of its autoregression by that factor.
        grace: This many first frames are not damped.
        generator: The source of noise. Without it, torch's global one.
        compiled: False runs the plain torch loop.
        mirrored: Each second chain gets the opposite noise of the one before, which steadies their mean.
        follower: For a model with a context, what keeps the chains' cues up to date.
        noise: Uniform (chain, time, unit + channel) numbers to use in place of the generator's.

    Returns:
        (chain, time, channel) frames on the network's scale.
    """
    shape = model.shape
    n_chains, n_frames, _ = side.shape
    past = Past.blank(model, n_chains) if past is None else past
    chains = start_chains(model, past, temperature, compiled, follower)
    fade = fading(model, damping)
    width = shape.n_units + shape.n_channels
    step = max(1, NOISE_CELLS // (n_chains * width))
    values = side.new_empty(n_chains, n_frames, shape.n_channels)
    for start, stop in pairwise(sorted({*range(0, n_frames, step), min(grace, n_frames), n_frames})):
        numbers = uniform((n_chains, stop - start, width), side, generator) if noise is None else noise[:, start:stop]
        if mirrored and noise is None:
            numbers[1::2] = (1 - numbers[:-1:2]).clamp(max=1 - 2**-24)
        factors = fade if start >= grace else torch.ones_like(fade)
        values[:, start:stop] = chains.advance(side[:, start:stop], numbers.contiguous(), factors)
    return values


def start_chains(
    model: TSBN, past: Past, temperature: float, compiled: bool = True, follower: Follower | None = None
) -> "CompiledChains | PlainChains":
    pasts = [past.frames, *past.layers]
    if compiled and not follower and past.frames.device.type == "cpu" and model.emission.compiled():
        return CompiledChains(model, pasts, temperature)
    return PlainChains(model, pasts, temperature, follower)


def fading(model: TSBN, damping: float) -> Tensor:
    """(order * channel,) factors on a flat history."""
    lags = torch.arange(model.shape.order, 0, -1, dtype=torch.float64)
    return (damping**lags).repeat_interleave(model.shape.n_channels).to(model.label_log_prior)


class PlainChains:
    """A torch loop over frames: any emission, any device, and the compiled sampler's reference."""

    def __init__(self, model: TSBN, pasts: list[Tensor], temperature: float, follower: Follower | None = None) -> None:
        self.model, self.temperature, self.follower = model, temperature, follower
        self.restart(pasts)

    def restart(self, pasts: list[Tensor]) -> None:
        self.pasts = [past.unsqueeze(1) for past in pasts]

    def advance(self, side: Tensor, noise: Tensor, fade: Tensor) -> Tensor:
        emission, n_units = self.model.emission, self.model.shape.n_units
        steps = []
        for now, numbers in zip(side.split(1, 1), noise.split(1, 1)):
            frames = emission.following(self.pasts[0] * fade)
            if self.follower:
                frames = self.model.in_context(replace(frames, cues=emission.tensor(self.follower.cues)), now)
            drawn = self.model.prior.draw_given(self.pasts, now, numbers[..., :n_units], context=frames.context)
            units = torch.cat([drawn[0], self.pasts[1]], -1) if self.model.shape.past.of_rest else drawn[0]
            steps.append(emission.draw(units, frames, now, numbers[..., n_units:], self.temperature))
            if self.follower:
                self.follower.take(steps[-1].numpy(force=True))
            self.pasts = [pushed(*pair) for pair in zip(self.pasts, [emission.features(steps[-1]), *drawn])]
        return torch.cat(steps, 1)

"""Ancestral sampling: the model running free on its own output."""

from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Generator, Tensor

from ppl_models.compiled_sampling import CompiledChains
from ppl_models.emissions import RealEmission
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
    linear: bool = False,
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
        linear: For real values, run only the linear prediction and its noise, without the network.

    Returns:
        (chain, time, channel) frames on the network's scale.
    """
    shape = model.shape
    n_chains, n_frames, _ = side.shape
    past = Past.blank(model, n_chains) if past is None else past
    chains = LinearChains(model, past, temperature) if linear else start_chains(model, past, temperature, compiled)
    fade, width = fading(model, damping), shape.n_units * (not linear) + shape.n_channels
    step = max(1, NOISE_CELLS // (n_chains * width))
    values = side.new_empty(n_chains, n_frames, shape.n_channels)
    for start, stop in pairwise(sorted({*range(0, n_frames, step), min(grace, n_frames), n_frames})):
        noise = uniform((n_chains, stop - start, width), side, generator)
        if mirrored:
            noise[1::2] = (1 - noise[:-1:2]).clamp(max=1 - 2**-24)
        values[:, start:stop] = chains.advance(
            side[:, start:stop], noise, fade if start >= grace else torch.ones_like(fade)
        )
    return values


def start_chains(model: TSBN, past: Past, temperature: float, compiled: bool = True) -> "CompiledChains | PlainChains":
    fast = compiled and past.frames.device.type == "cpu" and model.emission.compiled()
    return (CompiledChains if fast else PlainChains)(model, [past.frames, *past.layers], temperature)


def fading(model: TSBN, damping: float) -> Tensor:
    """(order * channel,) factors on a flat history."""
    lags = torch.arange(model.shape.order, 0, -1, dtype=torch.float64)
    return (damping**lags).repeat_interleave(model.shape.n_channels).to(model.label_log_prior)


class LinearChains:
    def __init__(self, model: TSBN, past: Past, temperature: float) -> None:
        assert isinstance(model.emission, RealEmission)
        self.emission, self.history, self.temperature = model.emission, past.frames, temperature

    def advance(self, side: Tensor, noise: Tensor, fade: Tensor) -> Tensor:
        steps, self.history = [], self.history.expand(len(noise), -1)
        for errors in (self.temperature * self.emission.standard_noise(noise)).unbind(1):
            steps.append(self.emission.to_values(errors, self.emission.following(self.history * fade)))
            self.history = pushed(self.history, steps[-1])
        return torch.stack(steps, 1)


class PlainChains:
    """A torch loop over frames: any emission, any device, and the compiled sampler's reference."""

    def __init__(self, model: TSBN, pasts: list[Tensor], temperature: float) -> None:
        self.model, self.temperature = model, temperature
        self.restart(pasts)

    def restart(self, pasts: list[Tensor]) -> None:
        self.pasts = [past.unsqueeze(1) for past in pasts]

    def advance(self, side: Tensor, noise: Tensor, fade: Tensor) -> Tensor:
        emission, n_units = self.model.emission, self.model.shape.n_units
        steps = []
        for now, numbers in zip(side.split(1, 1), noise.split(1, 1)):
            drawn = self.model.prior.draw_given(self.pasts, now, numbers[..., :n_units])
            frames = emission.following(self.pasts[0] * fade)
            steps.append(emission.draw(drawn[0], frames, now, numbers[..., n_units:], self.temperature))
            self.pasts = [pushed(*pair) for pair in zip(self.pasts, [emission.features(steps[-1]), *drawn])]
        return torch.cat(steps, 1)

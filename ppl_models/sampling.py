"""Ancestral sampling: the model running free on its own output."""

from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Generator, Tensor

from ppl_models.compiled_sampling import CompiledChains
from ppl_models.emissions import Bernoulli, Gaussian
from ppl_models.layers import pushed
from ppl_models.network import TSBN, uniform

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
) -> Tensor:
    """Draw (chain, time, channel) frames under (chain, time, n_side) side information.

    `temperature` scales the emission's noise. `damping` weighs the frame k steps back by damping^k
    in the emission, which multiplies the roots of its autoregression by that factor. The first
    `grace` frames are not damped.
    """
    shape = model.shape
    n_chains, n_frames, _ = side.shape
    past = Past.blank(model, n_chains) if past is None else past
    fade = (
        (damping ** torch.arange(shape.order, 0, -1, dtype=torch.float64)).repeat_interleave(shape.n_channels).to(side)
    )
    fast = compiled and side.device.type == "cpu" and type(model.emission) in (Gaussian, Bernoulli)
    chains = (CompiledChains if fast else PlainChains)(model, [past.frames, *past.layers], temperature)
    width = shape.n_units + shape.n_channels
    step = max(1, NOISE_CELLS // (n_chains * width))
    values = side.new_empty(n_chains, n_frames, shape.n_channels)
    for start, stop in pairwise(sorted({*range(0, n_frames, step), min(grace, n_frames), n_frames})):
        noise = uniform((n_chains, stop - start, width), side, generator)
        values[:, start:stop] = chains.advance(
            side[:, start:stop], noise, fade if start >= grace else torch.ones_like(fade)
        )
    return values


class PlainChains:
    """A torch loop over frames: any emission, any device, and the compiled sampler's reference."""

    def __init__(self, model: TSBN, pasts: list[Tensor], temperature: float) -> None:
        self.model, self.temperature = model, temperature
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

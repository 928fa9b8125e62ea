"""Ancestral sampling as one compiled loop, for real and binary frames on the CPU.

Each chain keeps one state vector with a window of order + 1 frames for the values and for each
layer, then the damped history. The model is a list of links. Each reads a slice of that vector
and adds to the logits of one level: a layer, top first, and last the emission.
"""

import numpy as np
import torch
from torch import Tensor

from coding.jit import kernel
from ppl_models.emissions import RealEmission
from ppl_models.emissions.base import Compiled
from ppl_models.emissions.real import LOG_VARIANCE_BOUND
from ppl_models.layers import CENTRE
from ppl_models.network import TSBN
from ppl_models.packed import add_link, add_product, add_rows, flat, pack
from ppl_models.weights import Affine

LINK = np.dtype(
    [(name, np.int64) for name in ("level", "target", "source", "start", "stop", "n_in", "n_out", "n_factors")]
)
"""`target` is a place in the logits, `source` in the state (-1 for a bias), `start` and `stop` in the weights."""


class CompiledChains:
    """Chains that go on from `pasts`: flat (chain, order * width) histories of the frames and of each layer."""

    def __init__(self, model: TSBN, pasts: list[Tensor], temperature: float) -> None:
        shape, emission = model.shape, model.emission
        self.model = model
        self.temperature = temperature
        self.emission = emission.compiled()
        self.sizes = np.array([shape.n_channels, *shape.n_hidden])
        self.windows = np.concatenate([[0], np.cumsum((shape.order + 1) * self.sizes)])
        self.restart(pasts)
        newest = self.windows[1:] - self.sizes
        stages = []
        for level in range(len(shape.n_hidden), 0, -1):
            sources = {"own_past": self.windows[level], "below_past": self.windows[level - 1]}
            above = newest[min(level + 1, len(newest) - 1)]
            stages.append((model.prior.layers[level - 1], level, 0, sources | {"above": above}))
        sources = {"units": newest[1], "history": self.windows[-1]}
        stages.append((emission.location, 0, 0, sources))
        if isinstance(emission, RealEmission):
            stages.append((emission.log_variance, 0, shape.n_channels, sources))
        self.weights, self.links = _packed(stages)

    def restart(self, pasts: list[Tensor]) -> None:
        blanks = [past.new_zeros(len(past), size) for past, size in zip(pasts, self.sizes)]
        self.state = torch.cat([part for pair in zip(pasts, blanks) for part in pair] + [pasts[0]], 1).numpy()

    @property
    def pasts(self) -> list[Tensor]:
        ends = self.windows[1:] - self.sizes
        return [torch.tensor(self.state[:, None, start:end]) for start, end in zip(self.windows, ends)]

    def advance(self, side: Tensor, noise: Tensor, fade: Tensor) -> Tensor:
        """(chain, time, channel) frames from uniform (chain, time, unit + channel) noise."""
        hidden, visible = noise.split([self.model.shape.n_units, self.model.shape.n_channels], -1)
        values = self.temperature * self.model.emission.standard_noise(visible).contiguous()
        _run(
            self.weights, self.links, self.sizes, self.windows, fade.numpy(), self.emission,
            self.state, side.contiguous().numpy(), hidden.logit().contiguous().numpy(), values.numpy(),
        )  # fmt: skip
        return values


def _packed(stages: list[tuple[Affine, int, int, dict[str, int]]]) -> tuple[np.ndarray, np.ndarray]:
    """All weights in one row, and a `LINK` for each bias and link."""
    parts, links, start = [], [], 0
    for affine, level, target, sources in stages:
        entries = [(flat(affine.bias), (0, affine.bias.shape[1], 0), -1)]
        for weights, sizes, source in entries + [(*pack(link), sources[name]) for name, link in affine.links.items()]:
            parts.append(weights)
            links.append((level, target, source, start, start + len(weights), *sizes))
            start += len(weights)
    return np.concatenate(parts), np.array(links, LINK)


@kernel
def _run(
    weights: np.ndarray,
    links: np.ndarray,
    sizes: np.ndarray,
    windows: np.ndarray,
    fade: np.ndarray,
    emission: Compiled,
    states: np.ndarray,
    sides: np.ndarray,
    thresholds: np.ndarray,
    values: np.ndarray,
) -> None:
    """Advance `states`. `values` comes in as the emission's noise and goes out as frames."""
    logits = np.empty(max(2 * sizes[0], sizes.max()), states.dtype)
    scratch = np.empty(2 * links["n_factors"].max(), states.dtype)
    for chain in range(len(states)):
        state = states[chain]
        damped = state[windows[-1] :]
        for t in range(values.shape[1]):
            side = sides[chain, t]
            first_unit = thresholds.shape[2]
            for i in range(len(fade)):
                damped[i] = fade[i] * state[i]
            for level in range(len(sizes) - 1, -1, -1):
                logits[:] = 0
                for link in links:
                    if link.level == level:
                        link_weights = weights[link.start : link.stop]
                        out = logits[link.target : link.target + link.n_out]
                        if link.source < 0:
                            add_rows(link_weights, side, out)
                        else:
                            inputs = state[link.source : link.source + link.n_in]
                            add_link(link_weights, inputs, side, scratch[: 2 * link.n_factors], out)
                now = state[windows[level + 1] - sizes[level] : windows[level + 1]]
                if level:
                    first_unit -= len(now)
                    limits = thresholds[chain, t, first_unit:]
                    for j in range(len(now)):
                        now[j] = 1 - CENTRE if logits[j] > limits[j] else -CENTRE
                elif len(emission.scale):
                    _real_frame(logits, damped, emission, side[0], values[chain, t], now)
                else:
                    _binary_frame(logits, emission.centre, emission.coupling, values[chain, t], now)
            for level in range(len(sizes)):
                older = state[windows[level] : windows[level + 1] - sizes[level]]
                newer = state[windows[level] + sizes[level] : windows[level + 1]]
                for i in range(len(older)):
                    older[i] = newer[i]


@kernel
def _real_frame(
    logits: np.ndarray,
    history: np.ndarray,
    emission: Compiled,
    one: float,
    frame: np.ndarray,
    now: np.ndarray,
) -> None:
    intercept, linear, scale, colouring, limit = emission
    width = len(frame)
    errors = logits[:width]
    spare = logits[width : 2 * width]
    for m in range(width):
        bounded = 1 - 2 / (1 + np.exp(2 * spare[m] / LOG_VARIANCE_BOUND))
        frame[m] *= np.exp(0.5 * LOG_VARIANCE_BOUND * bounded)
    spare[:] = 0
    if len(colouring):
        add_product(colouring, frame, one, errors)
        add_product(colouring[width * width :], errors, one, spare)
    for m in range(width):
        now[m] = intercept[m] + scale[m] * (spare[m] if len(colouring) else errors[m] + frame[m])
    if len(linear):
        add_product(linear, history, one, now)
    for m in range(width):
        frame[m] = now[m]
        now[m] = min(max(now[m], -limit), limit)


@kernel
def _binary_frame(
    logits: np.ndarray, centre: np.ndarray, coupling: np.ndarray, frame: np.ndarray, now: np.ndarray
) -> None:
    width = len(frame)
    for m in range(width):
        frame[m] = 1 if logits[m] > frame[m] else 0
        now[m] = frame[m] - centre[m]
        if len(coupling):
            add_rows(coupling[m * width :], now[m : m + 1], logits[:width])

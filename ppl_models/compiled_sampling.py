"""Ancestral sampling as one compiled loop, for Gaussian and binary frames on the CPU.

Each chain keeps one state vector with a window of order + 1 frames for the values and for each
layer, then the damped history. The model is a list of links. Each reads a slice of that vector
and adds to the logits of one stage: a layer, top first, and last the emission.
"""

import numpy as np
import torch
from torch import Tensor

from ppl_models.emissions import Bernoulli, Gaussian
from ppl_models.emissions.gaussian import LOG_VARIANCE_BOUND
from ppl_models.jit import kernel
from ppl_models.layers import CENTRE
from ppl_models.network import TSBN
from ppl_models.packed import add_link, add_product, add_rows, flat, pack
from ppl_models.weights import Affine


class CompiledChains:
    def __init__(self, model: TSBN, pasts: list[Tensor], temperature: float) -> None:
        shape, emission = model.shape, model.emission
        self.model, self.temperature = model, temperature
        self.sizes = np.array([shape.n_channels, *shape.n_hidden])
        self.windows = np.concatenate([[0], np.cumsum((shape.order + 1) * self.sizes)])
        blanks = [past.new_zeros(len(past), size) for past, size in zip(pasts, self.sizes)]
        self.state = torch.cat([part for pair in zip(pasts, blanks) for part in pair] + [pasts[0]], 1).numpy()
        self.parts: list[np.ndarray] = []
        self.links: list[tuple[int, ...]] = []
        newest = self.windows[1:] - self.sizes
        for level in range(len(shape.n_hidden), 0, -1):
            sources = {"own_past": self.windows[level], "below_past": self.windows[level - 1]}
            self._add(
                model.prior.layers[level - 1], level, 0, sources | {"above": newest[min(level + 1, len(newest) - 1)]}
            )
        sources = {"units": newest[1], "history": self.windows[-1]}
        self._add(emission.location, 0, 0, sources)
        empty = flat(pasts[0][:0])
        if isinstance(emission, Gaussian):
            self._add(emission.log_variance, 0, shape.n_channels, sources)
            dynamics = emission.dynamics
            whitening, mixing = emission.matrices()
            colouring = flat(torch.linalg.inv(mixing), torch.linalg.inv(whitening)) if shape.coupled else empty
            linear = flat(dynamics.coefficients.T) if dynamics.coefficients.any() else empty
            self.constants = (linear, flat(dynamics.intercept), flat(dynamics.scale[-1]), colouring)
        else:
            assert isinstance(emission, Bernoulli)
            coupling = empty if emission.coupling is None else flat(emission.coupling.tril(-1).T)
            self.constants = (empty, flat(emission.centre), empty, coupling)
        self.weights = np.concatenate(self.parts)

    def _add(self, affine: Affine, level: int, target: int, sources: dict[str, int]) -> None:
        """List an Affine's bias (with no source) and its links."""
        entries = [(flat(affine.bias), (0, affine.bias.shape[1], 0), -1)]
        entries += [(*pack(link), sources[name]) for name, link in affine.links.items()]
        for weights, sizes, source in entries:
            start = sum(map(len, self.parts))
            self.parts.append(weights)
            self.links.append((level, target, source, start, start + len(weights), *sizes))

    def advance(self, side: Tensor, noise: Tensor, fade: Tensor) -> Tensor:
        hidden, visible = noise.split([self.model.shape.n_units, self.model.shape.n_channels], -1)
        gaussian = isinstance(self.model.emission, Gaussian)
        values = self.temperature * (torch.special.ndtri(visible) if gaussian else visible.logit()).contiguous()
        _run(
            self.weights, np.array(self.links), self.sizes, self.windows, flat(fade), self.constants,
            self.state, side.contiguous().numpy(), hidden.logit().contiguous().numpy(), values.numpy(),
        )  # fmt: skip
        return values


@kernel
def _run(
    weights: np.ndarray,
    links: np.ndarray,
    sizes: np.ndarray,
    windows: np.ndarray,
    fade: np.ndarray,
    constants: tuple[np.ndarray, ...],
    states: np.ndarray,
    sides: np.ndarray,
    thresholds: np.ndarray,
    values: np.ndarray,
) -> None:
    """Advance `states`. `values` comes in as the emission's noise and goes out as frames."""
    logits = np.empty(max(2 * sizes[0], sizes.max()), states.dtype)
    scratch = np.empty(2 * links[:, 7].max(), states.dtype)
    for chain in range(len(states)):
        state = states[chain]
        damped = state[windows[-1] :]
        for t in range(values.shape[1]):
            side, first_unit = sides[chain, t], thresholds.shape[2]
            for i in range(len(fade)):
                damped[i] = fade[i] * state[i]
            for level in range(len(sizes) - 1, -1, -1):
                logits[:] = 0
                for k in range(len(links)):
                    if links[k, 0] == level:
                        target, source, n_in = links[k, 1], links[k, 2], links[k, 5]
                        link, out = weights[links[k, 3] : links[k, 4]], logits[target : target + links[k, 6]]
                        if source < 0:
                            add_rows(link, side, out)
                        else:
                            add_link(link, state[source : source + n_in], side, scratch[: 2 * links[k, 7]], out)
                now = state[windows[level + 1] - sizes[level] : windows[level + 1]]
                if level:
                    first_unit -= len(now)
                    limits = thresholds[chain, t, first_unit:]
                    for j in range(len(now)):
                        now[j] = 1 - CENTRE if logits[j] > limits[j] else -CENTRE
                elif len(constants[2]):
                    _gaussian_frame(logits, damped, constants, side[0], values[chain, t], now)
                else:
                    _binary_frame(logits, constants[1], constants[3], values[chain, t], now)
            for level in range(len(sizes)):
                older = state[windows[level] : windows[level + 1] - sizes[level]]
                newer = state[windows[level] + sizes[level] : windows[level + 1]]
                for i in range(len(older)):
                    older[i] = newer[i]


@kernel
def _gaussian_frame(
    logits: np.ndarray,
    history: np.ndarray,
    constants: tuple[np.ndarray, ...],
    one: float,
    frame: np.ndarray,
    now: np.ndarray,
) -> None:
    linear, intercept, scale, colouring = constants
    width = len(frame)
    errors, spare = logits[:width], logits[width : 2 * width]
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

"""Piano rolls: one small network, shared by all keys, gives each key's chance."""

import numpy as np
import torch
from torch import Generator, Tensor
from torch.nn import functional

from coding.jit import kernel
from ppl_models.architecture import Architecture
from ppl_models.batch import Frames
from ppl_models.emissions.bernoulli import Bernoulli
from ppl_models.weights import Affine, DenseLinear, normal_parameter

WIDTH = 64
# Three octaves hold the rest of a chord, and two either way hold any leap of a voice.
KEYS_BELOW, REACH, NEAR_FRAMES = 36, 24, 3
COUNTED_NOTES = 4.0


class Keyboard(Bernoulli, name="keyboard"):
    """Keys from low to high, each Bernoulli given those below it.

    A key's logit is its own bias and weights on the units, plus a network of two layers that all
    keys share. That reads the 36 keys below in this frame and their number, 24 keys either way in
    the last three frames, a vector for the key, and a dense map of the history, units and side.
    So a chord or a step learned in one key is known in all.

    Args:
        shape: The model's sizes.
        generator: Draws the first weights.
    """

    can_couple, dropout, usual_order = False, 0.7, 8
    wide_parameters = ()
    decayed_parameters = "from_near", "from_below", "second", "keys"
    span: Tensor
    """The first and the end key that the network runs on. Keys that training never came near have only their bias."""

    def __init__(self, shape: Architecture, generator: Generator | None = None) -> None:
        super().__init__(shape, generator)
        self.n_near = min(shape.order, NEAR_FRAMES) * shape.past.learned
        links = {"units": DenseLinear(shape.n_hidden[0], WIDTH, 1, generator)}
        if shape.past.learned:
            del self.location.links["history"]
            links["history"] = DenseLinear(shape.order * shape.n_channels, WIDTH, 1, generator)
        self.context = Affine(WIDTH, shape.n_side, dict(links))
        self.from_near = normal_parameter(self.n_near * (2 * REACH + 1), WIDTH, std=0.3, generator=generator)
        self.from_below = normal_parameter(KEYS_BELOW + 1, WIDTH, std=0.3, generator=generator)
        self.keys = normal_parameter(shape.n_channels, WIDTH, std=0.1, generator=generator)
        self.second = normal_parameter(WIDTH + 1, WIDTH, std=WIDTH**-0.5, generator=generator)
        self.readout = normal_parameter(WIDTH, std=0.05, generator=generator)
        self.register_buffer("span", torch.tensor([0, shape.n_channels]))

    def start_from(self, values: Tensor) -> None:
        super().start_from(values)
        if len(used := values.nansum(0).nonzero()):
            self.span.copy_(torch.tensor([used.min() - 2, used.max() + 3]).clamp(0, self.shape.n_channels))

    def working_cells(self) -> int:
        return self.shape.n_channels * WIDTH

    def logits(self, units: Tensor, frames: Frames, side: Tensor) -> Tensor:
        first, end = self.span.tolist()
        notes = frames.current + self.centre
        below = functional.pad(notes, (KEYS_BELOW, 0)).unfold(-1, KEYS_BELOW, 1)[..., first:end, :]
        count = (notes.cumsum(-1) - notes)[..., first:end, None] / COUNTED_NOTES
        inputs = torch.cat([*self._near(frames), below, count], -1)
        drive = inputs @ torch.cat([self.from_near, self.from_below]) + self._context(units, frames, side)
        hidden = functional.linear(functional.hardswish(drive), self.second[1:].T, self.second[0])
        shared = functional.pad(functional.hardswish(hidden) @ self.readout, (first, self.shape.n_channels - end))
        return self.location(side, units=units) + shared

    def mean(self, units: Tensor, frames: Frames, side: Tensor, noise: Tensor) -> Tensor:
        return self._played(units, frames, side, noise.logit()).sigmoid()

    def draw(self, units: Tensor, frames: Frames, side: Tensor, noise: Tensor, temperature: float = 1.0) -> Tensor:
        thresholds = temperature * noise.logit()
        return (self._played(units, frames, side, thresholds) > thresholds).to(noise.dtype)

    def _near(self, frames: Frames) -> list[Tensor]:
        """For each of the last frames, (..., time, key, 49): the notes around each key."""
        first, end = self.span.tolist()
        past = frames.history.unflatten(-1, (self.shape.order, -1))[..., self.shape.order - self.n_near :, :]
        padded = functional.pad(past + self.centre, (REACH, REACH))
        return list(padded.unfold(-1, 2 * REACH + 1, 1)[..., first:end, :].unbind(-3))

    def _context(self, units: Tensor, frames: Frames, side: Tensor) -> Tensor:
        history = frames.history if frames.dropout is None else frames.history * frames.dropout
        return self.context(side, units=units, history=history).unsqueeze(-2) + self.keys[slice(*self.span.tolist())]

    @torch.no_grad()
    def _played(self, units: Tensor, frames: Frames, side: Tensor, thresholds: Tensor) -> Tensor:
        """Draw key by key, and return the logit that each was drawn from."""
        drive = self._context(units, frames, side)
        if self.n_near:
            drive = drive + torch.cat(self._near(frames), -1) @ self.from_near
        rows = [
            tensor.expand(*thresholds.shape[:-1], *tensor.shape[-dims:]).flatten(0, -dims - 1).contiguous()
            for tensor, dims in ((self.location(side, units=units), 1), (thresholds, 1), (drive, 2))
        ]
        arrays = [tensor.numpy(force=True) for tensor in (*rows, self.from_below, self.second, self.readout)]
        return self.tensor(_play(int(self.span[0]), *arrays)).view(thresholds.shape)


@kernel
def _play(
    first: int,
    biases: np.ndarray,
    thresholds: np.ndarray,
    drives: np.ndarray,
    from_below: np.ndarray,
    second: np.ndarray,
    readout: np.ndarray,
) -> np.ndarray:
    logits = biases.copy()
    notes = np.empty(biases.shape[1], np.int64)
    lower = np.empty(WIDTH, biases.dtype)
    upper = np.empty(WIDTH, biases.dtype)
    for row in range(len(logits)):
        n_notes = 0
        for key in range(logits.shape[1]):
            if first <= key < first + drives.shape[1]:
                for j in range(WIDTH):
                    lower[j] = drives[row, key - first, j] + n_notes / COUNTED_NOTES * from_below[KEYS_BELOW, j]
                    upper[j] = second[0, j]
                for note in notes[:n_notes]:
                    if key - note <= KEYS_BELOW:
                        for j in range(WIDTH):
                            lower[j] += from_below[KEYS_BELOW - key + note, j]
                _hardswish(lower)
                for i in range(WIDTH):
                    value = lower[i]
                    weights = second[i + 1]
                    for j in range(WIDTH):
                        upper[j] += value * weights[j]
                _hardswish(upper)
                for j in range(WIDTH):
                    logits[row, key] += upper[j] * readout[j]
            if logits[row, key] > thresholds[row, key]:
                notes[n_notes] = key
                n_notes += 1
    return logits


@kernel
def _hardswish(values: np.ndarray) -> None:
    for j in range(len(values)):
        values[j] *= min(max(values[j] / 6 + 0.5, 0.0), 1.0)

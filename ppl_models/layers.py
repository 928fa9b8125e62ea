"""Layers of binary units, and the prior over them."""

from collections.abc import Callable
from typing import cast

import torch
from torch import Generator, Tensor, nn
from torch.nn import functional

from ppl_models.architecture import Architecture
from ppl_models.batch import Batch, Frames, lagged
from ppl_models.context import N_SUMMARY
from ppl_models.weights import Affine, styled_linear

# Weights read a unit as -1/2 or +1/2. That is the papers' model with shifted biases, and it keeps
# a step on one weight from moving all the logits. Before the first frame a unit reads 0.
CENTRE = 0.5


def bernoulli_log_prob(logits: Tensor, value: Tensor) -> Tensor:
    """Elementwise log-probability, with broadcasting."""
    logits, value = torch.broadcast_tensors(logits, value)
    return -functional.binary_cross_entropy_with_logits(logits, value, reduction="none")


def layer_stack(shape: Architecture, inputs: list[dict[str, int]], generator: Generator | None) -> list[Affine]:
    """One Affine per layer, given the names and widths of each layer's inputs."""
    layers = nn.ModuleList(
        Affine(size, shape.n_side, {name: styled_linear(n, size, shape, generator) for name, n in widths.items()})
        for size, widths in zip(shape.n_hidden, inputs)
    )
    return cast(list[Affine], layers)


def units_before(batch: Batch, shape: Architecture) -> tuple[Tensor, ...]:
    """Each layer's centred (..., order, unit) states before the batch's first frame."""
    if batch.hidden_before is None:
        return batch.side.new_zeros(shape.order, shape.n_units).split(shape.n_hidden, -1)
    return (batch.hidden_before - CENTRE).split(shape.n_hidden, -1)


def units_and_pasts(hidden: Tensor, batch: Batch, shape: Architecture) -> tuple[list[Tensor], list[Tensor]]:
    """Each layer's centred states and their histories, with the frames in front as layer 0."""
    units = (hidden - CENTRE).split(shape.n_hidden, -1)
    pasts = [lagged(now, before) for now, before in zip(units, units_before(batch, shape))]
    return [batch.frames.current, *units], [batch.frames.history, *pasts]


class Prior(nn.Module):
    """p(h_t | past): each layer reads its own past, the past of the layer below, and the layer above."""

    def __init__(self, shape: Architecture, generator: Generator | None = None) -> None:
        super().__init__()
        self.shape = shape
        sizes = (shape.n_channels, *shape.n_hidden)
        inputs = [{"own_past": shape.order * size} for size in shape.n_hidden]
        for index, widths in enumerate(inputs):
            if index or shape.past.learned:
                widths["below_past"] = shape.order * sizes[index]
            if index + 1 < len(inputs):
                widths["above"] = sizes[index + 2]
        if shape.n_cues:
            inputs[0]["context"] = N_SUMMARY
        self.layers = layer_stack(shape, inputs, generator)

    def logits(self, hidden: Tensor, batch: Batch) -> Tensor:
        """Teacher-forced (..., time, unit) logits of all layers."""
        units, pasts = units_and_pasts(hidden, batch, self.shape)
        return self.logits_given(pasts, units, batch.side, batch.frames.context)

    def logits_given(
        self, pasts: list[Tensor], units: list[Tensor], side: Tensor, context: Tensor | None = None
    ) -> Tensor:
        """The same from each layer's history and centred states, with the frames in front."""
        logits = []
        for index, layer in enumerate(self.layers):
            above = units[index + 2] if "above" in layer.links else None
            inputs = {"own_past": pasts[index + 1], "below_past": pasts[index], "above": above}
            logits.append(layer(side, context=context, **inputs))
        return torch.cat(logits, -1)

    def log_prob(self, hidden: Tensor, batch: Batch) -> Tensor:
        """(..., time) log p(h_t | past)."""
        return bernoulli_log_prob(self.logits(hidden, batch), hidden).sum(-1)

    def draw_given(
        self, pasts: list[Tensor], side: Tensor, noise: Tensor, soft: bool = False, context: Tensor | None = None
    ) -> list[Tensor]:
        """Draw each layer's centred states, top layer first, from histories, the context and uniform `noise`.

        With `soft`, the lowest layer gives its mean instead of a draw.
        """
        thresholds = noise.logit().split(self.shape.n_hidden, -1)
        drawn: list[Tensor] = []
        for index in reversed(range(len(self.layers))):
            inputs = {"own_past": pasts[index + 1], "below_past": pasts[index], "above": drawn[0] if drawn else None}
            logits = self.layers[index](side, context=context, **inputs)
            on = logits.sigmoid() if soft and not index else (logits > thresholds[index]).to(logits.dtype)
            drawn.insert(0, on - CENTRE)
        return drawn

    def draw(self, batch: Batch, shape: torch.Size, step: Callable[[int, Tensor], Frames] | None = None) -> Tensor:
        """Draw hidden sequences of `shape` (..., sequence, time), with the batch's real frames as history.

        Or `step(t, units)` prepares frame t, having drawn the frame before from the lowest layer's `units`.
        """
        befores = units_before(batch, self.shape)
        pasts = [before.expand(*shape[:-1], -1, -1).flatten(-2).unsqueeze(-2) for before in befores]
        side = batch.side.expand(*shape, -1)
        steps = []
        drawn = pasts
        for t in range(shape[-1]):
            noise = torch.rand(*shape[:-1], 1, self.shape.n_units).to(side)
            frames, now = (step(t, drawn[0]), slice(None)) if step else (batch.frames, slice(t, t + 1))
            context = None if frames.context is None else frames.context[..., now, :]
            histories = [frames.history[..., now, :], *pasts]
            drawn = self.draw_given(histories, side[..., t : t + 1, :], noise, context=context)
            pasts = [pushed(past, now) for past, now in zip(pasts, drawn)]
            steps.append(torch.cat(drawn, -1) + CENTRE)
        return torch.cat(steps, -2)


def pushed(past: Tensor, now: Tensor) -> Tensor:
    """A flat history, moved on by one frame."""
    return torch.cat([past[..., now.shape[-1] :], now], -1)

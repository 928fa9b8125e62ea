"""The guide over labels, q(y | v)."""

import torch
from torch import Generator, Tensor, nn
from torch.nn import functional

from ppl_models import Architecture, Batch
from ppl_models.weights import normal_parameter

N_UNITS = 128
REACH = 3


class Classifier(nn.Module):
    def __init__(self, shape: Architecture, generator: Generator | None = None) -> None:
        super().__init__()
        self.linear = normal_parameter(shape.n_channels, shape.n_classes, std=1e-3, generator=generator)

    def forward(self, batch: Batch) -> Tensor:
        return batch.frames.values @ self.linear

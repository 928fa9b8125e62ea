"""Linear maps whose weights depend on side information."""

from typing import cast

import torch
from torch import Generator, Tensor, nn

from ppl_models.architecture import Architecture


def normal_parameter(*shape: int, std: float, generator: Generator | None) -> nn.Parameter:
    # Drawing or multiplying on the meta device, where a stored model is outlined, takes seconds to import a compiler.
    if torch.get_default_device().type == "meta":
        return nn.Parameter(torch.empty(shape))
    return nn.Parameter(std * torch.randn(shape, generator=generator))


def times(x: Tensor, matrix: Tensor) -> Tensor:
    """(..., time, n) rows times an (n, m) matrix.

    A matrix that is drawn under a plate of particles is (particle, ..., 1, n, m), where the 1 stands for time.
    """
    return x @ (matrix.squeeze(-3) if matrix.dim() > 2 else matrix)


class DenseLinear(nn.Module):
    """One weight matrix per entry of the side information: W(y) = sum over s of y_s W_s.

    With `n_side=1` the map ignores side information.
    """

    wide_parameters = decayed_parameters = by_side = ("weight",)

    def __init__(self, n_in: int, n_out: int, n_side: int, generator: Generator | None = None) -> None:
        super().__init__()
        self.weight = normal_parameter(n_side, n_out, n_in, std=1e-3, generator=generator)

    def forward(self, x: Tensor, side: Tensor) -> Tensor:
        """Map (..., time, n_in) to (..., time, n_out) under (..., time or 1, n_side)."""
        n_side, n_out = self.weight.shape[-3:-1]
        if n_side == 1:
            return times(x, self.weight[..., 0, :, :].mT)
        if side.shape[-2] == 1 and x.shape[-2] > 1 and self.weight.dim() == 3:
            return x @ self.matrix(side[..., 0, :]).mT
        each = times(x, self.weight.flatten(-3, -2).mT).unflatten(-1, (n_side, n_out))
        return (side.unsqueeze(-2) @ each).squeeze(-2)

    def matrix(self, side: Tensor) -> Tensor:
        """The (..., n_out, n_in) weights under (..., n_side)."""
        return torch.tensordot(side[..., : len(self.weight)], self.weight, dims=1)

    def clear(self) -> None:
        """Make the map zero."""
        nn.init.zeros_(self.weight)

    @property
    def is_clear(self) -> bool:
        """Whether the map is zero."""
        return not self.weight.any()


class FactoredLinear(nn.Module):
    """A linear map whose weights depend on side information: Wa diag(Wb y) Wc."""

    wide_parameters = ("to_factors",)
    decayed_parameters = ("from_factors",)
    by_side = ("gates",)

    def __init__(self, n_in: int, n_out: int, n_side: int, n_factors: int, generator: Generator | None = None) -> None:
        super().__init__()
        self.to_factors = normal_parameter(n_factors, n_in, std=n_in**-0.5, generator=generator)
        self.from_factors = normal_parameter(n_out, n_factors, std=1e-2, generator=generator)
        # Every style starts with the same open gates, so the factors learn from all the data.
        self.gates = nn.Parameter(torch.zeros(n_side, n_factors))
        self.gates.data[0].fill_(1)

    def forward(self, x: Tensor, side: Tensor) -> Tensor:
        """Map (..., n_in) to (..., n_out) under (..., n_side), without forming the weights."""
        factors = times(x, self.to_factors.mT) * times(side, self.gates)
        return times(factors, self.from_factors.mT)

    def matrix(self, side: Tensor) -> Tensor:
        """The (..., n_out, n_in) weights under (..., n_side)."""
        return (self.from_factors * (side @ self.gates).unsqueeze(-2)) @ self.to_factors

    def clear(self) -> None:
        """Make the map zero, in a way that it can learn from."""
        nn.init.zeros_(self.from_factors)

    @property
    def is_clear(self) -> bool:
        """Whether the map is zero."""
        return not self.from_factors.any()


Linear = DenseLinear | FactoredLinear


def styled_linear(n_in: int, n_out: int, shape: Architecture, generator: Generator | None) -> Linear:
    """The map that `shape` asks for. Without side information there is nothing to factor."""
    if shape.n_factors is None or shape.n_side == 1:
        return DenseLinear(n_in, n_out, shape.n_side, generator)
    return FactoredLinear(n_in, n_out, shape.n_side, shape.n_factors, generator)


class Affine(nn.Module):
    """A bias plus one linear map for each named input, all under side information."""

    by_side = ("bias",)
    """The parameters that have a row for each entry of the side information."""

    def __init__(self, n_out: int, n_side: int, links: dict[str, Linear]) -> None:
        super().__init__()
        self.bias = nn.Parameter(torch.zeros(n_side, n_out))
        self.links = cast(dict[str, Linear], nn.ModuleDict(links))

    def forward(self, side: Tensor, **inputs: Tensor | None) -> Tensor:
        """Sum the bias and the links whose inputs are given. Inputs without a link are ignored."""
        total = times(side, self.bias)
        for name, link in self.links.items():
            if (given := inputs.get(name)) is not None:
                total = total + link(given, side)
        return total

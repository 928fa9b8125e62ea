"""A low-rank picture of the features' covariance, which makes gradient steps on them well scaled."""

import torch
from torch import Tensor

from coding.team import Team


class Conditioner:
    """The mean and leading eigenvectors of sample rows. Every process of a team passes its own rows."""

    def __init__(self, rows: Tensor, rank: int, team: Team) -> None:
        count = team.total(rows.new_tensor([len(rows)]))
        self.mean = team.total(rows.sum(0)) / count
        rows = rows - self.mean
        rank = min(rank, rows.shape[1], max(1, int(count) // 4))
        basis = torch.randn(rows.shape[1], rank, generator=torch.Generator().manual_seed(0)).to(rows)
        for _ in range(2):
            basis = torch.linalg.qr(team.total(rows.T @ (rows @ basis)) / count).Q
        projected = (rows @ basis).double()
        spectrum, turn = torch.linalg.eigh(team.total(projected.T @ projected) / count)
        self.basis = basis @ turn.to(rows)
        self.spectrum = spectrum.to(rows).clamp(min=1e-6 * float(spectrum.max()))

    def __call__(self, gradient: Tensor, ridge: float, power: float = 1.0) -> Tensor:
        """(covariance + ridge)^-power @ gradient. Directions outside the basis count as its weakest."""
        gains = (self.spectrum + ridge) ** -power
        return gains[0] * gradient + self.basis @ ((gains - gains[0])[:, None] * (self.basis.T @ gradient))

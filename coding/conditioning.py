"""A low-rank picture of the features' covariance, which makes gradient steps on them well scaled."""

from collections.abc import Iterator

import torch
from torch import Tensor

from coding import skinny
from coding.team import Team

PART_ROWS = 256


class Conditioner:
    """The mean and leading eigenvectors of sample rows. Every process of a team passes its own rows."""

    def __init__(self, rows: Tensor, rank: int, team: Team) -> None:
        """The rows may be bytes. They are centred a part at a time, to spare a copy of them all."""
        count = team.total(torch.tensor([len(rows)], device=rows.device))
        parts = rows.split(PART_ROWS)
        self.mean = team.total(torch.stack([skinny.to_floats(part).sum(0) for part in parts]).sum(0)) / count

        def centred() -> Iterator[Tensor]:
            return (skinny.to_floats(part) - self.mean for part in parts)

        rank = min(rank, rows.shape[1], max(1, int(count) // 4))
        basis = torch.randn(rows.shape[1], rank, generator=torch.Generator().manual_seed(0)).to(self.mean)
        for _ in range(2):
            moved = torch.zeros_like(basis)
            for part in centred():
                moved.addmm_(part.T, part @ basis)
            basis = torch.linalg.qr(team.total(moved) / count).Q
        projected = torch.cat([part @ basis for part in centred()]).double()
        spectrum, turn = torch.linalg.eigh(team.total(projected.T @ projected) / count)
        self.basis = (basis @ turn.to(basis)).T.contiguous()
        self.spectrum = spectrum.to(basis).clamp(min=1e-6 * float(spectrum.max()))

    def __call__(self, gradient: Tensor, ridge: float, power: float = 1.0) -> Tensor:
        """(covariance + ridge)^-power @ gradient. Directions outside the basis count as its weakest."""
        gains = (self.spectrum + ridge) ** -power
        along = (gains - gains[0])[:, None] * skinny.times(self.basis, gradient)
        return gains[0] * gradient + skinny.transposed_times(self.basis, along)

"""The feature of stored classifiers that read the finest views of their whole-series dictionary."""

from torch import Tensor

from coding.series import code_cells
from guides.features import Feature, local_mean, unpadded
from guides.learned import Book


class FinestCodes(Feature):
    reads_values = True

    def __init__(self, n_channels: int, n_atoms: int) -> None:
        super().__init__(n_channels, n_atoms)
        self.width = 2 * n_atoms
        self.book = Book()

    def forward(self, values: Tensor, mask: Tensor) -> Tensor:
        codes = values.new_zeros(*mask.shape, self.width)
        views = self.book.views
        if views:
            coded = code_cells(unpadded(values, mask), finest := views.finest(self.width // 2), 1)
            # With atoms first, the few that are too many are each view's last.
            coded = coded.reshape(len(coded), -1, finest.offsets.shape[1]).swapaxes(1, 2).reshape(len(coded), -1)
            codes[mask] = values.new_tensor(coded[:, : self.width])
        return local_mean(codes, mask[..., None].to(values))

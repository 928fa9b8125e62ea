"""Modules of arrays whose shapes depend on the data, and which no gradient changes."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from coding.series import SeriesBook


class Learned(nn.Module):
    """Its buffers, which are its `names`, start empty. They take any shape from `hold` or from a state dict."""

    names: tuple[str, ...] = ()

    def __init__(self) -> None:
        super().__init__()
        for name in self.names:
            self.register_buffer(name, torch.zeros(0))

    def hold(self, **arrays: np.ndarray) -> None:
        for name, array in arrays.items():
            setattr(self, name, torch.tensor(array, device=self.get_buffer(name).device))

    def array(self, name: str) -> np.ndarray:
        return self.get_buffer(name).numpy(force=True)

    def _load_from_state_dict(self, state_dict: dict[str, Tensor], prefix: str, *others: Any) -> None:  # type: ignore[override]
        for name in self.names:
            if prefix + name in state_dict:
                setattr(self, name, torch.empty_like(state_dict[prefix + name], device=self.get_buffer(name).device))
        super()._load_from_state_dict(state_dict, prefix, *others)


class Book(Learned):
    """A model's one dictionary of windows at several scales."""

    names = SeriesBook._fields

    @property
    def views(self) -> SeriesBook | None:
        """None until it is learned."""
        dilations, channels, *others = map(self.array, self.names)
        if not len(dilations):
            return None
        return SeriesBook(dilations, channels, *(array.astype(np.float32, copy=False) for array in others))

"""The processes that work on one job. Alone, every operation does nothing."""

from dataclasses import dataclass
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import distributed

Array = TypeVar("Array", np.ndarray, torch.Tensor)

# Weak, since a group's threads run for as long as it is held, and one that outlives Python aborts the process.
_CPU_GROUPS: "WeakKeyDictionary[distributed.ProcessGroup, distributed.ProcessGroup]" = WeakKeyDictionary()


@dataclass(frozen=True)
class Team:
    rank: int = 0
    size: int = 1

    @classmethod
    def current(cls) -> "Team":
        """The default torch.distributed group, if one was started."""
        if distributed.is_available() and distributed.is_initialized():
            return cls(distributed.get_rank(), distributed.get_world_size())
        return cls()

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def share(self, n_items: int) -> slice:
        """This process's part of `n_items`."""
        return slice(self.rank * n_items // self.size, (self.rank + 1) * n_items // self.size)

    def total(self, array: Array) -> Array:
        """The sum of every process's array."""
        if self.size == 1:
            return array
        tensor = torch.as_tensor(array).clone(memory_format=torch.contiguous_format)
        distributed.all_reduce(tensor, group=_cpu_group() if tensor.is_cpu else None)
        return tensor if isinstance(array, torch.Tensor) else tensor.numpy()  # type: ignore[return-value]

    def seed(self, random_state: Any) -> int:
        """One seed for all processes: the given one, or the leader's draw."""
        if isinstance(random_state, np.random.RandomState):
            random_state = random_state.randint(2**31)
        if not isinstance(random_state, int | np.integer):
            random_state = np.random.default_rng(random_state).integers(2**31)
        return int(self.total(np.array([int(random_state) % 2**63 * self.leads]))[0])


def _cpu_group() -> distributed.ProcessGroup:
    """On a machine with a GPU the default group is NCCL alone, which cannot add tensors on the CPU."""
    world = distributed.group.WORLD
    assert world is not None
    if "cpu" in distributed.get_backend_config(world):
        return world
    if world not in _CPU_GROUPS:
        _CPU_GROUPS[world] = distributed.new_group(backend="gloo")
    return _CPU_GROUPS[world]

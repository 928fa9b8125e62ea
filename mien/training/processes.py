"""Joining the processes that torchrun started."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module

import torch
from torch import distributed

from mien.errors import InputError


@contextmanager
def joined(device: str) -> Iterator[str]:
    """Inside, `Team.current()` spans all processes. Gives this process's own device."""
    if "WORLD_SIZE" not in os.environ or distributed.is_initialized():
        yield device
        return
    if absent := [name for name in ("RANK", "MASTER_ADDR", "MASTER_PORT") if name not in os.environ]:
        if os.environ["WORLD_SIZE"] == "1":
            yield device
            return
        raise InputError(f"WORLD_SIZE is set, but {absent[0]} is not; start with torchrun, or unset WORLD_SIZE")
    if on_gpu := device == "cuda" and torch.cuda.is_available():
        device = f"cuda:{os.environ.get('LOCAL_RANK', 0)}"
        torch.cuda.set_device(device)
    # The first optimiser imports this module, whose default arguments would then hold the group for good.
    # The group's threads would outlive Python, which now and then aborts the process as it ends.
    import_module("torch.distributed.nn")
    distributed.init_process_group("cpu:gloo,cuda:nccl" if on_gpu else "gloo")
    try:
        yield device
    finally:
        distributed.destroy_process_group()

"""Joining the processes that torchrun started."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import distributed


@contextmanager
def joined(device: str) -> Iterator[str]:
    """Inside, `Team.current()` spans all processes. Gives this process's own device."""
    if "WORLD_SIZE" not in os.environ or distributed.is_initialized():
        yield device
        return
    if on_gpu := device == "cuda" and torch.cuda.is_available():
        device = f"cuda:{os.environ['LOCAL_RANK']}"
        torch.cuda.set_device(device)
    distributed.init_process_group("cpu:gloo,cuda:nccl" if on_gpu else "gloo")
    try:
        yield device
    finally:
        distributed.destroy_process_group()

"""Running compiled kernels on as many threads as torch is set to use."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

import scipy.linalg  # noqa: F401  numba multiplies with SciPy's BLAS, which must be loaded to be limited
import torch
from threadpoolctl import ThreadpoolController

Result = TypeVar("Result")
_controller = cache(ThreadpoolController)


def in_threads(work: Callable[[slice], Result], n_items: int, most: int) -> list[Result]:
    """`work` on consecutive slices of at most `most` items, each with a single-threaded BLAS."""
    n_threads = torch.get_num_threads()
    size = max(1, min(most, -(-n_items // n_threads)))
    with _controller().limit(limits=1, user_api="blas"):
        pool = ThreadPoolExecutor(n_threads)
        try:
            return list(pool.map(work, (slice(start, start + size) for start in range(0, n_items, size))))
        finally:
            pool.shutdown(cancel_futures=True)

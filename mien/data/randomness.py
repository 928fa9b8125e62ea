"""What a `random_state` argument may be."""

import numpy as np

Seed = int | np.random.Generator | np.random.RandomState | None


def numpy_generator(random_state: Seed) -> np.random.Generator:
    """NumPy before 2.2 does not take a RandomState itself."""
    legacy = isinstance(random_state, np.random.RandomState)
    return np.random.default_rng(random_state.randint(2**31) if legacy else random_state)  # type: ignore[union-attr, arg-type]

"""Simulated pressures, with hidden pumps behind them."""

import numpy as np
import pandas as pd


def pumps(
    n_frames: int = 3000, n_pumps: int = 4, n_gauges: int = 6, random_state: int = 0
) -> tuple[pd.DataFrame, np.ndarray]:
    """Simulate gauges whose pressure each running pump raises by its own amount.

    Args:
        n_frames: The length, in minutes.
        n_pumps: How many pumps. Each runs for about 25 minutes, and rests for about 50.
        n_gauges: How many channels.
        random_state: The same seed gives the same data.

    Returns:
        A (time, gauge) table of pressures in bar, and (time, pump) whether each pump ran.
    """
    rng = np.random.default_rng(random_state)
    running = np.zeros((n_frames, n_pumps), bool)
    for now, chances in enumerate(rng.random((n_frames - 1, n_pumps))):
        running[now + 1] = np.where(running[now], chances > 1 / 25, chances < 1 / 50)
    raised = rng.gamma(1.0, 0.3, (n_pumps, n_gauges))
    pressures = 3 + running @ raised + rng.normal(0, 0.1, (n_frames, n_gauges))
    times = pd.date_range("2026-01-05", periods=n_frames, freq="min", name="time")
    return pd.DataFrame(pressures, times, [f"gauge {number + 1}" for number in range(n_gauges)]), running

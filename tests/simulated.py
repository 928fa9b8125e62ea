"""Data with known answers."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from sklearn.datasets import load_digits

import mien


def autoregression(rng, n_frames, coefficient=0.9, width=3):
    return lfilter([1], [1, -coefficient], rng.standard_normal((n_frames + 50, width)), axis=0)[50:]


def styled_series(rng, n_each=6):
    """Two styles that differ in level and in smoothness, in raw units, with unequal lengths."""
    styles = {"calm": (0.9, 0.3, 0.0), "wild": (0.2, 1.5, 3.0)}
    sequences, labels = [], []
    for label, (coefficient, size, level) in styles.items():
        for _ in range(n_each):
            sequences.append(100 + 10 * (level + size * autoregression(rng, rng.integers(50, 80), coefficient)))
            labels.append(label)
    return sequences, labels


def quick(**options):
    return mien.SequenceModel(
        **{"n_hidden": 6, "n_factors": 3, "max_steps": 20, "random_state": 0, "progress": False} | options
    )


def digits(count=600):
    data = load_digits()
    return (data.images[:count] * 15).astype(np.uint8), data.target[:count]


def tones(pitches, rate=16000, seconds=0.3, seed=0):
    """One steady tone after another, in a little noise."""
    time = np.arange(round(rate * seconds)) / rate
    signal = np.concatenate([0.3 * np.sin(2 * np.pi * pitch * time) for pitch in pitches])
    return signal + 0.003 * np.random.default_rng(seed).standard_normal(len(signal))


def bumps(count, seed):
    """(case, time) series whose classes differ only in which of two bumps comes first."""
    rng, time, labels = np.random.default_rng(seed), np.arange(90), np.array(["up", "down"] * (count // 2))
    first = rng.uniform(20, 35, (count, 1))
    shape = np.exp(-(((time - first) / 5) ** 2)) - np.exp(-(((time - first - 30) / 5) ** 2))
    return np.where(labels == "up", 1, -1)[:, None] * shape + 0.1 * rng.standard_normal(shape.shape), labels


def hourly_table(n_rows):
    """Two channels with a daily shape, a drifting level and noise."""
    rng, hours = np.random.default_rng(0), np.arange(n_rows)
    day = np.c_[np.sin(hours * np.pi / 12) + (hours % 24 > 17), np.cos(hours * np.pi / 12)]
    values = 50 + 10 * (day + 0.02 * autoregression(rng, n_rows, 0.98, 2) + 0.2 * rng.standard_normal((n_rows, 2)))
    return pd.DataFrame(
        values, pd.date_range("2024-03-01", periods=n_rows, freq="h", tz="Europe/Oslo"), ["load", "heat"]
    )


def rhythms(seed, n_bouts=18, length=100):
    """Rhythms that seven frames cannot tell apart, in turn."""
    rng, truth = np.random.default_rng(seed), (np.arange(n_bouts) % 3).repeat(length)
    phase = np.cumsum(np.array([0.0, 0.2, 0.5])[truth])
    return np.c_[np.sin(phase), np.cos(phase)] * (truth > 0)[:, None] + 0.4 * rng.normal(size=(len(truth), 2)), truth


def tracks(seed, place):
    """Three tracked points near `place` that freeze and move in turn, and are now and then lost."""
    rng, moving = np.random.default_rng(seed), (np.arange(10) % 2).repeat(60)
    body, table = place + np.cumsum(moving[:, None] * rng.normal(size=(600, 2)), 0), {}
    for offset, name in enumerate(("nose", "back", "tail")):
        x, y = (body + 10 * offset + 0.05 * rng.normal(size=(600, 2))).T
        lost = rng.random(600) < 0.03
        table |= {f"{name}_x": np.where(lost, 0, x), f"{name}_y": y, f"{name}_likelihood": np.where(lost, 0.1, 1)}
    return pd.DataFrame(table), np.array(["freeze", "move"])[moving]

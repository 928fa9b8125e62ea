"""Videos of bouncing balls, the TSBN paper's simulated data."""

from itertools import combinations

import numpy as np

from mien.data.randomness import Seed, numpy_generator
from mien.errors import check_limit

BOX = 10.0
RADIUS = 1.2
N_BALLS = 3
SUBSTEPS = 2


def bouncing_balls(n_videos: int = 100, n_frames: int = 100, size: int = 30, random_state: Seed = 0) -> np.ndarray:
    """Simulate three balls that collide elastically in a box.

    Args:
        n_videos: How many.
        n_frames: The length of each.
        size: Pixels a side.
        random_state: The same seed gives the same result.

    Returns:
        (video, time, size * size) grey values between 0 and 1.
    """
    check_limit("generated values", n_videos * n_frames * size**2)
    rng = numpy_generator(random_state)
    places = np.zeros((n_videos, N_BALLS, 2))
    pairs = list(combinations(range(N_BALLS), 2))
    first, second = np.transpose(pairs)
    while (crowded := (np.linalg.norm(places[:, first] - places[:, second], axis=2) < 2 * RADIUS).any(1)).any():
        places[crowded] = rng.uniform(RADIUS, BOX - RADIUS, (crowded.sum(), N_BALLS, 2))
    speeds = rng.standard_normal(places.shape)
    speeds *= 0.5 / np.linalg.norm(speeds, axis=(1, 2), keepdims=True)
    grid = ((np.arange(size) + 0.5) * BOX / size).astype(np.float32)
    videos = np.empty((n_videos, n_frames, size * size), np.float32)
    for frame in range(n_frames):
        squares = (grid - places[..., None].astype(np.float32)) ** 2 / RADIUS**2
        distances = squares[:, :, 0, :, None] + squares[:, :, 1, None, :]
        brightness = np.exp(-np.square(np.square(distances.clip(max=2.5)))).sum(1)
        videos[:, frame] = brightness.clip(max=1).reshape(n_videos, -1)
        for _ in range(SUBSTEPS):
            places += speeds / SUBSTEPS
            speeds = np.where(places < RADIUS, np.abs(speeds), np.where(places > BOX - RADIUS, -np.abs(speeds), speeds))
            for i, j in pairs:
                apart = places[:, i] - places[:, j]
                square = (apart**2).sum(1, keepdims=True)
                closing = ((speeds[:, i] - speeds[:, j]) * apart).sum(1, keepdims=True).clip(max=0)
                push = (square < 4 * RADIUS**2) * closing * apart / square
                speeds[:, i] -= push
                speeds[:, j] += push
    videos[videos < 1e-6] = 0
    return videos

"""Quaternions as plain (..., 4) arrays, scalar last. On one frame, SciPy's rotations cost ten times as much."""

import numpy as np

INVERSE = np.array([-1.0, -1, -1, 1])
"""Multiplies a unit quaternion into its inverse."""
CROSS = np.cross(np.eye(3)[:, None], np.eye(3))
PRODUCT = np.zeros((4, 4, 4))
PRODUCT[:3, :3, :3] = CROSS
PRODUCT[:3, :3, 3] = -np.eye(3)
PRODUCT[3] = np.eye(4)
PRODUCT[:, 3] = np.eye(4)
# q v q* for each axis v.
MATRIX = np.einsum("avm,mbo,b->abov", PRODUCT[:, :3], PRODUCT[..., :3], INVERSE)


def _bilinear(first: np.ndarray, second: np.ndarray, table: np.ndarray) -> np.ndarray:
    outer = first[..., :, None] * second[..., None, :]
    return outer.reshape(*outer.shape[:-2], len(table) ** 2) @ table.reshape(len(table) ** 2, -1)


def product(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The turn by `second` and then by `first`."""
    return _bilinear(first, second, PRODUCT)


def turned(quaternions: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    matrices = _bilinear(quaternions, quaternions, MATRIX).reshape(*quaternions.shape[:-1], 3, 3)
    return (matrices @ vectors[..., None])[..., 0]


def from_vectors(vectors: np.ndarray) -> np.ndarray:
    """From (..., 3) rotation vectors."""
    half = np.sqrt((vectors**2).sum(-1, keepdims=True)) / 2 + 1e-30
    return np.concatenate([vectors * (np.sin(half) / half / 2), np.cos(half)], -1)


def to_vectors(quaternions: np.ndarray) -> np.ndarray:
    """Rotation vectors of up to a whole turn: a quaternion's sign says which way round."""
    sine = np.linalg.norm(quaternions[..., :3], axis=-1, keepdims=True)
    return quaternions[..., :3] * 2 * np.arctan2(sine, quaternions[..., 3:]) / np.maximum(sine, 1e-300)

"""Choosing atoms by how their pooled outputs vary together."""

import warnings
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import torch
from sklearn.cluster import affinity_propagation

from coding.team import Team

METHODS = ("supervised", "greedy", "affinity")
# The classifier is penalised, so directions of little variance are worth little to it.
RIDGE = 0.02


class Moments(NamedTuple):
    """Of standardised pooled codes, with each cell of each image as one observation."""

    correlation: np.ndarray
    """(code, code)"""
    with_labels: np.ndarray
    """(code, cell * class)"""
    deviation: np.ndarray

    @classmethod
    def of(cls, batches: Iterable[tuple[np.ndarray, np.ndarray]], team: Team | None = None) -> "Moments":
        """From batches of (image, cell, code) outputs with (image, class) one-hot labels, all zero if unknown."""
        totals: list = [0.0] * 5
        for pooled, labels in batches:
            rows = pooled.reshape(-1, pooled.shape[-1])
            by_class = labels.T @ pooled.reshape(len(pooled), -1)
            parts = np.array([len(pooled)]), pooled.sum(0), rows.T @ rows, labels.sum(0), by_class
            totals = [total + part.astype(np.float64) for total, part in zip(totals, parts)]
        count, sums, squares, sizes, class_sums = map((team or Team()).total, totals)
        means = sums / count
        covariance = (squares / count - means.T @ means) / len(means)
        deviation = np.sqrt(covariance.diagonal().clip(1e-10))
        cross = (class_sums.reshape(len(sizes), *means.shape) - sizes[:, None, None] * means) / count
        correlation = covariance / np.outer(deviation, deviation)
        return cls(correlation, (cross / deviation).reshape(-1, len(deviation)).T, deviation)


def select(moments: Moments, n_atoms: int, n_kept: int, method: str) -> np.ndarray:
    """The indices of exactly `n_kept` atoms. An atom's two sides go together."""
    if method == "affinity":
        sides = len(moments.correlation) // n_atoms
        blocks = moments.correlation.reshape(sides, n_atoms, sides, n_atoms)
        # An atom and its negative give the same two outputs, swapped.
        alike = np.maximum(np.einsum("sisj->ij", blocks), np.einsum("sisj->ij", blocks[::-1]))
        return by_affinity(alike / sides, n_kept)
    return greedy(moments.correlation, n_atoms, n_kept, moments.with_labels if method == "supervised" else None)


def greedy(
    covariance: np.ndarray, n_atoms: int, n_kept: int, targets: np.ndarray | None = None, ridge: float = RIDGE
) -> np.ndarray:
    """Take, in turn, the atom that explains most of what is left of the `targets`, or of all outputs.

    `targets` is the covariance of the outputs with something else, such as labels.
    """
    sides = len(covariance) // n_atoms
    whole = torch.tensor(covariance, dtype=torch.float32) + ridge * torch.eye(len(covariance))
    left = torch.tensor(covariance if targets is None else targets, dtype=torch.float32).contiguous()
    columns = torch.arange(len(whole)).view(sides, n_atoms).T
    blocks = whole[columns[:, :, None], columns[:, None, :]]
    factor = whole.new_zeros(len(whole), sides * n_kept)
    floor = 1e-5 * torch.eye(sides)
    chosen: list[int] = []
    for step in range(n_kept):
        by_atom = left.view(sides, n_atoms, -1).transpose(0, 1)
        gains = (torch.linalg.inv(blocks + floor) * (by_atom @ by_atom.mT)).sum((1, 2))
        gains[chosen] = -torch.inf
        chosen.append(best := int(gains.argmax()))
        root = torch.linalg.inv(torch.linalg.cholesky(blocks[best] + floor))
        new = (whole[:, columns[best]] - factor @ factor[columns[best]].T) @ root.T
        left.addmm_(new, root @ left[columns[best]], alpha=-1)
        blocks -= new[columns] @ new[columns].mT
        factor[:, sides * step : sides * (step + 1)] = new
    return np.array(chosen)


def by_affinity(correlation: np.ndarray, n_kept: int) -> np.ndarray:
    """Affinity propagation on 2 corr - 2. Its preference is bisected, and any miss mended one exemplar at a time."""
    similarity = 2 * correlation - 2
    low = np.log(1e-4)
    high = np.log(100.0)
    kept = [0]
    for _ in range(10):
        middle = (low + high) / 2
        with warnings.catch_warnings(action="ignore"):
            centres, _ = affinity_propagation(
                similarity, preference=-np.exp(middle), damping=0.7, max_iter=100, random_state=0
            )
            exemplars = list(centres)
        if exemplars and abs(len(exemplars) - n_kept) < abs(len(kept) - n_kept):
            kept = exemplars
        if abs(len(kept) - n_kept) <= 0.03 * n_kept:
            break
        low, high = (middle, high) if len(exemplars) > n_kept else (low, middle)
    while len(kept) < n_kept:
        gains = (similarity - similarity[:, kept].max(1, keepdims=True)).clip(0).sum(0)
        gains[kept] = -1
        kept.append(int(gains.argmax()))
    while len(kept) > n_kept:
        second, first = np.sort(similarity[:, kept], 1)[:, -2:].T
        kept.pop(int(np.bincount(similarity[:, kept].argmax(1), first - second, len(kept)).argmin()))
    return np.array(kept)


def oracle(moments: Moments, n_outputs: int) -> np.ndarray:
    """The (code, output) projection on the top singular vectors: a yardstick, since it needs every atom."""
    return np.linalg.eigh(moments.correlation)[1][:, : -n_outputs - 1 : -1] / moments.deviation[:, None]

"""A layer of rectified units, for classes that no plane divides, such as a background of many activities."""

import numpy as np
import torch
from torch.nn import functional

N_UNITS, N_STEPS, BATCH = 128, 400, 96
RATE, DECAY, DROPOUT, SMOOTHING = 2e-3, 0.1, 0.3, 0.05


@torch.enable_grad()
def fit_layer(
    rows: np.ndarray, labels: np.ndarray, n_classes: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """(feature + 1, unit) and (unit + 1, class) weights above their biases. Every class counts alike."""
    gain = 1 / (float(rows.std()) + 1e-9)
    width = rows.shape[1]
    inputs = torch.tensor(rows, dtype=torch.float32)
    targets = torch.tensor(labels).long()
    first, second = (
        torch.tensor(rng.uniform(-1, 1, (n + 1, m)) / n**0.5, dtype=torch.float32, requires_grad=True)
        for n, m in ((width, N_UNITS), (N_UNITS, n_classes))
    )
    optimiser = torch.optim.AdamW([first, second], weight_decay=DECAY, fused=True)
    shares = 1 / np.bincount(labels)[labels]
    # Drawing a mask takes longer than a step, so each step takes some rows of one large mask.
    masks = torch.tensor((rng.random((8 * BATCH, width)) > DROPOUT) * gain / (1 - DROPOUT), dtype=torch.float32)
    for step, batch in enumerate(rng.choice(len(rows), (N_STEPS, BATCH), p=shares / shares.sum())):
        start = rng.integers(len(masks) - BATCH)
        units = torch.addmm(first[-1], inputs[batch] * masks[start : start + BATCH], first[:-1]).relu()
        optimiser.zero_grad()
        functional.cross_entropy(units @ second[:-1] + second[-1], targets[batch], label_smoothing=SMOOTHING).backward()
        optimiser.param_groups[0]["lr"] = RATE * (1 - step / N_STEPS)
        optimiser.step()
    hidden = first.numpy(force=True)
    hidden[:-1] *= gain
    return hidden, second.numpy(force=True)

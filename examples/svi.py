"""Train a factored conditional TSBN with Pyro's own SVI and TraceGraph_ELBO. Copy it and change what you like."""

import argparse

import numpy as np
import pyro
import torch
from pyro.infer import SVI, TraceGraph_ELBO

import mien
from guides import Pair
from ppl_models import Architecture, generate

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--steps", type=int, default=600)
steps = parser.parse_args().steps
pyro.set_rng_seed(0)

walks = mien.walking_figures()
values = np.stack(walks.arrays)
values = values[..., values.std((0, 1)) > 1e-4]
values = (values - values.mean((0, 1))) / values.std((0, 1))
windows = values.reshape(-1, 30, values.shape[-1])
labels = np.searchsorted(walks.classes, walks.labels).repeat(len(windows) // len(values))

pair = Pair(Architecture(values.shape[-1], n_hidden=(30,), n_classes=3, n_factors=20, order=2, autoregression="none"))


def model(batch):
    pyro.module("model", pair.model)
    pair.model(batch)


def guide(batch):
    pyro.module("guide", pair.guide)
    pair.guide(batch)


svi = SVI(model, guide, pyro.optim.Adam({"lr": 0.01}), TraceGraph_ELBO())
for step in range(steps + 1):
    rows = np.random.choice(len(windows), 16, replace=False)
    batch = pair.model.batch(windows[rows], labels[rows])
    loss = svi.step(batch)
    if step % (steps // 5) == 0:
        print(f"step {step}: ELBO a frame {-loss / batch.mask.sum():.2f}")

side = pair.model.side([0]).expand(1, 120, -1)
frames = generate(pair.model, side, generator=torch.Generator().manual_seed(0))
print(f"generated {tuple(frames.shape)} in the style {walks.classes[0]}")

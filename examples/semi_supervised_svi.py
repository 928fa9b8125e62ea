"""Train the semi-supervised model with SVI: two labelled windows a style, and the rest unlabelled."""

import argparse

import numpy as np
import pyro
import torch
from pyro.infer import SVI

import mien
from guides import Pair
from mien.inference.nvil import NVIL
from ppl_models import Architecture

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--steps", type=int, default=300)
steps = parser.parse_args().steps
pyro.set_rng_seed(0)

walks = mien.walking_figures()
values = np.stack(walks.arrays)
values = values[..., values.std((0, 1)) > 1e-4]
values = (values - values.mean((0, 1))) / values.std((0, 1))
windows = values.reshape(-1, 20, values.shape[-1])
truth = np.searchsorted(walks.classes, walks.labels).repeat(len(windows) // len(values))
labelled = np.concatenate([np.flatnonzero(truth == label)[:2] for label in range(3)])
labels = np.where(np.isin(np.arange(len(truth)), labelled), truth, -1)

pair = Pair(Architecture(values.shape[-1], n_hidden=(20,), n_classes=3, n_factors=10, autoregression="none"))


def model(batch):
    pyro.module("model", pair.model)
    pair.model(batch)


def guide(batch):
    pyro.module("guide", pair.guide)
    pyro.module("classifier", pair.classifier)
    pair.guide(batch)


svi = SVI(model, guide, pyro.optim.Adam({"lr": 0.01}), NVIL(pair.guide.baseline))
everything = pair.model.batch(windows)
for step in range(steps + 1):
    rows = np.r_[labelled, np.random.choice(np.flatnonzero(labels < 0), 6, replace=False)]
    # This adds the class plate, weighted by q(y | v), and the alpha term.
    batch = pair.with_labels(pair.model.batch(windows[rows], labels[rows]), alpha=2.0)
    loss = svi.step(batch)
    if step % (steps // 5) == 0:
        with torch.no_grad():
            right = (pair.classifier(everything).mean(1).argmax(-1).numpy() == truth).mean()
        print(f"step {step}: objective a frame {-loss / batch.mask.sum():.2f}, labels right {right:.0%}")

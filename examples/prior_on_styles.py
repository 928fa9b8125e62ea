"""Put a prior on a fitted model's style weights, fit their posterior with an autoguide, and read it in ArviZ."""

import argparse
import copy

import arviz
import numpy as np
import pyro
import pyro.distributions as dist
import torch
import xarray
from pyro import poutine
from pyro.infer import SVI, Trace_ELBO
from pyro.infer.autoguide import AutoNormal
from pyro.nn import PyroSample
from pyro.nn.module import to_pyro_module_

import mien

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--steps", type=int, default=600)
steps = parser.parse_args().steps
pyro.set_rng_seed(0)

# Two styles that differ in the level of the first channel alone. The rare one has a tenth of the frames.
rng = np.random.default_rng(0)
labels = ["common"] * 10 + ["rare"]
sequences = [rng.standard_normal((40, 2)) + [2.0 * (label == "rare"), 0] for label in labels]
fitted = mien.SequenceModel(4, autoregressive=False, coupled=False, max_steps=100, random_state=0, progress=False)
fitted.fit(sequences, labels)
batch, pair = fitted.batch(sequences, labels), copy.deepcopy(fitted.pair_).requires_grad_(False)

# The emission's bias has a row that all styles share, held nearly still here, and then a row for each style.
to_pyro_module_(pair.model)
deviations = torch.tensor([[0.01], [2.0], [2.0]])
pair.model.emission.location.bias = PyroSample(dist.Normal(torch.zeros(3, 2), deviations).to_event(2))
weights = AutoNormal(poutine.block(pair.model, hide=["hidden"]))


def guide(batch):
    weights(batch)
    pair.guide(batch)


svi = SVI(
    pair.model, guide, pyro.optim.Adam({"lr": 0.03}), Trace_ELBO(4, max_plate_nesting=2, vectorize_particles=True)
)
for step in range(steps + 1):
    loss = svi.step(batch)
    if step % (steps // 5) == 0:
        print(f"step {step}: ELBO a frame {-loss / batch.mask.sum():.2f}")

with torch.no_grad():
    draws = torch.stack([weights(batch)["emission.location.bias"][1:] for _ in range(400)])
posterior = xarray.Dataset(
    {"level": (("chain", "draw", "style", "channel"), draws.numpy()[None] * fitted.fitted_.schema.scale)},
    {"style": fitted.classes_},
)
print(arviz.summary(posterior, kind="stats"))

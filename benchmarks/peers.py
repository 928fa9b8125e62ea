"""The same training step written two other ways, to time ours against."""

import pyro
import pyro.distributions as dist
import torch
from pyro.infer import TraceGraph_ELBO
from torch.nn import functional


def site_per_frame(pair, batch):
    """A binary TSBN of order 1 with two Pyro sites for every frame."""
    frames, side, network = batch.frames, batch.side[:, 0], pair.model
    n_sequences, n_frames = batch.mask.shape

    def model():
        units = torch.zeros(n_sequences, pair.shape.n_units)
        with pyro.plate("sequence", n_sequences):
            for t in range(n_frames):
                logits = network.prior.layers[0](side, own_past=units, below_past=frames.history[:, t])
                units = pyro.sample(f"hidden_{t}", dist.Bernoulli(logits=logits).to_event(1)) - 0.5
                logits = network.emission.location(side, units=units, history=frames.history[:, t])
                pyro.sample(f"values_{t}", dist.Bernoulli(logits=logits).to_event(1), obs=frames.values[:, t])

    def guide():
        units, baseline = torch.zeros(n_sequences, pair.shape.n_units), pair.guide.baseline(batch)
        with pyro.plate("sequence", n_sequences):
            for t in range(n_frames):
                logits = pair.guide.layers[0](
                    side, own_past=units, below=frames.current[:, t], below_past=frames.history[:, t]
                )
                options = {"baseline": {"baseline_value": baseline[:, t]}}
                units = pyro.sample(f"hidden_{t}", dist.Bernoulli(logits=logits).to_event(1), infer=options) - 0.5

    TraceGraph_ELBO().loss_and_grads(model, guide)


def bare_torch(pair, batch):
    """NVIL without Pyro, with the same compiled scan."""
    drive = pair.guide.drive(batch)
    hidden = pair.guide.draw(batch, batch.noise, drive)
    log_p = pair.model.log_joint(hidden, batch)
    log_q = pair.guide.log_prob(hidden, batch, drive)
    baseline = pair.guide.baseline(batch)
    signal = (log_p - log_q).detach()
    centred = signal - baseline.detach()
    centred = (centred - centred.mean()) / centred.std().clamp(min=1)
    (functional.mse_loss(baseline, signal, reduction="sum") - (log_p + centred * log_q).sum()).backward()


def convolution(images, filters, offsets):
    """Two-sided codes by conv2d, relu and pooling. It is spared the contrast normalisation."""
    responses = functional.conv2d(images, filters, offsets)
    return torch.cat(
        [functional.avg_pool2d((sign * responses - 0.25).relu(), 14, ceil_mode=True) for sign in (1, -1)], 1
    )

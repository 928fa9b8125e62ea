"""The sampler's weights as those of a Pyro pair, and back. The pair is what a model keeps."""

from dataclasses import replace

import numpy as np
import torch
from scipy.optimize import minimize
from scipy.special import expit
from torch import Tensor

from guides import Pair
from mien.causes.discrete import Logistic
from mien.causes.real import Additive
from mien.causes.recordings import Recordings
from mien.causes.sampler import Weights
from mien.causes.switching import Switching, centred_past
from ppl_models import Architecture, Batch
from ppl_models.emissions import StudentT

SIGNATURES, LOCATION = "emission.location.links.units.weight", "emission.location.bias"
W1, PRIOR_BIAS = "prior.layers.0.links.own_past.weight", "prior.layers.0.bias"
DISPERSION = "emission.log_dispersion.bias"
RIDGE = 0.05


@torch.no_grad()
def as_pair(weights: Weights, n_classes: int) -> Pair:
    """Its guide is still blank. Without any cause, it has one unit that does nothing."""
    emission, switching = weights
    n_causes, width = emission.signatures.shape
    is_real = isinstance(emission, Additive)
    n_covariates = len(switching.bias) - 1 - n_classes
    name = "student_t"
    if not isinstance(emission, Additive):
        name = "bernoulli" if emission.sizes is None else "negative_binomial"
    past = "residual" if emission.order else "none"
    shape = Architecture(width, (max(1, n_causes),), n_classes, n_covariates, None, 1, name, past, is_real)
    pair = Pair(shape, torch.Generator().manual_seed(0))
    for parameter in (*pair.model.parameters(), *pair.guide.layers.parameters()):  # type: ignore[attr-defined]
        parameter.zero_()
    state = {name: tensor.numpy() for name, tensor in pair.model.state_dict().items()}
    state[PRIOR_BIAS][:, :n_causes] = switching.bias
    state[W1][:, :n_causes, :n_causes] = switching.staying[:, None] * np.eye(n_causes)
    state[W1][0, :n_causes, :n_causes] += switching.driving
    # The pair reads a unit as -1/2 or +1/2.
    signatures = emission.signatures
    half = emission.signatures.sum(0) / 2
    if isinstance(emission, Additive):
        assert isinstance(pair.model.emission, StudentT)
        pair.model.emission.set_freedom(emission.freedom)
        state["emission.dynamics.whitening"][:] = emission.whitening
        state["emission.dynamics.coefficients"][:] = emission.memory.sum(0)
        state["emission.dynamics.intercept"][:] = emission.intercept + half @ emission.filters.sum(0)
        signatures = emission.sizes_in_noise
    else:
        state[LOCATION][0] = emission.intercept + half
        if emission.sizes is not None:
            state[LOCATION][0] += np.log(emission.sizes)
            state[DISPERSION][0] = -np.log(emission.sizes)
    state[SIGNATURES][0, :, :n_causes] = signatures.T
    return pair


def weights_of(pair: Pair, n_causes: int) -> Weights:
    """The inverse of `as_pair`."""
    state = {name: tensor.double().numpy(force=True) for name, tensor in pair.model.state_dict().items()}
    own_past = state[W1][:, :n_causes, :n_causes]
    staying = own_past.diagonal(axis1=1, axis2=2)
    switching = Switching(state[PRIOR_BIAS][:, :n_causes], staying, own_past[0] - np.diag(staying[0]))
    signatures = state[SIGNATURES][0, :, :n_causes].T
    location = state[LOCATION][0]
    if not isinstance(pair.model.emission, StudentT):
        sizes = np.exp(-state[DISPERSION][0]) if DISPERSION in state else None
        intercept = location - signatures.sum(0) / 2 - (0 if sizes is None else np.log(sizes))
        return Weights(Logistic(signatures, intercept, sizes), switching)
    whitening = state["emission.dynamics.whitening"]
    colouring = np.linalg.inv(whitening.T)
    freedom = round(float(pair.model.emission.freedom.detach()))
    memory = state["emission.dynamics.coefficients"][None][: int(pair.shape.past.of_rest)]
    intercept = state["emission.dynamics.intercept"] + location @ colouring
    emission = Additive(signatures @ colouring, intercept, memory, whitening, freedom)
    return Weights(emission.recoded(emission.signatures, -emission.signatures.sum(0) / 2), switching)


def batches(pair: Pair, data: Recordings) -> list[Batch]:
    """One for each sequence."""
    pieces = []
    for values, side in zip(data.split(data.values), data.split(data.side)):
        pieces.append(replace(pair.model.batch(values[None]), side=pair.model.emission.tensor(side[None])))
    return pieces


@torch.no_grad()
def teach_guide(pair: Pair, data: Recordings, states: np.ndarray) -> None:
    """Fit the guide to a draw of the sampler. Given its own past, it is a logistic regression for each unit."""
    n_causes = states.shape[1]
    layer = pair.guide.layers[0]
    if not n_causes:
        return
    frames = [batch.frames for batch in batches(pair, data)]
    parts = {
        "own_past": centred_past(data, states),
        "below": _joined([batch_frames.current for batch_frames in frames]),
        "below_past": _joined([batch_frames.history for batch_frames in frames]),
    }
    inputs = np.concatenate([data.side, *parts.values()], 1)
    # Inputs that are white and of one size make the fit quick.
    whitening = np.linalg.inv(np.linalg.cholesky(inputs.T @ inputs / len(inputs) + 1e-3 * np.eye(inputs.shape[1]))).T
    inputs = (inputs @ whitening).astype(np.float32)
    targets = states.astype(np.float32)

    def loss_and_slope(flat: np.ndarray) -> tuple[float, np.ndarray]:
        logits = inputs @ flat.reshape(-1, n_causes).astype(np.float32)
        losses = np.maximum(logits, 0) + np.log1p(np.exp(-np.abs(logits))) - targets * logits
        slopes = (inputs.T @ (expit(logits) - targets)).ravel() + RIDGE * flat
        return losses.sum(dtype=float) + RIDGE * flat @ flat / 2, slopes

    start = np.zeros(inputs.shape[1] * n_causes)
    result = minimize(loss_and_slope, start, jac=True, method="L-BFGS-B", options={"maxiter": 200}).x
    sizes = np.cumsum([data.side.shape[1], *(part.shape[1] for part in parts.values())])
    bias, *matrices = np.split(whitening @ result.reshape(-1, n_causes), sizes[:-1])
    layer.bias.copy_(torch.as_tensor(bias))
    for name, matrix in zip(parts, matrices):
        layer.links[name].get_parameter("weight")[0] = torch.as_tensor(matrix.T)


def _joined(parts: list[Tensor]) -> np.ndarray:
    return torch.cat([part[0] for part in parts]).double().numpy(force=True)

"""The kernel of the codes, through pyro.contrib.gp. Everything here is float64, since float32 factorisations fail."""

from typing import Any, Self

import numpy as np
import pyro
import torch
from pyro.contrib import gp
from scipy.optimize import minimize_scalar
from torch import Tensor

from coding.encoder import Codebook, code_plain
from coding.svm import calibrate
from coding.team import Team


class CodeKernel(gp.kernels.Kernel):
    """k(x, z) = variance * code(x) . code(z) / n_codes.

    Args:
        input_dim: Values in a row.
        book: The codebook that codes rows. Without one, they are codes already.
        variance: Where the learned variance starts.
    """

    def __init__(self, input_dim: int, book: Codebook | None = None, variance: float = 1.0) -> None:
        super().__init__(input_dim)
        self.book = book
        self.variance: Any = pyro.nn.PyroParam(
            torch.tensor(variance, dtype=torch.float64), torch.distributions.constraints.positive
        )

    def forward(self, X: Tensor, Z: Tensor | None = None, diag: bool = False) -> Tensor:
        left = self._codes(X)
        products = left.square().sum(-1) if diag else left @ (left if Z is None else self._codes(Z)).T
        return self.variance * products / left.shape[-1]

    def _codes(self, rows: Tensor) -> Tensor:
        return rows if self.book is None else code_plain(rows, self.book)


def _tensor(array: np.ndarray) -> Tensor:
    """A copy: Pyro trains its inducing points in place, which would change the caller's data."""
    return torch.tensor(np.asarray(array), dtype=torch.float64)


def _own_parameters() -> Any:
    """Without this, a second GP takes over the first one's hyperparameters."""
    return pyro.get_param_store().scope()


@torch.no_grad()
def nystrom_error(rows: np.ndarray, landmarks: np.ndarray, book: Codebook | None = None) -> float:
    """Read the landmarks' error from the sparse GP's trace term.

    Args:
        rows: (row, input) values.
        landmarks: (landmark, input) values.
        book: The codebook that codes them. Without one, they are codes already.

    Returns:
        tr(K - K') / tr(K).
    """
    points = _tensor(rows)
    with _own_parameters():
        kernel = CodeKernel(points.shape[1], book)
        # One output only: Pyro counts the term once however many there are.
        model = gp.models.SparseGPRegression(
            points, points[:, 0] * 0, kernel, _tensor(landmarks), points.new_tensor(1.0), jitter=1e-9
        )
        trace = pyro.poutine.trace(model.model).get_trace()
        term: Any = next(site for name, site in trace.nodes.items() if name.endswith("trace_term"))
        return float(-2 * term["fn"].log_factor / kernel(points, diag=True).sum())


@torch.no_grad()
def spectrum(rows: np.ndarray, book: Codebook | None = None) -> np.ndarray:
    """Decompose the kernel matrix.

    Args:
        rows: (row, input) values.
        book: The codebook that codes them. Without one, they are codes already.

    Returns:
        (row,) eigenvalues, largest first.
    """
    with _own_parameters():
        return torch.linalg.eigvalsh(CodeKernel(rows.shape[1], book)(_tensor(rows))).flip(0).clamp(min=0).numpy()


@torch.no_grad()
def evidence(rows: np.ndarray, labels: np.ndarray, book: Codebook | None = None) -> float:
    """Judge a kernel by GP regression on centred one-hot labels, at the best hyperparameters.

    Args:
        rows: (row, input) values.
        labels: (row,) labels.
        book: The codebook that codes them. Without one, they are codes already.

    Returns:
        The log marginal likelihood in nats a row.
    """
    points = _tensor(rows)
    one_hot = _tensor(np.asarray(labels)[:, None] == np.unique(labels))
    targets = one_hot - one_hot.mean(0)
    with _own_parameters():
        values, basis = torch.linalg.eigh(CodeKernel(points.shape[1], book)(points))
    values = values.clamp(min=0)
    energy = (basis.T @ targets).square().mean(1)

    def cost(log_ratio: float) -> float:
        spread = values + np.exp(log_ratio) * values.mean()
        return float((energy / spread).mean().log() + spread.log().mean())

    ratio = float(np.exp(minimize_scalar(cost, bounds=(-12, 8), method="bounded").x) * values.mean())
    variance = float((energy / (values + ratio)).mean())
    with _own_parameters():
        code_kernel = CodeKernel(points.shape[1], book, variance)
        model = gp.models.GPRegression(points, targets.T, code_kernel, points.new_tensor(variance * ratio), jitter=0.0)
        return float(pyro.poutine.trace(model.model).get_trace().log_prob_sum()) / len(points)


class GPClassifier:
    """A whitened sparse variational GP with a softmax. A fifth of the rows calibrates its probabilities.

    Args:
        book: The codebook that codes rows. Without one, they are codes already.
        n_landmarks: Inducing points.
        n_steps: Training steps.
        seed: The same seed gives the same result.
    """

    def __init__(self, book: Codebook | None = None, n_landmarks: int = 128, n_steps: int = 200, seed: int = 0) -> None:
        self.book = book
        self.n_landmarks = n_landmarks
        self.n_steps = n_steps
        self.seed = seed

    def fit(self, rows: np.ndarray, labels: np.ndarray) -> Self:
        """Learn the posterior.

        Args:
            rows: (row, input) values.
            labels: (row,) labels.

        Returns:
            The classifier.
        """
        self.classes_, indices = np.unique(np.asarray(labels), return_inverse=True)
        order = np.random.default_rng(self.seed).permutation(len(rows))
        n_classes = len(self.classes_)
        held_out, training = np.split(order, [len(order) // 5])
        points = _tensor(rows[training])
        targets = torch.tensor(indices[training])
        with _own_parameters() as self._store, torch.random.fork_rng(devices=[]):
            torch.manual_seed(self.seed)
            kernel = CodeKernel(points.shape[1], self.book)
            kernel.variance = 30 / kernel(points, diag=True).detach().mean()
            likelihood = gp.likelihoods.MultiClass(n_classes)
            landmarks = points[: self.n_landmarks].clone()
            settings: dict[str, Any] = {"latent_shape": torch.Size([n_classes]), "whiten": True, "jitter": 1e-4}
            self.model_ = gp.models.VariationalSparseGP(points, targets, kernel, landmarks, likelihood, **settings)
            self.model_.Xu.requires_grad_(False)
            optimiser = torch.optim.Adam([p for p in self.model_.parameters() if p.requires_grad], lr=0.03)
            for _ in range(self.n_steps):
                batch = torch.randperm(len(points))[:512]
                self.model_.set_data(points[batch], targets[batch])
                gp.util.train(self.model_, optimiser, num_steps=1)
        self.sharpness_ = 1.0
        if len(held_out):
            scores = torch.tensor(np.log(self.predict_proba(rows[held_out])))
            self.sharpness_ = calibrate(scores, torch.tensor(indices[held_out]), Team())[1]
        return self

    @torch.no_grad()
    def latent_draws(self, rows: np.ndarray, n_draws: int = 100) -> np.ndarray:
        """Draw from the joint posterior.

        Args:
            rows: (row, input) values.
            n_draws: How many.

        Returns:
            (draw, row, class) logits.
        """
        with pyro.get_param_store().scope(self._store):
            mean, covariance = self.model_(_tensor(rows), full_cov=True)
        spectrum, basis = torch.linalg.eigh(covariance)
        noise = _tensor(np.random.default_rng(self.seed).standard_normal((*mean.shape, n_draws)))
        return (mean[..., None] + basis * spectrum.clamp(min=0).sqrt()[:, None] @ noise).permute(2, 1, 0).numpy()

    @torch.no_grad()
    def predict_proba(self, rows: np.ndarray) -> np.ndarray:
        """Give the chance of each label.

        Args:
            rows: (row, input) values.

        Returns:
            (row, class) probabilities.
        """
        with pyro.get_param_store().scope(self._store):
            mean, variance = (part.T for part in self.model_(_tensor(rows)))
        # All rows share their noise, so that a row's result does not depend on the others.
        noise = _tensor(np.random.default_rng(self.seed).standard_normal((100, 1, len(self.classes_))))
        chances = (mean + variance.sqrt() * noise).softmax(-1).mean(0).clamp(min=1e-300)
        return (self.sharpness_ * chances.log()).softmax(-1).numpy()

    def predict(self, rows: np.ndarray) -> np.ndarray:
        """Label rows.

        Args:
            rows: (row, input) values.

        Returns:
            (row,) labels.
        """
        return self.classes_[self.predict_proba(rows).argmax(1)]

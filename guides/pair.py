"""A model with its guides, and the sum over unknown labels."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Generator, Tensor, nn

from guides.classifier import Classifier
from guides.features import USUAL_FEATURES
from guides.recognition import Recognition
from ppl_models import TSBN, Architecture, Batch

# poutine.scale refuses a weight of zero, which a float32 softmax reaches.
SMALLEST_LOG_WEIGHT = -60.0


class Pair(nn.Module):
    """A model p(v, h | y) with its guides q(h | v, y) and q(y | v).

    `model` and `guide` are the Pyro callables. `classifier` exists when there are labels.

    Args:
        shape: The model's sizes.
        generator: Draws the first weights.
        n_atoms: Atoms whose codes the classifier reads around each frame; 0 for none.
        features: The names of what the classifier reads.
    """

    def __init__(
        self,
        shape: Architecture,
        generator: Generator | None = None,
        n_atoms: int = 0,
        features: Sequence[str] = USUAL_FEATURES,
    ) -> None:
        super().__init__()
        self.shape = shape
        self.model = TSBN(shape, generator)
        self.guide = Recognition(shape, generator, self.model)
        # Any module that gives (sequence, time, class) logits for a batch may take its place.
        self.classifier: nn.Module | None = Classifier(shape, n_atoms, features) if shape.n_classes else None

    def label_weights(self, batch: Batch) -> Tensor:
        """(sequence, time, class): the label part of the side information of `batch`, zero on padding."""
        return batch.side[..., 1 : 1 + self.shape.n_classes] * batch.mask[..., None]

    def under(self, batch: Batch, weights: Tensor) -> Tensor:
        """The side information of `batch`, with (..., sequence or 1, class) `weights` for unknown labels."""
        unknown = 1 - batch.side[..., 1 : 1 + self.shape.n_classes].sum(-1, keepdim=True)
        padded = nn.functional.pad(weights, (1, self.shape.n_covariates))
        return batch.side + unknown * padded.unsqueeze(-2)

    def under_each_class(self, batch: Batch) -> Batch:
        """`batch` with a leading class dimension, on which unknown labels take each value."""
        return replace(batch, side=self.under(batch, torch.eye(self.shape.n_classes).to(batch.side)[:, None]))

    def with_labels(self, batch: Batch, alpha: float = 2.0, label_noise: Tensor | None = None) -> Batch:
        """`batch`, changed so that its ELBO is the semi-supervised objective. Call it anew for each step.

        Each labelled frame adds `alpha` log q(y | v), so a labelled sequence adds the paper's 2T.
        The unknown frames of a sequence share one label, which is summed over on a class plate
        weighted by q(y | v). Given uniform (draw, sequence) `label_noise`, labels are sampled
        instead, as in the paper's Algorithm 2.
        """
        assert self.classifier is not None, "this architecture has no classes"
        known = self.label_weights(batch)
        logits = self.classifier(batch)
        reward = alpha * (known * logits.log_softmax(-1)).sum()
        unknown = batch.mask * (1 - known.sum(-1))
        if not unknown.any():
            return replace(batch, label_log_guide=-reward)
        pooled = (logits * unknown[..., None]).sum(1) / unknown.sum(1, keepdim=True).clamp(min=1)
        log_q = pooled.log_softmax(-1).clamp(min=SMALLEST_LOG_WEIGHT).T
        log_p = self.model.label_log_prior[:, None]
        if label_noise is None:
            side = self.under_each_class(batch).side
            weights = log_q.exp()
        else:
            probabilities = log_q.detach().exp()
            labels = (label_noise[:, None] > probabilities.cumsum(0)[:-1]).sum(1)
            side = self.under(batch, nn.functional.one_hot(labels, self.shape.n_classes).to(log_q))
            log_q = log_q.gather(0, labels)
            log_p = log_p[labels, 0]
            # Worth 1/n each, with the gradient of log q: the score-function estimator.
            # NVIL divides every learning signal by its running deviation, and the label's is one of them.
            deviation = self.guide.baseline.variance.sqrt().clamp(min=1)
            weights = ((log_q - log_q.detach()) / deviation).exp() / len(labels)
            # The baseline for y must not know which y was drawn.
            typical = (self.guide.baseline(batch, self.under(batch, probabilities.T)) * batch.mask).sum(-1).detach()
            reward = reward - ((weights - weights.detach()) * typical).sum()
        open_weights = weights * unknown.any(-1)
        return replace(
            batch,
            side=side,
            class_weights=weights.unsqueeze(-1),
            label_log_prior=(open_weights * log_p).sum(),
            label_log_guide=(open_weights * log_q).sum() - reward,
        )

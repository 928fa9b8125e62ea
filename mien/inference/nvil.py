"""Neural variational inference and learning, on Pyro's TraceGraph_ELBO."""

from collections.abc import Callable
from typing import Any

import torch
from pyro.infer import TraceGraph_ELBO
from pyro.ops.provenance import detach_provenance
from pyro.poutine import Trace
from torch import Tensor

from guides.baseline import Baseline


class NVIL(TraceGraph_ELBO):
    """TraceGraph_ELBO with NVIL's running mean, variance normalisation and a discount.

    Args:
        baseline: The guide's baseline, which also keeps the running statistics.
        discount: At 0 each frame's hidden units are credited with that frame's term alone, as in the papers, and
            the guide's gradient is biased. At 1 they are credited with all later terms too, and it is not.
        momentum: Of the running statistics; 1 freezes them.
        total: Sums a tensor over the processes that train together.
    """

    def __init__(
        self,
        baseline: Baseline,
        discount: float = 0.0,
        momentum: float = 0.9,
        total: Callable[[Tensor], Tensor] = lambda tensor: tensor,
    ) -> None:
        super().__init__()
        self.baseline = baseline
        self.discount = discount
        self.momentum = momentum
        self.total = total

    def _loss_and_surrogate_loss_particle(self, model_trace: Trace, guide_trace: Trace) -> Any:
        site: Any = guide_trace.nodes["hidden"]
        score = site["score_parts"].score_function
        value = site["infer"]["baseline"]["baseline_value"]
        credit = self._credit(score)
        with torch.no_grad():
            weight = (site["mask"] * site["scale"]).to(score.dtype).expand_as(score)
            terms = (model_trace.nodes[name]["unscaled_log_prob"] for name in ("hidden", "values"))
            joint = sum(map(detach_provenance, terms))
            residual = torch.where(weight > 0, joint - score - value.view_as(score) / weight, 0)
            shift = self._update_statistics(residual, weight, credit)
        site["infer"] = {"baseline": {"baseline_value": value + (shift * weight).view_as(value)}}
        # Summing discounted later costs for each score equals summing discounted earlier scores for each cost.
        score = score if credit is None else score @ credit
        deviation = self.baseline.variance.sqrt().clamp(min=1)
        site["score_parts"] = site["score_parts"]._replace(score_function=score / deviation)
        return super()._loss_and_surrogate_loss_particle(model_trace, guide_trace)

    def _credit(self, score: Tensor) -> Tensor | None:
        """(time, time): how much of the column's cost goes to the row's hidden units."""
        if not self.discount:
            return None
        time = torch.arange(score.shape[-1]).to(score)
        return (self.discount ** (time - time[:, None]).clamp(min=0)).triu()

    def _update_statistics(self, residual: Tensor, weight: Tensor, credit: Tensor | None) -> Tensor:
        """Move the running mean and variance, and return how far the mean moved."""
        # The signal is linear in the shift, so processes need only one exchange of sums.
        parts = torch.stack([residual, (weight > 0).to(residual)]).double()
        raw, unit = parts if credit is None else parts @ credit.T.double()
        terms = torch.stack([parts[1], parts[0], raw, unit, raw**2, raw * unit, unit**2])
        sums = self.total((weight * terms).flatten(1).sum(1))
        first, raw, unit, raw_square, product, unit_square = sums[1:] / sums[0]
        shift = (1 - self.momentum) * first
        variance = raw_square - 2 * shift * product + shift**2 * unit_square - (raw - shift * unit) ** 2
        shift = shift.to(residual)
        variance = variance.clamp(min=0).to(residual)
        # New tensors, since the old ones may be in the graph of this step.
        self.baseline.mean = self.baseline.mean + shift
        self.baseline.variance = self.baseline.variance.lerp(variance, 1 - self.momentum)
        return shift

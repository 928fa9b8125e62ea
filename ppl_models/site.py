"""A Pyro distribution over whole sequences, scored frame by frame."""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
import torch
from pyro.distributions import TorchDistribution, constraints
from pyro.distributions.score_parts import ScoreParts
from pyro.ops.provenance import ProvenanceTensor, extract_provenance, track_provenance
from torch import Generator, Tensor


def uniform(shape: tuple[int, ...], like: Tensor, generator: Generator | None = None) -> Tensor:
    """Numbers strictly between 0 and 1, drawn on the CPU so that a seed means the same on any device."""
    return torch.rand(shape, generator=generator).clamp_(min=2**-25).to(like)


class _Cost(ProvenanceTensor):
    """A ProvenanceTensor that does not search flat arguments for nested ones, which saves a tenth of a step."""

    @classmethod
    def __torch_function__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if any(isinstance(value, list | tuple | dict) and value for value in args) or kwargs:
            return ProvenanceTensor.__torch_function__(func, types, args, kwargs)
        pairs = (extract_provenance(value) if isinstance(value, ProvenanceTensor) else (value, ()) for value in args)
        bare, names = zip(*pairs)
        result = func(*bare)
        parents = frozenset().union(*names)
        if isinstance(result, Tensor):
            return cls(result, parents)
        return result if isinstance(result, torch.Size) else track_provenance(result, parents)


class SequenceSite(TorchDistribution):
    """Frames of `width` values, drawn by `draw(batch_shape)` and scored by `score(value)`.

    Time is a batch dimension: `score` returns each frame's log-probability given the frames
    before it, in one teacher-forced pass.

    TraceGraph_ELBO finds a cost's parents by wrapping samples in a tensor subclass that sends
    every operation through Python. `score` therefore gets bare tensors, and the names of
    `parents` and of the value go back on the result.
    """

    arg_constraints: ClassVar[dict[str, Any]] = {}  # type: ignore[misc]
    support = constraints.real_vector

    def __init__(
        self,
        batch_shape: torch.Size,
        width: int,
        draw: Callable[[torch.Size], Tensor],
        score: Callable[[Tensor], Tensor],
        parents: frozenset[str] = frozenset(),
    ) -> None:
        super().__init__(batch_shape, torch.Size([width]), validate_args=False)
        self.draw, self.score, self.parents = draw, score, parents
        self.kept: list[Tensor] = []

    def expand(self, batch_shape: Any, _instance: Any = None) -> "SequenceSite":
        wider = SequenceSite(torch.Size(batch_shape), self.event_shape[0], self.draw, self.score, self.parents)
        wider.kept = self.kept
        return wider

    def keep_score(self, value: Tensor) -> None:
        """Score a value now. Pyro asks only after the model has returned, when sampled weights are gone."""
        self.kept[:] = value, self.score(value)

    def sample(self, sample_shape: Any = ()) -> Tensor:
        with torch.no_grad():
            return self.draw(torch.Size((*sample_shape, *self.batch_shape)))

    def log_prob(self, value: Tensor) -> Tensor:
        return self.score_parts(value).log_prob

    def score_parts(self, value: Tensor) -> ScoreParts:  # type: ignore[override]
        bare, names = strip_provenance(value)
        log_prob = self.kept[1] if self.kept and self.kept[0] is bare else self.score(bare)
        log_prob = log_prob.expand(np.broadcast_shapes(log_prob.shape, self.batch_shape))
        cost, others = strip_provenance(log_prob)
        # On a class plate the weights q(y | v) must see this site's entropy, or their gradient is biased.
        return ScoreParts(_Cost(cost, names | self.parents | others), log_prob, log_prob.detach())


def strip_provenance(value: Tensor) -> tuple[Tensor, frozenset[str]]:
    """A plain tensor, and the names of the sample sites that it came from."""
    bare, names = extract_provenance(value)
    assert isinstance(bare, Tensor)
    return bare, names

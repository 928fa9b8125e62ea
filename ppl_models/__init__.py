"""Temporal sigmoid belief networks as Pyro models: p(v, h | y)."""

from ppl_models.architecture import Architecture
from ppl_models.batch import Batch
from ppl_models.network import TSBN
from ppl_models.sampling import generate

__all__ = ["TSBN", "Architecture", "Batch", "generate"]

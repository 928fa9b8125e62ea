"""Pyro guides for the models in `ppl_models`: q(h | v, y), q(y | v) and NVIL's baseline."""

from guides.pair import Pair

__all__ = ["Pair"]

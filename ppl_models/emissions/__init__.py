"""p(v_t | h_t, past), one file for each kind of frame."""

from ppl_models.emissions.base import DiscreteEmission, Emission
from ppl_models.emissions.bernoulli import Bernoulli
from ppl_models.emissions.count import Count
from ppl_models.emissions.gaussian import Gaussian

BY_NAME: dict[str, type[Emission]] = {"gaussian": Gaussian, "bernoulli": Bernoulli, "count": Count}

__all__ = ["BY_NAME", "Bernoulli", "Count", "DiscreteEmission", "Emission", "Gaussian"]

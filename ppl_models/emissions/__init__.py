"""p(v_t | h_t, past), one file for each kind of frame."""

from ppl_models.architecture import EMISSIONS
from ppl_models.emissions.base import DiscreteEmission, Emission
from ppl_models.emissions.bernoulli import Bernoulli
from ppl_models.emissions.count import Count
from ppl_models.emissions.gaussian import Gaussian
from ppl_models.emissions.keyboard import Keyboard
from ppl_models.emissions.negative_binomial import NegativeBinomial
from ppl_models.emissions.real import RealEmission
from ppl_models.emissions.student_t import StudentT

BY_NAME: dict[str, type[Emission]] = EMISSIONS

__all__ = [
    "BY_NAME",
    "Bernoulli",
    "Count",
    "DiscreteEmission",
    "Emission",
    "Gaussian",
    "Keyboard",
    "NegativeBinomial",
    "RealEmission",
    "StudentT",
]

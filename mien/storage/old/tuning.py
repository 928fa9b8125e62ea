"""Ways of running and of filling gaps that only earlier releases chose."""

import copy
from dataclasses import dataclass

from mien.core.network import Tuning
from ppl_models import TSBN


@dataclass
class StoredTuning(Tuning):
    """With its defaults it is a plain `Tuning`."""

    linear_forecasts: bool = False
    """Whether forecasts are only the linear prediction and its noise."""
    widening: float = 1.0
    robust_gaps: bool = True

    def after_a_past(self, model: TSBN, is_forecast: bool) -> tuple[TSBN, float]:
        if is_forecast and self.linear_forecasts:
            model = copy.deepcopy(model)
            for name, parameter in model.emission.named_parameters():
                if name.startswith(("location.", "log_variance.", "coupling")):
                    parameter.data.zero_()
        return model, self.widening

    @property
    def gap_priors(self) -> tuple[float, float]:
        return super().gap_priors if self.robust_gaps else (float("inf"), float("inf"))

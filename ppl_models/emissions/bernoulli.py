"""Binary frames."""

from torch import Tensor

from ppl_models.batch import Frames
from ppl_models.emissions.base import Compiled, DiscreteEmission
from ppl_models.layers import bernoulli_log_prob
from ppl_models.packed import flat


class Bernoulli(DiscreteEmission, name="bernoulli"):
    """Bernoulli channels. When coupled, each also reads the channels before it in its frame.

    A gap is read as its channel's mean rate. Values between 0 and 1 are scored by cross-entropy.

    Args:
        shape: The model's sizes.
        generator: Draws the first weights.
    """

    support = "binary"
    bounds = 0, 1

    def start_from(self, values: Tensor) -> None:
        rate = (values.nansum(0) + 0.5) / ((~values.isnan()).sum(0) + 1)
        self.centre.copy_(rate)
        self.location.bias.data[0] = rate.logit()

    def features(self, values: Tensor) -> Tensor:
        return values - self.centre

    def logits(self, units: Tensor, frames: Frames, side: Tensor) -> Tensor:
        """Find the odds of each channel, given those before it in its frame.

        Args:
            units: (..., time, unit) centred states.
            frames: The prepared frames.
            side: (..., time or 1, n_side).

        Returns:
            (..., time, channel) log odds.
        """
        logits = self.location(side, units=units, history=frames.history)
        return logits if self.coupling is None else logits + frames.current @ self.coupling.tril(-1).T

    def log_prob(self, units: Tensor, frames: Frames, side: Tensor) -> Tensor:
        cells = bernoulli_log_prob(self.logits(units, frames, side), frames.values)
        return (cells if frames.observed is None else cells * frames.observed).sum(-1)

    def mean(self, units: Tensor, frames: Frames, side: Tensor, noise: Tensor) -> Tensor:
        logits = self.location(side, units=units, history=frames.history)
        if self.coupling is not None:
            logits = self._chain(logits.expand_as(noise), noise.logit())
        return logits.sigmoid()

    def draw(self, units: Tensor, frames: Frames, side: Tensor, noise: Tensor, temperature: float = 1.0) -> Tensor:
        logits = self.location(side, units=units, history=frames.history)
        thresholds = temperature * noise.logit()
        if self.coupling is not None:
            logits = self._chain(logits.expand_as(thresholds), thresholds)
        return (logits > thresholds).to(logits.dtype)

    def compiled(self) -> Compiled | None:
        if not self.keeps(Bernoulli, "draw", "features"):
            return None
        empty = flat(self.centre[:0])
        coupling = empty if self.coupling is None else flat(self.coupling.tril(-1).T)
        return Compiled(flat(self.centre), empty, empty, coupling)

    def _chain(self, logits: Tensor, thresholds: Tensor) -> Tensor:
        """Draw channel by channel, and return the logit that each was drawn from."""
        assert self.coupling is not None
        coupling = self.coupling.tril(-1)
        rows = (logits - coupling @ self.centre).reshape(-1, len(coupling))
        thresholds = thresholds.reshape(rows.shape)
        for channel in range(len(coupling) - 1):
            rows[rows[:, channel] > thresholds[:, channel]] += coupling[:, channel]
        return rows.reshape(logits.shape)

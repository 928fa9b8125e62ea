"""Saying who wins, and only where chance cannot explain it."""

import numpy as np
from scipy import stats

LEVEL = 0.05
FEWEST_CASES = 8


def verdict(task: str, losses: dict[str, np.ndarray], cases: str) -> str:
    """One sentence on "model" against the others. Each has a loss for each of the same independent `cases`."""
    ours = losses["model"]
    count = len(losses["model"])
    if count < FEWEST_CASES:
        return f"{count} {cases} are too few to judge the model at {task}."
    leads = {name: _lead(theirs - ours) for name, theirs in losses.items() if name != "model"}
    if better := [name for name, lead in leads.items() if lead < 0]:
        return f"The model loses to {' and '.join(better)} at {task}."
    if level := [name for name, lead in leads.items() if lead == 0]:
        return f"The model is level with {' and '.join(level)} at {task}: on {count:,} {cases} the gap could be chance."
    return f"The model beats the baselines at {task}."


def _lead(gains: np.ndarray) -> int:
    """The sign of the mean gain, or 0 unless a one-sided signed-rank test agrees with it."""
    gains = gains[gains != 0]
    if not len(gains) or not (sign := int(np.sign(gains.mean()))):
        return 0
    if not np.ptp(np.abs(gains)):
        chance = stats.binomtest(int((sign * gains > 0).sum()), len(gains), alternative="greater").pvalue
    else:
        chance = stats.wilcoxon(sign * gains, alternative="greater", method="asymptotic").pvalue
    return sign * int(chance < LEVEL)

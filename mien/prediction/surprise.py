"""How unlikely each frame is given its past, and how unlikely is unusual."""

from dataclasses import replace

import numpy as np

from mien.data.windows import Corpus, Spans, tiles
from mien.errors import InputError
from mien.fitted import Fitted, Tuning
from mien.prediction.past import Past

HELD_OUT_FRAMES, LEAST_FRAMES = 1000, 10
FALSE_ALARMS = 0.001
# Above this rank few held-out frames are left, and an exponential tail stands in for them.
TAIL_RANK = 90
# A light filter, and the nats by which its surprises may differ from the full one's, as a root mean square.
FEW_PARTICLES, LONG_BLOCK, CLOSE_ENOUGH = 4, 64, 0.05


def surprise(
    fitted: Fitted, corpus: Corpus, span: np.ndarray, n_particles: int | None = None, skips_spikes: bool = True
) -> tuple[np.ndarray, np.ndarray]:
    """(time,) -log p of each frame of a span given its past, and the index of the channel most to blame."""
    row, start, stop = span
    labels, covariates = corpus.frame_labels(row, start, stop), corpus.frame_covariates(row, 0, stop)
    past = Past.start(fitted, n_particles, skips_spikes, by_class=labels.min() < 0)
    past = past.trusting(corpus.arrays[row][:start], covariates[:start])
    _, log_p, blamed = past.run(corpus.arrays[row][start:stop], labels, covariates[start:])
    return 0.0 - log_p, blamed


def with_usual_surprise(fitted: Fitted, corpus: Corpus, spans: Spans) -> Tuning:
    """The tuning with the percentiles of held-out frames' surprise, and a light filter if that gives the same."""
    usual = _held_out(fitted, corpus, spans)
    full = replace(fitted.tuning, usual_surprise=percentiles(usual))
    if len(usual) < 10 * LEAST_FRAMES:
        return full
    light = replace(full, n_particles=FEW_PARTICLES, block=LONG_BLOCK)
    misses = _held_out(replace(fitted, tuning=light), corpus, spans) - usual
    return light if np.mean(misses**2) < CLOSE_ENOUGH**2 else full


def _held_out(fitted: Fitted, corpus: Corpus, spans: Spans) -> np.ndarray:
    budget = HELD_OUT_FRAMES // (1 + len(fitted.schema.classes) // 4)
    found = []
    for span in tiles(spans, budget // 4, budget):
        is_seen = ~np.isnan(corpus.values(*span)).all(1)
        found.append(surprise(fitted, corpus, span)[0][is_seen][int(span[1] == 0) :])
    return np.concatenate([np.zeros(0), *found])


def percentiles(surprises: np.ndarray) -> list[float]:
    return np.percentile(surprises, np.arange(101)).tolist() if len(surprises) >= LEAST_FRAMES else []


def threshold(usual: list[float], false_alarms: float) -> float:
    """The surprise that this share of ordinary frames exceeds, from their percentiles."""
    if not 0 < false_alarms < 1:
        raise InputError(f"the false-alarm rate is a share between 0 and 1, not {false_alarms}")
    share = 1 - TAIL_RANK / 100
    found = float(np.interp(100 * (1 - false_alarms), np.arange(101), usual))
    if false_alarms >= share:
        return found
    # A few frames can show too short a tail. Even under a perfect Gaussian model it falls off by one nat.
    excess = max(1, np.trapezoid(usual[TAIL_RANK:]) / (100 - TAIL_RANK) - usual[TAIL_RANK])
    return max(found, float(usual[TAIL_RANK] + excess * np.log(share / false_alarms)))

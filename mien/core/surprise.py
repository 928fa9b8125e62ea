"""How unlikely each frame is given its past, and how unlikely is unusual."""

from dataclasses import replace

import numpy as np

from mien.core.network import Network, Tuning
from mien.core.past import Past
from mien.data.windows import Corpus, Spans, tiles

HELD_OUT_FRAMES, LEAST_FRAMES = 1000, 10
# A light filter, and the nats by which its surprises may differ from the full one's, as a root mean square.
FEW_PARTICLES, LONG_BLOCK, CLOSE_ENOUGH = 4, 64, 0.05


def surprise(
    network: Network, corpus: Corpus, span: np.ndarray, n_particles: int | None = None, skips_spikes: bool = True
) -> tuple[np.ndarray, np.ndarray]:
    """(time,) -log p of each frame of a span given its past, and the index of the channel most to blame."""
    row, start, stop = span
    labels = corpus.frame_labels(row, start, stop)
    covariates = corpus.frame_covariates(row, 0, stop)
    past = Past.start(network, n_particles, skips_spikes, by_class=labels.min() < 0)
    past = past.trusting(corpus.arrays[row][:start], covariates[:start])
    _, log_p, blamed = past.run(corpus.arrays[row][start:stop], labels, covariates[start:])
    return 0.0 - log_p, blamed


def log_densities(
    network: Network, corpus: Corpus, firsts: np.ndarray | int = 0, n_particles: int | None = None
) -> np.ndarray:
    """(sequence,) log p of the frames from `firsts` on, given those before, by the particle filter."""
    spans = corpus.whole()
    spans[:, 1] = firsts
    return np.array(
        [-surprise(network, corpus, span, n_particles, False)[0].sum() if span[1] < span[2] else 0.0 for span in spans]
    )


def with_usual_surprise(network: Network, corpus: Corpus, spans: Spans) -> Tuning:
    """The tuning with the percentiles of held-out frames' surprise, and a light filter if that gives the same."""
    if not network.reads_units:
        network = replace(network, tuning=replace(network.tuning, n_particles=1, block=LONG_BLOCK))
    usual = held_out_surprises(network, corpus, spans)
    full = replace(network.tuning, usual_surprise=percentiles(usual))
    if len(usual) < 10 * LEAST_FRAMES or not network.reads_units:
        return full
    light = replace(full, n_particles=FEW_PARTICLES, block=LONG_BLOCK)
    misses = held_out_surprises(replace(network, tuning=light), corpus, spans) - usual
    return light if np.mean(misses**2) < CLOSE_ENOUGH**2 else full


def held_out_surprises(network: Network, corpus: Corpus, spans: Spans) -> np.ndarray:
    """(frame,) for an even sample of the spans' frames."""
    budget = HELD_OUT_FRAMES // (1 + len(network.schema.classes) // 4)
    surprises = []
    for span in tiles(spans, budget // 4, budget):
        is_seen = ~np.isnan(corpus.values(*span)).all(1)
        surprises.append(surprise(network, corpus, span)[0][is_seen][int(span[1] == 0) :])
    return np.concatenate([np.zeros(0), *surprises])


def percentiles(surprises: np.ndarray) -> list[float]:
    return np.percentile(surprises, np.arange(101)).tolist() if len(surprises) >= LEAST_FRAMES else []

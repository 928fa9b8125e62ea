"""Draws of everything that ArviZ is given, as padded arrays with named dimensions."""

from typing import Any

import numpy as np
from scipy.special import softmax
from torch import Generator

from mien.core import scoring
from mien.core.free_runs import FreeRuns, Occasion
from mien.core.surprise import log_densities
from mien.data.windows import Corpus
from mien.errors import check_limit
from mien.inference import sweep

DIMENSIONS = {
    "hidden": ["sequence", "time", "unit"],
    "label": ["sequence", "time"],
    "values": ["sequence", "time", "channel"],
    "free_running": ["sequence", "time", "channel"],
    "log_weight": ["sequence"],
    "length": ["sequence"],
    "log_density": ["sequence"],
}


def draws(generator: FreeRuns, corpus: Corpus, n_draws: int) -> list[dict[str, np.ndarray]]:
    """For each sequence, (draw, ...) arrays in the user's units.

    A one-step draw of frame t has seen only the frames before it. A free run has seen none, and
    follows the labels of its posterior draw.
    """
    network = generator.network
    rng = np.random.default_rng(0)
    noise = Generator().manual_seed(0)
    each = np.arange(n_draws)
    by_sequence = []
    for row, (frames, hidden, terms) in enumerate(sweep.sweep(network.pair, corpus, sweep.next_draws, n_draws)):
        evidence = terms.mean(0, keepdims=True)
        time = np.arange(corpus.lengths[row])
        # One number for each draw keeps its label steady wherever the probabilities are.
        levels = rng.random((n_draws, 1, 1))
        ahead = (levels > scoring.beliefs(network, evidence)[:-1].cumsum(1)[:, :-1]).sum(-1)
        chosen = (levels > scoring.class_posterior(network, evidence).cumsum(1)[:, :-1]).sum(-1)
        known = corpus.frame_labels(row, 0, len(time))
        labels = np.where(known >= 0, known, chosen)
        weights = labels[..., None] == np.arange(network.pair.shape.n_classes)
        occasion = Occasion(corpus.covariates[row], generator.sampler.tuning.temperature, rng, noise)
        totals = terms.sum(-1, dtype=np.float64) + scoring.log_prior(network, terms.shape[1])
        shares = softmax(totals.mean(0))
        picked = chosen[:, 0]
        drawn = {"hidden": hidden[each[:, None], chosen, time], "label": labels}
        drawn["values"] = corpus.transformed.undone(row, frames[each[:, None], ahead, time])
        drawn["free_running"] = generator.sample(weights.astype(float), occasion)
        log_share = np.log(shares[picked].clip(1e-300))
        drawn["log_weight"] = totals[each, picked] - log_share + corpus.transformed.log_det(row)
        by_sequence.append(drawn)
    return by_sequence


def export(generator: FreeRuns, corpus: Corpus, ids: list[str], n_draws: int) -> tuple[dict[str, Any], ...]:
    """Groups, coordinates and dimensions. Past a sequence's end, everything is NaN."""
    network = generator.network
    schema = network.schema
    longest = int(corpus.lengths.max())
    check_limit("generated values", n_draws * len(ids) * longest * (2 * len(schema.scale) + network.pair.shape.n_units))
    by_sequence = draws(generator, corpus, n_draws)

    def padded(parts: list[np.ndarray], dtype: type) -> np.ndarray:
        out: np.ndarray = np.full((len(parts[0]), len(parts), longest, *parts[0].shape[2:]), np.nan, dtype)
        for row, part in enumerate(parts):
            out[:, row, : part.shape[1]] = part
        return out[None]

    states = dict.fromkeys(("hidden", "label") if schema.classes else ("hidden",), np.float32)
    groups = {
        "posterior": {name: padded([part[name] for part in by_sequence], dtype) for name, dtype in states.items()},
        "posterior_predictive": {
            name: padded([part[name] for part in by_sequence], float) for name in ("values", "free_running")
        },
        "sample_stats": {"log_weight": np.stack([part["log_weight"] for part in by_sequence], 1)[None]},
        "observed_data": {"values": padded([array[None] for array in corpus.arrays], float)[0, 0]},
        "constant_data": {"length": corpus.lengths, "log_density": log_densities(network, corpus)},
    }
    coords: dict[str, Any] = {"sequence": ids, "channel": schema.columns}
    if schema.classes:
        classes = np.arange(len(schema.classes))
        shares = [(part["label"].reshape(n_draws, -1, 1) == classes).mean(1) for part in by_sequence]
        groups["posterior"]["label_share"] = np.stack(shares, 1)[None]
        coords["class"] = list(map(str, schema.classes))
    return groups, coords, DIMENSIONS | {"label_share": ["sequence", "class"]}

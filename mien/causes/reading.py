"""What is read from the causes: their spells, their parts of the signal, and how surprising each frame is."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import torch

from guides import Pair
from mien.causes.explanation import Draft
from mien.causes.filtering import Beam
from mien.causes.fitting import Found
from mien.causes.pairing import batches
from mien.causes.real import Additive
from mien.causes.recordings import Recordings, correlations
from mien.causes.sampler import Emission, Weights
from mien.data.gaps import interpolated, runs_of

DIMENSIONS = {
    "hidden": ["sequence", "time", "cause"],
    "share_on": ["cause"],
    "switches": ["cause"],
    "signature": ["cause", "channel"],
}


def label_weights(labels: np.ndarray, n_classes: int) -> np.ndarray:
    """(time, class) from (time,) class indices. Under an unknown one, all classes count alike."""
    return np.where(labels[:, None] < 0, 1 / max(1, n_classes), labels[:, None] == np.arange(n_classes))


def spells(chances: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """From each sequence's (time, cause) chances: (n, 3) spans when one is on, their causes and mean chances."""
    rows = []
    for row, sequence in enumerate(chances):
        for cause, column in enumerate(sequence.T):
            rows += [(row, start, stop, cause, column[start:stop].mean()) for start, stop in runs_of(column > 0.5)]
    table = np.array(sorted(rows)).reshape(-1, 5)
    return table[:, :3].astype(int), table[:, 3].astype(int), table[:, 4]


def described(result: Found, pair: Pair, names: Sequence[object]) -> pd.DataFrame:
    """`CauseModel.causes_`. The marked causes have these `names`."""
    n_causes = result.states.shape[1]
    table = {"share_on": result.states.mean(0)}
    for name, states in (("frames_on", result.states), ("frames_off", 1 - result.states)):
        spans, causes, _ = spells(result.data.split(states))
        table[name] = pd.Series(spans[:, 2] - spans[:, 1]).groupby(causes).median().reindex(range(n_causes)).to_numpy()
    table["found_again"] = result.found_again
    table["by_guide"] = correlations(by_guide(pair, result.data)[:, :n_causes] > 0.5, result.states).diagonal()
    numbered = [f"cause {number + 1}" for number in range(len(names), n_causes)]
    return pd.DataFrame(table, pd.Index([*names, *numbered], object, name="cause"))


@torch.no_grad()
def by_guide(pair: Pair, data: Recordings) -> np.ndarray:
    """(time, unit) chances by the guide alone, which does not see the future."""
    generator = torch.Generator().manual_seed(0)
    chances = []
    for batch in batches(pair, data):
        hidden = pair.guide.draw(batch, pair.guide.noise(batch, (8, *batch.shape), generator))
        chances.append(pair.guide.logits(hidden, batch).sigmoid().mean(0)[0])
    return torch.cat(chances).numpy(force=True)


def signatures(emission: Emission) -> np.ndarray:
    """(cause, channel) what each cause alone adds to the mean."""
    alone = np.eye(len(emission.signatures))
    return emission.means(alone) - emission.means(0 * alone)


def parts(emission: Emission, chances: np.ndarray) -> np.ndarray:
    """(time, cause, channel) how much lower the mean would be without each cause."""
    each_alone = np.eye(chances.shape[1])
    others = chances[:, None] * (1 - each_alone)
    return chances[..., None] * (emission.means(others + each_alone) - emission.means(others))


def expected(emission: Emission, data: Recordings, chances: np.ndarray) -> np.ndarray:
    """(time, channel) means of the gaps. What real causes leave is bridged if it has a memory."""
    means = emission.means(chances)
    if not isinstance(emission, Additive):
        return means
    rest = data.values - means
    if emission.order:
        return means + np.concatenate(list(map(interpolated, data.split(rest))))
    errors = np.nan_to_num(rest - emission.intercept)
    precision = emission.whitening.T @ emission.whitening
    for row in np.flatnonzero(data.n_gaps):
        gaps = data.gaps[row]
        errors[row, gaps] = -np.linalg.solve(precision[np.ix_(gaps, gaps)], precision[gaps] @ errors[row])
    return means + emission.intercept + errors


def surprises(weights: Weights, data: Recordings) -> np.ndarray:
    """(time, 2): -log p of each frame given those before it, and the channel most to blame."""
    columns = np.zeros((len(data), 2))
    beam = Beam.start(weights)
    for row, (value, side, age) in enumerate(zip(data.values, data.side, data.age)):
        before = beam if age else Beam.start(weights)
        beam, log_p = before.after(value, side)
        columns[row] = -log_p, beam.blamed(before)
    return columns


def log_units(emission: Emission, data: Recordings, scale: np.ndarray) -> np.ndarray:
    """(time,) what takes the surprise of standardised values to that in the data's units."""
    return ~(emission.unscored(data) if isinstance(emission, Additive) else data.gaps) @ np.log(scale)


def as_draws(chains: list[list[Draft]], data: Recordings) -> dict[str, np.ndarray]:
    """(chain, draw, ...) arrays with the `DIMENSIONS`. Past a sequence's end, states are NaN."""
    states = np.array([[draw.states for draw in chain] for chain in chains])
    rows = np.cumsum(data.age == 0) - 1
    hidden = np.full((*states.shape[:2], rows[-1] + 1, data.age.max() + 1, states.shape[-1]), np.nan, np.float32)
    hidden[:, :, rows, data.age] = states
    return {
        "hidden": hidden,
        "share_on": states.mean(2),
        "switches": (states[:, :, 1:] != states[:, :, :-1])[:, :, data.age[1:] > 0].sum(2),
        "signature": np.array([[signatures(draw.emission) for draw in chain] for chain in chains]),
    }

"""A cause that is a little stronger at some times than at others fits best as several units. These are joined."""

from itertools import combinations, permutations

import numpy as np

from mien.causes.explanation import Draft, Explanation, Fitter
from mien.causes.real import Additive
from mien.causes.recoding import CORNERS, replaced
from mien.causes.recordings import Recordings

# A joint state is missing if it has under this share of the frames that chance would give it.
MISSING = 0.15
# Two strengths of one cause differ by less than this share of the greater.
MOST_APART = 0.45
# Two true levels are farther apart than this many deviations of their spells. Slices of a bell curve have 3 to 7.
DISTINCT = 8.0
# The cosine from which two effects point the same way.
PARALLEL = 0.9


def joined(fitter: Fitter, account: Explanation) -> Explanation:
    """With one unit for each cause of varying strength, though that fits less well.

    Its units are known by pointing the same way. In a single channel all units do, so none are joined.
    """
    while isinstance(account.emission, Additive) and len(account.emission.intercept) > 1:
        pairs = combinations(range(fitter.n_marked, account.n_causes), 2)
        drafts = (_as_one(account, list(pair), fitter.data) for pair in pairs)
        if not (draft := next(filter(None, drafts), None)):
            break
        account = fitter.settled(fitter.refitted(draft, 3))
    return account


def _as_one(account: Explanation, pair: list[int], data: Recordings) -> Draft | None:
    """One unit in place of the pair, if those only tell off, weak and strong apart."""
    joint = account.states[:, pair] @ [1, 2]
    missing = _missing_state(account.states[:, pair])
    if missing is None:
        return None
    means = CORNERS @ account.emission.sizes_in_noise[pair]
    apart = np.linalg.norm(means[:, None] - means, axis=-1)
    off, weak, strong = min(permutations({0, 1, 2, 3} - {missing}), key=lambda roles: apart[roles[1], roles[2]])
    step = means[strong] - means[weak]
    if apart[weak, strong] > MOST_APART * apart[off, [weak, strong]].max():
        return None
    if not _are_parallel(means[[weak]] - means[off], step).all():
        return None
    if _spread_of_spells(account, data, joint, [weak, strong], step) * DISTINCT < 1:
        return None
    return replaced(account, tuple(pair), (joint != off)[:, None])


def _are_parallel(rows: np.ndarray, step: np.ndarray) -> np.ndarray:
    return np.abs(rows @ step) > PARALLEL * np.linalg.norm(rows, axis=1) * np.linalg.norm(step)


def _missing_state(states: np.ndarray) -> int | None:
    """Which of the four `CORNERS` two (time, 2) units avoid, if any."""
    shares = np.where(CORNERS, states.mean(0), 1 - states.mean(0))
    seen = np.bincount(states @ [1, 2], minlength=4) / len(states) / (shares.prod(1) + 1e-12)
    return int(seen.argmin()) if seen.min() < MISSING else None


def _spread_of_spells(
    account: Explanation, data: Recordings, joint: np.ndarray, levels: list[int], step: np.ndarray
) -> float:
    """How far the spells of these joint states scatter about their own level, as a share of the `step` between them."""
    assert isinstance(account.emission, Additive)
    sizes = account.emission.sizes_in_noise
    # Smaller units of the same direction are finer slices of that scatter, and would hide it.
    is_slice = (np.linalg.norm(sizes, axis=1) < 0.99 * np.linalg.norm(step)) & _are_parallel(sizes, step)
    rest = data.values - account.emission.means(account.states * ~is_slice)
    rest = np.nan_to_num(rest - np.nanmean(rest, 0))
    errors = rest @ account.emission.whitening.T @ step / (step @ step + 1e-12)
    spells = np.cumsum(np.diff(joint, prepend=joint[0]) != 0)
    spell_errors = np.bincount(spells, errors) / np.bincount(spells)
    return float(spell_errors[spells][np.isin(joint, levels)].std())

"""Other ways to code the joint states of two or three units. They split, merge and untangle causes."""

from itertools import combinations, product

import numpy as np

from mien.causes.explanation import Draft, Explanation
from mien.causes.sampler import likeness

# A pair's four joint states, in the order of `states @ [1, 2]`.
CORNERS = np.array([[0, 0], [1, 0], [0, 1], [1, 1]])
# Each way to put a pair's four joint states into two groups. The pair's own units are among them.
SPLITS = [np.array([0, *bits]) for bits in product((0, 1), repeat=3) if any(bits)]
OWN_SPLITS = {(0, 1, 0, 1), (0, 0, 1, 1)}
N_CODINGS, TAILS = 2, 6
# Three units have four joint states if the others have less than this share of the fourth's frames.
STRAY = 0.15
# Two independent causes seldom switch at once: from no state more often than this.
MOST_AT_ONCE = 0.4


def switching_together(states: np.ndarray) -> np.ndarray:
    """(cause, cause) the share of the rarer one's switches that the other shares, beyond chance."""
    switches = (states[1:] != states[:-1]).astype(np.float32)
    counts = switches.sum(0) + 1
    together = (switches.T @ switches - np.outer(counts, counts) / len(states)) / np.minimum.outer(counts, counts)
    return together * (1 - np.eye(len(counts)))


def tangled_pairs(account: Explanation, first: int, rng: np.random.Generator) -> list[tuple[int, int]]:
    """The pairs of causes from the `first` on. Those that switch together, or look alike, come first."""
    together = switching_together(account.states)
    ties = together + 0.3 * likeness(account.emission) ** 4 + 0.1 * rng.random(together.shape)
    return sorted(combinations(range(first, account.n_causes), 2), key=lambda pair: -ties[pair])


def other_codings(account: Explanation, pair: tuple[int, int], price: float) -> list[Draft]:
    """The likeliest few other codings of a pair, by one unit or by two. `price` is that of a unit in nats."""
    joint = account.states[:, pair] @ [1, 2]
    means = CORNERS @ account.emission.sizes_in_noise[list(pair)]
    moves = _moves(joint, 4)
    tables = [np.transpose(splits) for count in (1, 2) for splits in combinations(SPLITS, count)]
    tables = [table for table in tables if {*map(tuple, table.T)} != OWN_SPLITS]
    losses = [_misfit(table, means, moves, account.emission.order) + price * table.shape[1] for table in tables]
    return [replaced(account, pair, tables[best][joint]) for best in np.argsort(losses)[:N_CODINGS]]


def _moves(joint: np.ndarray, size: int) -> np.ndarray:
    return np.bincount(size * joint[:-1] + joint[1:], minlength=size**2).reshape(size, size)


def _misfit(table: np.ndarray, means: np.ndarray, moves: np.ndarray, order: int) -> float:
    """About the nats that a (joint state, unit) coding loses: by the means that it misses, and by its switches."""
    counts = moves.sum(1) + 1e-6
    inputs = np.c_[np.ones(4), table]
    weights = np.sqrt(counts)[:, None]
    misses = means - inputs @ np.linalg.lstsq(inputs * weights, means * weights)[0]
    # With a memory, a level that is missed only shows where the state changes.
    counts, misses = (moves, misses[:, None] - misses) if order else (counts, misses)
    loss = (counts * TAILS / 2 * np.log1p((misses**2).sum(-1) / TAILS)).sum()
    for unit in np.eye(2)[table.T]:
        counts_between = unit.T @ moves @ unit + 0.5
        loss -= (counts_between * np.log(counts_between / counts_between.sum(1, keepdims=True))).sum()
    return float(loss)


def replaced(account: Explanation, causes: tuple[int, ...], columns: np.ndarray) -> Draft:
    """With (time, n) states in the places of the first n of these causes, and without the others."""
    states = account.states.copy()
    states[:, causes[: columns.shape[1]]] = columns
    return account.recoded(np.delete(states, causes[columns.shape[1] :], 1))


def without_interaction(account: Explanation) -> Draft | None:
    """With two causes in place of three units that only tell those two causes' four joint states apart, if any do.

    Two pumps together do not do the sum of what each does alone. A third unit would fit that, and is no cause.
    """
    patterns, counts = np.unique(account.states @ (1 << np.arange(account.n_causes)), return_counts=True)
    bits = patterns[:, None] >> np.arange(account.n_causes) & 1
    for triple in combinations(range(account.n_causes), 3):
        sizes = np.bincount(bits[:, triple] @ [1, 2, 4], counts, 8)
        common = np.argsort(-sizes)
        # A unit that is the same in all four takes no part in them: it is a rare cause of its own.
        do_all_vary = np.bitwise_or.reduce(common[:4] ^ common[0]) == 0b111
        if do_all_vary and sizes[common[4:]].sum() < STRAY * sizes[common[3]]:
            joint = account.states[:, triple] @ [1, 2, 4]
            if (table := _as_square(_moves(joint, 8), common[:4])) is not None:
                return replaced(account, triple, table[joint])
    return None


def _as_square(moves: np.ndarray, common: np.ndarray) -> np.ndarray | None:
    """(joint state, 2) two units that code the four `common` states and seldom switch at once, if there are such."""
    among = (moves + moves.T)[np.ix_(common, common)] * (1 - np.eye(4))
    for corners in ([0, 1, 2, 3], [0, 1, 3, 2], [0, 3, 2, 1]):
        ordered = among[np.ix_(corners, corners)]
        if (ordered[:, ::-1].diagonal() < MOST_AT_ONCE * ordered.sum(1)).all():
            # A stray state counts as the common one that it is most often next to.
            nearest = (moves + moves.T)[:, common[corners]].argmax(1)
            nearest[common[corners]] = np.arange(4)
            return nearest[:, None] >> np.arange(2) & 1
    return None

"""Classes that nobody gave: how many there are, their names, and their frames."""

import copy
import warnings
from dataclasses import replace

import numpy as np

from mien.data.schema import Schema
from mien.data.sequences import Label
from mien.data.windows import LONGEST_PIECE, Corpus, Spans, frame_budget, span_lengths, tiles
from mien.errors import InputError, check_limit
from mien.labels.changes import MOST_PARTS, Blocks
from mien.labels.codes import Coding, filled, has_points, learn_coding, learn_signals
from mien.labels.frame_labeller import FrameLabeller
from mien.labels.frames import fit_labeller
from mien.labels.recurring import Recurring
from mien.labels.switching import LEAST_SWINGS, count_switches, evidence_gain, find_regimes, swings_a_stay
from mien.labels.telling import telling

LEAST_FRAMES, FEWEST_COUNTED, MOST_BLOCKED_CELLS = 10, 224, 5_000_000
# The widest windows span this many frames, or this share of all frames if that is less.
WIDEST, WIDEST_SHARE = 65, 1 / 20
# "auto" tries regimes that switch often up to this number, or until so many more in a row have brought nothing.
MOST_TRIED, PATIENCE = 12, 3
# No autoregression is exact, so one more regime always fits better. It must add this share of what all of them gain.
LEAST_SHARE = 0.04
# Where the codes favour regimes that last, those that switch must gain this many times as much.
CLEAR_GAIN = 1.5
# Regimes switch often from this many switches on, provided that they stay for enough swings.
LEAST_SWITCHES = 6
# Labels with shorter stays that each come back this many times are the phases of a cycle.
VISITS = 4
# Regimes that explain under this share of what clusters of running statistics do have missed what recurs.
MISSED = 0.6
# A cycle that runs this many times in each regime is what those regimes are made of.
MANY_CYCLES = 10


def with_regimes(schema: Schema, n_regimes: int) -> Schema:
    """Alone the regimes are 0, 1, ...; beside given labels they are regime_0, regime_1, ..."""
    check_limit("classes", len(schema.classes) + n_regimes)
    names = [f"regime_{index}" for index in range(n_regimes + len(schema.classes))]
    new: list[Label] = [name for name in names if name not in schema.classes] if schema.classes else [*range(n_regimes)]
    return replace(schema, classes=schema.classes + new[:n_regimes])


def labeller_of(corpus: Corpus, n_regimes: int, seed: int, is_coded: bool = True) -> tuple[FrameLabeller, Corpus]:
    """A labeller of the marks and of so many regimes, which the schema has, and the corpus with those regimes."""
    if not n_regimes:
        return fit_labeller(corpus, seed, is_coded), corpus
    coding = regime_coding(corpus)
    corpus = with_found_labels(corpus, coding, n_regimes, seed)
    return fit_labeller(corpus, seed, coding=coding if is_coded else coding._replace(book=None)), corpus


def regime_coding(corpus: Corpus) -> Coding:
    """The codes in which regimes are counted, found and later recognised. They do not depend on the seed."""
    pieces = filled(corpus, tiles(corpus.whole(), LONGEST_PIECE, frame_budget(corpus)))
    signals = learn_signals(corpus, pieces, _are_read(corpus))
    return learn_coding(signals, pieces, min(WIDEST, WIDEST_SHARE * corpus.lengths.sum()), np.random.default_rng(0))


def count_regimes(corpus: Corpus) -> int:
    """The number that stands out from noise. It may be 1."""
    if corpus.schema.classes:
        raise InputError('n_regimes="auto" is for data without labels; beside labels, give the number of new regimes')
    if corpus.lengths.sum() < FEWEST_COUNTED:
        raise InputError('n_regimes="auto" needs a few hundred frames; give a number')
    count, regimes = _count_by_dynamics(corpus)
    recurring = _recurring(corpus, None)
    if not recurring:
        return count
    n_clusters = recurring.best_count()
    return n_clusters if _is_better(corpus, recurring, recurring.regimes(n_clusters), regimes, count > 1) else count


def _count_by_dynamics(corpus: Corpus) -> tuple[int, list[np.ndarray]]:
    """The number of regimes that last or that switch, and those of the sample."""
    blocks = _blocks(corpus, regime_coding(corpus))
    spans = _sample(corpus)
    pieces = _pieces(corpus, spans)
    rng = np.random.default_rng(0)
    given = [corpus.frame_labels(*span) for span in spans]
    best = list[np.ndarray]()
    best_gain = 0.0
    n_best = 1
    for count in range(2, MOST_TRIED + 1):
        if count > n_best + PATIENCE:
            break
        switching = find_regimes(pieces, given, 0, count, rng)
        if _switch_often(pieces, switching) if blocks else swings_a_stay(pieces, switching) >= LEAST_SWINGS:
            gain = evidence_gain(pieces, switching)
            if gain > (1 + LEAST_SHARE * max(1, _count(switching) - n_best)) * best_gain:
                best = switching
                best_gain = gain
                n_best = _count(switching)
    lasting = blocks.regimes(None) if blocks else []
    if blocks and (not best or _lasting_is_better(corpus, blocks, lasting, best)):
        return _count(lasting), _sampled(lasting, spans)
    return n_best, best or [0 * labels for labels in given]


def with_found_labels(corpus: Corpus, coding: Coding, n_regimes: int, seed: int) -> Corpus:
    """The corpus with labels found for its frames, or for an even sample of very many.

    A few regimes that last are found by their codes, and those that switch often by their autoregressions.
    """
    spans = corpus.whole()
    sample = _sample(corpus)
    n_given = len(corpus.schema.classes) - n_regimes
    given = [corpus.frame_labels(*span) for span in sample]
    if (n_free := sum(int((labels < 0).sum()) for labels in given)) < LEAST_FRAMES * n_regimes:
        raise InputError(f"{n_free:,} unlabelled frames are too few for {n_regimes} regimes of {LEAST_FRAMES} or more")
    regimes = find_regimes(_pieces(corpus, sample), given, n_given, n_regimes, np.random.default_rng(seed))
    blocks = _blocks(corpus, coding) if not n_given and 1 < n_regimes <= MOST_PARTS else None
    stand_out = False
    if blocks and _lasting_is_better(corpus, blocks, lasting := blocks.regimes(n_regimes), regimes):
        regimes, sample = lasting, spans
        stand_out = blocks.n_parts >= n_regimes
    recurring = _recurring(corpus, n_regimes) if not n_given and n_regimes > 1 else None
    sampled = _sampled(regimes, _sample(corpus)) if sample is spans else regimes
    if recurring and _is_better(corpus, recurring, clustered := recurring.regimes(n_regimes), sampled, stand_out):
        regimes = clustered
        sample = _sample(corpus)
    if (n_found := len(set(np.concatenate(regimes).tolist()) - set(range(n_given)))) < n_regimes:
        warnings.warn(f"only {n_found} of the {n_regimes} regimes were found", UserWarning, stacklevel=5)
    labelled = copy.copy(corpus)
    labelled.labels = [corpus.frame_labels(*span).copy() for span in spans]
    for (row, start, stop), labels in zip(sample, regimes):
        labelled.labels[row][start:stop] = labels
    return labelled


def _recurring(corpus: Corpus, count: int | None) -> Recurring | None:
    """One channel of one series is left to the codes, which tell its shapes apart where statistics cannot."""
    if len(corpus.lengths) == 1 and _are_read(corpus).sum() == 1:
        return None
    return Recurring.of(_pieces(corpus, _sample(corpus)), count)


def _is_better(
    corpus: Corpus, recurring: Recurring, clustered: list[np.ndarray], regimes: list[np.ndarray], stand_out: bool
) -> bool:
    """Whether the clusters come back, and show much that the `regimes` miss.

    Regimes that come back too are kept. So are those that `stand_out` from noise, against the mere phases of a cycle.
    """
    pieces = _pieces(corpus, _sample(corpus))
    if _switch_often(pieces, regimes):
        return False
    n_bouts = count_switches(clustered) + len(clustered)
    has_many_cycles = n_bouts >= MANY_CYCLES * _count(clustered) * _count(regimes)
    if stand_out and has_many_cycles and swings_a_stay(pieces, clustered) < LEAST_SWINGS:
        return False
    come_back = n_bouts >= VISITS * _count(clustered)
    return come_back and recurring.explained(regimes) < MISSED * recurring.explained(clustered)


def _sampled(regimes: list[np.ndarray], spans: Spans) -> list[np.ndarray]:
    return [regimes[row][start:stop] for row, start, stop in spans]


def _lasting_is_better(corpus: Corpus, blocks: Blocks, lasting: list[np.ndarray], switching: list[np.ndarray]) -> bool:
    """Regimes that switch often are judged by their autoregressions, since blocks are too coarse for them."""
    pieces = _pieces(corpus, spans := _sample(corpus))
    is_whole = span_lengths(spans).sum() == corpus.lengths.sum() and len(spans) == len(lasting)
    lead = (blocks.score(lasting) - blocks.score(switching)) / (blocks.cost + 1e-12) if is_whole else 0
    if _switch_often(pieces, switching):
        sampled = _sampled(lasting, spans)
        allowed = CLEAR_GAIN if lead > 0 else 1 + LEAST_SHARE
        fits_as_well = allowed * evidence_gain(pieces, sampled) > evidence_gain(pieces, switching)
        return blocks.n_parts > 1 and (lead > 1 or fits_as_well)
    if count_switches(switching) >= VISITS * _count(switching):
        return True
    return _count(lasting) <= 3 * blocks.n_parts and (lead > -1 or _count(switching) < _count(lasting))


def _switch_often(pieces: list[np.ndarray], regimes: list[np.ndarray]) -> bool:
    return count_switches(regimes) >= LEAST_SWITCHES and swings_a_stay(pieces, regimes) >= LEAST_SWINGS


def _count(regimes: list[np.ndarray]) -> int:
    return len(np.unique(np.concatenate(regimes)))


def _sample(corpus: Corpus) -> Spans:
    spans = corpus.whole()
    budget = frame_budget(corpus)
    return spans if corpus.lengths.sum() <= budget else tiles(spans, LONGEST_PIECE, budget)


def _blocks(corpus: Corpus, coding: Coding) -> Blocks | None:
    n_cells = corpus.lengths.sum() * len(corpus.schema.scale)
    if not coding.book or coding.signals.has_points or n_cells > MOST_BLOCKED_CELLS:
        return None
    return Blocks.of(list(map(coding.signals, filled(corpus, corpus.whole()))), coding.book)


def _are_read(corpus: Corpus) -> np.ndarray:
    """(channel,) Beside marks all are, since a brief marked event can look like noise."""
    pieces = filled(corpus, _sample(corpus))
    if any((labels >= 0).any() for labels in corpus.labels):
        return np.ones(pieces[0].shape[1], bool)
    return telling(pieces)


def _pieces(corpus: Corpus, spans: Spans) -> list[np.ndarray]:
    pieces = filled(corpus, spans)
    if has_points(corpus):
        # Where an animal stands is no regime, so only the speeds of its points are read.
        signals = learn_signals(corpus, pieces)
        return [signals(piece)[:, : len(signals.array("places")) + 1].astype(float) for piece in pieces]
    are_read = _are_read(corpus)
    pieces = [piece[:, are_read] for piece in pieces]
    scale = 1.0 if corpus.schema.support == "real" else np.sqrt(np.concatenate(pieces).var(0).mean()) or 1.0
    return [piece / scale for piece in pieces]

"""Classes that nobody gave: how many there are, their names, and their frames."""

import copy
import warnings
from dataclasses import replace

import numpy as np

from mien.data.schema import Schema
from mien.data.sequences import Label
from mien.data.windows import LONGEST_PIECE, Corpus, Spans, frame_budget, tiles
from mien.errors import InputError, check_limit
from mien.labelling.codes import Coding, filled, learn_coding
from mien.linear.changes import MOST_PARTS, Blocks
from mien.linear.regimes import find_regimes, nats_a_value

LEAST_FRAMES, MOST_BLOCKED_CELLS = 10, 5_000_000
# The widest windows span this many frames, or this share of all frames if that is less.
WIDEST, WIDEST_SHARE = 65, 1 / 9
# The numbers of regimes that switch often which "auto" tries.
TRIED = (2, 3, 4, 6)
CLEAR_GAIN = 0.1
# The labels' autocorrelation rises again by this much if they are phases, which takes this many switches to show.
CLOCKWORK, LEAST_SWITCHES = 0.35, 20


def with_regimes(schema: Schema, n_regimes: int) -> Schema:
    """Alone the regimes are 0, 1, ...; beside given labels they are regime_0, regime_1, ..."""
    check_limit("classes", len(schema.classes) + n_regimes)
    names = [f"regime_{index}" for index in range(n_regimes + len(schema.classes))]
    new: list[Label] = [name for name in names if name not in schema.classes] if schema.classes else [*range(n_regimes)]
    return replace(schema, classes=schema.classes + new[:n_regimes])


def regime_coding(corpus: Corpus) -> Coding:
    """The codes in which regimes are counted, found and later recognised. They do not depend on the seed."""
    pieces = filled(corpus, tiles(corpus.whole(), LONGEST_PIECE, frame_budget(corpus)))
    return learn_coding(corpus, pieces, min(WIDEST, WIDEST_SHARE * corpus.lengths.sum()), np.random.default_rng(0))


def count_regimes(corpus: Corpus) -> int:
    """The number that stands out from noise. It may be 1."""
    if corpus.schema.classes:
        raise InputError('n_regimes="auto" is for data without labels; beside labels, give the number of new regimes')
    rng = np.random.default_rng(0)
    if not (blocks := _blocks(corpus, regime_coding(corpus))):
        raise InputError(
            f'n_regimes="auto" needs a few hundred frames, in at most {MOST_PARTS} sequences; give a number'
        )
    lasting = blocks.regimes(None)
    scores = {1 + max(own.max() for own in lasting): blocks.score(lasting)}
    for count in TRIED if corpus.lengths.sum() <= frame_budget(corpus) else ():
        found = _switching(corpus, corpus.whole(), 0, count, rng)
        n_found = len(np.unique(np.concatenate(found)))
        scores[n_found] = max(scores.get(n_found, -np.inf), blocks.score(found) - blocks.cost)
    return int(max(scores, key=lambda count: scores[count]))


def with_found_labels(corpus: Corpus, coding: Coding, n_regimes: int, seed: int) -> Corpus:
    """The corpus with labels found for its frames, or for an even sample of very many.

    A few regimes that last are found by their codes, and those that switch often by their autoregressions.
    """
    spans, n_given = corpus.whole(), len(corpus.schema.classes) - n_regimes
    is_whole = corpus.lengths.sum() <= frame_budget(corpus)
    sample = spans if is_whole else tiles(spans, LONGEST_PIECE, frame_budget(corpus))
    if (n_free := sum(int((corpus.frame_labels(*span) < 0).sum()) for span in sample)) < LEAST_FRAMES * n_regimes:
        raise InputError(f"{n_free:,} unlabelled frames are too few for {n_regimes} regimes of {LEAST_FRAMES} or more")
    found = _switching(corpus, sample, n_given, n_regimes, np.random.default_rng(seed))
    blocks = _blocks(corpus, coding) if not n_given and 1 < n_regimes <= MOST_PARTS else None
    if blocks and (n_regimes <= 3 * blocks.n_parts or _are_phases(found)):
        lasting = blocks.regimes(n_regimes)
        if not is_whole or _lasting_is_better(corpus, blocks, lasting, found):
            found, sample = lasting, spans
    if (n_found := len(set(np.concatenate(found).tolist()) - set(range(n_given)))) < n_regimes:
        warnings.warn(f"only {n_found} of the {n_regimes} regimes were found", UserWarning, stacklevel=5)
    labelled = copy.copy(corpus)
    labelled.labels = [corpus.frame_labels(*span).copy() for span in spans]
    for (row, start, stop), labels in zip(sample, found):
        labelled.labels[row][start:stop] = labels
    return labelled


def _lasting_is_better(corpus: Corpus, blocks: Blocks, lasting: list[np.ndarray], switching: list[np.ndarray]) -> bool:
    """By the codes. Where those can hardly tell, the switching regimes win if their autoregressions clearly do."""
    if abs(lead := blocks.score(lasting, 0) - blocks.score(switching, 0)) > blocks.cost:
        return lead > 0
    if _are_phases(switching):
        return True
    pieces = _pieces(corpus, corpus.whole())
    return nats_a_value(pieces, switching) < nats_a_value(pieces, lasting) + CLEAR_GAIN


def _are_phases(found: list[np.ndarray]) -> bool:
    """Whether (time,) labels come round like clockwork, as the parts of one cycle do. Regimes keep no such time."""
    labels = max(found, key=len)
    if np.count_nonzero(np.diff(labels)) < LEAST_SWITCHES:
        return False
    marks = labels[:, None] == np.unique(labels)
    power = (np.abs(np.fft.rfft(marks - marks.mean(0), 2 * len(labels), 0)) ** 2).sum(1)
    alike = np.fft.irfft(power)[: len(labels) // 4]
    return bool((alike - np.minimum.accumulate(alike)).max() > CLOCKWORK * alike[0])


def _blocks(corpus: Corpus, coding: Coding) -> Blocks | None:
    if not coding.book or corpus.lengths.sum() * len(corpus.schema.scale) > MOST_BLOCKED_CELLS:
        return None
    return Blocks.of(list(map(coding.signals, filled(corpus, corpus.whole()))), coding.book)


def _switching(corpus: Corpus, spans: Spans, n_given: int, count: int, rng: np.random.Generator) -> list[np.ndarray]:
    return find_regimes(_pieces(corpus, spans), [corpus.frame_labels(*span) for span in spans], n_given, count, rng)


def _pieces(corpus: Corpus, spans: Spans) -> list[np.ndarray]:
    pieces = filled(corpus, spans)
    scale = 1.0 if corpus.schema.support == "real" else np.sqrt(np.concatenate(pieces).var(0).mean()) or 1.0
    return [piece / scale for piece in pieces]

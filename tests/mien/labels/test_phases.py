"""The phases of labels, and the chain over them."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mien.labels.chain import EVIDENCE, LabelChain
from mien.labels.marks import MOST_PHASES, MOST_STATES, Marks


def in_a_row(lengths, labels):
    ends = np.cumsum(lengths)
    return Marks(np.c_[0 * ends, ends - lengths, ends], np.array(labels), np.ones(max(labels) + 1, np.int64))


def test_only_bouts_of_like_length_get_phases():
    lengths = np.c_[np.full(20, 100), np.geomspace(5, 2000, 20).astype(int)].ravel()
    marks = in_a_row(lengths, [0, 1] * 20)
    assert marks.in_phases(4, None).phases.tolist() == [MOST_PHASES, 1]
    assert marks.in_phases(50, None).phases.tolist() == [1, 1]
    assert in_a_row(np.full(90, 100), [*range(30)] * 3).in_phases(4, None).phases.sum() <= MOST_STATES


def test_a_bout_is_shared_evenly_among_its_phases():
    marks = Marks(np.array([[0, 1, 3], [0, 4, 10], [2, 0, 1]]), np.array([0, 1, 0]), np.array([1, 3]))
    bouts, states = marks.at(0, np.arange(11)).T
    assert bouts.tolist() == [-1, 0, 0, -1, 1, 1, 1, 1, 1, 1, -1]
    assert states.tolist() == [-1, 0, 0, -1, 1, 1, 2, 2, 3, 3, -1]
    assert (marks.at(1, np.arange(3)) == -1).all()


@given(st.lists(st.integers(1, 4), min_size=2, max_size=5), st.integers(0, 100))
def test_a_pass_through_the_phases_lasts_as_long_as_the_marked_bouts(phases, seed):
    lengths = np.random.default_rng(seed).integers(40, 400, len(phases))
    marks = in_a_row(lengths, [*range(len(phases))])._replace(phases=np.array(phases))
    transitions = marks.transitions(marks.leaving(4), marks.successions())
    np.testing.assert_allclose(transitions.sum(1), 1)
    stays = np.bincount(np.arange(len(phases)).repeat(phases), 1 / (1 - transitions.diagonal()))
    assert transitions.min() >= 0 and 4 * stays == pytest.approx(lengths, rel=0.01)


@given(st.integers(0, 100))
def test_the_chances_of_classes_match_enumeration_over_phases(seed):
    rng, owners, known = np.random.default_rng(seed), np.array([0, 1, 1]), np.array([-1, -1, 1, -1])
    logits, transitions = rng.normal(size=(4, 3)), rng.dirichlet(np.ones(3), 3)
    paths = np.array([path for path in product(range(3), repeat=4) if owners[path[2]] == 1])
    evidence = np.exp(EVIDENCE * logits[np.arange(4), paths][:, known < 0].sum(1))
    chances = evidence * transitions[paths[:, :-1], paths[:, 1:]].prod(1)
    classes, chances = np.eye(2)[owners[paths]], chances / chances.sum()
    found, taken = LabelChain(transitions, np.array(1.0), np.array([1, 2])).smoothed(logits, known)
    np.testing.assert_allclose(found, np.einsum("p,ptc->tc", chances, classes))
    np.testing.assert_allclose(taken, np.einsum("p,pti,ptj->ij", chances, classes[:, :-1], classes[:, 1:]))

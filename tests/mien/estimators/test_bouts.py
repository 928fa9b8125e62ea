"""Frames labelled from a few marked bouts, regimes that last, and spans in and out."""

from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mien
from mien.cli import main
from mien.labels.changes import best_splits
from mien.labels.layer import fit_layer
from mien.linear.chains import forward_backward
from tests.simulated import quick, rhythms, tracks

pytestmark = pytest.mark.filterwarnings("ignore:took the column")
NAMES = np.array(["rest", "walk", "run"])


@pytest.fixture(scope="module")
def marked():
    values, truth = rhythms(0)
    labels = np.where(np.arange(len(truth)) < 600, NAMES[truth].astype(object), None)
    return quick(max_steps=0).fit([values], [labels]), values, labels


def test_a_few_bouts_label_a_new_recording(marked, tmp_path):
    values, truth = rhythms(1)
    marked[0].save(tmp_path / "m.mien")
    model = mien.load(tmp_path / "m.mien")
    chances, right = model.segment_proba([values])[0], model.segment([values])[0] == NAMES[truth]
    assert right.mean() > 0.9 and abs(chances.max(1).mean() - right.mean()) < 0.1
    np.testing.assert_array_equal(chances, marked[0].segment_proba([values])[0])
    found = model.segment([values], as_spans=True)
    assert list(found["label"]) == list(NAMES) * 6 and (found["start"] - 100 * np.arange(18)).abs().max() < 20
    assert model.fitted_.network.tuning.switch_rate == pytest.approx(0.01)
    scored = mien.diagnostics.against_baselines(model, [values], [NAMES[truth]])
    assert scored["bouts"]["model"] == scored["bouts"]["truth"] == dict.fromkeys(NAMES, 6)
    assert min(scored["f1"]["model"].values()) > 0.85 and "boosting" in scored["f1"]


def test_many_bouts_train_a_layer_that_is_saved(tmp_path):
    def recording(seed):
        rng = np.random.default_rng(seed)
        signs = rng.choice([-1, 1], (120, 2)).repeat(32, 0)
        return signs + 0.3 * rng.normal(size=signs.shape), np.where(signs.prod(1) > 0, "alike", "opposed")

    (values, labels), (new, truth) = recording(0), recording(1)
    model = quick(max_steps=0).fit([values], [labels])
    model.save(tmp_path / "m.mien")
    assert model.pair_.classifier.hidden.numel() and (model.segment([new])[0] == truth).mean() > 0.93
    np.testing.assert_array_equal(mien.load(tmp_path / "m.mien").segment_proba([new]), model.segment_proba([new]))


def test_the_layer_alone_learns_exclusive_or():
    rng = np.random.default_rng(0)
    rows = rng.choice([-1.0, 1.0], (400, 2))
    labels, rows = (rows.prod(1) > 0).astype(int), rows.repeat(8, 1)
    hidden, readout = fit_layer(rows, labels, 2, rng)
    scores = (rows @ hidden[:-1] + hidden[-1]).clip(0) @ readout[:-1] + readout[-1]
    assert (scores.argmax(1) == labels).all()


def test_suggestions_are_unmarked_and_apart(marked):
    model, values, labels = marked
    found = model.suggest([values], 4, [labels])
    assert len(found) == 4 and found["start"].min() >= 600 and (found["label"] == "").all()
    assert (found["start"].to_numpy()[1:] >= found["end"].to_numpy()[:-1]).all()


def test_tracked_points_are_labelled_by_their_speed_anywhere_in_the_arena():
    (table, labels), (new, truth) = tracks(0, 100), tracks(1, 900)
    data = mien.read_sequences(table.assign(label=labels))
    assert data.n_channels == 6 and np.isnan(data[0][:, 1]).tolist() == (table["nose_likelihood"] < 1).tolist()
    assert (quick(max_steps=0).fit(data).segment(new)[0] == truth).mean() > 0.9


@pytest.mark.parametrize(("n_true", "asked"), [(3, 3), (3, "auto"), (1, "auto")])
def test_regimes_that_last_are_found_and_counted(n_true, asked):
    values, _ = rhythms(2, n_true, 2100 // n_true)
    model = quick(n_regimes=asked, max_steps=0).fit([values])
    found = model.segment([values], as_spans=True)
    assert len(model.classes_) == len(found) == n_true and (found["start"] - 700 * np.arange(n_true)).abs().max() < 35


@given(st.integers(0, 100))
def test_the_chain_and_the_splits_match_enumeration(seed):
    rng = np.random.default_rng(seed)
    evidence, transitions = rng.random((4, 3)), rng.dirichlet(np.ones(3), 3)
    paths = np.array(list(product(range(3), repeat=4)))
    chances = evidence[np.arange(4), paths].prod(1) * transitions[paths[:, :-1], paths[:, 1:]].prod(1)
    states = np.eye(3)[paths] * np.sqrt(chances / chances.sum())[:, None, None]
    found, counts = forward_backward(evidence, transitions)
    np.testing.assert_allclose(found, (states**2).sum(0))
    np.testing.assert_allclose(counts, np.einsum("pti,ptj->ij", states[:, :-1], states[:, 1:]))
    rows = rng.normal(size=(8, 2))
    gains = {
        edges: sum((part.sum(0) ** 2).sum() / len(part) for part in np.split(rows, edges))
        for edges in combinations(range(1, 8), 2)
    }
    assert tuple(np.flatnonzero(np.diff(best_splits(rows, 3, 1)[1][2])) + 1) == max(gains, key=gains.get)


SPANS = {
    "frames.csv": "start_frame,end_frame,label\n2,4,sit\n4,8,walk\n9,11,\n",
    "axis.csv": "Recording;Start;End;Label\ntake;11;12;sit\ntake;12;14;walk\n",
    "audacity.txt": "1.000000\t2.000000\tsit\n\\\t10.0\t20.0\n2.000000\t4.000000\twalk\n5.000000\t5.000000\tbeep\n",
    "boris.csv": "Observation id,Subject,Behavior,Start (s),Stop (s)\ntake,a,sit,1.0,2.0\ntake,a,walk,2.0,4.0\n",
    "events.csv": "Time,Subject,Behavior,Status\n1,a,sit,START\n2,a,sit,STOP\n2,a,walk,START\n4,a,walk,STOP\n",
    "elan.txt": "pose\t\t00:00:01.000\t1.0\t00:00:02.000\t2.0\t00:00:01.000\t1.0\tsit\n"
    "pose\t\t00:00:02.000\t2.0\t00:00:04.000\t4.0\t00:00:02.000\t2.0\twalk\n",
    "tiers.csv": "Begin Time - msec,End Time - msec,Duration - msec,pose\n1000,2000,1000,sit\n2000,4000,2000,walk\n",
}


@pytest.fixture
def take(tmp_path):
    pd.DataFrame({"time": 10 + np.arange(12) / 2, "x": np.arange(12) % 5}).to_csv(tmp_path / "take.csv", index=False)
    return tmp_path / "take.csv"


@pytest.mark.parametrize("name", SPANS)
def test_spans_are_read_as_each_tool_writes_them(name, take):
    take.with_name(name).write_text(SPANS[name])
    labels = mien.read_sequences(take, labels=take.with_name(name), background="-", frame_rate=2).labels[0]
    assert "".join(label[0] for label in labels) == ("--sswwww--b-" if name == "audacity.txt" else "--sswwww----")


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("take,11.5,13,other", "overlaps"),
        ("take,15,19,walk", "outside"),
        ("take,2,4,a", "outside|no frame"),
        ("x,13,14,a", "none"),
    ],
)
def test_a_bad_span_is_named_by_its_line(row, message, take):
    take.with_name("spans.csv").write_text(f"recording,start,end,label\ntake,11,12,sit\n{row}\n")
    with pytest.raises(mien.InputError, match=f"line 3: .*({message})"):
        mien.read_sequences(take, labels=take.with_name("spans.csv"))


@pytest.mark.parametrize("clock", [None, pd.date_range("2024-01-01", periods=1800, freq="20ms", tz="Europe/Paris")])
def test_the_commands_write_spans_that_they_read_back(clock, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    table = pd.DataFrame(rhythms(0)[0], columns=["a", "b"])
    (table if clock is None else table.assign(time=clock)).to_csv("data.csv", index=False)
    starts = 100 * np.arange(6)
    pd.DataFrame({"start": starts, "end": starts + 100, "label": list(NAMES) * 2}).to_csv("bouts.csv", index=False)
    marks = ["--labels", "bouts.csv", "--span-unit", "frames"]
    main(["fit", "data.csv", *marks, "--max-steps", "0", "--out", "m.mien"])
    main(["label", "m.mien", "data.csv", "--spans", "--out", "found.csv"])
    main(["suggest", "m.mien", "data.csv", *marks, "--count", "3", "--out", "next.csv"])
    assert "18 bouts" in capsys.readouterr().out and len(pd.read_csv("next.csv")) == 3
    again = mien.read_sequences("data.csv", labels="found.csv")
    assert (again.labels[0] == mien.load("m.mien").segment(again)[0]).all()


def test_the_phases_of_a_cycle_are_not_taken_for_regimes():
    """A spike and a lull in each cycle suit two autoregressions, but what changes is the spike's width."""
    time = np.arange(2400)
    phase = time % 60 - 30
    values = np.exp(-((phase / np.where(time < 1000, 3.0, 3.6)) ** 2)) * np.cos(phase)
    values += 0.01 * np.random.default_rng(0).normal(size=len(time))
    (found,) = quick(n_regimes=2, max_steps=0).fit([values]).segment([values])
    assert np.flatnonzero(np.diff(found)) == pytest.approx([1000], abs=60)

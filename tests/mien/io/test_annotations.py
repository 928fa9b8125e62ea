"""Marks as annotation tools export them, on a take of ten frames at one a second."""

import edfio
import h5py
import numpy as np
import pandas as pd
import pytest

import mien

pytestmark = pytest.mark.filterwarnings("ignore:took the")
BORIS = "Observation id,Subject,Behavior,Behavior type,"
EVENTS = BORIS + "Time\ntake,a,w,START,1\ntake,b,w,START,2\ntake,a,w,STOP,3\ntake,b,w,STOP,4\n"
FACES = "00:00:01.000\t00:00:03.000"
READ = {
    "numbers.txt": ("t\t\t00:00:01.000\t1.0\t00:00:03.000\t3.0\t00:00:02.000\t2.0\t7\n", {1: "7", 2: "7"}),
    "with_file.txt": (f"t\t\t{FACES}\t7\ttake.eaf\n", {1: "7", 2: "7"}),
    "media.txt": (f'"#file:///take.mp4 -- offset: 0"\n\nt\t\t{FACES}\tw\n', {1: "w", 2: "w"}),
    "seconds.txt": ("t\tann\t1.0\t3.0\t2.0\tw\n", {1: "w", 2: "w"}),
    "empty.txt": (f"groom\t\t{FACES}\t\n", {1: "groom", 2: "groom"}),
    "audacity.txt": ("1.0\t2.0\tw\n", {1: "w"}),
    "point.csv": (BORIS + "Start (s),Stop (s)\ntake,a,w,STATE,1,2\ntake,a,b,POINT,6,6\n", {1: "w", 6: "b"}),
    "dates.csv": (BORIS + "Start time,Start (s),Stop (s)\ntake,a,w,STATE,2000-01-01T00:00:00,1,2\n", {1: "w"}),
    "subjects.csv": (EVENTS, {1: "a: w", 2: "a: w+b: w", 3: "b: w"}),
    "overlap.csv": ("start,end,label\n1,3,w\n2,4,t\n", {1: "w", 2: "t+w", 3: "t"}),
    "switches.csv": ("frame,w,t\n0,0,0\n1,1,0\n2,1,1\n", {0: "other", 1: "w", 2: "t+w"}),
}
REFUSED = {
    "start,end,label\nabout 0,2,w\n3,4,w\n5,6,w\n": "about 0",
    "recording,start,end,label\na,0,2,w\nb,3,4,w\n": "is none of the recordings",
    BORIS + "Time\ntake,a,w,STOP,1\n": "line 2: expected w to START",
}


def marks(folder, name, text, **options):
    (folder / name).write_text(text)
    labels = mien.read_sequences(
        pd.DataFrame({"x": np.arange(10) % 3}), labels=folder / name, frame_rate=1, **options
    ).labels[0]
    return {frame: label for frame, label in enumerate(labels) if label}


@pytest.mark.parametrize("name", READ)
def test_an_export_is_read(name, tmp_path):
    assert marks(tmp_path, name, READ[name][0]) == READ[name][1]


@pytest.mark.parametrize("text", REFUSED)
def test_a_doubtful_file_is_refused(text, tmp_path):
    with pytest.raises(mien.InputError, match=REFUSED[text]):
        marks(tmp_path, "marks.csv", text)


def test_one_subject_is_chosen(tmp_path):
    assert marks(tmp_path, "marks.csv", EVENTS, subject="B") == {2: "w", 3: "w"}
    with pytest.raises(mien.InputError, match="they have a, b"):
        marks(tmp_path, "marks.csv", EVENTS, subject="c")


def test_the_background_claims_only_recordings_with_marks(tmp_path):
    (tmp_path / "marks.csv").write_text("recording,start,end,label\na,0,1,w\n")
    table = pd.DataFrame({"id": list("aaabbb"), "x": [1, 5, 2, 4, 3, 7]})
    first, second = mien.read_sequences(table, labels=tmp_path / "marks.csv", background="no").labels
    assert first.tolist() == ["w", "no", "no"] and second is None


def test_an_edf_file_brings_its_annotations(tmp_path):
    signal = edfio.EdfSignal(np.random.default_rng(0).normal(size=40), 2, label="eeg")
    stages = [edfio.EdfAnnotation(0, 10, "wake"), edfio.EdfAnnotation(10, 10, "sleep")]
    edfio.Edf([signal], annotations=stages).write(tmp_path / "night.edf")
    assert mien.read_sequences(tmp_path / "night.edf").labels[0].tolist() == ["wake"] * 20 + ["sleep"] * 20


def test_sleap_gives_a_sequence_for_each_track_from_either_export(tmp_path):
    places = np.random.default_rng(0).normal(size=(2, 2, 3, 30))
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["tracks"], file["node_names"], file["track_names"] = places, [b"a", b"b", b"c"], [b"m1", b"m2"]
    names = [f"{node}.{axis}" for node in "abc" for axis in "xy"]
    rows = [
        {"track": f"m{n + 1}", "frame_idx": t, "instance.score": 0.9} | dict(zip(names, places[n, ..., t].T.ravel()))
        for t in range(30)
        for n in range(2)
    ]
    pd.DataFrame(rows).to_csv(tmp_path / "a.csv", index=False)
    for name in ("a.h5", "a.csv"):
        data = mien.read_sequences(tmp_path / name)
        assert data.ids == ["m1", "m2"] and data.columns == names
        np.testing.assert_allclose(data[1][:, 3], places[1, 1, 1])


def test_deeplabcut_that_was_saved_again_has_the_same_points(tmp_path):
    names = pd.MultiIndex.from_product(
        [["net"], ["m"], list("abc"), ["x", "y", "likelihood"]], names=["scorer", "individuals", "bodyparts", "coords"]
    )
    pd.DataFrame(np.random.default_rng(0).uniform(0.7, 1, (30, 9)), columns=names).to_csv(tmp_path / "a.csv")
    pd.read_csv(tmp_path / "a.csv").to_csv(tmp_path / "b.csv", index=False)
    first, second = (mien.read_sequences(tmp_path / name) for name in ("a.csv", "b.csv"))
    assert first.columns == second.columns and first.n_channels == 6
    np.testing.assert_allclose(first[0], second[0])
    np.testing.assert_allclose(mien.read_sequences(tmp_path / "b.csv", like=first)[0], first[0])


def test_an_edf_of_annotations_alone_is_refused_as_data_with_the_way_to_use_it(tmp_path):
    edfio = pytest.importorskip("edfio")
    edfio.Edf([], annotations=[edfio.EdfAnnotation(0, 30, "wake")]).write(tmp_path / "stages.edf")
    with pytest.raises(mien.InputError, match=r"stages.edf has no signal.*--labels"):
        mien.read_sequences(tmp_path / "stages.edf")

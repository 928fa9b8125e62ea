import numpy as np
import pytest

import mien


@pytest.mark.parametrize(
    "table",
    [
        "file,style\na.npy,x\nb.npy,y\n",
        "Style;File\r\nx;A.NPY\r\n\r\ny;b\r\n",
        "a.npy,x\nb.npy,y\nc.npy,\n",
        "My clips\nfile\tlabel\na\tx\nb\ty\n",
    ],
)
def test_labels_csv_in_any_spelling(tmp_path, table):
    for name in "abc":
        np.save(tmp_path / f"{name}.npy", np.eye(3))
    (tmp_path / "Labels.csv").write_text(table)
    assert mien.read_sequences(tmp_path).labels == ["x", "y", None]
    (tmp_path / "b.npy").unlink()
    with pytest.raises(mien.InputError, match=r"line \d names 'b.*not among the data"):
        mien.read_sequences(tmp_path)


def test_a_single_file_ignores_a_labels_csv_beside_it(tmp_path):
    np.save(tmp_path / "a.npy", np.eye(3))
    (tmp_path / "labels.csv").write_text("id,frame,label\na.npy,0,x\na.npy,1,y\n")
    assert mien.read_sequences(tmp_path / "a.npy").labels == [None]


def test_subfolders_are_classes_but_splits_are_not(tmp_path):
    for name in ("train/run", "train/unlabelled", "train/walk", "test/run"):
        (tmp_path / name).mkdir(parents=True)
        np.save(tmp_path / name / "a.npy", np.eye(3))
    assert mien.read_sequences(tmp_path / "train").labels == ["run", None, "walk"]
    with pytest.raises(mien.InputError, match="holds the splits test, train"):
        mien.read_sequences(tmp_path)


def test_archives(tmp_path):
    frames, path = np.arange(14.0).reshape(7, 2), tmp_path / "data.npz"
    np.savez(path, train=frames, train_lengths=[3, 4], test=frames[:2])
    assert mien.read_sequences(path, key="train").lengths.tolist() == [3, 4]
    with pytest.raises(mien.InputError, match="holds train, test; choose one"):
        mien.read_sequences(path)
    np.savez(path, walk=frames, run=frames)
    assert mien.read_sequences(path).labels == ["walk", "run"]
    np.savez(path, x=np.array([frames, None], dtype=object))
    with pytest.raises(mien.InputError, match=r"data.npz cannot be read"):
        mien.read_sequences(path)


@pytest.mark.parametrize("suffix", [".npy", ".npz", ".csv", ".parquet", ".mid"])
def test_what_is_written_reads_back(tmp_path, suffix):
    roll = (np.random.default_rng(0).random((16, 88)) < 0.1).astype(float)
    mien.write_sequence(tmp_path / f"roll{suffix}", roll)
    np.testing.assert_array_equal(mien.read_sequences(tmp_path / f"roll{suffix}")[0], roll)


def test_texts_are_counted_in_date_order(tmp_path):
    (tmp_path / "b-1990.txt").write_text("The War, the war and peace")
    (tmp_path / "a-2001-03.txt").write_bytes("Peace, war, peace and café".encode("cp1252"))
    found = mien.read_sequences(tmp_path)
    assert found.layout.columns == ("peace", "war") and found[0].tolist() == [[1, 2], [2, 1]]
    assert found.times[0].tolist() == ["1990", "2001-03"]
    (tmp_path / "notes.txt").write_text("war")
    with pytest.raises(mien.InputError, match=r"notes.txt has no date"):
        mien.read_sequences(tmp_path)

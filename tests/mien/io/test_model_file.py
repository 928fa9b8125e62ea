import errno
import pickle
import subprocess
import sys
from itertools import product
from pathlib import Path

import numpy as np
import pytest

import mien
from mien.storage import model_file
from tests.stored import make_v2, make_v3
from tests.stored.make import FOLDER, outputs


@pytest.mark.parametrize(
    "name", ["sequence", "motion", "image_coder", "image_classifier", "frame_coder", "svm", "speech_classifier"]
)
def test_stored_models_still_load_and_save(name, tmp_path):
    mien.load(FOLDER / f"{name}.v1.mien").save(tmp_path / "again.mien")
    np.testing.assert_allclose(
        outputs(name, mien.load(tmp_path / "again.mien")),
        np.load(FOLDER / "outputs.v1.npz")[name],
        rtol=1e-3,
        atol=1e-3,
    )


@pytest.mark.parametrize(("name", "version"), [*product(make_v2.NAMES, [2]), *product(make_v3.NAMES, [3])])
def test_stored_models_of_later_versions_still_load_and_save(name, version, tmp_path):
    mien.load(FOLDER / f"{name}.v{version}.mien").save(tmp_path / "again.mien")
    found = make_v2.outputs(name, mien.load(tmp_path / "again.mien"))
    np.testing.assert_allclose(found, np.load(FOLDER / f"outputs.v{version}.npz")[name], rtol=1e-2, atol=1e-2)


def test_a_new_process_gives_identical_results(walker, walks, tmp_path):
    walker.save(tmp_path / "model.mien")
    results = (
        "np.r_[m.sample(9, 'march', random_state=0).ravel(), m.predict_next([m.sample(9, random_state=1)])[0].ravel()]"
    )
    program = "import mien, torch, numpy as np; torch.set_num_threads(1); m = mien.load('model.mien')"
    program += f"; np.save('out.npy', {results})"
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
    np.testing.assert_array_equal(np.load(tmp_path / "out.npy"), eval(results, {"m": walker, "np": np}))
    assert mien.load(tmp_path / "model.mien").layout_ == walks.layout


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[:-9], "cut off"),
        (lambda data: data[:-1] + bytes([data[-1] ^ 1]), "checksum"),
        (lambda data: data.replace(b'"version":"1"', b'"version":"7"'), "version 7, newer"),
        (lambda data: (2**60).to_bytes(8, "little") + data[8:], "damaged"),
        (lambda data: pickle.dumps({"a": 1}), "pickles are never opened"),
    ],
)
def test_a_bad_file_is_refused_with_the_reason(tmp_path, damage, message):
    (tmp_path / "bad.mien").write_bytes(damage((FOLDER / "sequence.v1.mien").read_bytes()))
    with pytest.raises(mien.InputError, match=f"bad.mien.*{message}"):
        mien.load(tmp_path / "bad.mien")


@pytest.mark.parametrize(("n_hidden", "message"), [([10**9], "past the limit"), ([9000], "size mismatch")])
def test_claimed_sizes_are_not_believed(tmp_path, n_hidden, message):
    document, arrays = model_file.read_model(FOLDER / "sequence.v1.mien")
    document["architecture"]["n_hidden"] = n_hidden
    model_file.write_model(tmp_path / "huge.mien", "sequence", document, arrays)
    with pytest.raises(mien.InputError, match=f"(?s)huge.mien.*{message}"):
        mien.load(tmp_path / "huge.mien")


def test_a_full_disk_leaves_the_earlier_file_whole(model, tmp_path, monkeypatch):
    def full(path, data):
        path.write_text("half")
        raise OSError(errno.ENOSPC, "No space left on device")

    (tmp_path / "model.mien").write_text("earlier")
    monkeypatch.setattr(Path, "write_bytes", full)
    with pytest.raises(mien.InputError, match="No space left"):
        model.save(tmp_path / "model.mien")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]

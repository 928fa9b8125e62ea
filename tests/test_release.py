"""The files that each release stored open whole, and give the answers that they gave."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

import mien
from mien.storage.model_file import read_model
from tests.simulated import quick
from tests.stored import (
    make_kinds,
    make_quarters,
    make_readers,
    make_v4,
    make_v5,
    make_v5_codes,
    make_v5_labels,
    make_v5_tables,
    make_v6,
    make_v6_defaults,
)
from tests.stored.make import FOLDER


def keys(document, prefix=""):
    for name, value in document.items():
        yield prefix + name
        if isinstance(value, dict):
            yield from keys(value, f"{prefix}{name}.")


def saved_again(path, folder):
    mien.load(path).save(folder / "again.mien")
    return mien.load(folder / "again.mien")


@pytest.mark.parametrize("path", sorted(FOLDER.rglob("*.mien")), ids=lambda path: path.stem)
def test_a_file_that_was_saved_again_stays_as_it_is(path, tmp_path):
    """The tests below compare the answers of files that were saved again with those of their own release."""
    mien.load(path).save(tmp_path / "again.mien")
    mien.load(tmp_path / "again.mien").save(tmp_path / "third.mien")
    (second, second_arrays), (third, third_arrays) = (read_model(tmp_path / f"{n}.mien") for n in ("again", "third"))
    old, old_arrays = read_model(path)
    assert set(keys(old)) <= set(keys(second))
    for name, array in old_arrays.items():
        np.testing.assert_array_equal(second_arrays[name], array, err_msg=name)
    assert json.dumps(second) == json.dumps(third)
    np.testing.assert_equal(second_arrays, third_arrays)


@pytest.mark.parametrize("name", make_readers.SOURCES)
def test_a_stored_model_reads_files_as_it_was_trained_to(name, tmp_path):
    model = saved_again(make_readers.FOLDER / f"{name}.mien", tmp_path)
    found = make_readers.outputs(model, make_readers.SOURCES[name])
    np.testing.assert_allclose(found, np.load(make_readers.FOLDER / "outputs.npz")[name], rtol=1e-3, atol=1e-3)


def test_a_stored_model_that_took_quarters_for_months_goes_on_doing_so(tmp_path):
    model = saved_again(FOLDER / "quarters.v1.mien", tmp_path)
    data = mien.read_sequences(make_quarters.write_table(tmp_path / "t.csv"), like=model)
    found = np.c_[data[0], model.predict_next(data)[0]]
    np.testing.assert_allclose(found, np.load(FOLDER / "quarters.v1.npy"), atol=1e-2)


def test_a_new_model_reads_a_year_and_a_quarter_like_the_dates_that_it_was_fitted_on(tmp_path):
    table = pd.read_csv(path := make_quarters.write_table(tmp_path / "t.csv"))
    dated = table[["sales"]].assign(date=pd.date_range("2000-01-01", periods=len(table), freq="QS"))
    model = quick(max_steps=0).fit(mien.read_sequences(dated))
    data = mien.read_sequences(path, time=["year", "quarter"], like=model)
    np.testing.assert_array_equal(data.times[0], dated["date"])


@pytest.mark.parametrize("name", make_kinds.KINDS)
def test_a_stored_model_of_each_kind_gives_its_answers(name, tmp_path):
    model = saved_again(make_kinds.FOLDER / f"{name}.mien", tmp_path)
    stored = np.load(make_kinds.FOLDER / "outputs.npz")
    for method, found in make_kinds.outputs(name, model).items():
        # A mean of 2,000 draws is known to a few hundredths of their spread.
        slack = 0.1 * stored[f"{name}.impute"].std() if method == "forecast" else 1e-2
        np.testing.assert_allclose(found, stored[f"{name}.{method}"], rtol=1e-3, atol=slack, err_msg=method)


@pytest.mark.parametrize("name", make_v4.KINDS)
def test_a_stored_model_of_version_4_gives_its_answers(name, tmp_path):
    stored = np.load(make_v4.FOLDER / "outputs.npz")
    for method, found in make_v4.outputs(name, saved_again(make_v4.FOLDER / f"{name}.mien", tmp_path)).items():
        slack = 0.1 * stored[f"{name}.impute"].std() if method == "forecast" else 1e-2
        np.testing.assert_allclose(found, stored[f"{name}.{method}"], rtol=1e-3, atol=slack, err_msg=method)


@pytest.mark.parametrize("name", make_v5.KINDS)
def test_a_stored_model_of_version_5_gives_its_answers(name, tmp_path):
    stored = {**np.load(make_v5.FOLDER / "outputs.npz"), **np.load(make_v5.FOLDER / "outputs_without_hitches.npz")}
    for method, found in make_v5.outputs(name, saved_again(make_v5.FOLDER / f"{name}.mien", tmp_path)).items():
        np.testing.assert_allclose(found, stored[f"{name}.{method}"], rtol=1e-3, atol=1e-2, err_msg=method)


@pytest.mark.parametrize("name", make_v5_codes.KINDS)
def test_a_stored_classifier_of_version_5_gives_its_chances(name, tmp_path):
    found = make_v5_codes.outputs(name, saved_again(make_v5_codes.FOLDER / f"{name}.mien", tmp_path))
    np.testing.assert_allclose(found, np.load(make_v5_codes.FOLDER / "outputs.npz")[name], atol=1e-2)


@pytest.mark.parametrize("name", make_v5_labels.KINDS)
def test_a_stored_labeller_of_version_5_gives_its_chances(name, tmp_path):
    model = saved_again(make_v5_labels.FOLDER / f"{name}.mien", tmp_path)
    found = make_v5_labels.outputs(name, model)
    np.testing.assert_allclose(found, np.load(make_v5_labels.FOLDER / f"{name}.npy"), atol=1e-2)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", make_v5_tables.KINDS)
def test_a_stored_model_of_a_table_gives_its_answers(name, tmp_path):
    model = saved_again(make_v5_tables.FOLDER / f"{name}.mien", tmp_path)
    stored = np.load(make_v5_tables.FOLDER / "outputs.npz")
    for method, found in make_v5_tables.outputs(name, model).items():
        slack = 0.1 * stored[f"{name}.impute"].std() if method == "forecast" else 1e-2
        np.testing.assert_allclose(found, stored[f"{name}.{method}"], rtol=1e-3, atol=slack, err_msg=method)


@pytest.mark.parametrize("name", make_v5_tables.SAMPLERS)
def test_a_stored_sampler_without_frames_primes_fills_and_streams_as_it_did(name, tmp_path):
    model = saved_again(FOLDER / f"{name}.mien", tmp_path)
    stored = np.load(make_v5_tables.FOLDER / "outputs.npz")
    for method, found in make_v5_tables.sampler_outputs(name, model).items():
        np.testing.assert_allclose(found, stored[f"{name}.{method}"], rtol=1e-3, atol=1e-2, err_msg=method)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("made", "name"), [(made, name) for made in (make_v6, make_v6_defaults) for name in made.KINDS]
)
def test_a_stored_model_of_version_6_gives_its_answers(made, name, tmp_path):
    found = made.outputs(name, saved_again(made.FOLDER / f"{name}.mien", tmp_path))
    np.testing.assert_allclose(found, np.load(made.FOLDER / "outputs.npz")[name], rtol=1e-3, atol=1e-2)


def test_a_stored_series_coder_gives_its_codes():
    found = mien.load(make_kinds.FOLDER / "series_coder.mien").transform(make_kinds.NOISE.T)
    np.testing.assert_allclose(found, np.load(make_kinds.FOLDER / "outputs.npz")["series_coder"], atol=1e-2)


def checkpoint_run(name):
    """A checkpoint knows its data to the last bit, in which processors' powers differ. So the data is stored too."""
    options, (_, *rest) = make_kinds.KINDS[name]
    return options, (list(np.load(make_kinds.FOLDER / "checkpoint_data.npz")[name]), *rest)


def test_a_stored_checkpoint_of_a_long_memory_says_that_it_starts_afresh(tmp_path):
    options, data = checkpoint_run("growing")
    path = shutil.copy(make_kinds.FOLDER / "growing.checkpoint", tmp_path)
    with pytest.warns(UserWarning, match="trained afresh"):
        resumed = quick(n_hidden=2, n_factors=1, **options).fit(*data, checkpoint=path, resume=True)
    assert resumed.score(*data) == quick(n_hidden=2, n_factors=1, **options).fit(*data).score(*data)


def test_a_stored_checkpoint_resumes_to_the_stored_model(tmp_path):
    name = "papers"
    options, data = checkpoint_run(name)
    path = shutil.copy(make_kinds.FOLDER / f"{name}.checkpoint", tmp_path)
    model = quick(n_hidden=2, n_factors=1, **options).fit(*data, checkpoint=path, resume=True)
    stored = np.load(make_kinds.FOLDER / "outputs.npz")[f"{name}.predict_next"]
    np.testing.assert_allclose(model.predict_next(*data)[0], stored, rtol=1e-3, atol=1e-2)

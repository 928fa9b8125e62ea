"""What scikit-learn, aeon, Pyro, spreadsheets and sequencers hand over."""

import zipfile

import mido
import numpy as np
import openpyxl
import pandas as pd
import polars
import pyro
import pytest
import sklearn
from openpyxl.utils.datetime import CALENDAR_MAC_1904
from pyro.infer import SVI, Trace_ELBO, TraceEnum_ELBO, TraceGraph_ELBO
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

import mien
from tests.simulated import quick

WAVES = np.sin(np.arange(40) * np.array([0.3, 1.2] * 6)[:, None] + np.arange(12)[:, None])
LABELS = ["slow", "quick"] * 6
CANNOT_APPLY = {
    "check_fit_score_takes_y": "the second argument is called labels, and y is taken by name",
    "check_transformer_general": "series may have any length",
    "check_transformer_data_not_an_array": "series may have any length",
    "check_n_features_in": "series may have any length",
    "check_n_features_in_after_fitting": "series may have any length",
    "check_dtype_object": "all bad input is an InputError, which is no TypeError",
    "check_estimators_empty_data_messages": "the message speaks of frames, not features",
    "check_fit2d_predict1d": "the message speaks of sequences, not of reshaping",
}


@pytest.mark.filterwarnings("ignore")
def test_the_series_coder_passes_scikit_learns_checks():
    results = check_estimator(mien.SeriesCoder(2), expected_failed_checks=CANNOT_APPLY, on_fail=None)
    assert len(results) > 40 and not [result["check_name"] for result in results if result["status"] == "failed"]


def test_series_work_under_scikit_learns_settings_and_with_nullable_columns():
    coder = mien.SeriesCoder(4, random_state=0)
    expected = coder.fit_transform(WAVES, y=LABELS)
    np.testing.assert_allclose(coder.transform(series=pd.DataFrame(WAVES, dtype="Float64")), expected, atol=1e-4)
    with sklearn.config_context(transform_output="pandas", enable_metadata_routing=True):
        assert cross_val_score(make_pipeline(mien.SeriesClassifier(coder)), WAVES, LABELS, cv=2).min() == 1
    with pytest.warns(UserWarning, match="aeon's order"):
        mien.SeriesCoder(2).fit(WAVES[:, None, :12])


@pytest.mark.parametrize("kind", [TraceEnum_ELBO, Trace_ELBO, TraceGraph_ELBO])
def test_pyros_other_objectives_estimate_the_same_bound(kind, model, series):
    pair, batch = model.pair_, model.batch(series[0][:2], series[1][:2])

    def program(name):
        return lambda batch: pyro.module(name, getattr(pair, name))(batch)

    with pyro.get_param_store().scope():
        objective = kind(num_particles=20, vectorize_particles=True)
        loss = SVI(program("model"), program("guide"), pyro.optim.SGD({"lr": 0.0}), objective).step(batch)
        assert loss == pytest.approx(Trace_ELBO(20).loss(pair.model, pair.guide, batch), rel=0.02)


def test_a_workbook_is_read_as_a_person_sees_it(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "book.xlsx"
    book.epoch = CALENDAR_MAC_1904
    for row in (["date", "label", "y"], [43830, "sit", 3], [43831, None, 1], [43832, "walk", 4]):
        book.active.append(row)
    book.active.merge_cells("B2:B3")
    book.save(path)
    found = mien.read_sequences(path)
    assert list(found.labels[0]) == ["sit", "sit", "walk"] and found.times[0][0] == np.datetime64("2024-01-01")
    book.active["C3"] = "=1+1"
    book.save(path)
    with zipfile.ZipFile(path) as source, zipfile.ZipFile(tmp_path / "zeros.xlsx", "w") as copy:
        for name in source.namelist():
            copy.writestr(name, source.read(name).replace(b"<v />", b"<v>0</v>").replace(b"<v></v>", b"<v>0</v>"))
    with pytest.raises(mien.InputError, match="C3: its formulas have no saved values"):
        mien.read_sequences(tmp_path / "zeros.xlsx")


@pytest.mark.parametrize(("header", "name"), [(b"\0\1\0\1\xe7\x28", "SMPTE"), (b"\0\2\0\2\1\xe0", "format 2")])
def test_midi_without_one_beat_grid_is_refused_by_name(header, name, tmp_path):
    (tmp_path / "a.mid").write_bytes(b"MThd\0\0\0\6" + header)
    with pytest.raises(mien.InputError, match=name):
        mien.read_sequences(tmp_path / "a.mid")


@pytest.mark.parametrize("twin", ["polars", "pyarrow", "numpy_nullable"])
def test_other_frames_read_as_their_numpy_twin(twin):
    days = pd.date_range("2024-01-01", periods=20).strftime("%Y-%m-%d").tolist()
    table = pd.DataFrame({"id": np.repeat([1.0, 2.5], 20), "date": days * 2, "y": WAVES[0], "z": WAVES[1]})
    table.loc[7, "y"] = np.nan
    other = polars.from_pandas(table) if twin == "polars" else table.convert_dtypes(dtype_backend=twin)
    expected, found = mien.read_sequences(table), mien.read_sequences(other)
    assert (found.ids, found.columns) == (expected.ids, ["y", "z"])
    np.testing.assert_array_equal(found.arrays, expected.arrays)
    np.testing.assert_array_equal(found.times[1], expected.times[1])
    ahead = [quick(max_steps=0).fit(own).forecast(own, 2) for own in (table, other)]
    np.testing.assert_array_equal(*ahead)


def test_a_pedal_holds_its_channels_notes_on_other_tracks(tmp_path):
    def beat(channel, note):
        return [
            mido.Message(kind, channel=channel, note=note, time=time)
            for kind, time in (("note_on", 0), ("note_off", 480))
        ]

    pedal = [
        mido.Message("control_change", control=64, value=value, time=time) for value, time in ((127, 0), (0, 1920))
    ]
    mido.MidiFile(tracks=list(map(mido.MidiTrack, (beat(0, 60), beat(1, 72), pedal)))).save(tmp_path / "a.mid")
    for held, expected in ((True, [4, 1]), (False, [1, 1])):
        assert mien.read_sequences(tmp_path / "a.mid", pedal=held)[0].sum(0)[[39, 51]].tolist() == expected

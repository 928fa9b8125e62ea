"""Where a guess could lose measurements, merge series or invent a step, the reader is right or names an option."""

import gzip
import tarfile
import zipfile
from pathlib import Path

import edfio
import numpy as np
import openpyxl
import pandas as pd
import polars
import pyarrow
import pytest
from pyarrow import parquet

import mien
from mien.io.tables import write_table

CASES = Path(__file__).parents[2] / "cases" / "doubts"
DAYS = pd.date_range("2024-01-01", periods=300)


def sums(data):
    return [np.nansum(array[:, 0]) for array in data]


@pytest.mark.parametrize(
    ("name", "shape", "total"),
    [
        ("carriage_returns.csv", (12, 1), 52),
        ("quarter_hours.tsf", (8, 1), 31),
        ("scaled_units.csv", (12, 1), 7800),
        ("unknown_length.edf", (20, 1), 83),
        ("trials_and_labels.mat", (20, 2), 2280),
    ],
)
def test_a_file_reads_with_no_option(name, shape, total):
    data = mien.read_sequences(CASES / name)
    assert (data[0].shape, sums(data)[0]) == (shape, pytest.approx(total, abs=0.01))


@pytest.mark.parametrize(
    ("name", "words", "options", "totals"),
    [
        ("two_entities.csv", "--id entity_id", {"id": "entity_id"}, [10852, 292]),
        ("two_reports.csv", "from line 3 and from line 19", {"header": 3}, [52]),
        ("two_reports.csv", "--header 19", {"header": 19}, [61]),
        ("short_header.csv", "--header 2", {"header": 2}, [58]),
        ("annotated_rows.csv", "--id table", {"id": "table"}, [52, 292]),
        ("flags_and_colons.tsv", "line 3, column 2016: '22 b'.*--footnotes", {"footnotes": True}, [65, 116]),
        ("orders.csv", "--repeats", {"repeats": "sum"}, [520]),
    ],
)
def test_a_refusal_names_an_option_that_works(name, words, options, totals):
    with pytest.raises(mien.InputError, match=words):
        mien.read_sequences(CASES / name)
    assert sums(mien.read_sequences(CASES / name, **options)) == totals


def test_trials_keep_their_labels_and_quarter_hours_their_times():
    assert mien.read_sequences(CASES / "trials_and_labels.mat").labels == ["1", "2"] * 3
    assert (np.diff(mien.read_sequences(CASES / "quarter_hours.tsf").times[0]) == np.timedelta64(15, "m")).all()


@pytest.mark.parametrize("minutes", [0, 600])
def test_a_row_for_each_sale_is_not_taken_for_copies_or_a_fast_clock(minutes):
    rng = np.random.default_rng(0)
    times = DAYS[rng.integers(300, size=1713)] + pd.to_timedelta(rng.integers(minutes + 1, size=1713), "min")
    log = pd.DataFrame({"date": times.sort_values(), "units": 1})
    with pytest.raises(mien.InputError, match="--repeats"):
        mien.read_sequences(log)
    data = mien.read_sequences(log, repeats="sum", absent="zero", step="1D")
    assert (len(data[0]), data[0].sum()) == (300, 1713)


def test_counts_that_skip_their_zeros_are_refused():
    counts = np.random.default_rng(0).poisson(0.6, 300)
    log = pd.DataFrame({"date": DAYS, "sold": counts})[counts > 0]
    with pytest.raises(mien.InputError, match="--absent zero"):
        mien.read_sequences(log)
    assert np.isnan(mien.read_sequences(log, absent="gap")[0]).sum() > 100
    assert mien.read_sequences(log, absent="zero")[0].mean() == pytest.approx(counts.mean(), abs=0.02)


def test_a_usual_fill_value_is_a_gap_and_a_lone_spike_is_not():
    degrees = np.r_[np.random.default_rng(0).normal(5, 8, 290), [-9999] * 10]
    table = pd.DataFrame({"degrees": degrees, "load": np.where(np.arange(300) == 7, 999, np.arange(300) % 13)}, DAYS)
    assert np.isnan(mien.read_sequences(table)[0]).sum(0).tolist() == [10, 0]
    assert mien.read_sequences(table, measurements="degrees")[0][-1, 0] == -9999


@pytest.mark.parametrize(("n_sensors", "stagger"), [(3, 20), (3000, 0), (3000, 0.01)])
@pytest.mark.parametrize("spell", [str, int])
def test_sensors_in_a_column_are_not_one_series(n_sensors, stagger, spell):
    sensor, hour = np.tile(np.arange(n_sensors), 6), np.arange(6).repeat(n_sensors)
    times = DAYS[0] + pd.to_timedelta(60 * hour + stagger * sensor, "min")
    names = sensor if spell is int else np.char.add("s", sensor.astype(str))
    table = pd.DataFrame({"time": times, "sensor": names, "value": np.sin(np.arange(len(hour)) ** 1.3)})
    with pytest.raises(mien.InputError, match="--id sensor"):
        mien.read_sequences(table)
    assert mien.read_sequences(table, id="sensor").lengths.tolist() == [6] * n_sensors


def test_words_that_describe_one_series_need_no_option():
    rng = np.random.default_rng(0)
    words = {
        "day": DAYS.day_name(),
        "tag": np.array(list("MDXOFSZ"))[DAYS.day_of_week],
        "sky": rng.choice(["a", "b"], 300),
    }
    assert mien.read_sequences(pd.DataFrame({"y": rng.normal(size=300), **words}, DAYS)).lengths == [300]


def test_uneven_events_get_no_invented_step():
    rng = np.random.default_rng(0)
    times = DAYS[0] + pd.to_timedelta(rng.exponential(190, 500).cumsum(), "s")
    log = pd.DataFrame({"time": times, "steps": rng.integers(5, 200, 500)})
    with pytest.raises(mien.InputError, match=r"uneven.*--step .1h"):
        mien.read_sequences(log)
    data = mien.read_sequences(log, step="1h", repeats="sum")
    assert data[0].sum() == log["steps"].sum() and (np.diff(data.times[0]) == np.timedelta64(1, "h")).all()


def test_a_finer_step_than_the_models_is_refused():
    hourly = pd.DataFrame({"y": np.sin(np.arange(240))}, pd.date_range("2024", periods=240, freq="h"))
    daily = mien.read_sequences(hourly.resample("D").mean())
    with pytest.raises(mien.InputError, match=r"step is 1 hour, the model's 1 day.*--step"):
        mien.read_sequences(hourly, like=daily)
    np.testing.assert_allclose(mien.read_sequences(hourly, like=daily, step="1D", repeats="mean")[0], daily[0])


@pytest.mark.parametrize("lacking", [0, 2])
def test_a_column_that_one_file_lacks_is_a_gap_there(tmp_path, lacking):
    for number in range(4):
        table = pd.DataFrame({"date": DAYS[:9], "a": np.sin(np.arange(9)), "b": np.cos(np.arange(9))})
        table.drop(columns=["b"] if number == lacking else []).to_csv(tmp_path / f"{number}.csv", index=False)
    assert [np.isnan(array[:, 1]).all() for array in mien.read_sequences(tmp_path)] == list(np.arange(4) == lacking)


def test_a_sheet_a_year_is_one_series_and_other_tables_are_refused(tmp_path):
    table = pd.DataFrame({"date": pd.date_range("2021", periods=36, freq="MS"), "y": np.arange(36) % 7 + 0.5})
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        for year, part in table.groupby(table["date"].dt.year):
            part.to_excel(book, sheet_name=str(year), index=False)
        pd.DataFrame({"About": ["Sales by month"]}).to_excel(book, sheet_name="Notes", index=False)
    np.testing.assert_array_equal(mien.read_sequences(tmp_path / "a.xlsx")[0][:, 0], table["y"])
    with pd.ExcelWriter(tmp_path / "a.xlsx", mode="a") as book:
        table.rename(columns={"y": "z"}).to_excel(book, sheet_name="Costs", index=False)
    with pytest.raises(mien.InputError, match="--key"):
        mien.read_sequences(tmp_path / "a.xlsx")
    assert mien.read_sequences(tmp_path / "a.xlsx", key="costs").columns == ["z"]


def test_a_later_file_is_read_in_the_models_unit():
    first = mien.read_sequences(pd.DataFrame({"mass": ["1 kg", "900 g", "2 kg"]}))
    later = mien.read_sequences(pd.DataFrame({"mass": ["500 g", "250 g", "750 g"]}), like=first)
    np.testing.assert_allclose([first[0][:, 0], later[0][:, 0]], [[1, 0.9, 2], [0.5, 0.25, 0.75]])


def test_a_channel_that_mostly_failed_is_not_dropped():
    table = pd.DataFrame({"a": np.arange(20) % 3, "b": ["ERR"] * 14 + list("123456")})
    with pytest.raises(mien.InputError, match="--missing ERR"):
        mien.read_sequences(table)
    assert np.nansum(mien.read_sequences(table, missing="ERR")[0][:, 1]) == 21


def test_signals_at_several_rates_need_a_choice(tmp_path):
    signals = [edfio.EdfSignal(np.sin(np.arange(4.0 * rate)), rate, label=f"at {rate}") for rate in (2, 8)]
    edfio.Edf(signals).write(tmp_path / "a.edf")
    with pytest.raises(mien.InputError, match="--rate"):
        mien.read_sequences(tmp_path / "a.edf")
    assert mien.read_sequences(tmp_path / "a.edf", frame_rate=2).columns == ["at 2"]


def test_small_files_that_claim_huge_tables_are_refused(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["A2"], book.active["XFD200000"] = "y", 1, 2
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(mien.InputError, match=r"XFD200000.*past the limit"):
        mien.read_sequences(tmp_path / "a.xlsx")
    block = pyarrow.table({"y": pyarrow.nulls(10**7, pyarrow.int8())})
    with parquet.ParquetWriter(tmp_path / "a.parquet", block.schema) as writer:
        for _ in range(12):
            writer.write_table(block)
    with pytest.raises(mien.InputError, match="120,000,000 frames"):
        mien.read_sequences(tmp_path / "a.parquet")


def test_packed_tables_read_as_the_plain_one(tmp_path):
    (plain := tmp_path / "a.csv").write_text("größe;y\n1,5;3\n2,5;1\n", "cp1252")
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(plain.read_bytes()))
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as packed, tarfile.open(tmp_path / "a.tar.xz", "w:xz") as tar:
        packed.write(plain, "a.csv")
        packed.writestr("__MACOSX/._a.csv", "\0")
        tar.add(plain, "a.csv")
    for name in ("a.csv.gz", "a.zip", "a.tar.xz"):
        data = mien.read_sequences(tmp_path / name)
        assert (data.columns, data[0].tolist()) == (["größe", "y"], [[1.5, 3], [2.5, 1]])
    with zipfile.ZipFile(tmp_path / "a.zip", "a") as packed:
        packed.write(plain, "b.csv")
    with pytest.raises(mien.InputError, match="holds 2 files"):
        mien.read_sequences(tmp_path / "a.zip")


def test_labels_and_ids_that_look_like_formulas_come_back_as_they_were(tmp_path):
    write_table(
        tmp_path / "a.csv",
        pd.DataFrame({"id": ["=a", "=a", "@b", "@b"], "label": ["+ve", "+ve", "-ve", "-ve"], "y": 1}),
    )
    data = mien.read_sequences(tmp_path / "a.csv")
    assert (data.ids, data.labels) == (["=a", "@b"], ["+ve", "-ve"])


def test_a_lazy_frame_is_collected():
    assert mien.read_sequences(polars.LazyFrame({"y": [3.0, 1.0, 4.0]}))[0].sum() == 8

"""Tables in the shapes that exports have, each with its right value."""

import re
import shutil
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow
import pytest

import mien
from tests.simulated import quick

CASES = Path(__file__).parents[2] / "cases" / "shapes"
PLACES = [[1252], [60056], [896], [10852]]
# The options, each sequence's sums by channel, the frames of the first, its first time, and words of a note.
READ = {
    "dollars.csv": ({}, [[1258, 12056]], 12, None, ""),
    "suffixes.csv": ({}, [[14458, 1107272450, 8]], 12, None, ""),
    "less_than_one.csv": ({}, [[51]], 12, None, "half their bound"),
    "activity_alone.csv": ({}, [[2581]], 12, None, "as a channel"),
    "activity_and_light.csv": ({"measurements": "activity"}, [[2581, 56]], 12, None, ""),
    "line_ends_in_semicolon.txt": ({"label": "1", "ignore": ["0", "2"]}, [[58, 62, -3]], 12, None, ""),
    "packet_number.csv": ({}, [[52, 56]], 12, None, "count the rows"),
    "year_by_month.csv": ({}, [[684]], 72, "2001-01", "Annual"),
    "years_as_columns.csv": ({}, PLACES, 12, None, "without numbers"),
    "years_as_columns_empty_second.csv": ({"series_per_row": True}, PLACES, 12, None, "without numbers"),
    "dates_as_columns_one_row.csv": ({}, [[288]], 12, "2023-03-06", "as times"),
    "numbered_days.csv": ({"series_per_row": True}, [[52], [56], [52]], 12, None, ""),
    "one_series_a_file": ({"join": True}, [[52, 56]], 12, "2021-01", ""),
    "duplicate_row.csv": ({}, [[52], [56]], 12, None, "exact copies"),
    "repeated_time.csv": ({}, [[51]], 12, None, "took the mean"),
    "omitted_zeros.csv": ({"absent": "zero"}, [[107]], 200, "2023-01-02", ""),
    "week_53.csv": ({}, [[52]], 12, "2014-11-23", ""),
    "packed_weeks.csv": ({}, [[52]], 12, "2022-11-21", ""),
    "spelled_weeks.csv": ({}, [[52]], 12, "2020-11-23", ""),
    "zone_in_brackets.csv": ({}, [[52]], 12, "2023-07-04T17", ""),
    "day_first_by_clock.csv": ({}, [[52]], 12, "2023-07-04T18", ""),
    "live_quote_row.csv": ({"first_row": 3}, [[58]], 12, None, ""),
    "unique_id.csv": ({}, [[52], [56]], 12, None, ""),
    "store_item.csv": ({"id": ["store", "item"]}, [[52], [56], [52], [56]], 12, None, ""),
    "zipped.csv.gz": ({}, [[52]], 12, None, ""),
    "two_series.tsf": ({}, [[52], [27]], 12, "2021-01", ""),
    "matrix.mat": ({}, [[52, 56]], 12, None, ""),
    "two_signals.edf": ({}, [[52, 56]], 12, None, ""),
    "ticker_header.csv": ({}, [[58, 12056]], 12, None, ""),
    "sections.csv": ({"header": 33}, [[7743, 168]], 36, None, ""),
}


@pytest.mark.parametrize("name", READ)
def test_a_table_gives_its_right_value_and_reads_alike_again(name):
    options, sums, n_frames, first, note = READ[name]
    found = mien.read_sequences(CASES / name, **options)
    np.testing.assert_allclose([np.nansum(array, 0) for array in found], sums, atol=0.02)
    assert len(found[0]) == n_frames and note in " ".join(found.notes)
    assert first is None or found.times[0][0] == np.datetime64(first)
    np.testing.assert_array_equal(
        mien.read_sequences(CASES / name, like=found, first_row=options.get("first_row"))[0], found[0]
    )


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("numbered_days.csv", "series_per_row=True"),
        ("one_series_a_file", "join=True"),
        ("omitted_zeros.csv", "absent='zero'"),
        ("line_ends_in_semicolon.txt", "holds labels"),
        ("one_empty_date.csv", "line 14"),
        ("live_quote_row.csv", "first_row=3"),
        ("store_item.csv", "--id store .* --id item"),
        ("sections.csv", "--header"),
        ("total_row.csv", "left out the row Total"),
    ],
)
def test_a_doubt_names_what_settles_it(name, words):
    try:
        said = " ".join(mien.read_sequences(CASES / name).notes)
    except mien.InputError as error:
        said = str(error)
    assert re.search(words, said)


def test_other_cells_and_rows_are_read_as_a_person_sees_them():
    assert mien.read_sequences(CASES / "negatives_in_brackets.csv")[0][0, 0] == -1.308
    assert mien.read_sequences(CASES / "newline_in_text.csv").lengths.tolist() == [8, 8, 8]
    assert mien.read_sequences(CASES / "two_signals.edf").layout.frame_rate == 4
    regions = mien.read_sequences(CASES / "dates_as_columns.csv")
    assert "North" in regions.ids and sorted(array[-1, 0] for array in regions) == [52, 52, 56]
    labels = mien.read_sequences(CASES / "spans", labels=CASES / "spans_labels.csv").labels[0]
    assert list(labels) == ["sit"] * 6 + ["walk"] * 6


@pytest.mark.parametrize(("how", "value"), [("mean", 3), ("sum", 8), ("first", 2), ("last", 4)])
def test_rows_at_one_time_are_combined_as_asked(how, value):
    table = pd.DataFrame({"date": pd.to_datetime(["2024-01-01"] * 3 + ["2024-01-02"]), "y": [2, 2, 4, 1]})
    assert mien.read_sequences(table, repeats=how)[0][:, 0].tolist() == [value, 1]


def test_years_may_come_in_any_order_above_a_total(tmp_path):
    (tmp_path / "a.csv").write_text("2002,2004,Place,2001,2003\n2,4,A,1,3\n20,40,B,10,30\n22,44,Total,11,33\n")
    found = mien.read_sequences(tmp_path / "a.csv")
    assert found.ids == ["A", "B"] and found[0][:, 0].tolist() == [1, 2, 3, 4]


def test_trading_hours_go_on_after_the_weekend():
    data = mien.read_sequences(CASES / "trading_hours.csv")
    ahead = quick(max_steps=0).fit(data).forecast(data, 8, as_frame=True)[0].index
    assert len(data[0]) == 105 and list(ahead[[0, 7]].astype(str)) == ["2023-03-27 09:30:00", "2023-03-28 09:30:00"]


@pytest.mark.parametrize(
    "index",
    [
        *(pd.date_range("2020", periods=43, freq=own) for own in ("BME", "BMS", "SME")),
        pd.timedelta_range(0, periods=43, freq="h"),
    ],
)
def test_an_index_goes_on_as_pandas_would_take_it(index):
    table = pd.DataFrame({"y": np.sin(np.arange(40))}, index[:40])
    assert list(quick(max_steps=0).fit(table).forecast(table, 3, as_frame=True).index) == list(index[40:])


def test_an_arrow_table_is_one_sequence():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 3)), columns=list("abc"))
    arrow = pyarrow.Table.from_pandas(table)
    assert quick(max_steps=0).fit(arrow).score(arrow) == quick(max_steps=0).fit(table).score(table)


def test_a_folder_reads_as_it_did_whatever_else_is_readable(tmp_path):
    for name in ("unique_id.csv", "matrix.mat", "zipped.csv.gz", "two_series.tsf"):
        shutil.copy(CASES / name, tmp_path)
    assert mien.read_sequences(tmp_path).ids == ["p", "q"]


def test_a_hidden_sheet_is_passed_over(tmp_path):
    book = openpyxl.Workbook()
    for sheet, size in ((book.active, 1), (book.create_sheet(), 2)):
        for row in (["y"], [size], [3 * size], [2 * size]):
            sheet.append(row)
    book.active.sheet_state, book.active = "hidden", 1
    book.save(tmp_path / "book.xlsx")
    assert mien.read_sequences(tmp_path / "book.xlsx")[0].sum() == 12


def test_a_ts_file_keeps_an_undeclared_label_and_one_called_na(tmp_path):
    (tmp_path / "a.ts").write_text("@data\n1,2,3:NA\n4,5,6:EU\n")
    found = mien.read_sequences(tmp_path / "a.ts")
    assert found.labels == ["NA", "EU"] and found[0].shape == (3, 1)


def test_a_written_file_reads_back_keeps_its_mode_and_respects_read_only(tmp_path):
    data, path = mien.read_sequences(CASES / "formula_names.csv"), tmp_path / "out.csv"
    path.touch(0o600)
    mien.write_sequence(path, data[0], data)
    np.testing.assert_array_equal(mien.read_sequences(path, like=data)[0], data[0])
    assert path.stat().st_mode & 0o777 == 0o600
    path.chmod(0o444)
    with pytest.raises(mien.InputError, match="read-only"):
        mien.write_sequence(path, data[0], data)


@pytest.mark.parametrize("unit", [" kg", "kg", " kWh", "kWh", " m/s", " °C", " µg"])
def test_a_unit_in_every_cell_is_dropped(unit):
    found = mien.read_sequences(pd.DataFrame({"y": [f"{value}{unit}" for value in (3, 1.5, -4, 12)]}))
    assert found[0][:, 0].tolist() == [3, 1.5, -4, 12]


@pytest.mark.parametrize(
    "cells", [["1 Jan", "2 Jan", "3 Jan"], ["1 pm", "2 pm", "3 pm"], ["1 EUR", "900 USD", "2 EUR"]]
)
def test_days_hours_and_mixed_currencies_are_not_taken_for_numbers(cells):
    found = mien.read_sequences(pd.DataFrame({"what": cells, "y": [3, 1, 4]}))
    assert found.columns == ["y"] and "what" in found.notes[0] and "without numbers" not in found.notes[0]


def test_rows_without_a_year_leave_a_table_of_months_as_it_is(tmp_path):
    header, *rows = (CASES / "year_by_month.csv").read_text().splitlines()
    (tmp_path / "a.csv").write_text("\n".join([header, ",-" * 13, *rows, "Mean" + ",5" * 13]))
    found = mien.read_sequences(tmp_path / "a.csv")
    assert (found[0].shape, found[0].sum()) == ((72, 1), 684) and "without a year: 2, 9" in " ".join(found.notes)


def test_a_first_row_in_full_width_digits_is_data(tmp_path):
    (tmp_path / "a.csv").write_text("t,y\n1,\uff15\uff0e\uff15\n2,3\n3,1\n4,4\n", "utf-8")
    assert mien.read_sequences(tmp_path / "a.csv")[0][:, 0].tolist() == [5.5, 3, 1, 4]

import io

import numpy as np
import openpyxl
import pandas as pd
import pytest

import mien
from mien.data.sequences import time_axis
from mien.io.options import Options
from mien.io.reading import read_source
from mien.io.tables import write_table
from mien.io.tables.filling import write_filled
from tests.files import TABLE

HEADER, *ROWS = TABLE.splitlines()
SEMICOLONS = TABLE.replace(",", ";").replace(".", ",")
SPELLINGS = {
    "clean": TABLE.encode(),
    "byte-order mark and CRLF": TABLE.replace("\n", "\r\n").encode("utf-8-sig"),
    "Windows with decimal commas": SEMICOLONS.encode("cp1252"),
    "UTF-16 with tabs": TABLE.replace(",", "\t").encode("utf-16"),
    "title and blank rows": ("Export, January\n\n" + TABLE.replace("\n08", "\n\n,,,,\n08")).encode(),
    "padded title": ("Export;;;;\n" + SEMICOLONS).encode(),
    "rows in any order": "\n".join([HEADER, *ROWS[::-1]]).encode(),
    "spaces and NA": TABLE.replace("walk,,", "walk,NA,").replace(",", ", ").encode(),
    "day first": TABLE.replace("2024-01-12", "12/01/2024")
    .replace("2024-01-13", "13/01/2024")
    .replace("2024-01-15", "15/01/2024")
    .encode(),
    "month names": TABLE.replace("2024-01-12", "12 Jan 2024")
    .replace("2024-01-13", "13 Jan 2024")
    .replace("2024-01-15", "15 Jan 2024")
    .encode(),
    "padded labels": TABLE.replace("13,run", "13,run\0").encode(),
    "letter case": TABLE.replace("id,date,activity", "ID,Date,Activity").replace("13,run", "13,Run").encode(),
}


def read(tmp_path, content, name="table.csv", **options):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return mien.read_sequences(tmp_path / name, **options)


def check_clean(found):
    assert found.ids == ["007", "08"] and found.layout.columns == ("höhe", "speed")
    np.testing.assert_array_equal(found[0], [[1.5, 10], [np.nan, 11.25], [np.nan, np.nan], [2.5, 12]])
    np.testing.assert_array_equal(found[1], [[-3.5, 20], [4, 21]])
    assert found.labels[0].tolist() == ["walk", "walk", "walk", None] and found.labels[1] == "run"
    assert "1 skipped time step" in found.notes[-1]


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_gives_the_clean_result(tmp_path, spelling):
    check_clean(read(tmp_path, SPELLINGS[spelling], id="id", label="activity", time="date"))


@pytest.mark.parametrize("suffix", [".xlsx", ".parquet", None])
def test_other_containers_and_usual_column_names(tmp_path, suffix):
    frame = pd.read_csv(io.StringIO(TABLE), dtype={"id": str}, parse_dates=["date"])
    if suffix:
        write_table(tmp_path / f"table{suffix}", frame)
    check_clean(mien.read_sequences(tmp_path / f"table{suffix}" if suffix else frame))


def test_later_files_are_matched_by_name(tmp_path):
    later = read(
        tmp_path, "SPEED,extra,Höhe,date,id\n1,9,2,2025-03-01,a\n3,9,4,2025-03-03,a\n", like=read(tmp_path, TABLE)
    )
    np.testing.assert_array_equal(later[0], [[2, 1], [np.nan, np.nan], [4, 3]])
    with pytest.raises(mien.InputError, match="has no column 'höhe'"):
        read(tmp_path, "speed,date,id\n1,2025-03-01,a\n", like=later)


def test_a_folder_several_ids_and_monthly_steps(tmp_path):
    for name in ("north.csv", "south.csv"):
        (tmp_path / name).write_text(
            "a,b,year,month,x,load\n1,p,2020,12,1,5\n1,p,2021,1,2,6\n1,p,2021,3,3,7\n1,q,2020,1,4,8\n"
        )
    found = mien.read_sequences(tmp_path, id=["a", "b"], time=["year", "month"], covariates="load")
    assert found.ids == ["north.csv/1/p", "north.csv/1/q", "south.csv/1/p", "south.csv/1/q"]
    np.testing.assert_array_equal(np.c_[found[0], found.covariates[0]], [[1, 5], [2, 6], [np.nan, 6], [3, 7]])
    axis, times = time_axis(found)
    assert axis.after(times[0].take([-1]), np.array([2])).values[0] == np.datetime64("2021-05-01")


def test_a_blank_line_in_a_single_column_is_a_gap(tmp_path):
    np.testing.assert_array_equal(read(tmp_path, "level\n1\n\n3\n\n")[0], [[1], [np.nan], [3]])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (TABLE.replace("11.25", "fast"), "line 3, column speed: 'fast' is not a number"),
        (TABLE.replace("11.25", "inf"), "line 3, column speed: the value is infinite"),
        (TABLE.replace("01-15", "01-13"), "line 4 repeats the time of row 3"),
        (TABLE.replace("2024-01-15", "soon"), "line 4, column date"),
        (TABLE[:-4], "line 6: expected 5 cells"),
        ("date,x\n01/02/2024,1\n02/02/2024,2\n", "day first or month first"),
        ('x,y\n"1,234",1\n"2,345",2\n', "decimals or thousands"),
        ("time,x\n0,1\n1,2\n2,2\n1e12,3\n", "past the limit"),
        ("x,x\n1,2\n", "two columns named 'x'"),
        ("", "is empty"),
    ],
)
def test_a_bad_table_names_the_place(tmp_path, content, message):
    with pytest.raises(mien.InputError, match=f"table.csv.*{message}"):
        read(tmp_path, content)


def test_accents_and_spaced_thousands(tmp_path):
    found = read(tmp_path, "id;label;x\n1;Bu\u00eb V\u00e4n\u00e9;1\u00a0010,5\n1;Bue\u0308 Va\u0308ne\u0301;2\n")
    assert found.labels == ["Bu\u00eb V\u00e4n\u00e9"] and found[0].tolist() == [[1010.5], [2]]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
def test_filling_changes_only_the_gaps(tmp_path, encoding):
    text = "Export\r\n" + SEMICOLONS.replace("\n", "\r\n").replace("run", '"run"')
    (tmp_path / "in.csv").write_bytes(text.encode(encoding))
    table = read_source(tmp_path / "in.csv", Options(), None, None).table
    write_filled(tmp_path / "out.csv", table, [np.nan_to_num(array, nan=9.75) for array in table.sequences], [])
    assert (tmp_path / "out.csv").read_bytes() == text.replace("walk;;", "walk;9,75;").encode(encoding)


def test_text_stays_text_in_a_spreadsheet(tmp_path):
    for name in ("out.csv", "out.xlsx"):
        write_table(tmp_path / name, pd.DataFrame({"=name": ["=1+1", "-3", "@home"]}))
    assert (tmp_path / "out.csv").read_text().split() == ["'=name", "'=1+1", "-3", "'@home"]
    assert {cell.data_type for cell in openpyxl.load_workbook(tmp_path / "out.xlsx").active["A"]} == {"s"}


def test_group_names_above_the_header_hide_no_column(tmp_path):
    (tmp_path / "t.csv").write_text(
        "When,Readings,\ntime,load,heat\n" + "".join(f"{t},{t % 3},{t % 2}.5\n" for t in range(9))
    )
    assert mien.read_sequences(tmp_path / "t.csv").columns == ["load", "heat"]


@pytest.mark.parametrize(
    ("text", "options", "times"),
    [
        ("year,quarter,x\n2023,3,1\n2023,4,2\n2024,1,4", {}, "2023-07-01 2023-10-01 2024-01-01"),
        ("Y,Qtr,x\n2023,3,1\n2023,4,2\n2024,1,4", {"time": ["Y", "Qtr"]}, "2023-07-01 2023-10-01 2024-01-01"),
        ("Year,Week,x\n2020,52,1\n2020,53,2\n2021,1,4", {}, "2020-12-21 2020-12-28 2021-01-04"),
        ("YEAR,DOY,x\n2020,365,1\n2020,366,2\n2021,1,4", {}, "2020-12-30 2020-12-31 2021-01-01"),
        ("YEAR,MO,DY,x\n2020,2,28,1\n2020,2,29,2\n2020,3,1,4", {}, "2020-02-28 2020-02-29 2020-03-01"),
        ("Date,x\n45292,1\n45323,2\n45352,4", {}, "2024-01-01 2024-02-01 2024-03-01"),
        (
            "time,x\n45292,1\n45292.04167,2\n45292.08333,4",
            {"time_format": "spreadsheet"},
            "2024-01-01T00 2024-01-01T01 2024-01-01T02",
        ),
    ],
)
def test_dates_in_parts_or_as_a_spreadsheets_numbers(tmp_path, text, options, times):
    data = read(tmp_path, text, **options)
    for found in (data, mien.read_sequences(tmp_path / "table.csv", like=data)):
        np.testing.assert_array_equal(found.times[0], np.array(times.split(), "datetime64[s]"))
        np.testing.assert_array_equal(found[0], [[1], [2], [4]])


def test_years_may_be_the_names_of_columns(tmp_path):
    data = read(tmp_path, "Country,1960,1961,1962\nAruba,4.8,4.6,4.4\nChad,6.2,6.3,6.3\nPeru,6.9,6.9,6.8\n")
    assert data.columns == ["1960", "1961", "1962"] and len(data[0]) == 3


def test_a_channel_that_counts_in_stairs_is_doubted(tmp_path):
    rows = "".join(f"{row // 3},{np.sin(row):.2f}\n" for row in range(20))
    assert "lap only count up" in " ".join(read(tmp_path, "lap,x\n" + rows).notes)

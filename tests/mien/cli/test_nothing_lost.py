"""Outputs keep what the inputs held, and never replace them."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mien
from tests.simulated import quick

CASES = Path(__file__).parents[2] / "cases"


@pytest.fixture(scope="module")
def base_model():
    return quick(max_steps=2).fit(mien.read_sequences(CASES / "writing/base.csv"))


@pytest.fixture(autouse=True)
def _files(tmp_path, base_model):
    shutil.copytree(CASES / "writing", tmp_path, dirs_exist_ok=True)
    base_model.save(tmp_path / "M")


def test_unix_times_and_large_values_keep_their_digits(run):
    run("fit epoch.csv --max-steps 2 --out E")
    run("forecast E epoch.csv --steps 2 --out f.csv")
    run("impute E epoch.csv --out i.csv")
    assert list(pd.read_csv("f.csv").time.unique()) == [1700000008, 1700000009]
    old, new = pd.read_csv("epoch.csv"), pd.read_csv("i.csv")
    pd.testing.assert_frame_equal(new.mask(old.isna()), old)
    assert abs(new.x[2] - 1e9) < 5


def test_a_folder_keeps_its_cells_and_labels(run):
    run("impute M folder --out o.csv")
    old, new = pd.read_csv("folder/a.csv"), pd.read_csv("o.csv")
    pd.testing.assert_frame_equal(new[old.columns].mask(old.isna()), old)


@pytest.mark.parametrize(
    "command", ["label M folder --out folder/a.csv", "fit folder --labels base.csv --out base.csv"]
)
def test_no_output_replaces_an_input(run, capsys, command):
    with pytest.raises(SystemExit):
        run(command)
    assert "is also an input" in capsys.readouterr().err


def test_formulas_keep_their_values(run):
    run("impute M formulas.xlsx --out o.xlsx")
    found = pd.read_excel("o.xlsx")
    assert list(found.y) == [0, 2, 4, 6] and found.x.notna().all()


def test_numbers_stay_numbers_in_another_format(run):
    for name, read in {"o.xlsx": pd.read_excel, "o.parquet": pd.read_parquet, "o.tsv": pd.read_table}.items():
        run(f"impute M base.csv --out {name}")
        assert read(name).x.dtype == float and read(name).x.notna().all()


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("inspect empty_row.csv", "empty"),
        ("impute M unseen.csv --out o.csv", "does not know"),
    ],
)
def test_a_doubt_is_noted(tmp_path, monkeypatch, capsys, command, words):
    from mien.cli import main

    monkeypatch.chdir(tmp_path)
    main(command.split())
    assert words in capsys.readouterr().err


def test_a_control_character_reaches_a_workbook(run):
    run("label M control_char.csv --id id --out o.xlsx")
    assert len(pd.read_excel("o.xlsx")) == 1


def test_chance_does_not_beat_the_baselines(run):
    run("fit softmax.csv --max-steps 2 --out S")
    assert "too few" in run("score S softmax.csv").lower()


@pytest.mark.parametrize(
    ("name", "times"), [("bdays", ["2024-01-15", "2024-01-16"]), ("tz_daily", ["2024-04-04 00:00", "2024-04-05 00:00"])]
)
def test_forecasts_continue_the_calendar(run, name, times):
    run(f"fit {CASES}/times/{name}.csv --max-steps 0 --out C")
    run(f"forecast C {CASES}/times/{name}.csv --steps 2 --out o.csv")
    found = list(pd.read_csv("o.csv").time)
    assert [text[: len(times[0])] for text in found] == times and found[0].endswith("+02:00") == (name == "tz_daily")


@pytest.mark.skipif(sys.platform != "linux", reason="uses /dev/full and ulimit")
def test_outputs_that_fail(tmp_path):
    def shell(command, **environment):
        command = command.replace("mien ", f"{sys.executable} -m mien ")
        return subprocess.run(["bash", "-c", command], cwd=tmp_path, capture_output=True, env=os.environ | environment)

    assert not shell(f"mien inspect {CASES}/tables/greek.csv", PYTHONIOENCODING="cp1252").returncode
    assert b"Traceback" not in shell("mien inspect base.csv | true").stderr
    full = shell("mien inspect base.csv > /dev/full")
    assert full.returncode == 2 and b"Traceback" not in full.stderr


def test_a_failed_video_keeps_the_old_file(tmp_path, walks, monkeypatch):
    monkeypatch.setenv("IMAGEIO_FFMPEG_EXE", shutil.which("false"))
    (tmp_path / "o.mp4").write_bytes(b"old")
    with pytest.raises(mien.InputError):
        mien.plots.animate(np.asarray(walks[0][:3]), walks).save(tmp_path / "o.mp4")
    assert (tmp_path / "o.mp4").read_bytes() == b"old"

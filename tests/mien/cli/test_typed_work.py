"""No output replaces work that a person may have typed, and none is read back as data."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mien
from mien.io.tables import write_table

FIT = "--max-steps 0 --hidden 2"


@pytest.fixture
def data(run):
    Path("data").mkdir()
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"date": pd.date_range("2024", periods=90), "y": rng.normal(size=90)})
    table.to_csv("data/a.csv", index=False)
    run(f"fit data --out m.mien {FIT}")
    return table


def refused(run, command, capsys):
    before = {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}
    with pytest.raises(SystemExit, match="2"):
        run(command)
    assert {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()} == before
    return capsys.readouterr().err


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
def test_a_command_runs_again_but_replaces_no_other_table(run, data, capsys, suffix):
    commands = [
        "forecast m.mien data --steps 2",
        "surprise m.mien data",
        "sample m.mien --frames 3",
        "impute m.mien data",
    ]
    for number, command in enumerate([*commands, f"fit data {FIT}"]):
        for _ in range(2):
            run(f"{command} --out {number}.{suffix}")
        write_table(f"mine.{suffix}", pd.DataFrame({"typed": ["by hand"]}))
        assert "--force" in refused(run, f"{command} --out mine.{suffix}", capsys)
        run(f"{command} --out mine.{suffix} --force")


def test_spans_are_never_replaced(run, data, capsys):
    Path("marks.csv").write_text("start,end,label\n2024-01-01,2024-01-20,a\n2024-02-01,2024-02-20,b\n")
    run(f"fit data --labels marks.csv --out m.mien {FIT}")
    for command in ("suggest m.mien data --out todo.csv", "label m.mien data --spans --out found.csv"):
        run(command)
        assert "spans that you edited" in refused(run, command, capsys)
        run(f"{command} --force")


def test_results_in_a_folder_are_not_its_data(run, data, capsys):
    for _ in range(2):
        run("forecast m.mien data --steps 200 --out data/next.csv")
        run("surprise m.mien data --out data/odd.xlsx")
    assert "part of data" in refused(run, "impute m.mien data --out data/filled.csv", capsys)
    np.testing.assert_array_equal(np.concatenate(mien.read_sequences("data").arrays)[:, 0], data["y"])


def test_what_a_killed_save_left_is_cleared_by_the_next(run, data):
    ended = subprocess.run([sys.executable, "-c", "import os; print(os.getpid())"], capture_output=True, text=True)
    Path(f".mien-partial-{ended.stdout.strip()}-00.mien").write_text("half")
    run(f"fit data --out m.mien {FIT}")
    assert sorted(path.name for path in Path().iterdir()) == ["data", "m.mien"]

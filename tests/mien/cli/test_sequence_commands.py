import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mien
from mien.cli import main


@pytest.fixture
def table(run, series):
    frames = [
        pd.DataFrame(array, columns=list("xyz")).assign(
            who=f"{index:03}", when=pd.date_range("2024-01-01", periods=len(array)), kind=label * (index % 3 == 0)
        )
        for index, (array, label) in enumerate(zip(*series))
    ]
    table = pd.concat(frames, ignore_index=True).round(dict.fromkeys("xyz", 2))
    table.loc[5:7, "y"] = np.nan
    table.to_csv("data.csv", index=False)
    return table


def test_a_table_from_fit_to_report(run, table, series):
    assert "gaps       3 cells" in run("inspect data.csv --id who --label kind --time when")
    run("fit data.csv --id who --label kind --time when --out m.mien --max-steps 20 --hidden 5")
    assert sorted(path.name for path in Path().iterdir()) == ["data.csv", "m.mien"]
    scores = json.loads(run("score m.mien data.csv --json"))
    assert scores["prediction_error"]["model"] < scores["prediction_error"]["last frame"] and scores["accuracy"] == 1
    run("label m.mien data.csv --out labels.csv")
    labels = pd.read_csv("labels.csv", dtype={"id": str})
    assert (
        labels.columns.tolist() == ["id", "label", "probability"]
        and labels.id[7] == "007"
        and labels.label.tolist() == series[1]
    )
    run("label m.mien data.csv --out frames.csv --per-frame")
    assert pd.read_csv("frames.csv").time.tolist() == table.when.astype(str).tolist()
    run("impute m.mien data.csv --out filled.csv")
    changed = np.array(Path("filled.csv").read_text().splitlines()) != Path("data.csv").read_text().splitlines()
    assert np.flatnonzero(changed).tolist() == [6, 7, 8] and pd.read_csv("filled.csv").y.notna().all()
    run("forecast m.mien data.csv --steps 4 --out next.csv")
    future = pd.read_csv("next.csv", parse_dates=["time"])
    assert len(future) == 12 * 4 * 3 and (future.q05 < future.q95).all()
    assert future.time[0] == table.when[len(series[0][0]) - 1] + pd.Timedelta(days=1)
    run("sample m.mien --style calm=0.5,WILD=0.5 --style wild@20 --frames 30 --out new.csv")
    assert pd.read_csv("new.csv").shape == (30, 3)


def test_the_demo_leaves_a_playable_result_and_no_warning(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    main(["demo", "--out", "here", "--max-steps", "10"])
    printed = capsys.readouterr()
    assert "of unseen digits right" in printed.out and "note:" not in printed.err
    assert all(Path("here", name).exists() for name in ("joined.bvh", "forecast.png", "bouts.png"))
    assert 300 < len(mien.read_sequences("here/walk.bvh")[0]) < 420 and Path("here/walk.gif").stat().st_size > 10_000


def test_music_and_texts(run):
    for folder in ("tunes", "texts"):
        Path(folder).mkdir()
    mien.write_sequence("tunes/scale.mid", np.tile(np.eye(8, 88, 39), (4, 1)))
    run("fit tunes --out tunes.mien --max-steps 10")
    for name in ("tune.mid", "tune.png"):
        assert "16 frames" in run(f"sample tunes.mien --seconds 4 --seed 0 --out {name}")
    for year in range(1990, 2002):
        Path(f"texts/{year}.txt").write_text("war army " * (2002 - year) + "peace trade " * (year - 1989))
    run("fit texts --out texts.mien --max-steps 10 --hidden 2")
    assert "peace" in run("topics texts.mien texts --out use.csv") and pd.read_csv("use.csv").time[0] == 1990
    run("report texts.mien texts --out report.html")
    assert "Topics" in Path("report.html").read_text()


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit nothing --out new.mien", "nothing does not exist"),
        ("fit data.csv --out nowhere/new.mien", "cannot be written"),
        ("fit data.csv --out data.csv", "also an input"),
        ("fit data.csv --id name --out new.mien", "has no column 'name'"),
        ("fit data.csv", "--out"),
        ("fit data.csv --id who --out new.mien --device tpu", "not available"),
        ("score data.csv m.mien", "not a mien model"),
        ("sample m.mien --style tame --frames 5 --out a.csv", "knows calm, wild"),
        ("sample m.mien --seconds 5 --out a.csv", "no frame rate"),
        ("sample m.mien --frames 5 --out a.bvh", "need a skeleton"),
        ("sample m.mien --frames 5 --out a.doc", "must end in"),
        ("sample m.mien --style calm@soon --frames 5 --out a.csv", "'soon' is not a number"),
        ("codes score m.mien data.csv", "not a model of images, speech or series"),
    ],
)
def test_a_mistake_exits_2_with_one_message(run, table, model, capsys, command, message):
    model.save("m.mien")
    with pytest.raises(SystemExit, match="2"):
        run(command)
    assert message in capsys.readouterr().err
    assert sorted(path.name for path in Path().iterdir()) == ["data.csv", "m.mien"]


def test_a_missing_extra_names_the_command(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "symusic", None)
    with pytest.raises(mien.InputError, match=r'pip install "\.\[midi\]"'):
        mien.write_sequence("a.mid", np.eye(88))


def test_help_imports_nothing_heavy():
    program = (
        "import sys; from mien.cli import main; main(['--help']); assert not {'torch', 'numpy'} & set(sys.modules)"
    )
    assert "codes" in subprocess.run([sys.executable, "-c", program], check=True, capture_output=True, text=True).stdout

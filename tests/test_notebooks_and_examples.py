import ast
import importlib
import re
import runpy
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import nbformat
import pandas as pd
import pyro
import pytest

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("path", sorted((ROOT / "notebooks").glob("*.ipynb")), ids=lambda path: path.stem)
def test_a_notebook_is_kept_with_its_results(path):
    cells = [cell for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]
    assert [cell.execution_count for cell in cells] == list(range(1, len(cells) + 1))
    assert re.search("image/(png|gif)", path.read_text()) and path.stat().st_size < 10**6
    assert not [output for cell in cells for output in cell.outputs if output.output_type == "error"]


@pytest.mark.parametrize("path", sorted((ROOT / "notebooks").glob("*.ipynb")), ids=lambda path: path.stem)
def test_a_notebook_runs_and_shows_a_picture(path, tmp_path, monkeypatch):
    """In this process and with little training, which `make notebooks` does in full."""
    monkeypatch.chdir(tmp_path)
    names, shown = {}, []
    with pyro.get_param_store().scope():
        for cell in nbformat.read(path, 4).cells:
            if cell.cell_type == "code":
                *statements, last = ast.parse(re.sub(r"(_steps=)[1-9]\d\d+", r"\g<1>20", cell.source)).body
                exec(compile(ast.Module(statements, []), path.name, "exec"), names)
                code = ast.unparse(last)
                shown.append(eval(code, names) if isinstance(last, ast.Expr) else exec(code, names))
    assert plt.get_fignums() or any(hasattr(value, "_repr_html_") for value in shown)
    plt.close("all")


@pytest.mark.parametrize("name", ["svi", "semi_supervised_svi"])
def test_an_example_raises_its_objective(name, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [name, "--steps", "60"])
    with pyro.get_param_store().scope():
        runpy.run_path(str(ROOT / "examples" / f"{name}.py"))
    printed = capsys.readouterr().out
    objectives = [float(value) for value in re.findall(r"a frame (-?[\d.]+)", printed)]
    assert objectives[-1] > objectives[0] + 5
    assert name == "svi" or printed.endswith("labels right 100%\n")


def test_a_prior_on_the_style_weights_gives_a_wider_posterior_for_the_rarer_style(monkeypatch):
    monkeypatch.setattr(sys, "argv", ["prior_on_styles", "--steps", "200"])
    with pyro.get_param_store().scope():
        level = runpy.run_path(str(ROOT / "examples" / "prior_on_styles.py"))["posterior"].level[0]
    common, rare = level.sel(style="common"), level.sel(style="rare")
    assert (rare - common).mean("draw").values == pytest.approx([2, 0], abs=0.5)
    assert rare.std("draw").mean() > 1.5 * common.std("draw").mean()


def test_a_scripted_character_turns_and_stops(walker, tmp_path, monkeypatch, capsys):
    walker.save(tmp_path / "walks.mien")
    monkeypatch.setattr(sys, "argv", ["live_character", str(tmp_path / "walks.mien")])
    runpy.run_path(str(ROOT / "examples" / "live_character.py"))
    last = capsys.readouterr().out.splitlines()[-1]
    assert 80 < int(re.search(r"heading (\d+)", last)[1]) < 100 and last.endswith("moved 0.00")


@pytest.mark.filterwarnings("ignore:took the column")
def test_on_dask_a_series_answer_does_not_depend_on_the_partitions(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")
    example = vars(importlib.import_module("on_dask"))
    example["prepare"](tmp_path, 6)
    with example["Client"](processes=False, n_workers=2, threads_per_worker=1, dashboard_address=None):
        whole, parts = (example["run"](tmp_path, count) for count in (1, 4))
    assert len(whole["forecast"]) == 6 * 7 and whole["watch"]["id"].nunique() == 6
    assert (whole["label"]["label"] == "busy").sum() >= 6 * 4
    for name, table in whole.items():
        pd.testing.assert_frame_equal(table, parts[name], rtol=1e-4)

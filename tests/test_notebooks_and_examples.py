import re
import runpy
import sys
from pathlib import Path

import nbformat
import pyro
import pytest
from nbclient import NotebookClient

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("path", sorted((ROOT / "notebooks").glob("*.ipynb")), ids=lambda path: path.stem)
def test_a_notebook_runs_and_shows_a_picture(path, tmp_path, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    monkeypatch.delenv("MPLBACKEND", raising=False)
    notebook = NotebookClient(nbformat.read(path, 4), timeout=300, resources={"metadata": {"path": tmp_path}}).execute()
    assert re.search("image/(png|gif)", nbformat.writes(notebook))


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

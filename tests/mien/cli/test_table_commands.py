import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.simulated import hourly_table


def test_backtests_surprise_and_known_covariates(run, capsys):
    table = hourly_table(620).rename_axis("time").assign(sun=np.random.default_rng(1).normal(size=620))
    table["load"] += 8 * table["sun"]
    table[:500].to_csv("past.csv")
    table[["sun"]][490:].to_csv("known.csv")
    table[["sun"]][505:].to_csv("late.csv")
    table.assign(heat=table["heat"] + 40 * (np.arange(620) == 600)).to_csv("today.csv")
    run("fit past.csv --covariate sun --max-steps 0 --out m.mien")
    errors = json.loads(run("score m.mien past.csv --horizon 24 --json"))["backtest"]["errors"]
    assert min(errors, key=errors.get) == "model"
    run("forecast m.mien past.csv --steps 24 --future known.csv --out next.csv")
    assert np.corrcoef(pd.read_csv("next.csv").query("channel == 'load'")["mean"], table["load"][500:524])[0, 1] > 0.9
    with pytest.raises(SystemExit):
        run("forecast m.mien past.csv --steps 24 --future late.csv --out next.csv")
    assert "starts 6 steps after" in capsys.readouterr().err
    run("surprise m.mien today.csv --out s.csv")
    found = pd.read_csv("s.csv")
    assert list(found) == ["id", "time", "surprise", "channel", "flagged"] and found["flagged"].sum() < 6
    assert found["surprise"].argmax() == 600 and found.loc[600, ["channel", "flagged"]].tolist() == ["heat", True]
    for command in (
        "forecast m.mien past.csv --steps 9 --future known.csv",
        "surprise m.mien today.csv",
        "impute m.mien today.csv",
    ):
        run(f"{command} --out o.png")
        assert Path("o.png").read_bytes().startswith(b"\x89PNG")
        Path("o.png").unlink()

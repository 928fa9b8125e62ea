"""The guides' commands and code run as written, on simulated files and with short fits."""

import re
import shlex
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile
from matplotlib import pyplot
from PIL import Image

import mien
from mien.cli import app, main
from mien.core.jobs import Job
from mien.io.motion import write_clip
from mien.motion.features import Rig
from ppl_models.emissions import BY_NAME
from tests.creatures import rerigged
from tests.simulated import digits, hourly_table, rhythms, styled_series, tones
from tests.test_docstrings import commands

ROOT = Path(__file__).parents[1]


def place(name):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    return Path(name)


def motion():
    walks = mien.walking_figures(1, 4)
    for frames, style in zip(walks, walks.labels):
        mien.write_sequence(place(f"clips/{style}/a.bvh"), frames, walks)
    mien.write_sequence("my_take.bvh", walks[0], walks)
    write_clip("hero.glb", rerigged(Rig.from_layout(walks.layout).skeleton, 40))
    Path("route.csv").write_text("x,z\n0,0\n0,200\n40,350\n")


def recordings():
    arrays, labels = styled_series(np.random.default_rng(0), 4)
    parts = [
        pd.DataFrame(a, columns=list("abc")).assign(sequence=i, activity=labels[i], t=range(len(a)))
        for i, a in enumerate(arrays)
    ]
    for name in ("recordings.csv", "new.csv"):
        pd.concat(parts).to_csv(name, index=False)
    values, _ = rhythms(0, 9)
    pd.DataFrame(values, columns=["a", "b"]).assign(recording="monday").to_csv("signals.csv", index=False)
    rows = [f"monday,{100 * n},{100 * n + 100},{name}" for n, name in enumerate(["rest", "walk", "run"] * 2)]
    Path("bouts.csv").write_text("\n".join(["recording,start,end,label", *rows]))


def tables():
    table = hourly_table(500).tz_convert(None).rename_axis("time")
    table[:400].to_csv("load.csv")
    table[400:].drop(table.index[450:460]).to_csv("today.csv")
    rng, days = np.random.default_rng(0), pd.date_range("2024-01-01", periods=114).repeat(2)
    plan = pd.DataFrame({"id": ["north", "south"] * 114, "date": days, "price": rng.uniform(1, 2, 228)})
    plan.assign(units=rng.poisson(8 / plan["price"]))[:200].to_csv("sales.csv", index=False)
    plan[200:].to_csv("plan.csv", index=False)


def music():
    for shift in range(3):
        mien.write_sequence(place(f"tunes/{shift}.mid"), np.eye(88)[40 + shift + np.arange(32) % 4])
    for year in range(1990, 2002):
        place(f"speeches/{year}.txt").write_text(
            "harvest trade peace " * (year % 3 + 1) + "river roads " * (year % 2 + 1)
        )


def pictures():
    for index, (image, label) in enumerate(zip(*digits(60))):
        Image.fromarray(image).resize((16, 16)).save(place(f"pictures/{label % 3}/{index}.png"))
    for index in range(8):
        soundfile.write(place(f"sounds/{index % 2}/{index}.wav"), tones([300 + 600 * (index % 2)], seed=index), 16000)


FILES = {
    "causes": lambda: mien.pumps(600, 2)[0].to_csv("pressures.csv"),
    "animate": motion,
    "label": recordings,
    "forecast": tables,
    "music": music,
    "images-and-speech": pictures,
    "pyro": list,
    "papers": motion,
}


@pytest.mark.parametrize("guide", FILES)
def test_a_guide_runs(guide, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    settings, names = Job.settings, {}
    monkeypatch.setattr(
        Job, "settings", lambda *given: replace(own := settings(*given), max_steps=min(10, own.max_steps))
    )
    FILES[guide]()
    blocks = re.findall(r"```(sh|python)\n(.*?)```", (ROOT / "docs" / f"{guide}.md").read_text(), re.S)
    for language, code in blocks:
        if language == "python":
            exec(code, names)
        for words in map(shlex.split, code.splitlines()) if language == "sh" else ():
            main(words[1:])
            assert "--out" not in words or Path(words[words.index("--out") + 1]).stat().st_size
    pyplot.close("all")
    BY_NAME.pop("laplace", None)
    assert len(blocks) > 1


def test_links_lead_somewhere_and_the_reference_is_whole():
    for page in (ROOT / "README.md", *(ROOT / "docs").glob("*.md")):
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
    assert set(mien.__all__) <= set(re.findall(r"::: mien\.(\w+)", (ROOT / "docs" / "reference.md").read_text()))


def test_every_flag_in_the_manual_exists():
    known = {name for own in commands(app) for flag in own.assemble_argument_collection() for name in flag.names}
    for page in (ROOT / "README.md", ROOT / "CHANGELOG.md", *(ROOT / "docs").glob("*.md")):
        lines = [line for line in page.read_text().splitlines() if "torchrun" not in line and "pip " not in line]
        assert set(re.findall(r"(?<![\w-])--[a-z][a-z-]+", " ".join(lines))) <= known | {"--help"}, page.name

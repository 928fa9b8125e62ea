import json
from pathlib import Path

import numpy as np
import pandas as pd

import mien
from mien.io.alignments import _textgrid
from tests.files import utterance
from tests.simulated import bumps, digits


def test_images(run):
    images, labels = digits(700)
    images = images.repeat(2, 1).repeat(2, 2)
    np.savez("train.npz", images=images[:500], labels=labels[:500])
    np.savez("test.npz", images=images[500:], labels=labels[500:])
    run("codes fit train.npz --atoms 20 --pool-from 40 --out m.mien")
    accuracy = json.loads(run("codes score m.mien test.npz --json"))["accuracy"]
    run("codes label m.mien test.npz --out labels.csv")
    assert (pd.read_csv("labels.csv").label == labels[500:]).mean() == accuracy > 0.8
    for name in ("features.npy", "features.npz"):
        run(f"codes encode m.mien test.npz --out {name}")
    expected = mien.load("m.mien").coder_.transform(images[500:])
    assert (np.load("features.npy") == expected).all() and (np.load("features.npz")["features"] == expected).all()
    assert len(run("codes curve train.npz --atoms 4 --atoms 8 --atoms 16 --out curve.png").splitlines()) == 7
    run("report m.mien test.npz --out report.html")
    assert f"gets {accuracy:.1%} of 200 labels right" in Path("report.html").read_text()


def test_speech_frames(run):
    for seed in range(7):
        utterance(Path("train" if seed else "test", str(seed), "clip.flac"), seed=seed)
    run("codes fit train --atoms 30 --out m.mien")
    # Nine states, of which a steady tone hides some.
    assert json.loads(run("codes score m.mien test --json"))["accuracy"] > 0.5
    for name in ("segments.csv", "segments.TextGrid"):
        run(f"codes label m.mien test --out {name}")
    table, grid = pd.read_csv("segments.csv"), _textgrid(Path("segments.TextGrid"))
    assert table.label.tolist() == [segment.label for segment in grid] and table.label[0].startswith("aa")
    np.testing.assert_allclose(table.start[1:], table.end[:-1])
    assert "88 rows of 60 features" in run("codes encode m.mien test --out codes.npy")


def test_speech_clips_for_codes_and_for_sequences(run):
    for seed in range(6):
        for label, pitches in (("up", (300, 900)), ("down", (900, 300))):
            utterance(Path("train" if seed else "test", label, f"{seed}.wav"), pitches, seed, suffix=None)
    run("codes fit train --atoms 20 --out m.mien")
    assert json.loads(run("codes score m.mien test --json"))["accuracy"] == 1
    assert "10 of kind audio, 580 frames, 13 channels, 2 labels" in run("fit train --out s.mien --max-steps 5")


def test_series(run):
    for name, seed in (("train", 0), ("test", 1)):
        lines = [",".join(map(str, row)) + f":{label}" for row, label in zip(*bumps(20, seed))]
        Path(f"{name}.ts").write_text("@problemName bumps\n@classLabel true up down\n@data\n" + "\n".join(lines))
    run("codes fit train.ts --atoms 4 --out m.mien")
    assert json.loads(run("codes score m.mien test.ts --json"))["accuracy"] > 0.9
    run("codes label m.mien test.ts --out labels.csv")
    assert pd.read_csv("labels.csv").label[:2].tolist() == ["up", "down"]
    assert "20 rows of 1,280 features" in run("codes encode m.mien test.ts --out codes.npy")
    assert "extrapolated" in run("codes curve train.ts --out curve.png")
    run("report m.mien test.ts --out report.html")
    assert "Atoms of series" in Path("report.html").read_text()

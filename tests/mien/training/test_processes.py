import subprocess
import sys
import time
from pathlib import Path

import numpy as np

import mien
from mien.cli import main
from mien.storage.model_file import read_model
from tests.mien.training.on_every_rank import learn
from tests.simulated import autoregression, digits


def test_two_processes_stay_identical_and_match_one(tmp_path):
    images, coder = digits(41)[0], mien.ImageCoder(5, patch_size=4)
    np.save(tmp_path / "images.npy", images)
    np.save(tmp_path / "series.npy", autoregression(np.random.default_rng(0), 200))
    coder.fit(images).save(tmp_path / "coder.mien")
    launch = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--local-addr",
        "127.0.0.1",
        "--nproc-per-node",
        "2",
    ]
    done = subprocess.run(
        [*launch, "-m", "tests.mien.training.on_every_rank", tmp_path],
        cwd=Path(__file__).parents[3],
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    first, second = (np.load(tmp_path / f"rank{rank}.npz") for rank in (0, 1))
    for name, alone in learn().items():
        np.testing.assert_array_equal(first[name], second[name])
        np.testing.assert_allclose(first[name], alone, atol=0.1 if "streaming" in name else 2e-3, err_msg=name)
    assert done.stdout.count("wrote series.mien") == 1
    np.testing.assert_allclose(np.load(tmp_path / "features.npy"), coder.transform(images), atol=1e-5)


def test_a_killed_run_resumes_to_the_same_weights(tmp_path):
    np.save(tmp_path / "series.npy", autoregression(np.random.default_rng(0), 500))
    command = ["fit", str(tmp_path / "series.npy"), "--hidden", "4", "--max-steps", "200", "--out"]
    program = "import torch; torch.set_num_threads(1); from mien.cli import main; main()"
    with subprocess.Popen(
        [sys.executable, "-c", program, *command, tmp_path / "broken.mien"], stderr=subprocess.DEVNULL
    ) as process:
        while process.poll() is None and not (tmp_path / "broken.mien.checkpoint").exists():
            time.sleep(0.02)
        process.kill()
    assert not (tmp_path / "broken.mien").exists()
    main([*command, str(tmp_path / "broken.mien"), "--resume"])
    main([*command, str(tmp_path / "whole.mien")])
    np.testing.assert_equal(read_model(tmp_path / "broken.mien"), read_model(tmp_path / "whole.mien"))

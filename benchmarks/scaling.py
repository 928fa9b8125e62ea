"""More frames, more processes, and a GPU."""

import os
import subprocess
import sys
import tracemalloc

import numpy as np
import torch
from datasets import command, show, timed

import mien
from coding.team import Team
from mien.inference.distributed import joined

RNG = np.random.default_rng(0)


def more_frames(folder):
    """Memory is what NumPy allocates beyond the data; torch sees only pieces of a fixed size."""
    for n_sequences in (20, 200):
        data = RNG.standard_normal((n_sequences, 1000, 30), np.float32)
        tracemalloc.start()
        model = mien.SequenceModel(order=2, max_steps=20, progress=False).fit(data)
        model.score(data)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        show(
            f"{n_sequences},000 frames", seconds_a_pass=timed(lambda m=model, d=data: m.score(d))[1], peak_mb=peak / 1e6
        )


def _jobs(device):
    """Seconds for a training step on motion, and for a whole image classifier."""
    walks, images = mien.walking_figures(), RNG.integers(256, size=(3000, 32, 32, 3), dtype=np.uint8)

    def fit(n_steps):
        return mien.SequenceModel(
            order=6, autoregressive=False, max_steps=n_steps, random_state=0, device=device, progress=False
        ).fit(walks)

    def classify(count):
        return mien.ImageClassifier(mien.ImageCoder(800, random_state=0, device=device)).fit(
            images[:count], np.arange(count) % 10
        )

    model, _ = fit(1), classify(20)
    step = (timed(lambda: fit(151))[1] - timed(lambda: fit(1))[1]) / 150
    return model, {"step_ms": 1e3 * step, "images_seconds": timed(lambda: classify(3000))[1]}


def one_rank(folder):
    """Run by `processes`."""
    with joined("cpu"):
        team, (model, figures) = Team.current(), _jobs("cpu")
        gradients = torch.zeros(sum(parameter.numel() for parameter in model.pair_.parameters()))
        exchange = timed(lambda: team.total(gradients), 50)[1]
        if team.leads:
            show(
                f"{team.size} one-thread processes",
                **figures,
                gradient_mb=4e-6 * len(gradients),
                exchange_ms=1e3 * exchange,
            )


def processes(folder):
    for count in ("1", "2"):
        launch = [
            sys.executable,
            "-m",
            "torch.distributed.run",
            "--standalone",
            "--local-addr",
            "127.0.0.1",
            "--nproc-per-node",
            count,
        ]
        subprocess.run([*launch, __file__, folder], env=os.environ | {"OMP_NUM_THREADS": "1"}, check=True)


def gpu(folder):
    if torch.cuda.is_available():
        torch.set_num_threads(2)
        for device in ("cpu", "cuda"):
            show(torch.cuda.get_device_name() if device == "cuda" else "two CPU threads", **_jobs(device)[1])


if __name__ == "__main__":
    command([one_rank] if "RANK" in os.environ else [more_frames, processes, gpu])
